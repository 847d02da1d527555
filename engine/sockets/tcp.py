"""Connections to an address that the guard has seen, and to no other."""

import asyncio
import socket
from contextlib import suppress

from engine.http import AddressGuard

_SECONDS_PER_ADDRESS = 15


async def connect(guard: AddressGuard, host: str, port: int) -> socket.socket:
    """Raises OSError, or ValueError for what cannot be a host and a port."""
    if not 0 < port < 2**16:
        raise ValueError("the port must be from 1 to 65535")
    *others, last = await guard.addresses_of(host)
    for address in others:
        with suppress(OSError):
            return await _connect(address, port)
    return await _connect(last, port)


async def _connect(address: str, port: int) -> socket.socket:
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        opened.setblocking(False)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(_SECONDS_PER_ADDRESS):
            await asyncio.get_running_loop().sock_connect(opened, (address, port))
    except BaseException:
        opened.close()
        raise
    return opened


def reason_of(error: BaseException) -> str:
    return str(error) or ("it does not answer" if isinstance(error, TimeoutError) else type(error).__name__)
