"""TLS for a client that may be given an address, while the certificate is for the host's name."""

import functools
import socket
import ssl
import tempfile
from collections.abc import Mapping
from typing import Any

from engine.model.values import Json


class _NamedContext(ssl.SSLContext):
    host: str

    def wrap_socket(self, sock: socket.socket, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.host
        return super().wrap_socket(sock, *arguments, **options)


@functools.lru_cache(maxsize=32)
def tls_context(host: str, verify: bool) -> ssl.SSLContext:
    """Blocks while it reads the machine's certificates."""
    return tls_context_of(host, {"rejectUnauthorized": verify})


def tls_context_of(host: str, data: Mapping[str, Json]) -> ssl.SSLContext:
    """`data` is a credential's. Blocks. Raises OSError for a certificate or key that cannot be read."""
    context = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.host = host
    if data.get("rejectUnauthorized") is False:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif data.get("ca"):
        context.load_verify_locations(cadata=data["ca"])
    else:
        context.load_default_certs()
    if data.get("cert"):
        with tempfile.NamedTemporaryFile("w") as chain:  # ssl reads a key only from a file
            print(data["cert"], data.get("key", ""), sep="\n", file=chain, flush=True)
            context.load_cert_chain(chain.name, password=data.get("passphrase", ""))
    return context
