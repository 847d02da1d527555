"""Turns a stored execution into a test."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from app.platform.errors import Conflict
from app.services.credentials.store import CredentialStore
from app.services.executions.journal import decode_all, execution_stream, replay
from app.services.queries.executions import find_execution
from app.services.workflow_tests.comparing import ANY, output_of
from app.services.workflows.catalog import HTTP_WORKFLOW, Catalog
from app.services.workflows.references import credentials_of, types_for
from engine.context.credentials import OAUTH2
from engine.history import events
from engine.history.derived import without_resume_signatures
from engine.history.state import Execution
from engine.hosting.secrets import KnownSecrets
from engine.hosting.values import texts_in
from engine.http.redaction import MARK
from engine.model.credentials import Credential
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json, parse_json
from engine.nodes.network.http_request.authentication import GENERIC_TYPES, secrets_of
from engine.nodes.remote.function import function_in
from scheduler.clock import format_instant
from scheduler.log import Log

_NEVER_THE_SAME = (MARK, "signature=hidden")
_SHORTEST_PLACE = 3


class Recorded(NamedTuple):
    test: dict[str, Json]
    notes: list[str]  # of what the test cannot reproduce


async def record_test(log: Log, catalog: Catalog, credentials: CredentialStore, execution_id: int) -> Recorded:
    await find_execution(log.database, execution_id)
    execution = await replay(catalog, stored := await log.read(execution_stream(execution_id)))
    history = decode_all(stored)
    _refuse_if_unsuitable(execution)
    pinned = {execution.created.node, *_nodes_to_pin(history)} & execution.runs_by_node.keys()
    used, notes = await _credentials_of(execution, credentials)
    secrets = _secrets_in(used.values())
    texts = set(texts_in([run.outputs for run in execution.runs]))
    mocks = [each for node, each in _mocks(history, texts) if node not in pinned]
    urls = [secrets.hide(each["url"]) for each in mocks]
    expect = {"error": execution.error["message"]} if execution.error else {"output": output_of(execution)}
    test = {
        "trigger": execution.created.node,
        "now": format_instant(datetime.fromtimestamp(execution.created.at, UTC)),
        "pins": {name: _pin(execution, name) for name in sorted(pinned)},
        "variables": {key: value for key, value in (execution.variables or {}).items() if value is not None},
        "credentials": {name: places for name, each in used.items() if (places := _places_in(each, urls))},
        "http": mocks,
        "expect": {"status": execution.ending, **expect},
    }
    text = without_resume_signatures(dump_json({name: secrets.hide(part) for name, part in test.items() if part}))
    safe = parse_json(await log.database.fetchval("workflow_tests.without_credential_headers", text))
    safe["expect"] = _loosened(safe["expect"])
    for mock in safe.get("http", ()):
        mock["url"] = mock["url"].replace(MARK, "*").replace(quote(MARK), "*")
        mock |= {"request": _loosened(mock["request"])} if "request" in mock else {}
    return Recorded(safe, [*notes, *_notes(execution, history, pinned)])


def _refuse_if_unsuitable(execution: Execution) -> None:
    if execution.workflow.id == HTTP_WORKFLOW or function_in(execution.workflow):
        raise Conflict(f"execution {execution.id} ran a URL schedule or a Python function, and not a workflow file")
    if execution.ending not in ("success", "error"):
        raise Conflict(f"execution {execution.id} has neither succeeded nor failed")
    if original := execution.created.retry_of:
        raise Conflict(f"execution {execution.id} lacks the calls that it took over from execution {original}")


def _nodes_to_pin(history: Sequence[events.Event]) -> Iterator[str]:
    """Those that got something from outside in another way than by HTTP."""
    for event in history:
        match event:
            case events.CallStarted() if "url" not in event.request:
                yield event.node
            case events.NodeFinished() if event.given:
                yield event.node
            case events.StepFinished() if event.message:
                yield event.node
            case events.ResumeTaken() if event.call:
                yield event.node
            case events.ChildStarted() | events.MemorySearched():
                yield event.node


def _pin(execution: Execution, node: str) -> list[Json]:
    items = next(filter(None, execution.runs_by_node[node][0].outputs), [])
    return [{key: item[key] for key in ("json", "binary") if key in item} for item in map(dict, items)]


def _notes(execution: Execution, history: Sequence[events.Event], pinned: set[str]) -> Iterator[str]:
    for node in sorted(pinned):
        runs = execution.runs_by_node[node]
        if len(runs) > 1 or runs[0].error or any(runs[0].outputs[1:]):
            yield f'Node "{node}" is pinned, and a pin cannot fail, use a second output or differ between runs.'
    if any(isinstance(each, events.StaticDataRead | events.StaticDataUpdated) for each in history):
        yield "The execution used static data, and the test begins with that of the workflow's file."


def _mocks(history: Sequence[events.Event], texts: Container[str]) -> Iterator[tuple[str, dict[str, Json]]]:
    """Each with its node. `texts` are those in the nodes' items."""
    started: dict[str, events.CallStarted] = {}
    for event in history:
        if isinstance(event, events.CallStarted):
            started[event.key] = event
        elif isinstance(event, events.CallFinished) and "url" in (call := started[event.key]).request:
            mock = {"method": call.request["method"], "url": call.request["url"]}
            if call.model is None and (body := _as_json(call.request.get("body", ""))):  # a prompt is recorded in part
                mock["request"] = body
            yield event.node, mock | _answer(event.result, texts)


