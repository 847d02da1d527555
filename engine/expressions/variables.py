"""The Python half of the `$` variables: facts that go with every request, and answers to what the sandbox asks.

The other half is `engine/sandbox/js/realm/variables.js`. Anything large or rarely read is a question, so that it
costs nothing until a script reads it.
"""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from engine.expressions.scope import Scope
from engine.expressions.template import split
from engine.history.agenda import Source
from engine.history.derived import FORM_WAITING_PATH, resume_url
from engine.history.lineage import ItemAddress, item_at
from engine.model.errors import NodeError
from engine.model.values import Item, Json, file_size


class Variables(Struct):
    scope: Scope
    environment: Mapping[str, str | None]
    unrecorded: Mapping[str, str] = field(default_factory=dict)  # of `$vars`

    def facts(self) -> dict[str, Json]:
        scope, execution = self.scope, self.scope.execution
        node = scope.node(scope.pending.node)
        return {
            "memo": scope.memo.number,
            "timezone": scope.timezone,
            "now": round(scope.now * 1000),
            "workflow": {"id": execution.workflow.id, "name": execution.workflow.name, "active": True},
            "execution": {"id": execution.id, "mode": execution.created.mode},
            "node": {"name": node.name, "id": node.id, "version": node.type_version, "webhookId": node.webhook_id},
            "runIndex": len(execution.runs_by_node.get(node.name, ())),
            "input": {"source": scope.source, "length": len(scope.items)},
            "toolArguments": scope.tool_arguments,
        }

    def answer(self, question: Json) -> Json:
        topic, *arguments = question
        return _TOPICS[topic](self, *arguments)

    def _has_run(self, name: str) -> bool:
        return self.scope.node(name).name in self.scope.execution.runs_by_node

    def _output(self, name: str, output: int | None, run: int) -> Json:
        source = self.scope.output_of(name, output, run)
        return {"source": source, "length": len(self.scope.items_of(source))}

    def _items(self, source: Json) -> Json:
        return [without_file_data(item) for item in self.scope.items_of(Source(*source))]

    def _items_at(self, places: Json) -> Json:
        return [without_file_data(item_at(self.scope.execution, ItemAddress(*place))) for place in places]

    def _bytes(self, place: Json, field: str) -> str:
        return item_at(self.scope.execution, ItemAddress(*place))["binary"][field]["data"]

    def _origin(self, name: str, source: Json, index: int) -> ItemAddress:
        return self.scope.origin(name, index, Source(*source))

    def _origins(self, name: str, indexes: list[int]) -> Json:
        """A place for each item, or the reason why it has none."""
        origins: list[ItemAddress | str] = []
        for index in indexes:
            try:
                origins.append(self.scope.origin(name, index))
            except NodeError as error:
                origins.append(str(error))
        return origins

    def _parameters(self, name: str) -> Json:
        return self.scope.node(name).parameters

    def _context(self, name: str) -> Json:
        runs = self.scope.execution.runs_by_node.get(self.scope.node(name).name)
        return (runs and runs[-1].note) or {}

    def _resume_url(self) -> str:
        return resume_url(self.scope.execution, self.scope.public_url)

    def _resume_form_url(self) -> str:
        return resume_url(self.scope.execution, self.scope.public_url, FORM_WAITING_PATH)

    def _environment(self, name: str) -> str | None:
        if name not in self.environment:
            raise NodeError(f"$env.{name} is not among the environment variables that ONCEWARD_ENV_ALLOW lists")
        return self.environment[name]

    def _variables(self) -> dict[str, str]:
        values = {**self.unrecorded, **(self.scope.execution.variables or {})}
        return {name: value for name, value in values.items() if value is not None}


def without_file_data(item: Item) -> Json:
    """The item with the size of each file in place of its bytes."""
    if "binary" not in item:
        return item
    files = {field: {**file, "data": file_size(file)} for field, file in item["binary"].items()}
    return {**item, "binary": files}


_TOPICS: dict[str, Callable[..., Json]] = {
    "hasRun": Variables._has_run,
    "output": Variables._output,
    "items": Variables._items,
    "itemsAt": Variables._items_at,
    "bytes": Variables._bytes,
    "origin": Variables._origin,
    "origins": Variables._origins,
    "parameters": Variables._parameters,
    "context": Variables._context,
    "resumeUrl": Variables._resume_url,
    "resumeFormUrl": Variables._resume_form_url,
    "environment": Variables._environment,
    "variables": Variables._variables,
    "labels": lambda variables: variables.scope.labels.current,
    "setLabel": lambda variables, key, value: variables.scope.labels.set(key, value),
    "split": lambda _, text: split(text),
}
