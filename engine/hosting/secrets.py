"""Keeps a run's secrets out of the log. A package signs its own requests, so they arrive here with the secrets inside.

The recorded request has a placeholder for each. It is never sent: after a crash the package makes the request anew.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import cast

from engine.hosting.values import texts_in
from engine.http.messages import Answer, Request, Secrets, bytes_of, content_of, text_of_answer
from engine.http.redaction import MARK, Redactor
from engine.model.credentials import Credential
from engine.model.values import Json, parse_json
from engine.packages.catalog import installed

# The descriptions do not flag every secret as a password.
_SECRET_NAME = re.compile(
    r"secret|token|key|pass|session|cookie|signature|jwt|bearer|auth(code)?$|authorization", re.IGNORECASE
)
_PUBLIC_NAME = re.compile(r"(ur[il]|type|_in|_at|(?<!auth)code|scope|method)$|idempotency", re.IGNORECASE)
_SIGN_IN_PATH = re.compile(r"(token|login|sign-?in|auth|authenticate|sessions?)s?(\.\w+)?/?$", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"(application|text)/")
_URL_PART = re.compile(r"[^/?&#]+")
_SHORTEST_TOKEN = 8


class KnownSecrets:
    def __init__(self, signed_url: str = "") -> None:
        self._signature = signed_url.partition("signature=")[2]
        self._values: set[str] = set()
        self._redactor = Redactor([])

    @property
    def to_redact(self) -> Secrets:
        return Secrets(keys=list(self._values))

    def add(self, values: Iterable[str]) -> None:
        if new := set(values) - self._values:
            self._values |= new
            self._redactor = Redactor([self.to_redact])

    def add_credential(self, credential: Credential) -> None:
        described = installed().credential_types.get(credential.type)
        fields = [each for each in described.properties if each["name"] in credential.data] if described else []
        by_field = (secret for each in fields for secret in _secrets_in(each, credential.data[each["name"]]))
        self.add([*by_field, *_named(credential.data)])

    def add_named(self, value: Json) -> None:
        self.add(_named(value))

    def add_answer(self, answer: Answer) -> None:
        """Of a sign-in, whose token comes back in later requests."""
        with suppress(ValueError):
            self.add(token for token in _named(parse_json(text_of_answer(answer))) if len(token) >= _SHORTEST_TOKEN)

    def hide(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {name: self.hide(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self.hide, value))
        return self._redactor.hide(value) if isinstance(value, str) else value

    def without_echoes(self, result: Json, url: str) -> Json:
        """An address in a header, as of a redirect or an upload, often repeats the secrets of the request's `url`."""
        return _with_addresses(result, {part: hidden for hidden, part in self._secret_parts(url).items()})

    def followable(self, result: Json, url: str) -> Json:
        """Puts those secrets back."""
        return _with_addresses(result, self._secret_parts(url))

    def _secret_parts(self, url: str) -> dict[str, str]:
        """By their hidden form."""
        return {hidden: part for part in _URL_PART.findall(url) if (hidden := self.hide(part)) != part}

    def masked(self, request: Request) -> Request:
        """Any header that may hold a derived secret, such as a signature, is hidden whole."""
        headers = {
            name: MARK if _is_secret_name(name) else self.hide(value) for name, value in request["headers"].items()
        }
        masked: Json = {**request, "url": self.hide(request["url"]), "headers": headers}
        if "base64" in request:
            del masked["base64"]
            masked |= content_of(self.hide(bytes_of(request).decode("latin-1")).encode("latin-1"))
        elif "body" in request:
            masked["body"] = self.hide(request["body"])
        if self._signature and self._signature not in masked.get("body", "") and (content := bytes_of(masked)):
            # The log's readers are not shown a signature that stands in the open, but this one may be encoded.
            masked.pop("base64", None)
            masked["body"] = f"{MARK} with the SHA-256 {hashlib.sha256(content).hexdigest()}"
        return cast(Request, masked)


def _with_addresses(result: Json, replacements: dict[str, str]) -> Json:
    if not replacements or "headers" not in result:
        return result
    addresses = {
        name: _URL_PART.sub(lambda part: replacements.get(part[0], part[0]), value)
        for name, value in result["headers"].items()
        if isinstance(value, str) and (name == "location" or "://" in value)
    }
    return {**result, "headers": result["headers"] | addresses}


def is_sign_in(request: Request, masked: Request) -> bool:
    """Some nodes trade their credential for a token by themselves. The answer is then a secret too."""
    if request["method"] != "POST":
        return False
    body = request.get("body", "")
    is_only_a_login = body in ("", "{}") and request["headers"].get("authorization", "").startswith("Basic ")
    shows_a_secret = is_only_a_login or body != masked.get("body", "")
    return bool(_SIGN_IN_PATH.search(request["url"].partition("?")[0])) and (shows_a_secret or "grant_type" in body)


def _secrets_in(described: Json, value: Json) -> Iterator[str]:
    """A field with parts, such as the JSON of Custom Auth, does not say which of them are secret."""
    if described.get("typeOptions", {}).get("password"):
        yield str(value)
    if described["type"] in ("json", "fixedCollection"):
        with suppress(ValueError):
            parts = texts_in(parse_json(value) if isinstance(value, str) else value)
            yield from (part for part in parts if len(part) >= _SHORTEST_TOKEN and not _MEDIA_TYPE.match(part))


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name))


def _named(value: Json, name: str = "") -> Iterator[str]:
    """The texts that stand under the name of a secret, at any depth."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _named(inner, inner_name)
    elif isinstance(value, str) and _is_secret_name(name):
        yield value
