"""A function's input and result, as its annotations describe them."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, TypeAdapter, create_model

from onceward.errors import BadInput
from onceward.values import Json, adapter_for, annotations_of, decode


class Signature:
    """After the context, one parameter takes the whole input, and several take an object with a field for each."""

    def __init__(self, function: Callable[..., object]) -> None:
        if not inspect.iscoroutinefunction(function) or not inspect.signature(function).parameters:
            raise TypeError(f"{function.__name__} must be an async function whose first parameter is the context")
        annotations = annotations_of(function)
        _, *self._parameters = inspect.signature(function).parameters.values()
        self.result = adapter_for(annotations.get("return", Any))
        self.input: TypeAdapter[Any]
        if len(self._parameters) == 1:
            self.input = adapter_for(annotations.get(self._parameters[0].name, Any))
        else:
            fields: dict[str, Any] = {
                each.name: (annotations.get(each.name, Any), ... if each.default is each.empty else each.default)
                for each in self._parameters
            }
            self.input = TypeAdapter(create_model("Input", __config__=ConfigDict(extra="forbid"), **fields))

    def arguments(self, given: Json) -> dict[str, Any]:
        """Raises BadInput."""
        if not self._parameters or (
            given in (None, {}) and all(each.default is not each.empty for each in self._parameters)
        ):
            return {}
        try:
            if len(self._parameters) > 1:
                return dict(decode(given, self.input))
            return {self._parameters[0].name: self._only_argument(given)}
        except ValueError as error:
            raise BadInput(f"the input is refused: {error}") from None

    def _only_argument(self, given: Json) -> Any:
        """It may also come under its name, as several would."""
        name = self._parameters[0].name
        try:
            return decode(given, self.input, name)
        except ValueError:
            if not (isinstance(given, dict) and given.keys() == {name}):
                raise
        return decode(given[name], self.input, name)

    def describe(self) -> dict[str, Json]:
        return {"inputSchema": self.input.json_schema(), "outputSchema": self.result.json_schema(mode="serialization")}
