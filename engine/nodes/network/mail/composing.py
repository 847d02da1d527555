"""From a mail as the log records it to its bytes, which come out the same each time.

Users' text enters a header only if it is plainly harmless, and otherwise as encoded words. The standard library's
modern API decodes such words in what it is given, line breaks included, so the headers are written here.
"""

import base64
import itertools
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from email import charset, policy
from email.message import Message
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import format_datetime, quote
from typing import TypedDict
from urllib.parse import quote as percent_encoded

import idna

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Binary, from_base64
from engine.nodes.network.mail.addresses import Address, parse_addresses

_LOCAL_PART = re.compile(r'[^\s()<>\[\]:;@\\,"]+|"[ !#-;=?-\[\]-~]+"')
_DOMAIN = re.compile(r"[A-Za-z0-9_.-]+|\[[A-Za-z0-9.:]+\]")
_MAX_ADDRESS = 254
_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")
_PLAIN = re.compile(r"(?!.*=\?)[ -~]{0,300}")
_WORD_LENGTH = 66  # leaves room for the name of the header
_MAX_NAME_BYTES = 255
_LEAF_TYPE = re.compile(r"(?!multipart/|message/)[a-z0-9.+-]{1,127}/[a-z0-9.+_-]{1,127}")
_POLICY = policy.compat32.clone(linesep="\r\n", max_line_length=0)
_WORDS = charset.Charset("utf-8")
_UTF_8 = charset.Charset("utf-8")
_UTF_8.body_encoding = charset.QP


class Attachment(TypedDict):
    file: Binary
    name: str  # in the item
    inline: bool  # the HTML may show it as `cid:` and that name


class Mail(TypedDict):
    sender: list[str]  # a name and an address, as is each entry of the next four
    to: list[list[str]]
    cc: list[list[str]]
    bcc: list[list[str]]
    reply_to: list[list[str]]
    subject: str
    text: str
    html: str
    attachments: list[Attachment]


def checked_addresses(text: str) -> list[list[str]]:
    try:
        return [list(_checked(each)) for each in parse_addresses(text)]
    except ValueError as error:
        raise NodeError(str(error)) from None


def _checked(entry: Sequence[object]) -> Address:
    if not (isinstance(entry, Address) and entry.address):
        raise ValueError(f"{shown(entry[0])} is not an email address")
    local, _, domain = entry.address.removeprefix("mailto:").rpartition("@")
    try:
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        domain = ""
    address = f"{local}@{domain}"
    is_valid = _LOCAL_PART.fullmatch(local) and local.isprintable() and _DOMAIN.fullmatch(domain)
    if not is_valid or "=?" in local or len(address) > _MAX_ADDRESS:
        raise ValueError(f"{shown(entry.address)} is not an email address")
    return Address(entry.name, address)


def message_id(mail: Mail, key: str) -> str:
    return f"<{key}@{mail['sender'][1].rpartition('@')[2]}>"


def compose(mail: Mail, key: str, moment: float) -> bytes:
    """`key` is unique to the mail, and cannot be guessed."""
    headers = {
        "From": _address_list([mail["sender"]]),
        "To": _address_list(mail["to"]),
        "Cc": _address_list(mail["cc"]),
        "Reply-To": _address_list(mail["reply_to"]),
        "Subject": subject if _PLAIN.fullmatch(subject := _one_line(mail["subject"])) else _encoded_words(subject),
        "Message-ID": message_id(mail, key),
        "Date": format_datetime(datetime.fromtimestamp(moment, UTC)),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    return head.encode() + _body(mail, key).as_bytes(policy=_POLICY)


def _body(mail: Mail, key: str) -> Message:
    def joined(kind: str, parts: list[Message]) -> Message:
        return MIMEMultipart(kind, f"{kind}-{key}", parts) if len(parts) > 1 else parts[0]

    shown_in_html = [each for each in mail["attachments"] if each["inline"] and mail["html"]]
    others = [each for each in mail["attachments"] if not (each["inline"] and mail["html"])]
    versions = [_text(mail["text"], "plain")] if mail["text"] or not mail["html"] else []
    if mail["html"]:
        versions.append(joined("related", [_text(mail["html"], "html"), *_files(shown_in_html, mail["html"])]))
    return joined("mixed", [joined("alternative", versions), *_files(others)])


def _text(text: str, subtype: str) -> Message:
    return MIMEText(_whole(text), subtype, _UTF_8)  # type: ignore[arg-type]


def _files(attachments: list[Attachment], html: str = "") -> Iterator[Message]:
    for each in attachments:
        file = each["file"]
        mime_type = file["mimeType"].partition(";")[0].strip().lower()
        part = MIMEBase(*(mime_type if _LEAF_TYPE.fullmatch(mime_type) else "application/octet-stream").split("/"))
        name = _one_line(file.get("fileName") or each["name"]).encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
        # Some programs hide a picture that is marked as inline even if the HTML does not show it.
        disposition = "inline" if f"cid:{each['name']}" in html else "attachment"
        part.add_header(
            "Content-Disposition", disposition, filename=name if _PLAIN.fullmatch(name) else ("utf-8", "", name)
        )
        if html:
            part["Content-ID"] = f"<{percent_encoded(_whole(each['name']), safe='@')}>"
        part["Content-Transfer-Encoding"] = "base64"
        part.set_payload(base64.encodebytes(from_base64(file["data"])).decode())
        yield part


def _address_list(entries: list[list[str]]) -> str:
    return ",\r\n ".join(f"{_display_name(name)} <{address}>" if name else address for name, address in entries)


def _display_name(name: str) -> str:
    return f'"{quote(name)}"' if _PLAIN.fullmatch(name := _one_line(name)) else _encoded_words(name)


def _encoded_words(text: str) -> str:
    return "\r\n ".join(map(str, _WORDS.header_encode_lines(text, itertools.repeat(_WORD_LENGTH))))


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", _whole(text)).strip()


def _whole(text: str) -> str:
    """A script may have cut a character in half."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
