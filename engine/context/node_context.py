"""All that a running node may use: its input, expressions, credentials, and effects that go through the log."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cached_property
from types import EllipsisType
from typing import Any, Literal, TypeVar, TypeVarTuple, Unpack

from engine.context import calling, children, static_data
from engine.context.effects import Effects
from engine.context.resuming import await_resume
from engine.context.runtime import Runtime
from engine.context.static_data import Change, Data, Kind
from engine.context.steps import Steps
from engine.context.workers import Channel, queue_of, queue_of_package
from engine.expressions import EvaluationOptions, Memo, Resolved, Scope
from engine.expressions.inspection import Code
from engine.expressions.variables import Variables
from engine.expressions.volatile import is_volatile
from engine.history import events
from engine.history.agenda import PendingRun, Source
from engine.history.attempt import Attempt
from engine.history.calls import HTTP, Call, CallProtocol, Recover, Send, digest_of, has_own_key
from engine.history.derived import answer_url, mark_of
from engine.history.retrying import is_worth_retrying
from engine.history.state import Execution, NodeRun
from engine.model.credentials import Credential, Reference, reference_of
from engine.model.errors import FatalError, NodeError, Suspended
from engine.model.labels import Labels
from engine.model.responses import Response, is_streaming
from engine.model.values import Item, Json, Outputs, fields_of
from engine.model.workflow import Node, Workflow, per_node
from engine.packages.catalog import MissingPackage, installed
from engine.packages.connected import ConnectedHosts
from engine.packages.process import HostProcess, Reach
from engine.threads import collect, compute_on

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

_fingerprint_of = per_node(lambda node: digest_of(node.parameters) if is_volatile(node.parameters) else None)


class NodeContext:
    """One try of one node run. A restart runs the node again, so `key`s must come out the same each time."""

    _key_prefix = _slot_prefix = ""  # see ToolContext
    tool_key: str | None = None

    def __init__(
        self,
        execution: Execution,
        pending: PendingRun,
        effects: Effects,
        runtime: Runtime,
        memo: Memo,
        type_of: Callable[[Node], Any],
    ) -> None:
        self._type_of = type_of
        self._execution = execution
        self._pending = pending
        self._effects = effects
        self._runtime = runtime
        self._memo = memo
        self.node = execution.workflow.nodes[pending.node]
        self.settings = execution.workflow.settings
        self.timezone = execution.workflow.timezone(runtime.timezone)
        self.http = runtime.http
        self.scripts = runtime.scripts
        self.memories = runtime.memories
        self.workflow_id = execution.workflow.id
        self.limits = runtime.limits
        self.published = runtime.published
        self.sources = pending.sources
        self.items = self.items_at(pending.sources[0])
        self.error_output: list[Item] = []
        self.note: dict[str, Json] | None = None  # kept with the run; expressions read it as the node's `context`
        self.with_outputs: list[events.Event] = []  # committed with the end of this try, unless it fails
        self.labels = Labels(execution.labels)  # committed with the end of this try, even a failed one
        self._retry_verdict: tuple[int, bool | None] = 0, None
        self._static_data: dict[str, Data] = {}

    @property
    def execution_id(self) -> str:
        return self._execution.id

    @property
    def workflow(self) -> Workflow:
        return self._execution.workflow

    @property
    def public_url(self) -> str:
        return self._runtime.public_url

    @property
    def running(self) -> str:
        """The node under whose run its events are logged: itself, or the agent that uses it as a tool."""
        return self._pending.node

    @property
    def trigger(self) -> Node:
        """The node at which the execution began."""
        return self._execution.workflow.nodes[self._execution.created.node]

    @property
    def earlier_runs(self) -> Sequence[NodeRun]:
        """Of this node, in this execution."""
        return self._execution.runs_by_node.get(self._pending.node, ())

    def type_of(self, node: Node) -> Any:
        """Its `NodeType`."""
        try:
            return self._type_of(node)
        except MissingPackage as missing:  # the instance that published the workflow had it
            self.need_package(missing.package)
            raise

    def scoped(self, key: str) -> str:
        """The key of a step, apart from those of the agent and its other tools."""
        return self._key_prefix + key

    @property
    def turn(self) -> str:
        """Tells this run from all others of the execution."""
        return f"{self.node.name}:{len(self.earlier_runs)}"

    @property
    def answer_url(self) -> str:
        """Opens the form at which this run will wait, and no other."""
        return answer_url(self._execution, mark_of(self.turn), self.public_url)

    def items_at(self, source: Source | None) -> Sequence[Item]:
        """What one input gives this node."""
        items = self._execution.items_at(source)
        return items[:1] if self.node.execute_once else items

    async def compute(self, work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
        """For work that grows with `items`: in a thread if they are large, and otherwise at once."""
        return work(*arguments) if self.has_small_input else await compute_on(self.items, work, *arguments)

    def collect(self, lazy: Iterable[_T]) -> Awaitable[list[_T]]:
        """`list(lazy)`, for work that grows with `items`."""
        return collect(lazy, None if self.has_small_input else self.items)

    @property
    def has_small_input(self) -> bool:
        """As far as is known without a look at it."""
        return self._execution.is_small_at(self.sources[0])

    def now(self) -> float:
        return self._runtime.clock.now()

    async def resolve(
        self, template: Json, indexes: Sequence[int] | None = None, **options: Unpack[EvaluationOptions]
    ) -> Resolved:
        """Evaluates the expressions in `template` for each input item, or for those at `indexes`."""
        return await self._runtime.evaluator.resolve(
            template, self._scope(), range(len(self.items)) if indexes is None else indexes, **options
        )

    def variables(self) -> Variables:
        """The `$` variables, for a node that runs JavaScript of its own."""
        return self._runtime.evaluator.variables(self._scope())

    async def check_script(self, body: str) -> None:
        """Raises NodeError unless it parses as the body of a function."""
        if error := await self._runtime.evaluator.syntax_error([Code("script", body)]):
            raise NodeError(error)

    def _scope(self) -> Scope:
        return Scope(
            self._execution,
            self._pending,
            self.timezone,
            self.now(),
            self._memo,
            self._runtime.public_url,
            self.labels,
        )

    async def credential(self, type_name: str, types: Sequence[str] = ()) -> Credential:
        """The credential that the node names under `type_name`. It is of that type, or of one of `types` if given."""
        return await self.find_credential(reference_of(self.node, type_name), types or [type_name])

    async def find_credential(self, reference: Reference, types: Sequence[str]) -> Credential:
        return await self._runtime.credentials.find(reference, types)

    def will_retry(self, error: NodeError) -> bool:
        if isinstance(error, FatalError) or self.attempt.number >= self.node.tries:
            return False
        if (statuses := self.node.onceward.retry_statuses) is None:
            return True
        results = self.attempt.results
        if self._retry_verdict[0] != len(results):  # it is asked once for each item that failed
            self._retry_verdict = len(results), is_worth_retrying(statuses, results.values())
        if self._retry_verdict[1] is not None:
            return self._retry_verdict[1]
        return error.failure.get("details", {}).get("status") in (None, *statuses)  # a sub-workflow's, if any

    def fails_node(self, error: NodeError) -> bool:
        """Whether this error in one item ends the whole try."""
        return self.node.error_policy == "stopWorkflow" or isinstance(error, FatalError) or self.will_retry(error)

    def fail_item(self, index: int, error: NodeError, shown_as: Json = None) -> list[Item]:
        """Applies the node's error setting to one item, and gives what goes in its place on the regular output."""
        if self.fails_node(error):
            raise error
        report = {"error": str(error) if shown_as is None else shown_as}
        if self.node.error_policy == "continueRegularOutput":
            return [{"json": report, "pairedItem": {"item": index}}]
        self.error_output.append({"json": fields_of(self.items[index]) | report, "pairedItem": {"item": index}})
        return []

    async def call(
        self,
        key: str,
        request: Json,
        send: Send,
        *,
        slot: str | None = None,
        keyed: bool | Literal["always"] = False,
        fingerprint: str | EllipsisType | None = ...,
        protocol: CallProtocol = HTTP,
        recover: Recover | None = None,
        fail_if_unknown: bool = False,
        holder: str | None = None,
        within: str | None = None,
    ) -> Json:
        """Makes an outside call roughly once. `send` gets the request as first recorded, and its result is recorded.

        A failure that is an outcome of the call, such as a refused connection, belongs in that result. `holder` is
        as for `connection`. The other arguments are those of `engine.history.calls.Call`; the fingerprint is by default
        that of all the parameters.
        """
        keyed = keyed == "always" or (keyed and self.settings.onceward.idempotency_keys and not has_own_key(request))
        if fingerprint is ...:
            fingerprint = _fingerprint_of(self.node)
        call = Call(
            self.scoped(key),
            self._slot_prefix + (slot or key),
            request,
            send,
            protocol,
            fingerprint,
            recover,
            keyed,
            fail_if_unknown,
            within or self.tool_key,
        )
        return await calling.make(self._effects, self.workflow.nodes[self._pending.node], call, self.connection(holder))

    def connection(self, holder: str | None = None) -> AbstractAsyncContextManager[None]:
        """Waits until `holder`, by default the workflow, may open a connection. Calls made inside it share that one."""
        return self.http.connection(holder or str(self.workflow_id), self._effects.wait_for_budget)

    @asynccontextmanager
    async def session(self, credential: Credential) -> AsyncIterator[None]:
        """`connection`, for a server that allows only a few. The workflows that use the credential share them."""
        name, holder = f"sessions of credential {credential.id}", str(self.workflow_id)
        budget_of = self._runtime.sessions
        await self._effects.wait_for_budget(lambda: budget_of(name).take(holder))
        try:
            async with self.connection():
                yield
        finally:
            budget_of(name).release(holder)

    async def checkpoint(self, key: str, value: Json) -> None:
        """For `send`, just before its call takes effect: commits what `recover` needs."""
        self._effects.recorder.record(events.CallCheckpointed(self._pending.node, self.scoped(key), value))
        await self._effects.recorder.commit()

    @property
    def attempt(self) -> Attempt:
        """What this try has recorded so far, before a restart too. Only for reading."""
        return self._execution.attempt

    @property
    def own_calls(self) -> Mapping[str, events.SentCall]:
        """What this try has sent, by key."""
        return self.attempt.calls

    @property
    def own_results(self) -> Mapping[str, Json]:
        """Of those calls, in the order in which they came."""
        return self.attempt.results

    @property
    def earlier_calls(self) -> Mapping[str, Sequence[events.SentCall]]:
        """What earlier tries sent, by slot."""
        return earlier["calls"] if (earlier := self._execution.earlier) else {}

    @property
    def changed_writes(self) -> events.ChangedWrites | None:
        return (self._execution.retry_options or {}).get("changed_writes")

    async def wait(self, key: str, until: float) -> None:
        """Waits for the moment that was first recorded under `key`."""
        await self._effects.wait(self._pending.node, self.scoped(key), until)

    async def await_resume(self, method: str, suffix: str, until: float | None, form: Json = None) -> Item | None:
        """Waits for a call to the resume URL. None if the limit, as first recorded, passes without one."""
        awaited = events.ResumeAwaited(self._pending.node, until, method, suffix, form)
        return await await_resume(self._effects, awaited, self._execution.items_at(self.sources[0]))

    def respond(self, response: Response) -> None:
        self._effects.respond(response)

    @property
    def caller_takes_a_stream(self) -> bool:
        return is_streaming(self._execution.caller)

    def stream(self, text: str) -> None:
        """Sends that caller a chunk. It must be the last thing that the node does."""
        self._effects.stream(text)

    def stream_live(self, text: str) -> None:
        """Sends that caller whole lines at once, and commits nothing. The log gets them all with the node's end.

        A node that runs again streams from its top again. The caller is spared the lines that it has had.
        """
        self._effects.stream_live(text)

    def restart_stream(self) -> None:
        """For a node that runs its code again from the top within one try."""
        if self.caller_takes_a_stream:
            self._effects.live.clear()

    async def call_workflow(self, call: children.ChildCall) -> Outputs | None:
        """Starts a sub-workflow exactly once. If it is awaited, gives its outputs or raises its error."""
        return await children.call_workflow(self._effects, self._pending.node, call._replace(key=self.scoped(call.key)))

    @cached_property
    def steps(self) -> Steps:
        return Steps(self._effects, self._pending.node)

    async def open_channel(self, function: str) -> Channel:
        """To a worker that has the function. If there is none here, the execution leaves memory to wait for one."""
        self._effects.check_may_go_on()
        if channel := await self._runtime.workers.open(function, self.changed.set):
            return channel
        raise Suspended(None, "worker", queue_of(function))

    def need_package(self, package: str) -> None:
        """If it is not installed here, the execution leaves memory to wait for an instance that has it."""
        if package not in installed().packages:
            raise Suspended(None, "worker", queue_of_package(package))

    async def open_host(self, on_change: Callable[[], None] | None = None) -> Channel:
        """To a process that runs packages' code."""
        opened: list[Channel] = []

        async def open_() -> None:
            hosts = self._runtime.hosts
            opened.append(await hosts.open(self.workflow_id, self.execution_id, on_change or self.changed.set))

        await self._effects.wait_for_budget(open_)
        return opened[0]

    async def take_connected_host(self, reach: Reach) -> HostProcess:
        """Waits for a process that runs packages' code and may open sockets. Give it back to `connected_hosts`."""
        taken: list[HostProcess] = []

        async def take() -> None:
            taken.append(await self.connected_hosts.take(self.workflow_id, reach))

        await self._effects.wait_for_budget(take)
        return taken[0]

    @property
    def connected_hosts(self) -> ConnectedHosts:
        return self._runtime.hosts.connected

    @property
    def changed(self) -> asyncio.Event:
        """Set by a signal, by a channel, and when the instance begins to hand its work over."""
        return self._effects.changed

    @property
    def is_handing_over(self) -> bool:
        return self._effects.is_handing_over

    def label_now(self, labels: Mapping[str, str]) -> None:
        """Records them without waiting for the end of the try, for a node that runs for long."""
        for key, value in labels.items():
            self.labels.set(key, value)
        self._record_labels()

    def _record_labels(self) -> None:
        if self.labels.current != self._execution.labels:
            self._effects.recorder.record(events.ExecutionLabeled(self.labels.current))

    async def static_data(self, kind: Kind) -> Data:
        """The workflow's or this node's own. Like any value, it must not be changed in place."""
        scope = static_data.scope_of(kind, self.node)
        if scope not in self._static_data:
            self._static_data[scope] = await static_data.own_copy(self._effects, self._pending.node, scope)
        return self._static_data[scope]

    def save_static_data(self, kind: Kind, value: Data) -> None:
        """Replaces what `static_data` gave. It is committed with the end of this try, even a failed one."""
        self.limits.check_static_data(value)
        self._static_data[static_data.scope_of(kind, self.node)] = value

    async def update_static_data(self, name: str, kind: Kind, change: Change) -> Json:
        """For data that executions must never overwrite unseen. It is kept apart under `name`. Once in each try."""
        scope = f"{name}:{static_data.scope_of(kind, self.node)}"
        return await static_data.update(self._effects, self._pending.node, scope, change)

    def end_try(self) -> None:
        """Called by the run loop just before it records the outcome, so that both are in one commit."""
        for scope, value in self._static_data.items():
            static_data.save(self._effects, self._pending.node, scope, value)
        self._record_labels()
