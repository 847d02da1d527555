"""A wrong --url or --api-key ends with one line that says why."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bench.contenders import Api


@contextmanager
def answering(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b'HTTP/1.0 401 No\r\n\r\n{"message": "the API key is wrong"}', "gave 401: the API key is wrong$"),
        (b"HTTP/1.0 502 No\r\n\r\nBad Gateway", "gave 502: Bad Gateway$"),
        (b"HTTP/1.0 301 Moved\r\nlocation: /login\r\n\r\n", "gave 301: it redirects to /login"),
        (b"HTTP/1.0 404 Not Found\r\n\r\n<html>", "gave 404: Not Found. Is that Onceward's address"),
        (b"HTTP/1.0 200 OK\r\n\r\n<html>", "gave no JSON"),
        (b"SSH-2.0\r\n", "failed: SSH-2.0"),
    ],
)
def test_the_cause_is_named(answer, message):
    with answering(answer) as url, pytest.raises(SystemExit, match=message):
        Api(url, "key")("GET", "/workflows")
