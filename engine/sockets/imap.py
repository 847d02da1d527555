"""One mailbox on an IMAP server. The library blocks, so each command gets a thread. Waiting for mail needs none."""

import asyncio
import imaplib
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from imapclient import SEEN, IMAPClient

from engine.http import AddressGuard, Secrets
from engine.http.redaction import hidden
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.sockets import tcp
from engine.sockets.tls import tls_context
from engine.threads import in_own_thread

_COMMAND_SECONDS = 60
_IDLE_SECONDS = 60  # then it asks again, which also shows whether the server is still there
_POLL_SECONDS = 10  # for a server without IDLE
_FAILURES = (imaplib.IMAP4.error, OSError, ValueError)

_T = TypeVar("_T")


@asynccontextmanager
async def open_mailbox(
    data: Mapping[str, Json], name: str, guard: AddressGuard, *, verify: bool
) -> AsyncIterator["Mailbox"]:
    """`data` is the credential's. Raises NodeError unless the mailbox is selected."""
    host, port = data["host"].strip(), data.get("port", 993)
    try:
        opened = await tcp.connect(guard, host, port)
    except (OSError, ValueError) as error:
        raise NodeError(f"cannot connect to {host}:{port}: {tcp.reason_of(error)}") from None
    with opened, opened.dup() as handle:  # TLS takes the first one over
        mailbox = Mailbox(handle, data)
        try:
            await mailbox.open(opened, host, name, verify)
            yield mailbox
        finally:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)  # which also ends a command in its thread


class _Session(imaplib.IMAP4):
    def __init__(self, opened: socket.socket, host: str) -> None:
        self._opened = opened
        super().__init__(host)

    def _create_socket(self, _timeout: object) -> socket.socket:
        return self._opened


class _Client(IMAPClient):  # type: ignore[misc]
    """IMAPClient has no public way to use an open socket, to quote every search term, or to tell what it has read."""

    def __init__(self, opened: socket.socket, host: str) -> None:
        self._opened = opened
        super().__init__(host, ssl=False, timeout=_COMMAND_SECONDS)
        self._imap.debug = 0  # or it would make a copy of each mail for its log

    def _create_IMAP4(self) -> imaplib.IMAP4:  # noqa: N802
        return _Session(self._opened, self.host)

    def _poll_socket(self, *_: object) -> bool:
        """Makes `idle_check` read at once, since news may already have left the socket for a buffer."""
        return True

    def uids(self, terms: Sequence[bytes]) -> list[int]:
        charset = [] if all(map(bytes.isascii, terms)) else [b"CHARSET", b"UTF-8"]
        self._imap.untagged_responses.clear()  # they would pile up for as long as the connection lasts
        lines = self._raw_command_untagged(b"SEARCH", [*charset, *terms])
        return sorted(int(word) for line in lines if line for word in line.split() if word.isdigit())

    def has_news(self) -> bool:
        """Whether the mailbox has changed since the last search began."""
        return not self._imap.untagged_responses.keys().isdisjoint(["EXISTS", "FETCH"])


class Mailbox:
    """Each method raises NodeError if the server refuses or the connection is lost."""

    validity: int  # UIDs mean nothing under another
    next_uid: int  # when it was opened
    _client: _Client

    def __init__(self, handle: socket.socket, data: Mapping[str, Json]) -> None:
        self._handle = handle
        self._data = data

    async def open(self, opened: socket.socket, host: str, name: str, verify: bool) -> None:
        self._client = await self._do(f"connect to {host}", lambda: self._greet(opened, host, verify))
        await self._do("sign in to the mail server", self._sign_in)
        selected = await self._do(f"open the mailbox {shown(name)}", lambda: self._client.select_folder(name))
        self.validity, self.next_uid = selected.get(b"UIDVALIDITY", 0), selected.get(b"UIDNEXT", 1)

    async def search(self, terms: Sequence[bytes]) -> list[int]:
        return await self._do("search the mailbox", lambda: self._client.uids(terms))

    async def size_of(self, uid: int) -> int:
        found = await self._do("fetch a mail", lambda: self._client.fetch([uid], ["RFC822.SIZE"]))
        return int(found.get(uid, {}).get(b"RFC822.SIZE", 0))

    async def fetch(self, uid: int) -> bytes | None:
        """None if the mail has gone. It stays unread."""
        found = await self._do("fetch a mail", lambda: self._client.fetch([uid], ["BODY.PEEK[]"]))
        mail: bytes | None = found.get(uid, {}).get(b"BODY[]")
        return mail

    async def mark_as_read(self, uid: int) -> None:
        await self._do("mark a mail as read", lambda: self._client.add_flags([uid], [SEEN], silent=True))

    async def await_news(self, woken: asyncio.Event) -> None:
        """Returns when the last search may be out of date, or once `woken` is set."""
        if self._client.has_news():
            return
        if not await self._do("wait for mail", lambda: self._client.has_capability("IDLE")):
            await _wait(woken, _POLL_SECONDS)
            await self._do("wait for mail", self._client.noop)
            return
        if not await self._do("wait for mail", self._begin_idling):
            loop = asyncio.get_running_loop()
            loop.add_reader(self._handle.fileno(), woken.set)
            try:
                await _wait(woken, _IDLE_SECONDS)
            finally:
                loop.remove_reader(self._handle.fileno())
        await self._do("wait for mail", self._client.idle_done)

    def _greet(self, opened: socket.socket, host: str, verify: bool) -> _Client:
        opened.settimeout(_COMMAND_SECONDS)
        if self._data.get("secure", True):
            return _Client(tls_context(host, verify).wrap_socket(opened), host)
        client = _Client(opened, host)
        if client.has_capability("STARTTLS"):
            client.starttls(tls_context(host, verify))
        return client

    def _sign_in(self) -> None:
        """LOGIN takes only ASCII, and the library does not quote the user's name."""
        sign_in = self._client.plain_login if self._client.has_capability("AUTH=PLAIN") else self._client.login
        sign_in(self._data["user"], self._data.get("password", ""))

    def _begin_idling(self) -> bool:
        """Gives whether there is news already."""
        self._client.idle()
        return bool(self._client.idle_check(0)) or self._client.has_news()

    async def _do(self, what: str, command: Callable[[], _T]) -> _T:
        try:
            return await in_own_thread(command)
        except _FAILURES as error:
            reason = hidden(tcp.reason_of(error), [Secrets(keys=[self._data.get("password", "")])])
            raise NodeError(f"cannot {what}: {reason}") from None


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
