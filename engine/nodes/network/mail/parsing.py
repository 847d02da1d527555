"""From a mail's bytes to its headers, texts and files, however its sender has encoded them."""

import binascii
import itertools
import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import Message
from typing import NamedTuple

from engine.model.text import decode, is_utf8

_WORD = re.compile(r"=\?([^?\s*]+)(?:\*[^?\s]*)?\?([bq])\?([^?]*)\?=", re.IGNORECASE)
_RUN_OF_WORDS = re.compile(rf"{_WORD.pattern}(?:\s*{_WORD.pattern})*", re.IGNORECASE)
_FOLD = re.compile(r"\r?\n[ \t]*")
_SOFT_BREAK = re.compile(r"(?<!^--)( )\r?\n(?!\r?\n|>) ?", re.MULTILINE)
_MAX_CONTENT_HEADER = 4096  # the library takes quadratic time to read its parameters
_ASCII = (None, "us-ascii", "ascii")  # what many senders declare whatever they send


class File(NamedTuple):
    content: bytes
    name: str
    mime_type: str
    content_id: str
    is_attached: bool  # rather than a part of the text, such as a logo


class Parsed(NamedTuple):
    headers: list[tuple[str, str]]  # each on one line, with its encoded words still in it
    text: str
    html: str
    files: list[File]


class _Verbatim(policy.Compat32):
    """Gives a header's bytes that are not ASCII as surrogates, where the base class would replace them."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:_MAX_CONTENT_HEADER] if name.lower().startswith("content-") else value


def parse_mail(content: bytes) -> Parsed:
    """Raises ValueError for parts that are nested too deeply."""
    try:
        message = message_from_bytes(content, policy=_Verbatim())
        leaves = list(_leaves(message))
        texts: dict[str, list[str]] = {"text/plain": [], "text/html": []}
        files = []
        for part in leaves:
            if part.get_content_type() in texts and not _is_attached(part):
                texts[part.get_content_type()].append(_text_of(part))
            else:
                files.append(_file_of(part))
    except RecursionError:
        raise ValueError("its parts are nested too deeply") from None
    label = next(filter(None, map(_charset_of, leaves)), None)
    headers = [(name, _FOLD.sub(" ", _unescaped(value, label)).strip()) for name, value in message.items()]
    return Parsed(headers, "\n".join(texts["text/plain"]), "\n".join(texts["text/html"]), files)


def decode_words(text: str) -> str:
    return _RUN_OF_WORDS.sub(lambda run: "".join(_decoded_run(run[0])), text)


def _decoded_run(run: str) -> Iterator[str]:
    """Senders split a character between two words. Only ISO 2022 refuses to be joined, as each word ends its shift."""
    for label, words in itertools.groupby(_WORD.findall(run), lambda word: word[0].lower()):
        pieces = [_word_bytes(encoding, text) for _, encoding, text in words]
        for piece in pieces if label.startswith("iso-2022") else [b"".join(pieces)]:
            yield _decode(piece, label)


def _word_bytes(encoding: str, text: str) -> bytes:
    if encoding in "qQ":
        return binascii.a2b_qp(text.encode(), header=True)
    try:
        return binascii.a2b_base64(text.encode() + b"==")
    except binascii.Error:
        return text.encode()


def _decode(content: bytes, label: str | None) -> str:
    """Text that is valid UTF-8 beyond ASCII is hardly ever anything else, whatever it is labelled as."""
    is_mislabelled = not content.isascii() and is_utf8(content)
    return decode(content, None if label in _ASCII or is_mislabelled else label)


def _unescaped(value: str, label: str | None) -> str:
    """Bytes that a sender has put into a header without encoding them are likely in the charset of the text."""
    return value if value.isascii() else _decode(value.encode("utf-8", "surrogateescape"), label)


def _leaves(part: Message) -> Iterator[Message]:
    """A forwarded mail is one file."""
    if part.is_multipart() and part.get_content_maintype() == "multipart":
        for each in part.get_payload():
            yield from _leaves(each)  # type: ignore[arg-type]
        return
    if part.get_content_maintype() == "multipart":  # its boundary never comes
        part.replace_header("Content-Type", "text/plain")
    yield part


def _charset_of(part: Message) -> str | None:
    return _parameter(part, "content-type", "charset").lower() or None


def _is_attached(part: Message) -> bool:
    """Some programs mark every file as inline, but give an id only to those that the text shows."""
    return part.get_content_disposition() == "attachment" or bool(_name_of(part) and "content-id" not in part)


def _text_of(part: Message) -> str:
    text = _decode(_content_of(part), _charset_of(part))
    if _parameter(part, "content-type", "format").lower() != "flowed":
        return text
    return _SOFT_BREAK.sub("" if _parameter(part, "content-type", "delsp").lower() == "yes" else " ", text)


def _content_of(part: Message) -> bytes:
    if part.is_multipart():
        written = _Verbatim(linesep="\r\n", max_line_length=0, mangle_from_=False)
        return b"".join(each.as_bytes(policy=written) for each in part.get_payload())  # type: ignore[union-attr]
    if encoding := part.get("content-transfer-encoding"):
        part.replace_header("content-transfer-encoding", encoding.strip())
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _file_of(part: Message) -> File:
    content_id = _unescaped(part.get("content-id", ""), None).strip().strip("<>")
    mime_type = _unescaped(part.get_content_type(), None)
    return File(_content_of(part), _name_of(part), mime_type, content_id, _is_attached(part) or not content_id)


def _name_of(part: Message) -> str:
    name = _parameter(part, "content-disposition", "filename") or _parameter(part, "content-type", "name")
    return decode_words(_FOLD.sub(" ", name)).replace("\\", "/")


def _parameter(part: Message, header: str, name: str) -> str:
    try:
        value = part.get_param(name, "", header)
    except (TypeError, ValueError):  # the library's answer to pieces that do not fit together
        return ""
    if isinstance(value, tuple):  # RFC 2231: a charset, a language, and bytes as Latin-1
        return _decode(value[2].encode("latin-1", "surrogateescape"), value[0])
    return _unescaped(value, None)
