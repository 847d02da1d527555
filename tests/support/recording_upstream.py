"""A loopback service that records every call, and can keep one hanging until a test lets it go."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.support.waiting import eventually


class Call(NamedTuple):
    path: str
    key: str | None
    body: bytes


class RecordingUpstream:
    def __init__(self):
        self.calls = []
        self.headers = []  # of each call
        self.before_answer = lambda call: None
        self._holds = {}
        self._gates = []
        upstream = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                gate = upstream._holds.pop(self.path, None)
                upstream.headers.append(self.headers)
                upstream.calls.append(call := Call(self.path, self.headers["idempotency-key"], body))
                upstream.before_answer(call)
                if gate:
                    gate.wait()
                answer = json.dumps({"path": self.path, "got": json.loads(body or "null")}).encode()
                with suppress(ConnectionError):  # the caller may have been killed
                    self.send_response(200)
                    self.send_header("content-type", "application/json")
                    self.send_header("content-length", str(len(answer)))
                    self.end_headers()
                    self.wfile.write(answer)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 512

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def paths(self):
        return [call.path for call in self.calls]

    def hold(self, path):
        """The next call to `path` gets no answer until the returned event is set."""
        self._holds[path] = gate = threading.Event()
        self._gates.append(gate)
        return gate

    def wait_for(self, path, count=1):
        eventually(lambda: self.paths.count(path) >= count)

    def close(self):
        for gate in self._gates:
            gate.set()
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def recording_upstream():
    upstream = RecordingUpstream()
    yield upstream
    upstream.close()
