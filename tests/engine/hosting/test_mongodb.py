import asyncio

import dns.asyncresolver
import dns.message
import dns.rrset
import pytest

from engine.hosting.mongodb import address_of
from engine.model.errors import NodeError

RECORDS = {
    "_mongodb._tcp.shop.db.test.": ["0 0 27018 b.db.test.", "0 0 27017 a.db.test."],
    "shop.db.test.": ['"authSource=admin&replicaSet=one&tlsInsecure=true"'],
    "_mongodb._tcp.forged.db.test.": ["0 0 27017 a.otherdb.test."],
}


class _NameServer(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self._transport = transport

    def datagram_received(self, data, sender):
        answer = dns.message.make_response(dns.message.from_wire(data))
        (asked,) = answer.question
        if records := RECORDS.get(str(asked.name)):
            answer.answer.append(dns.rrset.from_text(asked.name, 60, "IN", asked.rdtype, *records))
        self._transport.sendto(answer.to_wire(), sender)


@pytest.fixture(autouse=True)
async def _name_server(monkeypatch):
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(_NameServer, ("127.0.0.1", 0))
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.port, resolver.nameservers = transport.get_extra_info("sockname")[1], ["127.0.0.1"]
    monkeypatch.setattr(dns.asyncresolver, "default_resolver", resolver)
    yield
    transport.close()


async def read(text):
    return str(await address_of({"configurationType": "connectionString", "connectionString": text}))


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (" mongodb://u:p%40@a,[::1]:7/db?w=1\n", "mongodb://u:p%40@a:27017,[::1]:7/db?w=1"),
        (
            "mongodb+srv://u:p@shop.db.test/?authSource=shop",
            "mongodb://u:p@a.db.test:27017,b.db.test:27018/?authSource=shop&tls=true&replicaSet=one",
        ),
        (
            "mongodb+srv://shop.db.test?ssl=false",
            "mongodb://a.db.test:27017,b.db.test:27018/?ssl=false&authSource=admin&replicaSet=one",
        ),
    ],
)
async def test_the_driver_is_given_every_server_by_name(written, plain):
    assert await read(written) == plain


async def test_dns_cannot_name_a_server_in_another_domain():
    with pytest.raises(NodeError, match="outside its domain"):
        await read("mongodb+srv://forged.db.test")
