"""The settings that say whose data is kept. The SQL function onceward.unsaved_kinds acts on them."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from engine.model.problems import Problem
from engine.model.settings import Settings
from engine.model.values import dump_json
from engine.model.workflow import Workflow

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
        if _word(given) not in (*choices, "default"):
            yield f"settings.{to_camel(name)}: must be one of {', '.join(choices)} or DEFAULT, not {dump_json(given)}"


def memory_warnings(workflow: Workflow) -> Iterator[Problem]:
    settings = workflow.settings
    saves, policy = _word(settings.save_data_success_execution), _word(settings.redaction_policy)
    if saves in ("none", "false") or policy in ("non-manual", "all"):
        for node in workflow.nodes.values():
            name = node.type.rpartition(".")[2]
            inserts = name == "vectorStoreInMemory" and node.parameters.get("mode") == "insert"
            if not node.disabled and (inserts or name in ("memoryBufferWindow", "vectorStoreInMemoryInsert")):
                why = "since the workflow's settings erase each execution that succeeds"
                yield Problem("warning", f"what it stores is forgotten after 20 seconds, {why}", node.name)


def _word(setting: object) -> str:
    return str(setting).strip(" ").lower()
