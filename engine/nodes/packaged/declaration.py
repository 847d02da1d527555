"""A package's description of a node, as a declaration of ours. The package itself judges the values."""

from engine.model.parameters import Anything, Parameters
from engine.model.values import Json
from engine.packages.catalog import Version

_EVALUATED_BY_THE_NODE = ("htmlEditor", "sqlEditor")


class _Packaged(Parameters):
    IGNORED = ("requestOptions", "pollTimes")  # n8n's server adds these to the description


def declaration_of(version: Version, base: type[Parameters] | None = None) -> type[Parameters]:
    """A name may be described many times, once for each mode."""
    described = {each["name"]: each for each in reversed(version.description["properties"])}
    declared = {f"_{number}": _parameter(each) for number, each in enumerate(reversed(described.values()))}
    return type("Declared", (base or _Packaged,), declared)


def _parameter(described: Json) -> Anything:
    verbatim = described.get("typeOptions", {}).get("editor") in _EVALUATED_BY_THE_NODE
    about = described.get("description") or described.get("displayName", "")
    return Anything(about, described.get("default"), name=described["name"], verbatim=verbatim)
