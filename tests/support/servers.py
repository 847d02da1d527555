"""HTTP servers on loopback, in the test's own event loop, that remember what they were sent."""

import asyncio
import contextlib
import datetime
import json
import ssl
from dataclasses import dataclass

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from multidict import CIMultiDictProxy


@dataclass
class Received:
    method: str
    target: str
    headers: CIMultiDictProxy
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self):
        self.url = None
        self.received = []
        self._arrival = asyncio.Condition()

    @property
    def targets(self):
        return [each.target for each in self.received]

    async def has_received(self, count):
        async with self._arrival:
            await self._arrival.wait_for(lambda: len(self.received) >= count)

    async def note(self, request):
        self.received.append(Received(request.method, request.raw_path, request.headers, await request.read()))
        async with self._arrival:
            self._arrival.notify_all()


async def echo_path(request):
    return {"path": request.path}


@contextlib.asynccontextmanager
async def serving(answer=echo_path, host="127.0.0.1", tls=None):
    """`answer` takes the request, and gives a response or a value to send as JSON."""
    server = Server()

    async def handle(request):
        await server.note(request)
        answered = await answer(request)
        return answered if isinstance(answered, web.StreamResponse) else web.json_response(answered)

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, host, 0, ssl_context=tls).start()
        server.url = f"http{'s' if tls else ''}://{host}:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()


def always(**response):
    async def answer(request):
        return web.Response(**response)

    return answer


async def never(request):
    await asyncio.Event().wait()


async def hang_up(request):
    request.transport.abort()
    return web.Response()


def self_signed(path, key=None):
    """A server's TLS context for localhost. Its key and certificate are written to `path`."""
    key, name = key or ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    start, end = (datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (2020, 2120))
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
