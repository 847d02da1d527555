"""A function's input and result, as its annotations describe them."""

import inspect
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

from pydantic import ConfigDict, TypeAdapter, ValidationError, create_model

from onceward.annotations import adapter_for, annotation_of, holds_bytes, makes_defaults_anew
from onceward.errors import BadInput
from onceward.values import Json, decode, encode, is_record


class Signature:
    """After the context, one parameter takes the whole input, and several take an object with a field for each."""

    def __init__(self, function: Callable[..., object]) -> None:
        if not inspect.iscoroutinefunction(function) or not inspect.signature(function).parameters:
            raise TypeError(f"{function.__name__} must be an async function whose first parameter is the context")
        _, *self._parameters = inspect.signature(function).parameters.values()
        self.result = adapter_for(annotation_of(function, "return"))
        self.input: TypeAdapter[Any]
        if len(self._parameters) == 1:
            self.input = adapter_for(annotation_of(function, self._parameters[0].name))
        else:
            fields: dict[str, Any] = {
                each.name: (annotation_of(function, each.name), ... if each.default is each.empty else each.default)
                for each in self._parameters
            }
            config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")
            self.input = TypeAdapter(create_model("Input", __config__=config, **fields))
        self.needs_input = any(each.default is each.empty for each in self._parameters)
        self.makes_defaults_anew = makes_defaults_anew(self.input)
        self._holds_bytes = holds_bytes(self.input)

    def stored(self, given: object, max_bytes: float = math.inf) -> Json:
        """A caller's input, in the form from which `arguments` reads the same. Raises ValueError."""
        if is_record(given) or self._holds_bytes:  # their JSON depends on the annotation
            if self._takes(given):
                return encode(given, self.input, max_bytes)
            if name := self._name_around(given):
                return {name: self.stored(cast(Json, given)[name], max_bytes)}
        return encode(given, adapter_for(Any), max_bytes)

    def arguments(self, given: Json) -> dict[str, Any]:
        """Raises BadInput."""
        if not self._parameters or (given in (None, {}) and not self.needs_input):
            return {}
        try:
            if len(self._parameters) > 1:
                return dict(decode(given, self.input))
            return {self._parameters[0].name: self._only_argument(given)}
        except ValueError as error:
            raise BadInput(f"the input is refused: {error}") from None

    def completed(self, given: Json) -> Json:
        """The input, with a value for each field that it leaves out. Raises BadInput."""
        if not (arguments := self.arguments(given)):
            return given
        return encode(arguments if len(self._parameters) > 1 else arguments[self._parameters[0].name], self.input)

    def paths_to(self, field: str) -> list[list[str]]:
        """Where an input may hold a field such as "customer.id". It is at the first of them that has a value."""
        path, names = field.split("."), [each.name for each in self._parameters]
        if len(names) == 1 and path[0] == names[0] and path[0] not in self._fields:
            return [path, path[1:]]
        if (self._fields or not names) and path[0] not in self._fields:
            raise ValueError(f'the input has no field "{path[0]}"')
        return [path, [*names, *path]] if len(names) == 1 else [path]

    def describe(self) -> dict[str, Json]:
        return {"inputSchema": self.input.json_schema(), "outputSchema": self.result.json_schema(mode="serialization")}

    @cached_property
    def _fields(self) -> Collection[str]:
        """None unless the input is an object whose fields are known."""
        schema = self.input.json_schema()
        choices = schema.get("anyOf") or schema.get("oneOf") or [schema]
        named = (schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each for each in choices)
        return {field for each in named for field in each.get("properties", ())}

    def _takes(self, given: object) -> bool:
        try:
            self.input.validate_python(given)
        except ValidationError:
            return False
        return True

    def _name_around(self, given: object) -> str | None:
        """That of the only parameter, if it is the input's only field."""
        names = [each.name for each in self._parameters]
        return names[0] if len(names) == 1 and isinstance(given, dict) and list(given) == names else None

    def _only_argument(self, given: Json) -> Any:
        """It may also come under its name, as several would."""
        name = self._parameters[0].name
        if not self._name_around(given):
            return decode(given, self.input, name)
        if not self._fields or name in self._fields:
            with suppress(ValueError):
                return decode(given, self.input, name)
        return decode(given[name], self.input, name)
