"""What `openssl` and `nsc` would make for a server and its users."""

import json
import os
import subprocess
from base64 import urlsafe_b64encode

import nkeys


def certificate(folder, name):
    """The files of a certificate for localhost that is its own authority, and of its key."""
    files = folder / f"{name}.pem", folder / f"{name}.key"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost"]
    command = [*make.split(), *names, "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files


class NKey:
    def __init__(self, kind=nkeys.PREFIX_BYTE_USER):
        self._pair = nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind))
        self.seed, self.public = self._pair.seed.decode(), self._pair.public_key.decode()

    def issue(self, subject, **claims):
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "nats": {"version": 2, **claims}}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in (header, body))
        return f"{signed}.{_base64(self._pair.sign(signed.encode()))}"


def operator_mode():
    """A server's configuration, and the text of a credentials file that it accepts."""
    operator, account = NKey(nkeys.PREFIX_BYTE_OPERATOR), NKey(nkeys.PREFIX_BYTE_ACCOUNT)
    user, unlimited = NKey(), {"subs": -1, "data": -1, "payload": -1}
    account_jwt = operator.issue(account, type="account", limits=unlimited | {"conn": -1})
    config = f"""
        operator: "{operator.issue(operator, type="operator")}"
        resolver: MEMORY
        resolver_preload: {{{account.public}: "{account_jwt}"}}
    """
    credentials = [
        "-----BEGIN NATS USER JWT-----",
        account.issue(user, type="user", **unlimited),
        "------END NATS USER JWT------\n",
        "-----BEGIN USER NKEY SEED-----",
        user.seed,
        "------END USER NKEY SEED------\n",
    ]
    return config, "\n".join(credentials)


def _base64(data):
    return urlsafe_b64encode(data).decode().rstrip("=")
