"""JSON in and out of the API. Litestar's own codec would refuse the lone surrogates in users' data."""

from typing import Any, NamedTuple, TypeAlias, TypeVar, get_origin

from litestar import Request, Response
from litestar.di import NamedDependency
from litestar.serialization import default_serializer
from litestar.types import Serializer

from app.platform.errors import BadInput
from app.platform.fields import Input, shown
from app.web.parameters import AnyRequest
from engine.http.headers import charset
from engine.model.text import decode
from engine.model.values import Json, dump_json, parse_json

_Content = TypeVar("_Content")
_Model = TypeVar("_Model", bound=Input)

Query: TypeAlias = NamedDependency[_Model]  # for a handler's `params`


class DescribedBy(NamedTuple):
    """Marks a body that a handler takes as plain JSON, for a service to check. The document shows `shape` for it."""

    shape: type


class Answer(Response[_Content]):
    def render(self, content: Any, media_type: str, enc_hook: Serializer = default_serializer) -> bytes:
        return dump_json(content).encode()


class JsonRequest(Request[Any, Any, Any]):
    async def body(self) -> bytes:
        """No body is the same as an empty object."""
        return await super().body() or b"{}"

    async def json(self) -> Json:
        """The handler's `data`."""
        text = decode(await self.body(), charset(self.headers.get("content-type", "")))
        try:
            body = parse_json(text.strip() or "{}")
        except ValueError as error:
            raise BadInput(f"the body is not valid JSON: {error}") from None
        model = _annotation(self, "data")
        is_list = get_origin(model) is list
        if not isinstance(body, list if is_list else dict):
            raise BadInput(f"the body must be a JSON {'list' if is_list else 'object'}")
        return body if get_origin(model) in (dict, list) else model.read(body)


def read_query(request: AnyRequest) -> Input:
    """A script must not act on all that a misspelt filter would have left out. An empty one leaves nothing out."""
    model: type[Input] = _annotation(request, "params")
    fields, parameters = dict(zip(model.field_names(), model.model_fields.values(), strict=True)), dict[str, Json]()
    for name, values in request.query_params.dict().items():
        if name not in fields:
            if any(values) and model.model_config["extra"] == "forbid":
                known = ", ".join(sorted(fields))
                raise BadInput(f"{shown(name)[1:-1]}: is not a parameter here; the parameters are {known}")
        elif get_origin(fields[name].annotation) is list:
            parameters[name] = values
        elif len(set(values)) > 1:
            raise BadInput(f"{name}: takes one value, and is given several")
        else:
            parameters[name] = values[0]
    return model.read(parameters, strict=False)


def _annotation(request: AnyRequest, name: str) -> Any:
    return request.route_handler.parsed_fn_signature.parameters[name].annotation
