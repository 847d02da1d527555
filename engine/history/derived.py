"""What is derived from an execution's secret, so that it comes out the same after a crash and cannot be guessed."""

import hashlib
import hmac
import re
import uuid

from engine.history.state import Execution
from engine.model.values import pack_json

RESUME_PATH = "/webhook-waiting/"
FORM_PATH = "/form/"
FORM_WAITING_PATH = "/form-waiting/"
MCP_PATH = "/mcp/"
# A signature after its name, however that is quoted or escaped: in a URL, JSON or HTML, or in a parsed query. Hiding it
# must leave JSON valid, so no match begins inside an escape or a number. onceward.readable_data hides the same in SQL.
_SIGNATURE = re.compile(
    r'(signature(?:%(?:25)*[0-9a-f]{2}|\\+(?:u00[0-9a-f]{2}|["/nrt])|&#?[0-9a-z]{2,4};|value|[^0-9a-z\\])+)'
    r"(?![0-9]{64})[0-9a-f]{64}",
    re.IGNORECASE | re.ASCII,
)


def idempotency_key(execution: Execution, node: str, key: str) -> str:
    return str(uuid.UUID(bytes=_for_next_run(execution, "call", node, key)[:16], version=4))


def child_secret(execution: Execution, node: str, key: str) -> str:
    """A child that stands in for one of an earlier try sends the same idempotency keys."""
    return _for_next_run(execution, "child", node, key)[:16].hex()


def resume_signature(execution: Execution) -> str:
    """A retry shares the secret of its original, but not this."""
    return _derived(execution, "resume", execution.id).hex()


def resume_url(execution: Execution, public_url: str, path: str = RESUME_PATH) -> str:
    return f"{public_url}{path}{execution.id}?signature={resume_signature(execution)}"


def pages_signature(execution_id: str, secret: str) -> str:
    """Opens the later pages of a form, and nothing else that waits."""
    return _keyed(secret, "pages", execution_id).hex()


def stream_key(execution_id: str, secret: str, call: str | None) -> bytes:
    """Encrypts what is streamed to one caller on its way between instances."""
    return _keyed(secret, "stream", execution_id, call or "")


def pages_url(execution_id: str, secret: str, base: str) -> str:
    return f"{base}{FORM_WAITING_PATH}{execution_id}?signature={pages_signature(execution_id, secret)}"


def mark_of(turn: str) -> str:
    """Stands for one wait of an execution in addresses and pages."""
    return hashlib.sha256(turn.encode()).hexdigest()[:16]


def answer_signature(execution: Execution, mark: str) -> str:
    return _derived(execution, "answer", execution.id, mark).hex()


def answer_url(execution: Execution, mark: str, public_url: str) -> str:
    return f"{public_url}{FORM_WAITING_PATH}{execution.id}/{mark}?signature={answer_signature(execution, mark)}"


def without_resume_signatures(text: str) -> str:
    """Whoever may read the log may not therefore resume what waits."""
    return _SIGNATURE.sub(r"\1hidden", text)


def _for_next_run(execution: Execution, purpose: str, node: str, key: str) -> bytes:
    return _derived(execution, purpose, node, len(execution.runs_by_node.get(node, ())), key)


def _derived(execution: Execution, *name: str | int) -> bytes:
    return _keyed(execution.created.secret, *name)


def _keyed(secret: str, *name: str | int) -> bytes:
    return hmac.digest(secret.encode(), pack_json(name), "sha256")  # without floats, as `dump_json` writes it
