"""A message has a name, a key and data. Those with the same name and key share a mailbox."""

from engine.model.javascript import to_string
from engine.model.values import Json


def key_text(given: Json) -> str | None:
    """A number is the same key as its text. None if it is neither."""
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        return None
    return str(given).strip() if isinstance(given, str | int) else to_string(given)
