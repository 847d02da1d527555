"""Tells the parameters that come out differently each time they are evaluated, on the same input."""

import re

from engine.model.values import Json

# The clock, chance, and what a retry has another of. Too wide a match only makes two requests count as the same.
_VOLATILE = re.compile(
    r"\$(now|today|execution|resumeWebhookUrl|mode|evaluateExpression)|\bDate(Time)?\b"
    r"|[rR]andom|diffToNow|diffNow|isInLast|toRelative"
)


def is_volatile(template: Json) -> bool:
    if isinstance(template, str):
        return template.startswith("=") and bool(_VOLATILE.search(template))
    children = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return any(map(is_volatile, children))


def with_volatile_as_written(template: Json, resolved: Json) -> Json:
    """The resolved parameters, but with each volatile one as it was written."""
    if isinstance(template, dict):
        return {name: with_volatile_as_written(template[name], value) for name, value in resolved.items()}
    if isinstance(template, list):
        return list(map(with_volatile_as_written, template, resolved))
    return template if is_volatile(template) else resolved
