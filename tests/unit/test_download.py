import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from infra.download import download
from tests.support.credentials import certificate

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n"


@pytest.fixture(params=["http", "https"])
def answering(request, tmp_path, monkeypatch):
    """Gives the URL of a server that sends `start`, and then spaces until the caller hangs up."""
    files = certificate(tmp_path, "server")
    monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
    monkeypatch.setenv("no_proxy", "localhost")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)

    def answer(listener, start):
        peer, _ = listener.accept()
        peer = context.wrap_socket(peer, True) if request.param == "https" else peer
        with peer, suppress(OSError):
            peer.recv(4096)
            peer.sendall(start)
            while True:
                time.sleep(0.02)
                peer.sendall(b" ")

    @contextmanager
    def serve(start):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=answer, args=[listener, start], daemon=True)
            thread.start()
            yield f"{request.param}://localhost:{listener.getsockname()[1]}/keys"
            thread.join(10)
            assert not thread.is_alive()

    return serve


def test_a_whole_answer_is_given(answering):
    with answering(HEAD + b"\r\n" + b"x" * 100_000) as url:
        assert download(url, 20, 100_000) == b"x" * 100_000


@pytest.mark.parametrize("start", [HEAD + b"Server:", HEAD + b"\r\n"])
def test_trickling_headers_or_a_trickling_body_are_cut_off(answering, start):
    with answering(start) as url, pytest.raises(TimeoutError, match="no whole answer"):
        download(url, 0.5, 100_000)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (HEAD + b"\r\n" + b"x" * 11, "over 10 bytes"),
        (b"HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", "answered 302"),
    ],
)
def test_a_large_answer_or_a_redirect_is_refused(answering, start, cause):
    with answering(start) as url, pytest.raises(OSError, match=cause):
        download(url, 20, 10)
