"""Runs a script in turns.

A turn runs the script until it can only wait. The first turn starts it, and each later one brings it the result of a
call or fires one of its timers. The waiting is done here, so it holds no process.

A turn is recorded with the times and random values that it read, so replaying the turns leads to the same state. A
sandbox process that lacks the script's state rebuilds it in that way. Each call is logged with the turns before it, so
the state can be rebuilt after a restart too.
"""

import asyncio
import re
import time

from engine.context.node_context import NodeContext
from engine.http.messages import text_of_answer
from engine.model.errors import FatalError, NodeError
from engine.model.values import Json
from engine.nodes.transform.code.calls import Calls
from engine.nodes.transform.code.script import ScriptHost, UserScript

MAX_TIMERS = 100_000
_TEXT_TYPE = re.compile(r"^text/|json|[/+]xml|charset", re.IGNORECASE)
_SHORTEST_TIMER_SECONDS = 0.001


async def run_script(context: NodeContext, script: UserScript) -> dict[str, Json]:
    """The script's outcome. When this returns or raises, no call is in flight any more."""
    host, calls = ScriptHost(context, script), Calls(context, script)
    await host.load_static_data()
    await context.compute(lambda: host.start)
    try:
        outcome = await _Run(context, host, calls).outcome()
        # What a script asked for without waiting is still sent, unless it failed.
        await (calls.drain() if "failure" in outcome else calls.finish())
    except Exception as error:
        await calls.drain()
        if isinstance(error, FatalError) or not isinstance(error, NodeError):
            raise
        outcome = {"failure": {"message": str(error)}}
    finally:
        await calls.cancel()
    host.save_static_data(outcome)
    return outcome


class _Run:
    def __init__(self, context: NodeContext, host: ScriptHost, calls: Calls) -> None:
        self._pool = context.scripts
        self._host = host
        self._calls = calls
        self._turns = calls.recorded_turns() or [{}]
        self._ticket: str | None = None
        self._running_seconds = self._timer_seconds = 0.0
        self._timers_fired = 0

    async def outcome(self) -> dict[str, Json]:
        while True:
            report = await self._play_last_turn()
            progress = report["progress"]
            self._turns[-1]["seen"] = progress["seen"]
            self._calls.follow(progress["calls"], progress["callCount"], self._turns)
            if outcome := report.get("outcome"):
                return dict(outcome)
            self._ticket = report["ticket"]
            self._turns.append(await self._next_turn(progress.get("timer")))

    async def _play_last_turn(self) -> dict[str, Json]:
        number, host = len(self._turns) - 1, self._host
        request = {
            "realm": host.realm,
            "resumes": self._ticket,
            "start": None if self._ticket else host.start,
            "number": number,
            "turn": self._with_result(self._turns[number]),
        }
        is_small = host.starts_small and not number
        seconds, report = await self._pool.run(request, self._answer, host.owner, self._discount, is_small=is_small)
        if not isinstance(report, dict):
            raise NodeError("a script broke the built-in objects that running it needs")
        self._running_seconds += seconds
        if self._running_seconds > (limit := self._pool.limits.seconds):
            raise NodeError(f"JavaScript ran past the time limit of {limit:g} s")
        return report

    def _discount(self, seconds: float) -> None:
        self._running_seconds -= seconds

    def _answer(self, question: Json) -> Json:
        if question[0] == "turn":
            return self._with_result(self._turns[question[1]])
        return self._host.answer(question)

    def _with_result(self, turn: dict[str, Json]) -> dict[str, Json]:
        return {**turn, "result": _with_text(self._calls.result(turn["call"]))} if "call" in turn else turn

    async def _next_turn(self, timer: dict[str, Json] | None) -> dict[str, Json]:
        seconds = max(timer["seconds"], _SHORTEST_TIMER_SECONDS) if timer else None
        if self._calls.outstanding:
            if (number := await self._calls.next_finished(seconds)) is not None:
                return {"call": number}
        elif seconds is None:
            raise NodeError("the script waits for a promise that nothing can settle")
        else:
            await self._sleep(seconds)
        assert timer
        self._timers_fired += 1
        if self._timers_fired > MAX_TIMERS:
            raise NodeError(f"JavaScript ran past the limit of {MAX_TIMERS:,} timers")
        return {"timer": timer["id"]}

    async def _sleep(self, seconds: float) -> None:
        if self._timer_seconds + seconds > (limit := self._pool.limits.timer_seconds):
            raise NodeError(f"JavaScript would wait past the time limit of {limit:g} s for timers: use a Wait node")
        started = time.monotonic()
        await asyncio.sleep(seconds)
        self._timer_seconds += time.monotonic() - started


def _with_text(result: Json) -> Json:
    """A script can decode only UTF-8, so it is handed the text of an answer in another charset."""
    if "error" in result or not _TEXT_TYPE.search(result["headers"].get("content-type", "")):
        return result
    text = text_of_answer(result)
    return result if text == result.get("body") else {**result, "decoded": text}
