"""The figures of a run, and the evidence that a failed one leaves."""

import json
from collections import Counter
from dataclasses import replace

from bench.chaos.bystanders import delays
from bench.chaos.checks import only_calls_in_flight_were_repeated
from bench.chaos.plan import KINDS

_SHOWN = 5


def figures(records, seconds):
    types = Counter(event.type for event in records.events)
    faults = Counter(fault.kind for fault in records.faults)
    without_stalls = replace(records, faults=[fault for fault in records.faults if fault.kind in KINDS])
    timed = [seconds for _, seconds in delays(records)]
    misses = Counter()
    for event in records.events:
        if event.type == "run.missed":
            misses[event.facts["reason"]] += event.facts["count"]
    return {
        "executions": len(records.executions),
        "events": len(records.events),
        "answers to callers": len(records.answers),
        "calls to the upstream": len(records.calls),
        "repeated calls": len(records.calls) - len(records.calls_by_step),
        "repeated only for a stall": len(list(only_calls_in_flight_were_repeated(without_stalls))),
        "steps of functions": len(records.tries_by_step),
        "repeated steps": len(records.tries) - len(records.tries_by_step),
        "agents' turns": sum(history[0].workflow == "assist" for history in records.executions.values()),
        "repeated model calls": sum(
            len(calls) - 1 for (_, name), calls in records.calls_by_step.items() if name.startswith("Ask ")
        ),
        "messages taken": types["message.taken"],
        "bystanders timed outside faults": len(timed),
        "their worst delay, seconds": max(timed, default=0),
        "takeovers": types["task.expired"],
        "handovers": types["task.released"],
        "scheduled runs started": types["run.started"],
        **{f"runs missed: {reason}": count for reason, count in sorted(misses.items())},
        "faults": sum(faults[kind] for kind in KINDS),
        **{f"faults: {kind.replace('_', ' ')}": faults[kind] for kind in KINDS},
        "stalls": faults["stall"],
        "seconds": round(seconds),
    }


def describe(violations):
    """Empty if there are none."""
    return "\n".join(
        "\n  ".join([f"Violated: {check.replace('_', ' ')} ({len(found):,})", *found[:_SHOWN]])
        for check, found in violations.items()
        if found
    )


def keep_evidence(folder, records, violations):
    (folder / "violations.json").write_text(json.dumps(violations, indent=2))
    for name in ("events", "orders", "answers", "calls", "tries", "faults"):
        with (folder / f"{name}.jsonl").open("w") as file:
            file.writelines(json.dumps(row._asdict(), default=bytes.decode) + "\n" for row in getattr(records, name))
