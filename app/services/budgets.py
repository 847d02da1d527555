"""What an instance tells operators about its budgets."""

from collections import Counter
from collections.abc import Iterable

from engine.model.values import Json
from scheduler.budget import Budget

_MOST_HOLDERS = 3
_LONGEST_NAME = 80


def reports(budgets: Iterable[Budget]) -> list[dict[str, Json]]:
    return [_report(budget) for budget in budgets]


def describe_holders(report: Json) -> str:
    """Such as "Billing 84%, Greeting <1%". The report has been given its workflows' names."""
    return ", ".join(f"{_name(each)} {_percent(each['held'] / report['capacity'])}" for each in report["holders"])


def _report(budget: Budget) -> dict[str, Json]:
    usage = budget.usage()
    parts: dict[str, Counter[str]] = {}
    for holder, held in usage.holders.items():
        workflow_id, _, part = holder.partition("/") if budget.by_workflow else ("", "", holder)
        parts.setdefault(workflow_id, Counter())[part] = held
    largest = Counter({workflow_id: each.total() for workflow_id, each in parts.items()}).most_common(_MOST_HOLDERS)
    return {
        "name": usage.name,
        "capacity": usage.capacity,
        "used": usage.used,
        "exhausted": usage.is_exhausted,
        "holders": [
            {"workflowId": each or None, "held": held, "largestPart": parts[each].most_common(1)[0][0] or None}
            for each, held in largest
        ],
    }


def _name(holder: Json) -> str:
    workflow, part = holder["workflowName"] or holder["workflowId"], holder["largestPart"]
    if workflow and part:
        return f"{workflow[:_LONGEST_NAME]} (most for {part[:_LONGEST_NAME]})"
    return str(workflow or part or "no workflow")[:_LONGEST_NAME]


def _percent(share: float) -> str:
    return "<1%" if share < 0.01 else f"{share:.0%}"
