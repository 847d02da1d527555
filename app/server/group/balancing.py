"""Spreads callers' connections over the members. Only the descriptor is passed, so no request crosses the supervisor.

The kernel would not spread them evenly. With a shared listener the process that wakes first takes a whole burst, and
SO_REUSEPORT goes by a hash, which often puts a proxy's few connections on one process.
"""

import asyncio
import socket
import struct
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import structlog

from app.server.serving import HttpServer

_RECEIPT = struct.Struct("!QQ")  # how many connections a member has ever taken, and how many it has open
_MOST_IN_TRANSIT = 64  # to one member; beyond that, callers wait in the listener's backlog
_RECEIPT_SECONDS = 0.1
_ACCEPT_AGAIN_SECONDS = 1

_logger = structlog.get_logger()


class Outlet:
    """The supervisor's end of the socket that carries connections to one member."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self.end = end
        self.is_stopping = False
        self.in_transit: deque[socket.socket] = deque()  # kept, so that another member gets them if this one dies
        self._taken = self._open = 0

    @property
    def load(self) -> int:
        return self._open + len(self.in_transit)

    def send(self, connection: socket.socket) -> None:
        socket.send_fds(self.end, [b"c"], [connection.fileno()])
        self.in_transit.append(connection)

    def read_receipts(self) -> bool:
        """Whether the member still takes connections."""
        try:
            receipts = self.end.recv(256 * _RECEIPT.size)
        except ConnectionError:
            return False
        for taken, self._open in _RECEIPT.iter_unpack(receipts):
            while self._taken < taken:
                self.in_transit.popleft().close()
                self._taken += 1
        return bool(receipts)


class Balancer:
    """Gives each connection to the member that has the fewest, and among equals takes turns."""

    def __init__(self, listeners: Sequence[socket.socket]) -> None:
        self._loop = asyncio.get_running_loop()
        self._listeners = listeners
        self._outlets: list[Outlet] = []  # the one that has waited longest is first
        self._waiting: deque[socket.socket] = deque()
        self._is_open = self._is_accepting = self._is_draining = False

    def add(self, outlet: Outlet) -> None:
        self._outlets.append(outlet)
        self._loop.add_reader(outlet.end.fileno(), self._on_receipt, outlet)
        self._dispatch()

    def open(self) -> None:
        for listener in self._listeners:
            listener.setblocking(False)
        self._is_open = True
        self._dispatch()

    def drain(self) -> None:
        """From now on members that are stopping get connections too, and the ports close after the last of them."""
        self._is_draining = True
        self._dispatch()

    def _on_receipt(self, outlet: Outlet) -> None:
        if not outlet.read_receipts():
            self._outlets.remove(outlet)
            self._loop.remove_reader(outlet.end.fileno())
            outlet.end.close()
            self._waiting += outlet.in_transit
        self._dispatch()

    def _accept(self, listener: socket.socket) -> None:
        try:
            self._waiting.append(listener.accept()[0])
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            _logger.error("a connection could not be accepted", reason=error.strerror)
            self._set_accepting(False)
            self._loop.call_later(_ACCEPT_AGAIN_SECONDS, self._dispatch)
            return
        self._dispatch()

    def _dispatch(self) -> None:
        able = [each for each in self._outlets if self._is_draining or not each.is_stopping]
        while self._waiting and (able := [each for each in able if len(each.in_transit) < _MOST_IN_TRANSIT]):
            outlet = min(able, key=lambda each: (each.load, self._outlets.index(each)))
            try:
                outlet.send(self._waiting[0])
            except OSError:  # it has just gone
                able.remove(outlet)
            else:
                self._waiting.popleft()
                self._outlets.remove(outlet)
                self._outlets.append(outlet)
        is_over = self._is_draining and not self._outlets
        self._set_accepting(self._is_open and not self._waiting and not is_over)
        if is_over:
            self._is_open = False
            for each in (*self._listeners, *self._waiting):
                each.close()
            self._waiting.clear()

    def _set_accepting(self, is_accepting: bool) -> None:
        if is_accepting == self._is_accepting:
            return
        self._is_accepting = is_accepting
        for listener in self._listeners:
            if is_accepting:
                self._loop.add_reader(listener.fileno(), self._accept, listener)
            else:
                self._loop.remove_reader(listener.fileno())


class Inlet:
    """A member's end, which stands in for a listener."""

    def __init__(self, end: socket.socket, server: HttpServer) -> None:
        end.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._end = end
        self._server = server
        self._taken = 0
        self._reported = (0, 0)
        self._reporting = asyncio.create_task(self._keep_reporting())
        self._loop.add_reader(end.fileno(), self._take)
        server.before_shutdown.append(self._close)

    def _take(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while True:
                data, descriptors, *_ = socket.recv_fds(self._end, 1, 1)
                if not data:
                    break
                self._taken += 1
                for descriptor in descriptors:  # none if this process is out of files
                    connection = socket.socket(fileno=descriptor)
                    connection.set_inheritable(False)  # or a sandbox that starts meanwhile would hold it open
                    self._server.adopt(connection)
        self._report()  # before any of them is read, so that no other member can get half a request

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_RECEIPT_SECONDS)
            self._report()

    def _report(self) -> None:
        if (receipt := (self._taken, self._server.open_connections)) != self._reported:
            with suppress(BlockingIOError, ConnectionError):
                self._end.send(_RECEIPT.pack(*receipt))
                self._reported = receipt

    def _close(self) -> None:
        self._reporting.cancel()
        self._loop.remove_reader(self._end.fileno())
        self._end.close()