def _answer(result: Json, texts: Container[str]) -> dict[str, Json]:
    """A body becomes JSON, which is easier to edit, unless its spelling matters: an error or an item quotes it."""
    if "error" in result:
        return {"error": result["code"]}
    answer = {name: result[name] for name in ("status", "headers", "body", "base64") if name in result}
    text = result.get("body", "")
    if "json" in result["headers"].get("content-type", "") and (body := _as_json(text)):
        is_quoted = result["status"] >= HTTPStatus.MULTIPLE_CHOICES or text in texts
        answer["body"] = text if is_quoted and dump_json(body) != text else body
    return answer


def _as_json(text: str) -> Json:
    with suppress(ValueError):
        if isinstance(value := parse_json(text), dict | list):
            return value
    return None


def _loosened(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _loosened(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_loosened, value))
    return ANY if isinstance(value, str) and any(mark in value for mark in _NEVER_THE_SAME) else value


async def _credentials_of(execution: Execution, store: CredentialStore) -> tuple[dict[str, Credential], list[str]]:
    """By the names that the workflow gives them, and a note for each that cannot be read."""
    found, notes = {}, []
    for reference in credentials_of(execution.workflow):
        try:
            found[reference.name or reference.id] = await store.find(reference, types_for(reference))
        except NodeError as error:
            notes.append(f"An answer may still quote a secret, because {error}.")
    return found, notes


def _secrets_in(credentials: Iterable[Credential]) -> KnownSecrets:
    """The log keeps a successful answer as it came, and some services repeat the key that they were sent."""
    secrets = KnownSecrets()
    for credential in credentials:
        secrets.add_credential(credential)
        if credential.type in GENERIC_TYPES and credential.type != OAUTH2:
            sent = secrets_of(credential)
            secrets.add([*sent.keys, *sent.headers.values()])
            secrets.add(each for each in (*sent.query.values(), *sent.body.values()) if isinstance(each, str))
    return secrets


def _places_in(credential: Credential, urls: Sequence[str]) -> dict[str, str]:
    """A credential may say where its service is. Only fields that stand in the test's URLs anyway are copied."""
    texts = {name: value for name, value in credential.data.items() if isinstance(value, str)}
    return {
        name: value
        for name, value in texts.items()
        if len(value) >= _SHORTEST_PLACE and any(value.rstrip("/") in url for url in urls)
    }
