"""How the API answers a failure."""

from typing import Annotated

from typing_extensions import TypedDict

from app.platform.fields import doc
from app.web.api.codec import Answer
from app.web.failures import failure_of
from app.web.parameters import AnyRequest


class Error(TypedDict):
    code: Annotated[int, doc("The HTTP status.")]
    message: Annotated[str, doc("The cause. If a field or a parameter is at fault, its name comes first.")]


def answer_failure(request: AnyRequest, error: Exception) -> Answer[Error]:
    status, message, headers = failure_of(request.method, error)
    return Answer(Error(code=status, message=message), status_code=status, headers=headers)
