"""The file of a test. Pure."""

import base64
import binascii
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from app.platform.fields import Between, Input, InvalidField, Text, Time, expecting, scalar_as_text
from engine.model.values import Json

_Items: TypeAlias = list[Json]  # not only objects: an answer such as [1, 2] gives items that are numbers
_Value: TypeAlias = Annotated[str, BeforeValidator(scalar_as_text)]
_Header: TypeAlias = Annotated[_Value | list[_Value], expecting("text, or a list of texts")]


class Mock(Input):
    """One request that the workflow must make, and its answer."""

    method: Annotated[Text, AfterValidator(str.upper)] = "GET"
    url: Text
    request: Json = None  # what its body must hold
    status: Annotated[int, Between(100, 599)] = 200
    headers: dict[str, _Header] = Field(default={})
    body: Json = None
    base64: str | None = None
    error: str | None = None  # a code such as ECONNRESET, in place of an answer
    repeat: bool = False

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.base64 is not None and self.body is not None:
            raise InvalidField("base64", "cannot be given together with body")
        try:
            base64.b64decode(self.base64 or "", validate=True)
        except (binascii.Error, ValueError):
            raise InvalidField("base64", "is not base64") from None
        return self


class Expectation(Input):
    status: Literal["success", "error", "canceled", "unfinished"] | None = None
    error: str | None = None  # a part of the message
    output: _Items | None = None
    nodes: dict[str, _Items] = Field(default={})


class WorkflowTest(Input):
    trigger: str | None = None
    input: Json = None
    now: Time | None = None
    pins: dict[str, Json] = Field(default={})
    variables: dict[str, _Value] = Field(default={})
    credentials: dict[str, dict[str, Json]] = Field(default={})  # their fields, by their names or ids
    http: list[Mock] = Field(default=[])
    expect: Expectation = Field(default_factory=Expectation)
