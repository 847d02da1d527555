"""A repeat of a call whose execution failed is answered by an operator's retry of that execution."""

import json

from app.services.executions.journal import execution_id_of, execution_stream, replay
from app.services.executions.summary import summary_of
from app.services.workflows.catalog import Catalog
from app.web.webhooks.answers import Answer
from engine.history.events import ResponseSent
from engine.inbound.receiver import Accepted
from engine.model.responses import is_streaming, respond_with_last
from scheduler.log import Log
from scheduler.writes import Event


async def answer_to_repeat(
    log: Log, catalog: Catalog, original: str, accepted: Accepted, call: str | None = None
) -> Answer:
    """The first answer that was no failure, or else that of a retry that is under way, or else the original's."""
    streams = is_streaming(accepted.caller)
    retries = await log.database.fetch("routes.retries", execution_stream(original))
    unanswered = []
    for stream in [execution_stream(original), *(row["stream"] for row in retries)] if retries else ():
        history = await log.read(stream)
        if (status := _status_sent(history, call)) is not None and status < 500:
            return Answer(None, execution_id_of(stream), streams)
        if status is None and history and "erased" not in history[0].facts:
            unanswered.append(history)
    for history in reversed(unanswered):
        execution = await replay(catalog, history)
        if execution.ending == "success":  # a retry by 0.1.0, which recorded no answer
            items = next(iter(execution.last_run.outputs), [])
            response = respond_with_last(accepted.caller, items) if accepted.caller else accepted.response
            return Answer(response, execution.id)
        is_under_way = summary_of(history).status in ("new", "running", "waiting")
        if is_under_way and execution.caller and execution.caller.get("call") == call:
            return Answer(None, execution.id, streams)
    return Answer(None, original, streams)


def _status_sent(history: list[Event], call: str | None) -> int | None:
    sent = (each for each in history if each.type == ResponseSent.TYPE and each.facts.get("call") == call)
    return next((json.loads(each.data)["response"]["status"] for each in sent), None)
