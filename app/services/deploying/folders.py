"""Reads the definitions in folders, and names each file in a way that is the same in every clone of its repository."""

import re
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from app.platform.errors import BadInput
from app.platform.fields import scalar_as_text, shown
from app.services.workflows.files import BadFile, documents_in, json_files_at, kind_of, workflows_among
from engine.model.values import Json

_LISTED_FIELDS = {"id", "key", "value", "type", "project", "projectId"}
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([^:/]*)(?::\d+(?=/))?[:/]*(.*?)(?:\.git)?/*$")


def origin_of(path: Path) -> str:
    """Its repository and its place there. Outside a repository with a remote, its machine and its whole path."""
    path = path.resolve()
    with suppress(OSError, subprocess.CalledProcessError):
        folder = path if path.is_dir() else path.parent
        root, remote = _git(folder, "rev-parse", "--show-toplevel"), _git(folder, "remote", "get-url", "origin")
        return "/".join([repository_of(remote), *path.relative_to(root).parts])
    return f"{socket.gethostname()}:{path}"


def repository_of(remote: str) -> str:
    """The same for SSH and HTTPS, and without the token that a CI system puts in the URL."""
    return _REMOTE.sub(r"\1/\2", remote, count=1).lower()


def read_definitions(origins: Sequence[tuple[Path, str]]) -> list[Json]:
    """Takes paths with their origins. A refusal names every file that cannot be read."""
    definitions, problems, seen = [], [], set[Path]()
    for path, origin in origins:
        # Were a folder passed over, all that it holds would be pruned.
        files = json_files_at(path, on_unreadable=lambda error: problems.append(f"{error.filename}: {error.strerror}"))
        if not files:
            problems.append(f"{path}: holds no .json files")
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                place = "/".join([origin, *file.relative_to(path).parts])
                try:
                    definitions += [each | {"origin": place} for each in _definitions_in(file)]
                except BadFile as problem:
                    problems.append(str(problem))
    if problems:
        raise BadInput("\n".join(problems))
    return definitions


def _definitions_in(file: Path) -> Iterator[dict[str, Json]]:
    documents = documents_in(file)
    kind = kind_of(file, documents)
    if kind == "workflow":
        for each in workflows_among(file, documents):
            if isinstance(each, BadFile):
                raise each
            yield {"kind": kind, "file": each.where, "document": each.document | {"id": each.id}}
    elif kind != "test":
        if not all(isinstance(each, dict) for each in documents):
            raise BadFile(file, "must hold an object, or a list of objects")
        for position, document in enumerate(documents):
            where = f"{file}[{position}]" if len(documents) > 1 else str(file)
            if kind == "schedules":
                yield {"kind": "schedule", "file": where, "document": document}
            else:
                for variable in _variables(document):
                    yield {"kind": "variable", "file": f"{file}[{shown(variable['key'])}]", "document": variable}


def _variables(document: dict[str, Json]) -> list[Json]:
    """Either one as the API lists it, or values by their keys. A number or a boolean becomes text."""
    is_listed = {"key", "value"} <= document.keys() <= _LISTED_FIELDS
    pairs = [(document["key"], document["value"])] if is_listed else document.items()
    return [{"key": key, "value": scalar_as_text(each)} for key, each in pairs]


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout.rstrip("\n")
