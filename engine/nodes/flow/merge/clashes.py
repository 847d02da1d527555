"""Making one item of several that may have the same fields."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from engine.context.node_context import NodeContext
from engine.model.parameters import Choice, Flag, Group, Parameters
from engine.model.values import Binary, Item, Json
from engine.threads import collect

_PREFERENCES = ("preferLast", "addSuffix", *(f"preferInput{number}" for number in range(1, 11)))


class ClashRule(Parameters):
    resolve_clash = Choice(
        "Whose value wins: by default the last input's, or the first's under `enrichInput2`. `addSuffix` keeps all.",
        *_PREFERENCES,
        strict=False,
    ).optional()
    merge_mode = Choice("Whether nested objects are merged too.", "deepMerge", "shallowMerge", strict=False)
    override_empty = Flag("Lets no null or empty text replace a value.")


class ClashHandling(Parameters):
    values = Group("The rule.", ClashRule, strict=False)


@dataclass(frozen=True)
class Clashes:
    preferred: int | None  # the input whose values win; None for the last
    suffixes: bool
    keep_unsuffixed: bool
    deep: bool
    skip_empty: bool

    @classmethod
    def read(cls, handling: ClashHandling, default: str = "preferLast", keep_unsuffixed: bool = False) -> Self:
        rule = handling.values
        preference = rule.resolve_clash or default
        number = preference.removeprefix("preferInput")
        return cls(
            preferred=int(number) - 1 if number.isdigit() else None,
            suffixes=preference == "addSuffix",
            keep_unsuffixed=keep_unsuffixed,
            deep=rule.merge_mode == "deepMerge",
            skip_empty=rule.override_empty,
        )

    async def combine_all(self, rows: Iterable[Sequence[Item | None]]) -> list[Item]:
        return await collect(map(self._combine, rows))

    def _combine(self, row: Sequence[Item | None]) -> Item:
        """`row` has an item, or None, for each input."""
        numbered = [(number, item) for number, item in enumerate(row) if item]
        if self.suffixes:
            layers = [_suffixed(item, number + 1) for number, item in numbered]
            layers += [row[-1]] if self.keep_unsuffixed and row[-1] else []
        else:
            layers = [item for _, item in sorted(numbered, key=lambda each: each[0] == self.preferred)]
        fields, files = layers[0]["json"], layers[0].get("binary", {})
        for layer in layers[1:]:
            fields, files = self._over(fields, layer["json"]), files | layer.get("binary", {})
        return combined([item for _, item in numbered], fields, files)

    def _over(self, under: dict[str, Json], over: dict[str, Json]) -> dict[str, Json]:
        return under | {name: self._value(under[name], each) if name in under else each for name, each in over.items()}

    def _value(self, under: Json, over: Json) -> Json:
        if self.skip_empty and over in (None, ""):
            return under
        if self.deep:
            match under, over:
                case dict(), dict():
                    return self._over(under, over)
                case list(), list():
                    return [*map(self._value, under, over), *under[len(over) :], *over[len(under) :]]
                case list(), dict():
                    return under
        return over


async def numbered_inputs(context: NodeContext, count: int = 2) -> list[list[Item]]:
    """The items of at least `count` inputs, each paired with its place."""
    sources = [*context.sources, *[None] * (count - len(context.sources))]
    return [
        await collect(map(_numbered, context.items_at(source), itertools.count(), itertools.repeat(number)))
        for number, source in enumerate(sources)
    ]


def _numbered(item: Item, index: int, input_number: int) -> Item:
    return {**item, "pairedItem": {"item": index, "input": input_number}}


def combined(items: Sequence[Item], fields: dict[str, Json], files: dict[str, Binary]) -> Item:
    """A new item that leads back to each of `items`."""
    pairings: Json = [item["pairedItem"] for item in items]
    return (
        {"json": fields, "binary": files, "pairedItem": pairings} if files else {"json": fields, "pairedItem": pairings}
    )


def _suffixed(item: Item, number: int) -> Item:
    return {**item, "json": {f"{name}_{number}": value for name, value in item["json"].items()}}
