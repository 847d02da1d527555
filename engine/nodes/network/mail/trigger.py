"""Email Trigger: an execution for each new mail in an IMAP mailbox."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypedDict, cast

from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.listening import Emit, ListeningTrigger, Subscription
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Flag, Number, Options, Parameter, Parameters, Text
from engine.model.values import Item, Json
from engine.nodes.network.mail.items import raw_item, resolved_item, simple_item
from engine.nodes.network.mail.search import day, search_terms
from engine.threads import compute

if TYPE_CHECKING:
    from engine.sockets.imap import Mailbox

MAX_MAIL_BYTES = 64 * 2**20

_BEGINS_TODAY_FROM = 2.1


class _Criteria(Parameter[list[bytes]]):
    KIND = "text"
    STRICT = True

    def read(self, value: Json, parameters: Parameters) -> list[bytes]:
        try:
            return search_terms(value or self.default)
        except NodeError as error:
            raise self.error(parameters, f"cannot be used: {error}") from None


class ImapOptions(Parameters):
    custom_email_config = _Criteria('Which mails count, such as `["UNSEEN", ["FROM", "shop"]]`.', '["UNSEEN"]')
    track_last_message_id = Flag("Looks only at mails that came after the last one that started an execution.", True)
    force_reconnect = Number("After how many minutes to connect anew, and evaluate expressions again.").optional()
    allow_unauthorized_certs = Flag("Trusts any certificate.")


class ImapParameters(Parameters):
    mailbox = Text("The mailbox to watch.", "INBOX")
    post_process_action = Choice("Whether to mark a mail as read once its execution is committed.", "read", "nothing")
    format = Choice("The shape of the item.", "simple", "resolved", "raw")
    download_attachments = Flag("Gives the attachments too.", when=format.is_("simple"))
    data_property_attachments_prefix_name = Text(
        "The files are named by this and a number from 0.",
        "attachment_",
        when=format.is_("resolved") | download_attachments.is_(True),
    )
    options = Options(ImapOptions)


class _Cursor(TypedDict):
    source: str  # a digest of the account and the mailbox
    since: str  # the day of the first connection
    validity: int
    last: int  # the highest UID that has been dealt with
    unmarked: int | None  # its execution is committed, but it may not have been marked as read


class EmailTrigger(ListeningTrigger[ImapParameters]):
    """Watches a mailbox on an IMAP server, and starts an execution for each new mail."""

    TYPE = "n8n-nodes-base.emailReadImap"
    TITLE = "Email Trigger (IMAP)"
    VERSIONS = versions(ImapParameters, 1, 2, 2.1, 2.2)
    CREDENTIALS = ("imap",)

    @asynccontextmanager
    async def trigger(self, context: TriggerContext) -> AsyncIterator[Subscription]:
        from engine.sockets.imap import open_mailbox

        data, parameters = (await context.credential("imap")).data, await self.resolve_once(context)
        name = parameters.mailbox.strip() or "INBOX"
        verify = not (data.get("allowUnauthorizedCerts") or parameters.options.allow_unauthorized_certs)
        async with open_mailbox(data, name, context.http.guard, verify=verify) as mailbox:
            cursor = await _cursor_in(mailbox, context, short_digest(data["host"], data["user"], name))
            yield _Mails(mailbox, parameters, cursor, is_stored=cursor == context.cursor)


async def _cursor_in(mailbox: "Mailbox", context: TriggerContext, source: str) -> _Cursor:
    stored = context.cursor if context.cursor.get("source") == source else {}
    if stored.get("validity") == mailbox.validity:
        return cast(_Cursor, dict(stored))
    since, last = stored.get("since") or day(datetime.fromtimestamp(context.now(), UTC)), 0
    if context.node.type_version >= _BEGINS_TODAY_FROM:
        last = min([mailbox.next_uid, *await mailbox.search([b"SINCE", since.encode()])]) - 1
    return _Cursor(source=source, since=since, validity=mailbox.validity, last=last, unmarked=None)


class _Mails:
    def __init__(self, mailbox: "Mailbox", parameters: ImapParameters, cursor: _Cursor, is_stored: bool) -> None:
        self._mailbox = mailbox
        self._parameters = parameters
        self._cursor = cursor
        self._is_stored = is_stored
        self._matched: set[int] = set()  # by the last search
        self._woken = asyncio.Event()
        self._ends_at = time.monotonic() + 60 * (parameters.options.force_reconnect or math.inf)

    async def relay(self, emit: Emit) -> None:
        await self._mark()
        while self._goes_on():
            self._woken.clear()
            for uid in (new := await self._new()):
                if self._goes_on():
                    await self._take(uid, emit)
            if not self._is_stored:
                await self._commit(emit, [])
            if not new and self._goes_on():
                await self._mailbox.await_news(self._woken)

    def close(self) -> None:
        self._ends_at = -math.inf
        self._woken.set()

    def _goes_on(self) -> bool:
        return time.monotonic() < self._ends_at

    async def _new(self) -> list[int]:
        options, last = self._parameters.options, self._cursor["last"]
        if options.track_last_message_id:  # the range always holds the newest mail, even if that is below it
            found = await self._mailbox.search([b"UID", b"%d:*" % (last + 1), *options.custom_email_config])
            return [uid for uid in found if uid > last]
        earlier, self._matched = self._matched, set(await self._mailbox.search(options.custom_email_config))
        return sorted(self._matched - earlier)

    async def _take(self, uid: int, emit: Emit) -> None:
        is_new, self._cursor["last"] = uid > self._cursor["last"], max(uid, self._cursor["last"])
        try:
            items = await self._items(uid)
        except ValueError as error:
            if is_new:  # it is passed over first, so that it is reported once and holds up no other
                await self._commit(emit, [])
                raise NodeError(f"the mail with the UID {uid} starts nothing, and stays unread: {error}") from None
            return
        self._cursor["unmarked"] = uid if self._parameters.post_process_action == "read" else None
        await self._commit(emit, items)
        await self._mark()

    async def _items(self, uid: int) -> list[Item]:
        """Empty if the mail has gone meanwhile."""
        if await self._mailbox.size_of(uid) > MAX_MAIL_BYTES:
            raise ValueError(f"it is over the limit of {MAX_MAIL_BYTES:,} bytes")
        content = await self._mailbox.fetch(uid)
        return [] if content is None else [await compute(_item, content, uid, self._parameters)]

    async def _commit(self, emit: Emit, items: list[Item]) -> None:
        await emit(items, cursor=dict(self._cursor))
        self._is_stored = True

    async def _mark(self) -> None:
        if uid := self._cursor["unmarked"]:
            await self._mailbox.mark_as_read(uid)
            self._cursor["unmarked"], self._is_stored = None, False


def _item(content: bytes, uid: int, parameters: ImapParameters) -> Item:
    prefix = parameters.data_property_attachments_prefix_name
    if parameters.format == "simple":
        return simple_item(content, uid, prefix if parameters.download_attachments else None)
    return resolved_item(content, uid, prefix) if parameters.format == "resolved" else raw_item(content)


NODE_TYPES = [EmailTrigger()]
