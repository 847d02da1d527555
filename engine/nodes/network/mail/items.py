"""A received mail as an item, in each of n8n's three formats."""

import html
import re
from collections.abc import Iterable

from engine.context.binary import new_file
from engine.model.dates import parse_date
from engine.model.text import decode
from engine.model.values import Item, Json, to_base64
from engine.nodes.network.mail.addresses import Address, Group, parse_addresses
from engine.nodes.network.mail.parsing import File, Parsed, decode_words, parse_mail
from engine.nodes.network.mail.plain_text import html_of_text, text_of_html

_OUTSIDE_METADATA = ("from", "to", "cc", "subject", "date")
_ADDRESS_FIELDS = {"from": "from", "to": "to", "cc": "cc", "bcc": "bcc", "reply-to": "replyTo"}
_END_OF_HEADERS = re.compile(rb"(?:\A|\n)\r?\n")
_CONTENT_ID = re.compile(r"""cid:([^\s"'<>)]+)""")
_PICTURE = re.compile(r"image/[\w.+-]+")
_MAX_EMBEDDED_BYTES = 16 * 2**20


def raw_item(content: bytes) -> Item:
    """The body alone, with its transfer encoding."""
    return {"json": {"raw": decode(_END_OF_HEADERS.split(content, 1)[-1])}}


def simple_item(content: bytes, uid: int, prefix: str | None) -> Item:
    """With its attachments, if there is a `prefix` to name them by."""
    mail = parse_mail(content)
    headers: dict[str, str] = {}
    for name, value in mail.headers:
        headers.setdefault(name.lower(), decode_words(value))
    fields = {
        "textHtml": mail.html,
        "textPlain": mail.text,
        "metadata": {name: value for name, value in headers.items() if name not in _OUTSIDE_METADATA},
        "attributes": {"uid": uid},
        **{name: value for name, value in headers.items() if name in _OUTSIDE_METADATA},
    }
    return _item(fields, prefix or "", [each for each in mail.files if each.is_attached and prefix is not None])


def resolved_item(content: bytes, uid: int, prefix: str) -> Item:
    mail = parse_mail(content)
    headers = {name.lower(): value for name, value in mail.headers}
    text = mail.text.replace("\r\n", "\n") or text_of_html(mail.html)
    date, references = parse_date(headers.get("date", "")), headers.get("references", "").split()
    fields: dict[str, Json] = {
        "headers": {name.lower(): f"{name}: {value}" for name, value in mail.headers},
        "html": _with_pictures(mail).replace("\r\n", "\n") or False,
        "text": text,
        "textAsHtml": html_of_text(text) if text else "",
        "subject": decode_words(headers["subject"]) if "subject" in headers else None,
        "references": references[0] if len(references) == 1 else references or None,
        "date": date and date.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        **{field: _addresses(headers[name]) for name, field in _ADDRESS_FIELDS.items() if headers.get(name)},
        "messageId": headers.get("message-id"),
        "inReplyTo": headers.get("in-reply-to"),
        "attributes": {"uid": uid},
    }
    return _item({name: value for name, value in fields.items() if value is not None}, prefix, mail.files)


def _item(fields: dict[str, Json], prefix: str, files: Iterable[File]) -> Item:
    named = {f"{prefix}{n}": new_file(each.content, each.name, _type_of(each)) for n, each in enumerate(files)}
    return {"json": fields, "binary": named} if named else {"json": fields}


def _type_of(file: File) -> str:
    """Many senders call every file a stream of bytes."""
    if file.mime_type != "application/octet-stream":
        return file.mime_type
    guessed = new_file(file.content[:1024], file.name)
    return guessed["mimeType"] if guessed["mimeType"] != "text/plain" or file.name.endswith(".txt") else file.mime_type


def _with_pictures(mail: Parsed) -> str:
    """The HTML, with the pictures that it names by their id in place."""
    pictures = {each.content_id: each for each in mail.files if _PICTURE.fullmatch(each.mime_type)}
    room = _MAX_EMBEDDED_BYTES

    def embedded(reference: re.Match[str]) -> str:
        nonlocal room
        if not (picture := pictures.get(reference[1])) or len(picture.content) > room:
            return reference[0]
        room -= len(picture.content)
        return f"data:{picture.mime_type};base64,{to_base64(picture.content)}"

    return _CONTENT_ID.sub(embedded, mail.html)


def _addresses(header: str) -> Json:
    entries = parse_addresses(header, decode_words)
    return {"value": list(map(_as_value, entries)), "html": _as_html(entries), "text": _as_text(entries)}


def _as_value(entry: Address | Group) -> Json:
    if isinstance(entry, Group):
        return {"name": entry.name, "group": list(map(_as_value, entry.members))}
    return {"address": entry.address, "name": entry.name}


def _as_text(entries: Iterable[Address | Group]) -> str:
    def written(entry: Address | Group) -> str:
        name = '"' + re.sub(r'["\\]', r"\\\g<0>", entry.name) + '"'
        if isinstance(entry, Group):
            return f"{name}: {_as_text(entry.members)};"
        return f"{name} <{entry.address}>" if entry.name and entry.address else entry.address or name

    return ", ".join(map(written, entries))


def _as_html(entries: Iterable[Address | Group]) -> str:
    def written(entry: Address | Group) -> str:
        name = html.escape(entry.name)
        if isinstance(entry, Group):
            return f'<span class="mp_address_name">{name}: </span>{_as_html(entry.members)};'
        link = '<a href="mailto:{0}" class="mp_address_email">{0}</a>'.format(html.escape(entry.address))
        return f'<span class="mp_address_name">{name}</span> &lt;{link}&gt;' if name else link

    return ", ".join(f'<span class="mp_address_group">{written(each)}</span>' for each in entries)
