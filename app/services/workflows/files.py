"""Workflows in files, as people have them: exports, lists of them, folders, and what the editor's Copy gives."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from json import JSONDecodeError
from pathlib import Path
from typing import Literal, NamedTuple

from app.platform.errors import BadInput, Refusal
from app.services.workflows.editing import content_of, name_of
from app.services.workflows.listing import WORKFLOW_ID
from engine.model.errors import InvalidWorkflow
from engine.model.parsing import parse_workflow
from engine.model.problems import Problem
from engine.model.text import decode
from engine.model.values import Json, parse_json
from engine.model.workflow import Workflow

MAX_FILE_BYTES = 256 * 2**20
_PASTED = Path("Pasted workflow")
_WRAPPERS = ("workflow", "data")  # of a template, and of the API's answers


class WorkflowFile(NamedTuple):
    where: str
    document: Json
    workflow: Workflow

    @property
    def id(self) -> str:
        return self.workflow.id


class BadFile(BadInput):
    def __init__(self, where: Path | str, *problems: Problem | str) -> None:
        self.where = str(where)
        self.problems = InvalidWorkflow(problems).found
        super().__init__("\n".join(f"{where}: {problem}" for problem in problems))


def read_workflows(paths: Iterable[Path]) -> list[WorkflowFile]:
    """All of them by id, or a refusal that names every problem."""
    return _all_or_none(read_each(paths))


def read_text(text: str, file: Path | None) -> list[WorkflowFile]:
    """The same for the content of a `file` that is elsewhere, or for text that was pasted."""
    documents = _documents_of(file or _PASTED, _parsed(file or _PASTED, text, secret=False))
    if file:
        return _all_or_none(workflows_among(file, documents))
    # As in a list, each goes by its name, since there is no file to know it by.
    return _all_or_none(_identified(_PASTED, document, position) for position, document in enumerate(documents))


def _all_or_none(files: Iterable[WorkflowFile | BadFile]) -> list[WorkflowFile]:
    found: dict[str, WorkflowFile] = {}
    problems = []
    for each in files:
        if isinstance(each, BadFile):
            problems.append(str(each))
        elif content_of((other := found.setdefault(each.id, each)).document) != content_of(each.document):
            cause = "have the same id" if each.document.get("id") else "have the same file name and no id"
            problems.append(f'{other.where} and {each.where} differ but {cause}; give each an "id" of its own')
    if problems:
        raise BadInput("\n".join(problems))
    return sorted(found.values(), key=lambda each: each.id)


def read_each(paths: Iterable[Path]) -> Iterator[WorkflowFile | BadFile]:
    """Like `read_workflows`, but continues after a file that cannot be read."""
    for path in paths:
        files = json_files_at(path)
        if not files:
            yield BadFile(path, "holds no .json files")
        for file in files:
            try:
                documents = documents_in(file)
            except BadFile as problem:
                yield problem
                continue
            if file == path or kind_of(file, documents) == "workflow":
                yield from workflows_among(file, documents)


def workflows_among(file: Path, documents: list[Json]) -> Iterator[WorkflowFile | BadFile]:
    for position, document in enumerate(documents):
        try:
            yield _identified(file, document, position if len(documents) > 1 else None)
        except BadFile as problem:
            yield problem


def kind_of(file: Path, documents: list[Json]) -> Literal["workflow", "schedules", "variables", "test"]:
    """A folder of workflows may also hold `schedules.json`, `NAME.schedules.json`, and likewise the others."""
    if not any(isinstance(each, dict) and {"nodes", "connections"} & each.keys() for each in documents):
        match file.stem.lower().rpartition(".")[2]:
            case "schedules" | "schedule":
                return "schedules"
            case "variables":
                return "variables"
            case "test":
                return "test"
    return "workflow"


@contextmanager
def prefixing_errors(where: str) -> Iterator[None]:
    try:
        yield
    except InvalidWorkflow as error:
        raise BadFile(where, *error.found) from None
    except Refusal as error:
        raise BadFile(where, str(error)) from None


def read_json(file: Path, *, secret: bool = False) -> Json:
    """A refusal quotes nothing of a file that is `secret`."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadFile(file, str(error.strerror)) from None
    if len(content) > MAX_FILE_BYTES:
        raise BadFile(file, f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return _parsed(file, decode(content), secret=secret)


def _parsed(file: Path, text: str, *, secret: bool) -> Json:
    if not text.strip():
        raise BadFile(file, "the file is empty")
    try:
        return parse_json(text)
    except JSONDecodeError as error:
        found = (
            f"at {error.doc[error.pos : error.pos + 30].splitlines()[0]!r}" if error.doc[error.pos :] else "at its end"
        )
        raise BadFile(file, f"not valid JSON: {error}" + ("" if secret else f", {found}")) from None
    except ValueError as error:
        raise BadFile(file, f"not valid JSON: {error}") from None


def json_files_at(folder: Path, on_unreadable: Callable[[OSError], object] | None = None) -> list[Path]:
    """A file stands for itself. Links are followed, and each folder is read once."""
    if not folder.is_dir():
        return [folder]
    found, seen = list[Path](), set[Path]()
    for parent, folders, names in os.walk(folder, onerror=on_unreadable, followlinks=True):
        if (place := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(place)
        folders[:] = sorted(each for each in folders if not each.startswith("."))
        found += (Path(parent, name) for name in names if _is_read(name.lower()))
    return sorted(found)


def _is_read(name: str) -> bool:
    """What `onceward nodes schema` prints is kept beside the workflows."""
    return name.endswith(".json") and not name.endswith(".schema.json") and not name.startswith(".")


def documents_in(file: Path) -> list[Json]:
    return _documents_of(file, read_json(file))


def _documents_of(file: Path, whole: Json) -> list[Json]:
    content = _unwrapped(whole)
    if content == [] and kind_of(file, []) == "workflow":
        raise BadFile(file, "holds an empty list")
    return [_unwrapped(each) for each in content] if isinstance(content, list) else [content]


def _unwrapped(content: Json) -> Json:
    """A template's outer layer lists `nodes` too, but has no connections."""
    if isinstance(content, dict) and "connections" not in content:
        for key in _WRAPPERS:
            if isinstance(content.get(key), dict | list):
                return _unwrapped(content[key])
    return content


def _identified(file: Path, document: Json, position: int | None) -> WorkflowFile:
    """Reading a file again must give the same ids, also from another folder or after its list is reordered."""
    where, known_as = str(file), file.name
    fields = document if isinstance(document, dict) else {}
    if position is not None:
        where, known_as = f"{file}[{position}]", f"{file.name}[{fields.get('name') or position}]"
    workflow_id = str(fields.get("id") or "")
    if not WORKFLOW_ID.fullmatch(workflow_id):
        workflow_id = hashlib.sha256(ascii(workflow_id or known_as).encode()).hexdigest()[:16]
    if fields and not str(fields.get("name") or "").strip():
        stem = file.stem.encode(errors="replace").decode()  # a file's name need not be text
        document = {**fields, "name": stem if position is None else f"{stem} {position + 1}"}
    with prefixing_errors(where):
        workflow = parse_workflow(document, workflow_id=workflow_id)
        return WorkflowFile(where, document, replace(workflow, name=name_of(workflow)))
