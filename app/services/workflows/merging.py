"""What a workflow keeps when a new document is saved over it. Pure.

n8n and its clients drop `settings.onceward`, which holds guards such as a webhook's signature check. So a setting goes
only when it is asked to, by a null.
"""

from engine.model.values import Json

_OWN = "onceward"
_GRAPH = ("nodes", "connections")


def updated(stored: Json, given: Json) -> Json:
    """For the API: the graph is replaced, and any other field or setting that is not given stays."""
    kept = {name: value for name, value in stored.items() if name in given or name not in _GRAPH}
    if not isinstance(settings := given.get("settings") or {}, dict):
        return kept | given  # saving refuses it
    before = stored.get("settings") or {}
    if isinstance(own := settings.get(_OWN), dict) and own:  # an empty one removes them all
        settings = settings | {_OWN: _patched(before.get(_OWN) or {}, own)}
    return kept | given | {"settings": _patched(before, settings)}


def imported(stored: Json, file: Json) -> Json:
    """A file replaces all of n8n's settings. It keeps Onceward's own, which n8n drops from its exports."""
    own, settings = (stored.get("settings") or {}).get(_OWN), file.get("settings") or {}
    return file | {"settings": settings | {_OWN: own}} if own and _OWN not in settings else file


def _patched(before: Json, changes: Json) -> Json:
    return {name: value for name, value in (before | changes).items() if value is not None}
