"""HMAC signatures over a request's body. Each check returns, or raises `CallRefused`.

Header names are in lower case, and values are the bytes on the wire read as Latin-1.
"""

import base64
import hmac
import re
from collections.abc import Callable, Iterable, Mapping

from engine.inbound.errors import CallRefused
from engine.model.errors import NodeError

TOLERANCE_SECONDS = 300
HEADERS = ("x-hub-signature", "x-hub-signature-256", "stripe-signature", "webhook-signature")


def check_github(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    """GitHub signs no time, so only deduplication by the delivery's id stops a replayed request."""
    expected = "sha256=" + _mac(secret.encode(errors="surrogatepass"), body).hex()
    _match(expected, [_required(headers, "x-hub-signature-256")])


def check_stripe(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    """While a secret is being replaced there is a signature for each."""
    fields = [field.strip().partition("=") for field in _required(headers, "stripe-signature").split(",")]
    timestamp = next((value for name, _, value in fields if name == "t"), "")
    expected = _mac(secret.encode(errors="surrogatepass"), f"{timestamp}.".encode("latin-1") + body).hex()
    _match(expected, (value for name, _, value in fields if name == "v1"))
    _check_recent(timestamp, now)


def check_standard(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    """Standard Webhooks, with a symmetric secret."""
    message_id, timestamp, signatures = (_required(headers, f"webhook-{name}") for name in _STANDARD_HEADERS)
    _match(sign_standard(secret, message_id, timestamp, body), signatures.split())
    _check_recent(timestamp, now)


def sign_standard(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    mac = _mac(_standard_key(secret), f"{message_id}.{timestamp}.".encode("latin-1") + body)
    return "v1," + base64.b64encode(mac).decode()


SCHEMES: Mapping[str, Callable[[str, Mapping[str, str], bytes, float], None]] = {
    "github": check_github,
    "stripe": check_stripe,
    "standardWebhooks": check_standard,
}
_STANDARD_HEADERS = ("id", "timestamp", "signature")


def _standard_key(secret: str) -> bytes:
    encoded = secret.strip().removeprefix("whsec_")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise NodeError("a Standard Webhooks secret is base64, with or without whsec_ in front") from None


def _mac(key: bytes, message: bytes) -> bytes:
    if not key:
        raise NodeError("the signing secret is empty, so anyone could sign")
    return hmac.digest(key, message, "sha256")


def _required(headers: Mapping[str, str], name: str) -> str:
    if name not in headers:
        raise CallRefused(401, f"The header {name} is missing.")
    return headers[name]


def _match(expected: str, given: Iterable[str]) -> None:
    if not any(hmac.compare_digest(expected.encode(), each.encode("latin-1")) for each in given):
        raise CallRefused(403, "The signature does not match the body.")


def _check_recent(timestamp: str, now: float) -> None:
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(int(timestamp) - now) > TOLERANCE_SECONDS:
        raise CallRefused(403, f"The signature's timestamp is not within {TOLERANCE_SECONDS} seconds of now.")
