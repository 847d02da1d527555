"""Tells whoever started an execution of its end, by a signed call that is retried like that of a schedule."""

from typing import Annotated

from pydantic import field_validator

from app.platform.fields import Input, Text, doc
from app.services.executions.cause import Cause
from app.services.workflows.catalog import HTTP_WORKFLOW, Published
from app.services.workflows.entry import chosen_trigger
from engine.history.events import CallbackRequested
from engine.http.hops import BadRequest, parse_url
from engine.nodes.network.scheduled_call import Call, holder_of_call


class Callback(Input):
    url: Annotated[
        Text, doc("Gets a POST when the execution ends.", max_length=2000, examples=["https://example.com/done"])
    ]
    signing_credential_id: Annotated[
        Text, doc("The id or name of a crypto credential, which signs each try as Standard Webhooks specifies.")
    ]

    @field_validator("url")
    @classmethod
    def _can_be_called(cls, url: str) -> str:
        try:
            parse_url(url)
        except BadRequest as error:
            raise ValueError(str(error)) from None
        return url


def callback_cause(
    caller: Published, callback: CallbackRequested, execution_id: str, workflow_id: str, status: str
) -> Cause:
    """`caller` is the built-in workflow. The body has no run data, which would outlast the execution's erasure."""
    body = {"type": "execution.ended", "executionId": execution_id, "workflowId": workflow_id, "status": status}
    call: Call = {
        "method": "POST",
        "url": callback.url,
        "headers": {},
        "body": body,
        "timeoutSeconds": 30,
        "retries": 20,  # the pauses double up to an hour, so these take about half a day
        "backoffSeconds": 5,
        "signingCredentialId": callback.signing_credential,
    }
    start, holder = chosen_trigger(caller.workflow, None).name, holder_of_call(HTTP_WORKFLOW, callback.url)
    return Cause(caller, "trigger", start, [[{"json": dict(call)}]], holder=holder)
