"""The writes that open and end a message's stream. Pure."""

from engine.history.calls import digest_of
from engine.model.messages import Message
from engine.model.values import pack_json
from scheduler.writes import DONE, READY, Entry, Write

MESSAGE = "message"  # the kind of task
SENT, OFFERED, TAKEN, EXPIRED = "message.sent", "message.offered", "message.taken", "message.expired"


def message_stream(message_id: int) -> str:
    return f"{MESSAGE}:{message_id}"


def message_id_of(stream: str) -> str:
    return stream.removeprefix(f"{MESSAGE}:")


def sending(message_id: int, message: Message, *, idempotency_key: str = "", sender: str | None = None) -> Write:
    """`sender` is the stream of the execution that sends it."""
    mailbox = message.mailbox
    facts = {"name": mailbox.name, "mailbox": mailbox.digest, **({"sender": sender} if sender else {})}
    data = pack_json({"key": mailbox.key, "data": message.data}).decode()
    dedup_key = f"{MESSAGE}:{mailbox.digest}:{digest_of(idempotency_key)[:32]}" if idempotency_key else None
    entry = Entry(SENT, facts, data, inline=True)
    return Write(message_stream(message_id), [entry], READY, after_seq=0, dedup_key=dedup_key)


def taking(message_id: int, mailbox: str, receiver: str) -> Write:
    """It is refused as `Stale` once the message has ended, so only one receiver gets it."""
    entry = Entry(TAKEN, {"mailbox": mailbox, "receiver": receiver})
    return Write(message_stream(message_id), [entry], DONE, needs_task=True)
