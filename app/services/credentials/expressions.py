"""Evaluates those expressions in a credential that need no workflow: they read only its other fields, and `$env`."""

import asyncio
import hashlib
import re
from collections.abc import Mapping

from engine.expressions import Evaluator
from engine.model.credentials import TOKEN_FIELD
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json, dump_json

_MOST_KEPT = 1000
_OF_A_WORKFLOW = re.compile(r"\$(?!self\b|env\b)[\w(]")


class OwnExpressions:
    """They see secrets, so they get a sandbox process of their own. Their values are kept, so that is rare."""

    def __init__(self, environment: Mapping[str, str | None]) -> None:
        self._environment = environment
        self._values: dict[bytes, dict[str, Json]] = {}
        self._one_process = asyncio.Lock()

    async def evaluated(self, data: Mapping[str, Json]) -> dict[str, Json]:
        """Raises NodeError, which names the field and quotes nothing."""
        own = {name: text for name, text in data.items() if is_expression(text) and not _OF_A_WORKFLOW.search(text)}
        if not own:
            return dict(data)
        fields = {name: value for name, value in data.items() if name != TOKEN_FIELD}
        key = hashlib.sha256(dump_json(fields).encode()).digest()
        if key not in self._values:
            async with self._one_process:
                self._values[key] = self._values.get(key) or await self._evaluate(own, fields)
        values = self._values[key] = self._values.pop(key)  # the least recently used is evicted
        if len(self._values) > _MOST_KEPT:
            del self._values[next(iter(self._values))]
        return {**data, **values}

    async def _evaluate(self, pending: dict[str, str], fields: dict[str, Json]) -> dict[str, Json]:
        """A field comes after those that it names."""
        values: dict[str, Json] = {}
        async with Evaluator(environment=self._environment) as evaluator:
            while pending:
                ready = (name for name, text in pending.items() if not any(n in text for n in pending if n != name))
                name = next(ready, next(iter(pending)))
                try:
                    values[name] = await evaluator.resolve_alone(pending.pop(name), {"$self": fields | values})
                except NodeError:
                    raise NodeError(f"the expression of its field {name} failed") from None
        return values
