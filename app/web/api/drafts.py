"""/api/v1/workflows/{id}/run and /test: trying a draft."""

import re
from collections.abc import Collection

from litestar import Controller, post

from app.platform.errors import BadInput
from app.services.drafts.arming import arm
from app.services.drafts.manual import ManualOptions, draft_of, earlier_execution, manual_cause
from app.web.api.wire import Answer, AnyRequest, ThisInstance, answer, read_object, timestamp
from app.web.api.workflows import WorkflowId
from engine.model.values import Json, dump_json

_EXECUTION_ID = re.compile(r"[0-9]{1,18}")


class Drafts(Controller):
    path = "/workflows/{workflow_id:str}"

    @post("/run")
    async def run(self, instance: ThisInstance, request: AnyRequest, workflow_id: WorkflowId) -> Answer:
        """Answers once the execution is in the log."""
        options = _wishes(await read_object(request), ("trigger", "input", "pinData", "until", "reuse"))
        draft = await draft_of(instance.database, instance.catalog, workflow_id)
        earlier = await earlier_execution(instance.log, instance.catalog, workflow_id, options)
        cause = manual_cause(draft, options, earlier, instance.clock.datetime(), instance.settings.timezone)
        execution_id = await instance.executor.ids.next()
        await instance.executor.start(execution_id, cause)
        return answer({"executionId": execution_id, "workflowVersionId": draft.workflow.version_id}, 202)

    @post("/test")
    async def test(self, instance: ThisInstance, request: AnyRequest, workflow_id: WorkflowId) -> Answer:
        options = _wishes(await read_object(request), ("trigger", "pinData", "until"))
        draft = await draft_of(instance.database, instance.catalog, workflow_id)
        armed = await arm(instance.database, instance.executor.ids, draft, options)
        addresses = [{"method": method, "url": instance.settings.public_url + path} for method, path in armed.routes]
        return answer(
            {"executionId": armed.execution_id, "expiresAt": timestamp(armed.expires_at), "addresses": addresses}
        )


def _wishes(body: dict[str, Json], known: Collection[str]) -> ManualOptions:
    """A misspelt `until` would run the whole workflow, so unknown fields are refused."""
    if unknown := body.keys() - set(known):
        raise BadInput(f"{dump_json(min(unknown))} is not one of the fields {', '.join(known)}")
    for name in ("trigger", "until"):
        if not isinstance(body.get(name), str | None):
            raise BadInput(f"{name}: must be a node's name")
    reuse = body.get("reuse")
    if reuse is not None and not _EXECUTION_ID.fullmatch(str(reuse)):
        raise BadInput("reuse: must be an execution's id")
    reuse = None if reuse is None else int(reuse)
    return ManualOptions(body.get("trigger"), body.get("input"), body.get("pinData"), body.get("until"), reuse)
