"""Writes the tables of docs/reference/settings.md from `Settings`: `python -m ops.settings_reference`."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from app.platform.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "settings.md"

_BEGIN = "<!-- From here, `python -m ops.settings_reference` writes the page from app/platform/settings.py. -->"
_END = "<!-- The generated part ends here. -->"
_MEBIBYTE = 2**20
_BOUNDS = {"gt": "more than", "ge": "at least", "le": "at most"}
# Each heading stands above the setting that it names, and covers those that are declared after it.
_HEADINGS = {
    "database_url": "The instance",
    "lease_seconds": "Workers",
    "webhook_timeout_seconds": "Incoming calls",
    "max_response_bytes": "Outgoing calls",
    "code_seconds": "Scripts",
    "packages_dir": "Packages",
    "message_lifetime": "Messages",
    "retain_succeeded": "Retention",
    "blob_threshold": "Blobs",
    "max_items": "Limits on an execution",
}


def page() -> str:
    before, _, rest = PAGE.read_text("utf-8").partition(_BEGIN)
    return before + "\n".join([_BEGIN, *_lines(), "", _END]) + rest.partition(_END)[2]


def _lines() -> Iterator[str]:
    for name, field in Settings.model_fields.items():
        if name in _HEADINGS:
            yield f"\n### {_HEADINGS[name]}\n\n| Variable | Default | Meaning |\n|---|---|---|"
        if not field.description:
            raise ValueError(f"the setting {name} has no docstring")
        meaning = " ".join([*field.description.split(), *_range(field)])
        default = "" if field.default_factory else _value(field.default)
        yield f"| `ONCEWARD_{name.upper()}` | {default} | {meaning} |"


def _range(field: FieldInfo) -> list[str]:
    """Says nothing of a number that only has to be positive."""
    bounds = {kind: getattr(each, kind) for kind in _BOUNDS for each in field.metadata if hasattr(each, kind)}
    if bounds in ({}, {"gt": 0}, {"ge": 1}):
        return []
    if bounds.keys() == {"ge", "le"}:
        return [f"It can be from {_value(bounds['ge'])} to {_value(bounds['le'])}."]
    return [f"It must be {' and '.join(f'{_BOUNDS[kind]} {_value(bound)}' for kind, bound in bounds.items())}."]


def _value(value: object) -> str:
    match value:
        case timedelta(days=days, seconds=0):
            return f"`{days}d`"
        case timedelta():
            return f"`{value.total_seconds():g}s`"
        case int() if value and value % _MEBIBYTE == 0:
            return f"{value // _MEBIBYTE} MiB"
        case int() | float():
            return f"{value:,}".removesuffix(".0")
        case None | "" | () | SecretStr():
            return ""
    return f"`{value}`"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
