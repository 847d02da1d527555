"""Operators' actions that n8n's API does not have, or has with another meaning."""

from litestar import Controller, delete, post

from app.platform.errors import BadInput
from app.platform.fields import Fields
from app.server.instance import Instance
from app.services.actions import bulk_retry, dead_letters
from app.services.executions import erasure
from app.services.executions.journal import execution_stream
from app.services.queries.executions import described, execution_filter, find_execution
from app.web.api.executions import CURSOR, RETRY_FIELDS, ExecutionId, read_retry_options
from app.web.api.wire import Answer, AnyRequest, ThisInstance, answer, cursor_of, read_cursor, read_object

_FILTERS = ("status", "mode", "workflowId", "scheduleId", "since", "until", "label")


class Actions(Controller):
    path = "/executions"

    @post("/retry")
    async def retry_matching(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        """The filter is in the body, where a misspelt one is refused and does not match everything."""
        fields = Fields(await read_object(request), "", (*_FILTERS, *RETRY_FIELDS, "dryRun", "limit", "cursor"))
        for name in _FILTERS:
            if fields.get(name) is not None and not all(each.strip() for each in _texts(fields, name) or [""]):
                fields.refuse(name, "is empty, and would match everything")
        only = await execution_filter(
            instance.database,
            statuses=_texts(fields, "status"),
            modes=_texts(fields, "mode"),
            labels=_texts(fields, "label"),
            workflow_id=fields.text("workflowId", ""),
            schedule_id=fields.text("scheduleId", ""),
            since=fields.text("since", ""),
            until=fields.text("until", ""),
        )
        current, limit = fields.flag("loadWorkflow"), fields.number("limit", 100, 1, bulk_retry.BATCH)
        options = read_retry_options(fields)
        before = read_cursor(fields.text("cursor", ""), CURSOR)
        verdicts, next_before = await bulk_retry.plan(instance.database, only, before, limit)
        verdicts.reverse()
        if not fields.flag("dryRun"):
            verdicts = [
                await bulk_retry.carry_out(instance.retrier, each, on_current_version=current, options=options)
                for each in verdicts
            ]
        return answer(
            {"data": [each.described() for each in verdicts], "nextCursor": next_before and cursor_of(next_before)}
        )

    @post("/{execution_id:int}/fork")
    async def fork(self, instance: ThisInstance, request: AnyRequest, execution_id: ExecutionId) -> Answer:
        fields = Fields(await read_object(request), "", ("node", "run", "loadWorkflow"))
        fields.text("node")  # which would trim a name that ends in a space
        node, run = fields.get("node"), fields.number("run", 0, 0, 10**9)
        fork_id = await instance.retrier.fork(execution_id, node, run, on_current_version=fields.flag("loadWorkflow"))
        return await _show(instance, fork_id, 202)

    @post("/{execution_id:int}/requeue")
    async def requeue(self, instance: ThisInstance, execution_id: ExecutionId) -> Answer:
        await dead_letters.requeue(instance.log, execution_stream(execution_id))
        return await _show(instance, execution_id, 202)

    @post("/{execution_id:int}/discard")
    async def discard(self, instance: ThisInstance, execution_id: ExecutionId) -> Answer:
        await dead_letters.discard(instance.log, execution_id)
        return await _show(instance, execution_id, 200)

    @delete("/{execution_id:int}", status_code=200)
    async def erase(self, instance: ThisInstance, execution_id: ExecutionId) -> Answer:
        """In this one answer, n8n gives the id as a number."""
        return answer(described(await erasure.erase(instance.log, execution_id)) | {"id": execution_id})


async def _show(instance: Instance, execution_id: int, status: int) -> Answer:
    return answer(described(await find_execution(instance.database, execution_id)), status)


def _texts(fields: Fields, name: str) -> list[str]:
    given = fields.get(name, [])
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) for each in texts):
        raise BadInput(f"{name}: must be text, or a list of texts")
    return texts
