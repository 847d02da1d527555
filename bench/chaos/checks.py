"""The promises, as pure functions from records to the ways in which they were broken."""

from collections import Counter
from datetime import datetime
from itertools import pairwise

from bench.chaos.bystanders import bystanders_kept_their_time
from bench.chaos.function_checks import each_message_was_taken_once, no_finished_step_ran_again
from bench.chaos.records import INTERRUPTING, RECONNECT_SECONDS, grouped
from bench.chaos.workloads import SCHEDULES, WORKFLOWS

_SENDS = ("call.started", "call.repeated")
_NEED_NO_CLAIM = {
    *("resume.called", "child.waiting", "child.finished", "message.arrived"),
    *("run.missed", "run.recalled"),
    *("task.blocked", "task.admitted", "task.expired", "task.dead"),
}


def nothing_acknowledged_is_lost(records):
    orders = {order.cause: order for order in records.orders}
    for answer in records.answers:
        history = records.executions.get(answer.stream)
        if answer.status not in (200, 202 if WORKFLOWS[orders[answer.cause].workflow].steps else 200):
            yield f"{answer.cause} was answered with {answer.status}"
        elif not history or history[0].cause != answer.cause:
            yield f"{answer.cause} was acknowledged as {answer.stream}, which the log does not have for it"
        elif WORKFLOWS[orders[answer.cause].workflow].echoes and answer.echo != answer.cause:
            yield f"{answer.cause} got the answer for {answer.echo}"
    parents = {history[0].facts.get("parent") for history in records.executions.values()}
    for stream, history in records.executions.items():
        workflow = WORKFLOWS[history[0].workflow]
        if workflow.starts and stream not in parents:
            yield f"{stream} did not start {workflow.starts}"
        for node in workflow.calls:
            if (stream, node) not in records.calls_by_step:
                yield f"{stream} never made the call {node}"
        for step in workflow.steps:
            if (stream, step) not in records.tries_by_step:
                yield f"{stream} never ran the step {step}"


def every_instant_ran_or_has_a_reason(records):
    started = grouped(records.executions.values(), lambda history: history[0].schedule)
    missed = grouped((event for event in records.events if event.type == "run.missed"), lambda event: event.schedule)
    for name, schedule in SCHEDULES.items():
        instants = [second for second in records.scheduled if second % schedule.seconds == 0]  # without the planner
        outcomes = Counter()
        for history in started.get(name, ()):
            event = history[0]
            instant = _seconds(event.cause)
            outcomes[instant] += 1
            if instant % schedule.seconds:
                yield f"{name} ran at {event.cause}, which is none of its instants"
            if (began := min(each.at for each in history)) < instant:  # one written ahead bears the instant
                yield f"{name} ran {instant - began:.3f} s before {event.cause}"
        verdicts = grouped(missed.get(name, ()), lambda event: event.commit)
        for event in missed.get(name, ()):
            oldest, newest = _seconds(event.facts["from"]), _seconds(event.facts["to"])
            covered = [instant for instant in instants if oldest <= instant <= newest]
            outcomes.update(covered)
            if covered and not _is_a_reason(event, schedule, verdicts[event.commit]):
                yield f"{name} missed {event.facts['from']} as {event.facts['reason']}, which its policy does not allow"
        for instant in instants:
            if outcomes[instant] != 1:
                yield f"{name} has {outcomes[instant]} outcomes for the instant {instant}"


def no_cause_has_two_executions(records):
    def cause_of(created):
        return created.workflow, created.facts.get("parent") or (created.schedule, created.cause)

    for cause, events in grouped((history[0] for history in records.executions.values()), cause_of).items():
        if len(events) > 1:
            yield f"{cause} started {' and '.join(event.stream for event in events)}"


def no_stale_owner_wrote(records):
    for stream, history in records.streams.items():
        if not stream.startswith(("execution:", "run:")):
            continue
        owner, claims = None, 0
        for event in history:
            if event.task_state == "running":
                if owner:
                    yield f"{stream}: {event.instance} claimed it while {owner} had it"
                owner, claims = event.instance, claims + 1
            needs_claim = event.type not in _NEED_NO_CLAIM and event.commit != history[0].commit
            if needs_claim and (event.instance, event.epoch) != (owner, claims):
                writer = f"{event.instance} wrote {event.type} in epoch {event.epoch}"
                yield f"{stream}: {writer}, when {owner or 'nobody'} had it in epoch {claims}"
            if event.task_state not in (None, "running"):
                owner = None


def no_limit_was_exceeded(records):
    customers = {order.cause: order.customer for order in records.orders}

    def limit_of(history):
        created = history[0]
        if created.schedule and SCHEDULES[created.schedule].overlap != "allow":
            return created.schedule, 1
        limit = WORKFLOWS[created.workflow].concurrency
        return limit and (f"{created.workflow} for customer {customers[created.cause]}", limit)

    limited = grouped(filter(limit_of, records.executions.values()), limit_of)
    for (name, limit), histories in limited.items():
        in_the_log = [(claim.id, history[-1].id) for history in histories if (claim := _first_claim(history))]
        upstream = filter(None, (_span_upstream(records, history) for history in histories))
        for witness, spans in (("the log", in_the_log), ("the upstream", upstream)):
            if (most := _most_at_once(spans)) > limit:
                yield f"{witness} saw {most} at once of {name}, whose limit is {limit}"
    for name, histories in grouped(records.executions.values(), lambda history: history[0].workflow).items():
        if limit := WORKFLOWS[name].per_second:
            starts = [claim.at for claim in map(_first_claim, histories) if claim]
            if (most := _most_at_once((at, at + 1) for at in starts)) > limit:
                yield f"the log saw {most} starts of {name} in a second, whose limit is {limit}"


