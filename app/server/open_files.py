"""Divides the process's limit on open files, so that neither calls nor callers can take what the instance needs."""

import resource
from contextlib import suppress
from typing import NamedTuple

LOOKUP_THREADS = 32
SANDBOX_PROCESSES = 12  # besides those that all workflows share: for expressions, for scripts and for packages

_MOST_OUTGOING = 2048
_FILES_OF_A_SANDBOX = 5
# The event loop, logs, listening ports, blob files, telemetry, and the database connections outside the pool.
_OWN_FILES = 80
_FEWEST_SHARED = 64


class OpenFiles(NamedTuple):
    outgoing: int  # connections that are in use by a call
    spare: int  # further outgoing sockets, such as idle ones
    incoming: int


def raise_limit() -> int:
    """Raises the soft limit, which is 1,024 by default, to the hard one. Some systems refuse."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 2**20 if soft == resource.RLIM_INFINITY else soft


def divide(limit: int, database_pool_size: int) -> OpenFiles:
    reserved = _OWN_FILES + database_pool_size + LOOKUP_THREADS + (SANDBOX_PROCESSES + 3) * _FILES_OF_A_SANDBOX
    shared = max(limit - reserved, _FEWEST_SHARED)
    outgoing = min(shared // 3, _MOST_OUTGOING)
    spare = min(shared // 6, 2 * _MOST_OUTGOING)
    return OpenFiles(outgoing, spare, shared - outgoing - spare)
