import http.client
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from string import Template

from tests.support.cluster import ROOT
from tests.support.programs import installed
from tests.support.waiting import DEADLINE_SECONDS, eventually

NGINX = ROOT / "ops/nginx"


def status_of(port, body):
    with suppress(ConnectionRefusedError), closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
        link.request("POST", "/webhook-waiting/7?signature=unguessable", body, {"referer": "/form/unguessable"})
        return link.getresponse().status


def test_nginx_logs_its_failures_without_their_urls():
    with tempfile.TemporaryDirectory(dir="/tmp") as name, socket.socket() as gone:
        gone.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        upstream, folder = f"127.0.0.1:{gone.getsockname()[1]}", Path(name)
        values = {"port": port, "servers": f"server {upstream};", "max_body_bytes": 10, "read_seconds": 10}
        (folder / "nginx.conf").write_text(Template((NGINX / "local.conf").read_text()).substitute(values))
        (folder / "proxy.conf").write_text((NGINX / "proxy.conf").read_text())
        command = [installed("nginx"), "-p", f"{folder}/", "-c", "nginx.conf"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as nginx:
            try:
                assert [eventually(lambda: status_of(port, b"")), status_of(port, b"x" * 11)] == [502, 413]
            finally:
                nginx.terminate()
            log = nginx.communicate(timeout=DEADLINE_SECONDS)[1]
    assert ("POST got 502" in log, upstream in log, "unguessable" in log) == (True, True, False)
