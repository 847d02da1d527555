"""The one place where errors get their HTTP statuses."""

from typing import NamedTuple

import structlog
from litestar.exceptions import HTTPException, ValidationException

from app.platform.errors import Busy, Conflict, Forbidden, Gone, NotFound, Refusal
from engine.model.errors import InvalidWorkflow
from scheduler.errors import BadBlob, StoreUnavailable, Unavailable

_STATUSES: dict[type[Exception], int] = {Forbidden: 403, NotFound: 404, Conflict: 409, Gone: 410}
_logger = structlog.get_logger()


class Failure(NamedTuple):
    status: int
    message: str
    headers: dict[str, str] | None = None


def failure_of(method: str, error: Exception) -> Failure:
    match error:
        case Busy():
            return Failure(429, str(error), {"Retry-After": "1"})
        case Refusal() | InvalidWorkflow():
            return Failure(next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400), str(error))
        case BadBlob():
            return Failure(500, str(error))
        case StoreUnavailable():
            return Failure(503, "the blob store is unavailable", {"Retry-After": "2"})
        case Unavailable():
            return Failure(503, "the database is unavailable", {"Retry-After": "2"})
        case ValidationException(extra=list(problems)):
            return Failure(400, "; ".join(f"{each.get('key')}: {each['message']}" for each in problems))
        case HTTPException() if error.status_code < 500:
            return Failure(error.status_code, error.detail, error.headers)
    _logger.error("a request failed", method=method, exc_info=error)
    return Failure(500, "internal error")
