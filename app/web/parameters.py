"""What the signatures and decorators of handlers need, in both the API and the console."""

from typing import Annotated, Any, TypeAlias

from litestar import Request
from litestar.params import PathParameter

from app.services.credentials.store import ID
from app.services.executions.ids import LARGEST_ID
from app.services.workflows.listing import WORKFLOW_ID

AnyRequest: TypeAlias = Request[Any, Any, Any]
CredentialId: TypeAlias = Annotated[str, PathParameter(pattern=f"^{ID.pattern}$", description="The credential's id.")]
ExecutionId: TypeAlias = Annotated[int, PathParameter(ge=0, le=LARGEST_ID, description="The execution's id.")]
WorkflowId: TypeAlias = Annotated[
    str, PathParameter(pattern=f"^{WORKFLOW_ID.pattern}$", description="The workflow's id.")
]
