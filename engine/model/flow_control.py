"""The settings that say how many executions of a workflow may start, and how soon. The host enforces them."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

_EXPRESSION = re.compile(r"\{\{.*\}\}", re.DOTALL)


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise PydanticCustomError("number_type", "Input should be a number")
    return value


def _as_expression(key: str) -> str:
    """A constant key would be the same for all executions, in silence."""
    if not _EXPRESSION.search(key):
        raise PydanticCustomError("expression", "Input should be an expression, such as ={{ $json.body.customer }}")
    return "=" + key.strip().removeprefix("=")


KeyExpression = Annotated[str, Field(max_length=2000), AfterValidator(_as_expression)]
_Count = Annotated[int, Field(ge=1, le=10_000), BeforeValidator(_not_boolean)]
Priority = Annotated[int, Field(ge=-10, le=10), BeforeValidator(_not_boolean)]


class Concurrency(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    limit: _Count = Field(description="How many at once, in all or for each key.")
    key: KeyExpression | None = Field(default=None, description="An expression that gives each execution its key.")

    @model_validator(mode="before")
    @classmethod
    def _a_number_is_the_limit(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"limit": value}


class RateLimit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    limit: _Count = Field(description="How many may start in any window.")
    seconds: Annotated[float, Field(gt=0, le=86_400), BeforeValidator(_not_boolean)] = Field(
        default=1, description="The length of the window."
    )

    @model_validator(mode="before")
    @classmethod
    def _is_object(cls, value: object) -> object:
        if not isinstance(value, dict):
            raise PydanticCustomError("object_type", 'Input should be an object such as {"limit": 10, "seconds": 60}')
        return value
