"""Paths with `:name` segments. A route leaves the names out, so that two spellings of one pattern collide."""

import re
from collections.abc import Iterable

from engine.model.conversion import shown
from engine.model.errors import NodeError

_ANY = ":"
_PATH = re.compile(r"[^\x00-\x1f\ud800-\udfff]{1,512}")


def served_path(chosen: str, webhook_id: str | None) -> str:
    """A path with parameters lies under the node's `webhookId`, which is also the default path."""
    path = (chosen or webhook_id or "").strip().strip("/")
    if has_parameters(path):
        if not webhook_id or has_parameters(webhook_id):
            raise NodeError('a path with :parameters is served under the node\'s "webhookId", so it needs one')
        path = f"{webhook_id}/{path}"
    if not _PATH.fullmatch(path):
        raise NodeError(f"the path must have 1 to 512 printable characters, not {shown(path)}")
    return path


def has_parameters(path: str) -> bool:
    return any(segment.startswith(_ANY) for segment in path.split("/"))


def without_names(path: str) -> str:
    return "/".join(_ANY if segment.startswith(_ANY) else segment for segment in path.split("/"))


def matching(patterns: Iterable[str], path: str) -> list[str]:
    """The best first: the one whose first parameter comes latest."""
    segments = path.split("/")
    found = [each for each in patterns if _matches(each.split("/"), segments)]
    return sorted(found, key=lambda each: [segment == _ANY for segment in each.split("/")])


def parameters_of(pattern: str, path: str) -> dict[str, str]:
    pairs = zip(pattern.split("/"), path.split("/"), strict=True)
    return {name.removeprefix(_ANY): value for name, value in pairs if name.startswith(_ANY)}


def _matches(pattern: list[str], segments: list[str]) -> bool:
    return len(pattern) == len(segments) and all(
        wanted == given or (wanted == _ANY and given) for wanted, given in zip(pattern, segments, strict=True)
    )
