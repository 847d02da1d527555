"""An npm registry on loopback, with community packages that tests have written."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engine.packages.catalog import MANIFEST, SERVICES, Installation

NODE = """
exports.%(name)s = class {
  description = {
    name: "%(type)s", displayName: "%(name)s", group: ["transform"], version: 1, defaults: {}, inputs: ["main"],
    outputs: ["main"], properties: [{ name: "text", displayName: "Text", type: "string", default: "" }],
  };
  async execute() { return [[{ json: { got: await (async () => { %(body)s })() } }]]; }
};
"""


def with_n8n(directory, packages_dir):
    """A directory of packages that has the service nodes of another, which it never changes."""
    n8n = Installation.read(packages_dir).packages[SERVICES]
    directory.mkdir(exist_ok=True)
    (directory / MANIFEST).write_text(json.dumps({SERVICES: n8n._replace(tree=str(packages_dir / n8n.tree))._asdict()}))
    return directory


class Registry:
    def __init__(self):
        self.asked = []
        self.answers_tarballs = threading.Event()
        self.answers_tarballs.set()
        self._files = {}
        self._versions = {}
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                registry.asked.append(self.path)
                if self.path.endswith(".tgz"):
                    registry.answers_tarballs.wait()
                content = registry._files.get(self.path, b"{}")
                self.send_response(200 if self.path in registry._files else 404)
                self.send_header("content-length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # an installer may have been killed
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"NPM_CONFIG_REGISTRY": self.url}
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, name, bodies, version="1.0.0", api_version=1, **more):
        """`bodies` has, by each node's name, the body of a function whose result the node gives as `got`."""
        files = {
            f"{each}.node.js": NODE % {"name": each, "type": each.lower(), "body": bodies[each]} for each in bodies
        }
        about = {"name": name, "version": version, "license": "MIT", **more}
        declared = {"n8nNodesApiVersion": api_version, "nodes": list(files)}
        packed = _tarball({**files, "package.json": json.dumps({**about, "n8n": declared})})
        path = f"/{name}/-/{name}-{version}.tgz"
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(packed).digest()).decode()}"
        versions = self._versions.setdefault(name, {})
        versions[version] = {**about, "dist": {"tarball": self.url + path, "integrity": integrity}}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self._files |= {path: packed, f"/{name}": json.dumps(listing).encode()}

    def close(self):
        self.answers_tarballs.set()
        self._server.shutdown()
        self._server.server_close()


def _tarball(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()
