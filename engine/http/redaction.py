"""Servers quote a key that they refuse, and error texts travel far: into logs, alerts and error workflows."""

import base64
import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from html.entities import codepoint2name
from typing import cast

from engine.http.encoding import text_of
from engine.http.messages import Answer, Content, NoAnswer, Result, Secrets, bytes_of, content_of, text_of_answer, utf8
from engine.model.values import Json

MARK = "[redacted]"

# Anything shorter may well be in the answer by chance.
_MIN_LENGTH = 8
# A value that is known to be a password or key may be shorter, but must then stand as a word of its own.
_MIN_KEY_LENGTH = 4
_PUBLIC_HEADERS = frozenset({"accept", "content-type"})
_ASSIGNED = re.compile(r'=\s*"?([^\s",;&]+)')
_URL_SAFE = str.maketrans("+/", "-_")
_LETTER_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
_ENTITIES = {**codepoint2name, ord("'"): "apos", ord("/"): "sol", ord("+"): "plus", ord("="): "equals"}


def redacted(result: Result, secrets: Iterable[Secrets]) -> Result:
    """Of a successful answer only the URL is cleaned: the rest is the workflow's data."""
    if "error" in result:
        failure = cast(NoAnswer, result)
        return NoAnswer(error=Redactor(secrets).hide(failure["error"]), code=failure["code"], unsent=failure["unsent"])
    if result["status"] < 300 and "url" not in result:
        return result
    hide = Redactor(secrets).hide
    answer = result.copy() if result["status"] < 300 else _refusal(result, hide)
    if "url" in result:
        answer["url"] = hide(result["url"])
    return answer


def hidden(text: str, secrets: Iterable[Secrets]) -> str:
    return Redactor(secrets).hide(text)


class Redactor:
    def __init__(self, secrets: Iterable[Secrets]) -> None:
        values = {value for each in secrets for value in _values(each)}
        forms = {form for value in values if len(value) >= _MIN_LENGTH for form in _encoded_forms(value)}
        # No spelling changes a run of letters and digits, so a fast search for one rules most forms out.
        self._longest_runs = {
            form: max(re.findall("[a-z0-9]+", form, re.IGNORECASE | re.ASCII), key=len, default="").lower()
            for form in sorted(values | forms, key=len, reverse=True)
        }

    def hide(self, text: str) -> str:
        lowered = text.lower()
        for form, run in self._longest_runs.items():
            if run in lowered:
                text = re.sub(_any_spelling(form), MARK, text, flags=re.IGNORECASE)
        return text


def _refusal(answer: Answer, hide: Callable[[str], str]) -> Answer:
    headers = {
        hide(name): hide(value) if isinstance(value, str) else list(map(hide, value))
        for name, value in answer["headers"].items()
    }
    head = {"status": answer["status"], "reason": hide(answer["reason"]), "headers": headers}
    return cast(Answer, {**head, **_content(answer, hide)})


def _content(answer: Answer, hide: Callable[[str], str]) -> Content:
    """Looks at the text that a workflow would read, and then at the bytes, since the charset may be misnamed."""
    text, data = text_of_answer(answer), bytes_of(answer)
    if (cleaned := hide(text)) != text:
        # The byte order mark overrules the charset that the answer names.
        data = utf8(cleaned if utf8(text) == data else f"\ufeff{cleaned}")
    return content_of(hide(data.decode("latin-1")).encode("latin-1"))


def _values(secrets: Secrets) -> Iterator[str]:
    """What was sent, and each part of it that a server may quote alone."""
    keys = list(secrets.keys)
    values = [*_leaves(dict(secrets.query)), *_leaves(dict(secrets.body))]
    for name, header in secrets.headers.items():
        if name.lower() not in _PUBLIC_HEADERS:
            scheme, _, rest = header.strip().partition(" ")
            values += [header, rest, *_ASSIGNED.findall(header)]
            if scheme.lower() == "basic":
                with contextlib.suppress(ValueError):
                    login = base64.b64decode(rest).decode()
                    user, _, password = login.partition(":")
                    values += [login, user]  # many services take their key as the user
                    keys.append(password)
    yield from (value for value in map(str.strip, values) if len(value) >= _MIN_LENGTH)
    yield from (key for key in map(str.strip, keys) if len(key) >= _MIN_KEY_LENGTH)


def _leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield text_of(value)


def _encoded_forms(value: str) -> Iterator[str]:
    data = utf8(value)
    yield data.hex()
    yield "\0".join(value)  # UTF-16 that names no charset
    yield base64.b64encode(data).decode().rstrip("=")
    for skipped in range(3):  # inside a longer text, base64 groups the bytes in one of three ways
        inner = base64.b64encode(data[skipped : len(data) - (len(data) - skipped) % 3]).decode()
        yield from (inner, inner.translate(_URL_SAFE))


def _any_spelling(value: str) -> str:
    """Encoders differ in which characters they escape, so each character may come in any of its spellings."""
    pattern = "".join(map(_character, re.findall(r"\\+|.", value, re.DOTALL)))
    return pattern if len(value) >= _MIN_LENGTH else rf"(?:(?<![a-z0-9])|(?<=%[0-9a-f]{{2}})){pattern}(?![a-z0-9])"


@functools.lru_cache(maxsize=1024)
def _character(character: str) -> str:
    """As it is, and as URLs, JSON, HTML and programs' literals escape it, also several times over."""
    if character == "\0" or (character.isascii() and character.isalnum()):
        return character
    backslashes, percent = r"\\{1,8}", "%(?:25){0,3}"
    if character.startswith("\\"):
        return rf"(?:\\|{percent}5c){{{len(character)},{8 * len(character)}}}"
    code, units = ord(character), character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    names = [f"#0*{code}", f"#x0*{code:x}", *([_ENTITIES[code]] if code in _ENTITIES else [])]
    spellings = [
        f"&(?:amp;)?(?:{'|'.join(names)});",
        "".join(f"{backslashes}u{unit}" for unit in units),
        f"{backslashes}{re.escape(_LETTER_ESCAPES.get(character, character))}",
    ]
    for data in dict.fromkeys([utf8(character), character.encode("cp1252", "replace")]):
        spellings += ["".join(f"{prefix}{byte:02x}" for byte in data) for prefix in (percent, f"{backslashes}x")]
        spellings += [re.escape(data.decode(misread, "replace")) for misread in ("latin-1", "cp1252", "utf-8")]
    if character in " +":  # forms turn one into the other
        spellings += ["[ +]", f"{percent}2[0b]"]
    return f"(?:{'|'.join(dict.fromkeys(spellings))})"
