"""Promise 6: the greeting and the schedules keep their time, whatever the loads do."""

from datetime import datetime

RECOVERY_LEASES = 2  # one until the takeover, and one to catch up

_SCHEDULES = ("interval", "trigger", "to-url")
_EXCUSE_NOTHING = ("overload", "held_snapshot", "worker_kill", "worker_freeze", "worker_drain")


def bystanders_kept_their_time(records):
    timed = list(delays(records))
    if len(timed) < records.least_timed:
        yield f"faults and stalls left only {len(timed)} bystanders to time; run it on a quieter machine"
    for what, seconds in timed:
        if seconds > records.late_after:
            yield f"{what} took {seconds:.1f} s outside the faults"


def delays(records):
    """Until a greeting's answer or a run's first call, without the time that is excused, unless that is all."""
    spans = excused(records)
    for what, start, end in _waits(records):
        if (seconds := end - start - sum(max(0, min(end, to) - max(start, since)) for since, to in spans)) > 0:
            yield what, seconds


def excused(records):
    """The times of faults and of the recovery from them, in order."""
    return _merged(
        (fault.began, fault.ended + RECOVERY_LEASES * records.lease)
        for fault in records.faults
        if fault.kind not in _EXCUSE_NOTHING
    )


def _waits(records):
    greetings = {order.cause for order in records.orders if order.workflow == "greet"}
    for answer in records.answers:
        if answer.cause in greetings:
            yield f"the greeting {answer.cause}", answer.asked, answer.answered
    for (stream, _), calls in records.calls_by_step.items():
        if (history := records.executions.get(stream)) and (created := history[0]).schedule in _SCHEDULES:
            due = datetime.fromisoformat(created.cause).timestamp()
            yield f"the run of {created.schedule} at {created.cause}", due, min(call.arrived for call in calls)


def _merged(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged
