"""The types of events that this release writes, so that a misspelt one does not look like one that never happened."""

from difflib import get_close_matches
from fnmatch import fnmatchcase

_FAMILIES = {
    "call": "started checkpointed finished repeated reused",
    "callback": "requested",
    "child": "started waiting finished",
    "credential": "created updated deleted reencrypted",
    "execution": "created seeded deadline_set timed_out waiting labeled cancel_requested finished erased",
    "hook": "registering registered unregistering unregistered failed",
    "hooks": "changed settled retrying abandoned",
    "key": "created revoked",
    "listener": "opened held connected failed closed",
    "memory": "changed searched",
    "message": "sent offered arrived taken expired erased",
    "node": "finished failed reused retrying",
    "poll": "empty superseded failed",
    "response": "streamed sent",
    "resume": "awaited called taken",
    "run": "planned started duplicate missed recalled",
    "schedule": "created updated deleted paused resumed quarantined restored set_aside",
    "static_data": "read saved updated changed",
    "step": "started finished withdrawn",
    "steps": "reopened",
    "task": "deferred blocked admitted inherited prioritized claimed released expired failed dead requeued discarded",
    "variable": "set deleted",
    "variables": "read",
    "wait": "started",
    "worker": "lost",
    "workflow": "saved published unpublished paused resumed archived unarchived deleted",
}
TYPES = frozenset(f"{family}.{name}" for family, names in _FAMILIES.items() for name in names.split())


def known(pattern: str) -> str:
    """A type, or with `*` at its end some types."""
    if any(fnmatchcase(each, pattern) for each in TYPES):
        return pattern
    nearest = get_close_matches(pattern, [*TYPES, *(f"{family}.*" for family in _FAMILIES)], n=1)
    raise ValueError(f'there is no event type "{pattern}"' + "".join(f"; did you mean {it}?" for it in nearest))
