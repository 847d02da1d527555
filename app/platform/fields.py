"""The base of the models that read users' JSON, and the types of their fields.

A model is the only description of its input. The API, the commands and the console read with it, and the OpenAPI
document is made from it. Each refusal names the field and the cause.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails

from app.platform.errors import BadInput
from engine.model.messages import key_text
from engine.model.values import Json, dump_json

_SHOWN_LENGTH = 60
_YEARS = range(1970, 9000)  # the ends of the calendar overflow in sums, and asyncpg reads them as infinity
_EXPECTED = {"string": "text", "bool": "true or false", "int": "a whole number", "list": "a list", "dict": "an object"}


class Expected(ValueError):
    """Raised by a validator, with a phrase that follows "must be". The refusal adds the value that was given."""


class InvalidField(ValueError):
    """Raised by the validator of a whole object, to blame one of its fields."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


class Input(BaseModel):
    """A JSON object with names in camel case. Null is the same as a field left out, and an unknown field is refused."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        strict=True,
        frozen=True,
        extra="forbid",
        defer_build=True,
        json_schema_extra=lambda schema, model: model.amend_schema(schema),
    )
    SECRET: ClassVar[bool] = False  # if so, a refusal does not quote the value

    @classmethod
    def read(cls, value: Json, path: str = "", *, strict: bool = True) -> Self:
        """Raises BadInput. `path` is where the object stands in its request. Unless `strict`, "5" is a number."""
        try:
            return cls.model_validate(value, strict=strict)
        except ValidationError as error:
            raise BadInput(_refusal(error.errors()[0], path, quote=not cls.SECRET)) from None

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.__pydantic_fields__.items()]

    @classmethod
    def amend_schema(cls, schema: dict[str, Json]) -> None:
        """Adds to the JSON Schema what the model accepts beyond the types of its fields."""
        null = {"type": "null"}
        for name, field in schema["properties"].items():
            if name not in schema.get("required", ()):
                rule = {key: field.pop(key) for key in list(field) if key not in ("description", "default")}
                choices = [each for each in rule.get("anyOf", [rule]) if each != null]
                field |= {"anyOf": [*choices, null]} if all(choices) else {}
        if cls.model_config["extra"] == "forbid":
            schema["additionalProperties"] = null

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, value: Json) -> dict[str, Json]:
        names = cls.field_names()
        if not isinstance(value, dict):
            raise Expected(f"an object with {', '.join(names)}")
        given = {name: each for name, each in value.items() if each is not None}
        for name in given:
            if name not in names and cls.model_config["extra"] == "forbid":
                raise InvalidField(shown(name).strip('"'), f"is not a field here; the fields are {', '.join(names)}")
        return {name: given[name] for name in names if name in given}


def doc(meaning: str, **keywords: Json) -> Json:
    """A field's meaning, as in `limit: Annotated[int, doc("How many to give.")] = 100`."""
    return Field(description=meaning, **keywords)


def expecting(phrase: str) -> WrapValidator:
    """Gives one refusal, "must be <phrase>", for whatever is wrong with a value."""

    def validate(value: Json, handler: ValidatorFunctionWrapHandler) -> Json:
        with suppress(ValidationError):
            return handler(value)
        raise Expected(phrase)

    return WrapValidator(validate)


def matching(pattern: re.Pattern[str], phrase: str) -> AfterValidator:
    """Trims a text, and matches it. Pydantic's own patterns cannot read a lone surrogate."""

    def validate(text: str) -> str:
        if not pattern.fullmatch(text := text.strip()):
            raise Expected(phrase)
        return text

    return AfterValidator(validate)


@dataclass(frozen=True)
class Between:
    """The range of a whole number, with both ends included. A refusal names both."""

    low: int
    high: int

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        phrase = f"a whole number from {self.low} to {self.high:,}"
        return handler.generate_schema(Annotated[source, Field(ge=self.low, le=self.high), expecting(phrase)])


def read_time(text: Json) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper() if isinstance(text, str) else "")
    except ValueError:
        raise Expected("a time such as 2030-01-31T09:00:00Z") from None
    if moment.tzinfo is None:
        raise ValueError(f"needs a time that ends in Z or an offset such as +02:00, not {shown(text)}")
    if moment.year not in _YEARS:
        raise ValueError(f"must lie in the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment.astimezone(UTC)


def scalar_as_text(given: Json) -> Json:
    """In a file, people leave out the quotes of a number or a boolean."""
    return dump_json(given) if isinstance(given, int | float) else given


def _read_key(given: Json) -> str:
    if (text := key_text(given)) is None:
        raise Expected("text or a number")
    return text


Text: TypeAlias = Annotated[str, AfterValidator(str.strip)]
StorableText: TypeAlias = Annotated[str, Field(pattern=r"^[^\x00]*$"), expecting("text without NUL")]
KeyText: TypeAlias = Annotated[str, BeforeValidator(_read_key, json_schema_input_type=str | float)]
Time: TypeAlias = Annotated[datetime, BeforeValidator(read_time)]
# For answers, which are plain JSON.
TimeText: TypeAlias = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
UuidText: TypeAlias = Annotated[str, WithJsonSchema({"type": "string", "format": "uuid"})]


def shown(value: Json, length: int = _SHOWN_LENGTH) -> str:
    text = dump_json(value)
    return text if len(text) <= length else f"{text[:length]}..."


def _refusal(error: ErrorDetails, path: str, *, quote: bool) -> str:
    context, kind = error.get("ctx", {}), error["type"]
    raised = context.get("error")
    steps = (*error["loc"], raised.field) if isinstance(raised, InvalidField) else error["loc"]
    field = path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    expected = raised if isinstance(raised, Expected) else _EXPECTED.get(kind.partition("_")[0])
    if kind == "literal_error":
        expected = "one of " + ", ".join(re.findall("'(.*?)'", context["expected"]))
    if kind == "missing":
        cause = "is required"
    elif kind == "too_long":
        cause = f"takes at most {context['max_length']:,} at once, not {len(error['input']):,}"
    elif expected:
        cause = f"must be {expected}" + (f", not {shown(error['input'])}" if quote else "")
    else:
        cause = str(raised or error["msg"])
    return f"{field.removeprefix('.')}: {cause}" if field else cause
