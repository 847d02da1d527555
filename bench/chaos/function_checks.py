"""The promises about the steps of Python functions, and about messages."""

from collections import Counter
from itertools import pairwise

from bench.chaos.records import INTERRUPTING, RECONNECT_SECONDS, grouped

_FREEZES = ("freeze", "worker_freeze", "stall")


def no_finished_step_ran_again(records):
    """A process that is frozen just as it lets a step begin may do so late. Nothing else may."""
    ends = grouped(
        (event for event in records.events if event.type == "step.finished"),
        lambda event: (event.stream, event.facts["name"]),
    )
    for (stream, step), tries in records.tries_by_step.items():
        if len(ended := ends.get((stream, step), ())) != 1:
            yield f"{stream} has {len(ended)} results for the step {step}"
            continue
        if len({each.key for each in tries}) > 1:
            yield f"{stream} repeated the step {step} with another key"
        for earlier, later in pairwise(sorted(each.began for each in tries)):
            if later > ended[0].at and not _was_during(records, _FREEZES, later, ended[0].at):
                yield f"{stream} ran the step {step} {later - ended[0].at:.3f} s after it had finished"
            elif not _was_during(records, (*INTERRUPTING, "worker_kill", "worker_freeze"), earlier, later):
                yield f"{stream} began the step {step} at {earlier:.2f} and {later:.2f}, with no fault in between"


def each_message_was_taken_once(records):
    """By what the functions say that they received, and by the log."""
    children = (history[0] for history in records.executions.values() if history[0].workflow == "wrap")
    sent = {*records.messages, *(f"wrapped {created.cause}" for created in children)}
    receivers = Counter(token for token, _ in {(each, t.stream) for t in records.tries for each in t.messages})
    for token in sorted(sent | receivers.keys()):
        if token not in sent:
            yield f'"{token}" was received, but never sent'
        elif receivers[token] != 1:
            yield f'"{token}" was received by {receivers[token]} executions'
    for stream, history in records.streams.items():
        if stream.startswith("message:") and (taken := sum(each.type == "message.taken" for each in history)) != 1:
            yield f"the log has {stream} as taken {taken} times"


def _was_during(records, kinds, not_over_at, begun_by):
    return any(
        fault.kind in kinds and fault.began <= begun_by and not_over_at <= fault.ended + RECONNECT_SECONDS
        for fault in records.faults
    )
