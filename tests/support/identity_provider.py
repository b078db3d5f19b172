"""A key server on loopback, and tokens that are signed with its keys."""

import json
import threading
import time
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.servers import LOOPBACK, free_port


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


def jwk(name, **members):
    public = jwt.get_algorithm_by_name("RS256").to_jwk(private_key(name).public_key(), True)
    return {"kty": "RSA", "n": public["n"], "e": public["e"], "kid": name, "use": "sig"} | members


class IdentityProvider:
    def __init__(self):
        self.keys, self.fetches, self.port = [jwk("first")], 0, free_port()
        self.answer = None  # A (status, body) to send in place of the keys.
        self.responsive = threading.Event()
        self.responsive.set()
        self.settings = {
            "ACCESS_JWT_JWKS_URL": f"http://{LOOPBACK}:{self.port}/keys",
            "ACCESS_JWT_ISSUER": "https://id.example.com/",
            "ACCESS_JWT_AUDIENCE": "rp-dag",
        }

    def bearer(self, key="first", kid=None, **claims):
        usual = {"iss": "https://id.example.com/", "aud": "rp-dag", "sub": "someone"}
        claims = usual | {"exp": int(time.time()) + 600} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        token = jwt.encode(claims, private_key(key), "RS256", {"kid": kid or key})
        return {"Authorization": f"Bearer {token}"}

    def start(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                responsive = provider.responsive
                provider.fetches += 1
                status, body = provider.answer or (200, json.dumps({"keys": provider.keys}))
                self.send_response(status)
                self.end_headers()
                with suppress(ConnectionError):
                    while not responsive.wait(0.5):
                        self.wfile.write(b" ")  # So that no single read times out.
                    self.wfile.write(body.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.responsive.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
