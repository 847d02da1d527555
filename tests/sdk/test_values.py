"""Inputs and results come back as they went in, or are refused. No server runs."""

import contextvars
import functools
from dataclasses import dataclass, field, make_dataclass
from typing import Self, TypeVar

import pytest
from onceward import App, Context, StepFailed
from onceward.digests import digest_of
from onceward.testing import Simulator
from pydantic import BaseModel, Field, create_model, field_serializer, field_validator

Model = TypeVar("Model", bound=BaseModel)

tenant = contextvars.ContextVar("tenant", default="public")


class Payment(BaseModel):
    amount: int = 1

    @classmethod
    def fetch(cls) -> Self:
        return cls()


class CardPayment(Payment):
    last_digits: str = "4242"


class Fetcher:
    def __call__(self) -> Payment:
        return Payment()


class Read(BaseModel):
    user_id: int | None = Field(None, validation_alias="userId")


class Written(BaseModel):
    user_id: int | None = Field(None, serialization_alias="userId")


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def from_euros(cls, euros):
        return 100 * euros


class Tags(BaseModel):
    tags: list[str]

    @field_validator("tags", mode="before")
    @classmethod
    def from_text(cls, text):
        return text.split(",")


class Rounded(BaseModel):
    share: float

    @field_serializer("share")
    def to_tenths(self, share):
        return round(share, 1)


@dataclass
class Document:
    body: bytes


def counted(function):
    calls = []

    @functools.wraps(function)
    def wrapper():
        calls.append(1)
        return function()

    return wrapper


@counted
def ping() -> str:
    return "pong"


def giving(value, annotation):
    def give() -> annotation:
        return value

    return give


def seen_from(step):
    app, seen = App(), []

    @app.function
    async def function(ctx: Context) -> None:
        tenant.set("acme")
        seen.append(await ctx.step("get", step))

    Simulator(app, replay=True).run(function)
    return seen[-1]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (Payment.fetch, Payment()),
        (Fetcher(), Payment()),
        (giving(Read(userId=3), Read), Read(userId=3)),
        (giving(Rounded(share=0.12), Rounded), Rounded(share=0.1)),
        (ping, "pong"),
        (tenant.get, "acme"),
    ],
)
def test_a_step_gives_what_ordinary_python_would(step, expected):
    assert seen_from(step) == expected


@pytest.mark.parametrize(
    ("value", "annotation", "said"),
    [
        (Tags(tags="a,b"), Tags, "split"),
        (Cents(amount=1), Cents, "other values"),
        (Written(user_id=3), Written, "other values"),
        (CardPayment(), Payment, "CardPayment would come back as Payment"),
        (Payment(), Model, "Payment would come back as BaseModel"),
    ],
)
def test_a_result_that_would_not_come_back_fails_its_step(value, annotation, said):
    with pytest.raises(StepFailed, match=f'"get" failed: .*its result cannot be stored: .*{said}'):
        seen_from(giving(value, annotation))


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (bytes, b"abcd", b"abcd"),
        (bytes, {"value": b"abcd"}, b"abcd"),
        (list[bytes], [b"\xff"], [b"\xff"]),
        (Document, Document(b"abcd"), Document(b"abcd")),
        (Read, Read(userId=3), Read(userId=3)),
        (Payment | None, {"value": {"amount": 5}}, Payment(amount=5)),
    ],
)
def test_an_input_arrives_as_it_was_given(annotation, given, expected):
    app = App()

    @app.function
    async def child(ctx: Context, value: annotation) -> str:
        return repr(value)

    @app.function
    async def parent(ctx: Context) -> str:
        return await ctx.call(child, given)

    assert Simulator(app).run(child, given) == Simulator(app).run(parent) == repr(expected)


def test_bytes_among_several_parameters_need_not_be_text():
    app = App()

    @app.function
    async def store(ctx: Context, name: str, body: bytes) -> bytes:
        return body

    assert Simulator(app).run(store, {"name": "logo", "body": b"\xff"}) == b"\xff"


def test_a_deploy_may_add_a_field_that_is_empty_by_default():
    model = create_model("Order", id=(int, ...), notes=(list, Field(default_factory=list)))
    record = make_dataclass("Order", ["id", ("notes", list, field(default_factory=list))])
    assert digest_of(model(id=1)) == digest_of(record(1)) == digest_of(make_dataclass("Order", ["id"])(1))
    assert digest_of(record(1)) != digest_of(record(1, ["late"]))


def test_a_messages_bytes_arrive_as_they_were_sent():
    @(app := App()).function
    async def echo(ctx: Context) -> bytes:
        await ctx.send("file", b"abcd")
        return await ctx.receive("file", as_type=bytes)

    assert Simulator(app).run(echo) == b"abcd"
