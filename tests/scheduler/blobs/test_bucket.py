import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scheduler.blobs import S3Account, Stores


class PlainStore(BaseHTTPRequestHandler):
    """Has no bulk delete, and answers 404 to the deletion of what is not there."""

    def do_PUT(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.objects[self.path] = self.headers
        self._answer(200)

    def do_DELETE(self):
        self._answer(204 if self.server.objects.pop(self.path, None) else 404)

    def _answer(self, status):
        self.send_response_only(status)
        self.send_header("etag", "1")
        self.send_header("content-length", "0")
        self.end_headers()


@pytest.fixture
def plain():
    with ThreadingHTTPServer(("127.0.0.1", 0), PlainStore) as server:
        server.socket.listen(100)
        server.objects, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.stores = Stores(S3Account(server.url, "us-east-1", "ours", "secret"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


async def test_ambient_aws_variables_change_nothing_and_are_left_as_they_were(plain, monkeypatch):
    ambient = {
        "AWS_ENDPOINT_URL_S3": f"{plain.url}/elsewhere",
        "AWS_SESSION_TOKEN": "of another account",
        "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": "true",
        "AWS_SKIP_SIGNATURE": "true",
    }
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    with plain.stores.at("s3://bucket/prefix") as store:
        await store.put("one", b"1")
    headers = plain.objects["/bucket/prefix/one"]
    assert ("Credential=ours/" in headers["authorization"], headers["x-amz-security-token"]) == (True, None)
    assert ambient.items() <= os.environ.items()


async def test_a_store_without_bulk_delete_loses_every_blob_even_if_one_is_gone_already(plain):
    names = [str(number) for number in range(30)]
    with plain.stores.at("s3://bucket") as store:
        for name in (*names, "kept"):
            await store.put(name, b"1")
        await store.delete(["gone", *names])
    assert list(plain.objects) == ["/bucket/kept"]
