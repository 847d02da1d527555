"""The functions of one program."""

import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, overload

from onceward.context import Context
from onceward.run import Run
from onceward.signature import Signature
from onceward.values import Duration, Json, encode, seconds_in

_Result = TypeVar("_Result")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Options(TypedDict, total=False):
    name: str  # the id of its workflow; by default, the function's own name
    webhook: str  # POST /webhook/<this> starts it with the request's body, and is answered with its result
    webhook_credential: str  # the name of an `httpHeaderAuth` credential, whose header each call must carry
    webhook_signature: tuple[Literal["github", "stripe", "standardWebhooks"], str]  # and a `crypto` credential's name
    cron: str
    interval: Duration
    timezone: str  # of `cron`; by default, the server's
    overlap: Literal["allow", "skip", "queue", "replace"]  # when its last scheduled run has not ended
    concurrency: int  # how many executions may be under way
    concurrency_key: str  # a field of the input, such as "customer.id"; the limit then holds for each of its values
    rate_limit: tuple[int, Duration]  # how many may start in such a time
    priority: int  # from -10 to 10
    timeout: Duration  # for a whole execution, waits included
    error_workflow: "Function[Any] | str"  # a function, or a workflow's id, that is started when an execution fails


class Function(Generic[_Result]):
    def __init__(self, body: Callable[..., Awaitable[_Result]], options: Options) -> None:
        self.body = body
        self.name = options.get("name", body.__name__)
        self.options = options
        self.signature = Signature(body)
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"@app.function has no option {min(unknown)!r}")
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"a function's name must be 1 to 64 letters, digits, _ or -, not {self.name!r}")
        if options.keys() & {"cron", "interval"} and self.signature.needs_input:
            raise ValueError(f'a schedule gives "{self.name}" no input, so its parameters need defaults')
        self._key_paths = (field := options.get("concurrency_key")) and self.signature.paths_to(field)

    async def run(self, run: Run) -> Json:
        given = run.start["input"]
        if self.signature.makes_defaults_anew:
            given = await run.value("input()", self.signature.completed(given))
        try:
            result = await self.body(Context(run), **self.signature.arguments(given))
        except (SystemExit, KeyboardInterrupt) as error:  # which would end the worker's loop
            raise RuntimeError(f"the function ended with {error!r}") from error
        try:
            return encode(result, self.signature.result, run.start["max_bytes"])
        except ValueError as error:
            raise ValueError(f'the result of "{self.name}" cannot be stored: {error}') from None

    def describe(self) -> dict[str, Json]:
        """What the server makes its workflow from."""
        options = self.options
        handler, rate = options.get("error_workflow"), options.get("rate_limit")
        signature = options.get("webhook_signature")
        described = {
            "description": inspect.getdoc(self.body),
            "webhook": options.get("webhook"),
            "webhookCredential": options.get("webhook_credential"),
            "webhookSignature": signature and {"scheme": signature[0], "credential": signature[1]},
            "cron": options.get("cron"),
            "intervalSeconds": seconds_in(options["interval"]) if "interval" in options else None,
            "timezone": options.get("timezone"),
            "overlap": options.get("overlap"),
            "concurrency": options.get("concurrency"),
            "concurrencyKeyPaths": self._key_paths,
            "rateLimit": rate and {"limit": rate[0], "seconds": seconds_in(rate[1])},
            "priority": options.get("priority"),
            "timeoutSeconds": seconds_in(options["timeout"]) if "timeout" in options else None,
            "errorWorkflow": handler.name if isinstance(handler, Function) else handler,
        }
        return {name: value for name, value in described.items() if value is not None} | self.signature.describe()


class App:
    """Without arguments, its worker reads ONCEWARD_URL and ONCEWARD_API_KEY when it starts."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self.url = url
        self.api_key = api_key
        self.functions: dict[str, Function[Any]] = {}

    @overload
    def function(self, body: Callable[..., Awaitable[_Result]], /) -> Function[_Result]: ...
    @overload
    def function(
        self, /, **options: Unpack[Options]
    ) -> Callable[[Callable[..., Awaitable[_Result]]], Function[_Result]]: ...
    def function(self, body: Callable[..., Awaitable[Any]] | None = None, /, **options: Unpack[Options]) -> Any:
        """Makes an async function durable. A worker publishes it as a workflow of the same name.

        Its input and result go through their annotations. A field is read under its alias or its name, and a default
        that is made anew, such as a UUID, is recorded once. `bytes` is stored as Base64, except that in a model or a
        dataclass it follows the Pydantic configuration of that class.
        """

        def register(body: Callable[..., Awaitable[Any]]) -> Function[Any]:
            function = Function(body, options)
            if self.functions.setdefault(function.name, function) is not function:
                raise ValueError(f'two functions are named "{function.name}"')
            return function

        return register(body) if body else register
