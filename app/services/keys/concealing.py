"""Hides from a viewer whatever could be used to act.

Run data can hold a resume URL in any disguise, and a caller's own credentials, so it is withheld whole by those who
serve it. This takes care of definitions and labels.
"""

from engine.history.derived import without_resume_signatures
from engine.model.values import Json

# A webhook's path may be its only secret, and so may a URL that a node or a schedule calls.
_WITHHELD = frozenset({"parameters", "webhookId", "pinData", "staticData", "url", "headers", "body", "input"})
_NAMED_BY_USERS = frozenset({"connections", "customData"})


def concealed(value: Json, *, named_by_users: bool = False) -> Json:
    match value:
        case dict():
            return {
                name: concealed(each, named_by_users=name in _NAMED_BY_USERS)
                for name, each in value.items()
                if named_by_users or name not in _WITHHELD
            }
        case list() | tuple():
            return [concealed(each) for each in value]
        case str():
            return without_resume_signatures(value)
    return value
