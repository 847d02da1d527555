"""The settings that say whose data is kept. The SQL function onceward.unsaved_kinds acts on them."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from engine.model.settings import Settings
from engine.model.values import dump_json

_YES_OR_NO = ("all", "none", "true", "false")
_CHOICES = {
    "save_data_success_execution": _YES_OR_NO,
    "save_data_error_execution": _YES_OR_NO,
    "save_manual_executions": _YES_OR_NO,
    "redaction_policy": ("none", "non-manual", "manual-only", "all"),
}


def saving_problems(settings: Settings) -> Iterator[str]:
    """A misspelt value would keep data that its owner believes to be gone."""
    for name, choices in _CHOICES.items():
        given = getattr(settings, name)
        if str(given).strip(" ").lower() not in (*choices, "default"):
            yield f"settings.{to_camel(name)}: must be one of {', '.join(choices)} or DEFAULT, not {dump_json(given)}"