def calls_were_written_first(records):
    for (stream, node), calls in records.calls_by_step.items():
        sends = [event for event in records.streams.get(stream, ()) if _is_send(event, node)]
        arrivals = sorted(call.arrived for call in calls)
        if len(arrivals) > len(sends) or any(at < send.at for at, send in zip(arrivals, sends, strict=False)):
            yield f"{stream} made a call {node} that the log did not have by then"
        elif {call.key for call in calls} != {sends[0].facts.get("idempotency_key")}:
            yield f"{stream} made the call {node} with another key than the log has"
    for key, steps in grouped(records.calls_by_step.items(), lambda step: step[1][0].key).items():
        if key and len(steps) > 1:
            yield f"{len(steps)} different calls have the key {key}"


def only_calls_in_flight_were_repeated(records):
    faults = [fault for fault in records.faults if fault.kind in INTERRUPTING]
    for (stream, node), calls in records.calls_by_step.items():
        if len(calls) == 1:
            continue
        if len({(call.key, call.body) for call in calls}) > 1:
            yield f"{stream} repeated {node} with another key or body"
        flights = list(_broken_flights(records.streams.get(stream, []), node, calls, records.lease))
        excused = sum(any(_interrupts(fault, *flight) for fault in faults) for flight in flights)
        if len(calls) > 1 + excused:
            tries = "; ".join(f"{instance} had it from {sent:.2f} to {until:.2f}" for instance, sent, until in flights)
            yield f"{stream} made the call {node} {len(calls)} times, and faults explain {excused} repeats: {tries}"
    for stream, history in records.executions.items():
        for node, runs in Counter(event.facts["node"] for event in history if event.type == "node.finished").items():
            if runs > 1:
                yield f"{stream} finished {node} {runs} times"


def no_finished_model_call_or_tool_ran_again(records):
    """By the log. The checks on calls hold that against what the model and the tools' service saw."""
    for stream, history in records.executions.items():
        if not (workflow := WORKFLOWS[history[0].workflow]).tools:
            continue
        ended = Counter()
        for event in history:
            if event.type.startswith("call.") or event.facts.get("kind") == "tool":
                name = event.facts.get("name", event.facts["node"])
                if ended[name]:
                    yield f"{stream} has {event.type} for {name}, which had finished"
                ended[name] += event.type.endswith(".finished")
        if ended != Counter(workflow.calls + workflow.tools):
            yield f"{stream} finished other calls and tools than its turn takes: {dict(ended)}"


def everything_ended(records):
    for stream, history in records.streams.items():
        last = history[-1]
        if stream.startswith(("execution:", "run:", "message:")) and last.task_state != "done":
            yield f"{stream} stands at {last.type}"
        elif stream in records.executions and last.facts.get("status") != WORKFLOWS[history[0].workflow].status:
            yield f"{stream} of {history[0].workflow} ended as {last.facts.get('status')}"
    answers = Counter(answer.cause for answer in records.answers)
    for order in records.orders:
        if answers[order.cause] < order.copies:
            yield f"{order.cause} was never answered"


CHECKS = (
    nothing_acknowledged_is_lost,
    every_instant_ran_or_has_a_reason,
    no_cause_has_two_executions,
    no_stale_owner_wrote,
    no_limit_was_exceeded,
    calls_were_written_first,
    only_calls_in_flight_were_repeated,
    everything_ended,
    no_finished_step_ran_again,
    each_message_was_taken_once,
    bystanders_kept_their_time,
    no_finished_model_call_or_tool_ran_again,
)


def violations_in(records):
    """By the name of the check."""
    return {check.__name__: list(check(records)) for check in CHECKS}


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def _is_a_reason(miss, schedule, verdict):
    """Once the oldest overdue instant is beyond the grace period, one verdict takes them all."""
    if miss.facts["reason"] == "late":
        oldest = min(_seconds(event.facts["from"]) for event in verdict)
        return schedule.misfire != "catch_up" and miss.at > oldest + schedule.grace
    return miss.facts["reason"] == "overlap" and schedule.overlap == "skip"


def _first_claim(history):
    return next((event for event in history if event.task_state == "running"), None)


def _span_upstream(records, history):
    """When an execution must have held its permit. The late call of a replaced owner does not lengthen that."""
    stream, nodes = history[0].stream, WORKFLOWS[history[0].workflow].calls
    first, last = (records.calls_by_step.get((stream, node)) for node in (nodes[0], nodes[-1]))
    return first and last and (min(call.arrived for call in first), min(call.answered for call in last))


def _most_at_once(spans):
    most = now = 0
    for _, change in sorted(edge for start, end in spans for edge in ((start, 1), (end, -1))):
        now += change
        most = max(most, now)
    return most


def _is_send(event, node):
    return event.type in _SENDS and event.facts["node"] == node


def _broken_flights(history, node, calls, lease):
    """Who had the call in flight, from when and until when, for each try that was followed by another.

    A flight ends with its claim, and at the latest a lease after its answer: by then the result must be in the log.
    """
    for send, again in pairwise(event for event in history if _is_send(event, node)):
        between = [event for event in history if send.id < event.id < again.id]
        if any(event.type == "call.finished" for event in between):
            continue
        claim_ended = next((event.at for event in between if event.task_state), again.at)
        answers = [call.answered + lease for call in calls if send.at <= call.arrived < again.at]
        yield send.instance, send.at, min([claim_ended, *answers])


def _interrupts(fault, instance, sent, until):
    return fault.instance in (None, instance) and fault.began <= until and sent <= fault.ended + RECONNECT_SECONDS
