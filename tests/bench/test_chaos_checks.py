"""Each check passes a sound record, and fails it once it has been doctored."""

import itertools

import pytest

from bench.chaos.checks import violations_in
from bench.chaos.plan import KINDS, plan_faults
from bench.chaos.records import Answer, Call, Event, Injected, Records, Try, name_agents_calls
from bench.chaos.workloads import SCHEDULES, WORKFLOWS, Order, orders, timestamp

START = 6000  # an instant of every schedule
CHARGE, FULFIL, WRAP, ASSIST = "execution:charge", "execution:fulfil", "execution:wrap", "execution:assist"


class Story:
    """One instant of each schedule, and a charge whose instance is killed in the middle of the call."""

    def __init__(self):
        self.records = Records(lease=3, scheduled=range(START, START + 1))
        self._ids = itertools.count(1)
        for name, schedule in SCHEDULES.items():
            self.execution(name, schedule.workflow, timestamp(START), START, schedule=name)
        self.order("charge", "charge")
        self.records.answers.append(Answer("charge", 200, CHARGE, "charge", 10, 15))
        self.log(CHARGE, "execution.created", 10, state="running", workflow="charge", cause="charge")
        self.send(CHARGE, "Charge", 10)
        self.records.faults.append(Injected("kill", "a", 10.05, 10.05))
        self.log(CHARGE, "task.expired", 14, "b", state="waiting")
        self.log(CHARGE, "task.claimed", 14, "b", 2, state="running")
        self.send(CHARGE, "Charge", 14, "call.repeated", "b", 2)
        self.log(CHARGE, "call.finished", 15, "b", 2, node="Charge")
        self.log(CHARGE, "node.finished", 15, "b", 2, node="Charge")
        self.log(CHARGE, "execution.finished", 15, "b", 2, state="done", status="success")

    def log(self, stream, kind, at, /, by="a", epoch=1, state=None, workflow=None, schedule=None, cause=None, **facts):
        number = next(self._ids)
        event = Event(number, number, stream, kind, at, by, epoch, state, workflow, schedule, facts, cause)
        self.records.events.append(event)

    def send(self, stream, node, at, kind="call.started", *owner):
        self.log(stream, kind, at, *owner, node=node, idempotency_key=f"{stream}/{node}")
        self.records.calls.append(Call(stream, node, f"{stream}/{node}", b"{}", at + 0.01, at + 0.1))

    def order(self, cause, workflow, copies=1):
        self.records.orders.append(Order(cause, workflow, 0, copies))

    def execution(self, name, workflow, cause, at, *, schedule=None, ends=True, **facts):
        stream = f"execution:{name}"
        about = {"workflow": workflow, "schedule": schedule, "cause": cause, **facts}
        self.log(stream, "execution.created", at, state="running", **about)
        for node in WORKFLOWS[workflow].calls:
            self.send(stream, node, at)
        for step in WORKFLOWS[workflow].steps:
            messages = ["paid", "wrapped order"] if step == "Deliver" else []
            self.records.tries.append(Try(stream, step, f"{stream}/{step}", at, messages))
            self.log(stream, "step.finished", at + 0.1, name=step)
        if ends:
            self.log(stream, "execution.finished", at + 0.2, state="done", status=WORKFLOWS[workflow].status)

    def several(self, workflow, times, *, in_turn=True):
        for number, at in enumerate(times):
            self.order(f"order-{number}", workflow, copies=0)
            self.execution(number, workflow, f"order-{number}", at, ends=in_turn)
        for number in () if in_turn else range(len(times)):
            self.log(f"execution:{number}", "execution.finished", 99, state="done", status="success")

    def fulfil(self):
        """A function and its child, whose steps begin at 30 and finish at 30.1."""
        self.execution("fulfil", "fulfil", "order", 30)
        self.execution("wrap", "wrap", "order", 30, parent=FULFIL)
        self.records.messages.append("paid")
        self.log("message:1", "message.sent", 30, state="waiting")
        self.log("message:1", "message.taken", 30, state="done")
        return self

    def assist(self, *more):
        """An agent's turn, and then `more` events with their facts. Its last call is the last of all."""
        self.execution("stock", "stock", None, 40, parent=ASSIST)
        self.log(ASSIST, "execution.created", 40, state="running", workflow="assist", cause="help")
        for name in WORKFLOWS["assist"].calls:
            for kind in ("call.started", "call.finished"):
                self.log(ASSIST, kind, 40, workflow="assist", node="Agent", key=f"key of {name}")
            self.records.calls.append(Call(ASSIST, name, None, b"{}", 40.1, 40.2))
        tools = (("step.finished", {"kind": "tool", "name": name}) for name in WORKFLOWS["assist"].tools)
        for kind, facts in (*tools, *more):
            self.log(ASSIST, kind, 41, workflow="assist", node="Agent", **facts)
        self.log(ASSIST, "execution.finished", 42, state="done", status="success")
        name_agents_calls(self.records.events)
        return self

    def try_again(self, at, *faults, **fields):
        self.records.tries.append(self.records.tries[0]._replace(began=at, **fields))
        self.records.faults += faults

    def greet(self, seconds, *faults):
        self.order("hello", "greet")
        self.execution("hello", "greet", "hello", 100)
        self.records.answers.append(Answer("hello", 200, "execution:hello", "hello", 100, 100 + seconds))
        self.records.faults += faults

    def delay(self, schedule):
        place = [call.stream for call in self.records.calls].index(f"execution:{schedule}")
        self.change("calls", place, arrived=START + 3)

    def miss(self, schedule, reason, at):
        self.forget(f"execution:{schedule}")
        extent = {"from": timestamp(START), "to": timestamp(START)}
        self.log("schedule:x", "run.missed", at, schedule=schedule, reason=reason, **extent)

    def forget(self, stream):
        for rows in (self.records.events, self.records.calls):
            rows[:] = [row for row in rows if row.stream != stream]

    def change(self, name, place, **fields):
        rows = getattr(self.records, name)
        rows[place] = rows[place]._replace(**fields)

    def violations(self):
        return {check: found for check, found in violations_in(self.records).items() if found}


SOUND = {
    "as it is": lambda s: None,
    "a database fault touches everyone": lambda s: s.change("faults", 0, kind="failover", instance=None),
    "a late run is skipped": lambda s: s.miss("skip-late", "late", START + 2),
    "an overlapping run is skipped": lambda s: s.miss("skip-overlap", "overlap", START),
    "a limit is reached": lambda s: s.several("book", [20, 20], in_turn=False),
    "a rate is reached": lambda s: s.several("mail", [20] * 15 + [21]),
    "a function gets its messages": lambda s: s.fulfil(),
    "an agent takes its turn": lambda s: s.assist(),
    "a running step is repeated": lambda s: s.fulfil().try_again(30.05, Injected("worker_kill", None, 30.02, 30.02)),
    "a step begins after a thaw": lambda s: s.fulfil().try_again(34, Injected("worker_freeze", None, 29, 34)),
    "a greeting is slow but in time": lambda s: s.greet(1.9),
    "a greeting waits for a takeover": lambda s: s.greet(7, Injected("kill", "a", 100, 100)),
}

DOCTORED = {
    "nothing_acknowledged_is_lost": {
        "which the log does not have": lambda s: s.forget(CHARGE),
        "answered with 500": lambda s: s.change("answers", 0, status=500),
        "got the answer for other": lambda s: s.change("answers", 0, echo="other"),
        "never made the call Tick": lambda s: s.records.calls.pop(0),
        "never ran the step Wrap": lambda s: s.fulfil().records.tries.pop(),
        "did not start pack": lambda s: s.several("order", [20]),
    },
    "every_instant_ran_or_has_a_reason": {
        "cron has 0 outcomes": lambda s: s.forget("execution:cron"),
        "none of its instants": lambda s: s.execution(1, "tick", timestamp(START + 1), START + 1, schedule="cron"),
        "s before": lambda s: s.change("events", 0, at=START - 0.01),
        "as overlap, which its policy": lambda s: s.miss("interval", "overlap", START),
        "as late, which its policy": lambda s: s.miss("skip-late", "late", START + 0.5),
    },
    "no_cause_has_two_executions": {
        "execution:charge and execution:1": lambda s: s.execution(1, "charge", "charge", 20),
        "execution:1 and execution:2": lambda s: [s.execution(n, "pack", n, 20, parent=CHARGE) for n in (1, 2)],
    },
    "no_stale_owner_wrote": {
        "a wrote node.finished in epoch 2": lambda s: s.change("events", -2, instance="a"),
        "b wrote node.finished in epoch 1": lambda s: s.change("events", -2, epoch=1),
        "b claimed it while a had it": lambda s: s.records.events.pop(-6),
    },
    "no_limit_was_exceeded": {
        "the log saw 3 at once": lambda s: s.several("book", [20, 30, 40], in_turn=False),
        "the upstream saw 3 at once": lambda s: s.several("book", [20, 20, 20]),
        "16 starts of mail": lambda s: s.several("mail", [20] * 15 + [20.9]),
        "2 at once of queue-overlap": lambda s: s.execution(
            1, "sweep", timestamp(START + 5), START + 0.05, schedule="queue-overlap"
        ),
    },
    "calls_were_written_first": {
        "did not have by then": lambda s: s.change("calls", 0, arrived=START - 1),
        "another key than the log has": lambda s: s.change("calls", 0, key=None),
        "2 different calls have the key": lambda s: s.change("calls", 0, key=s.records.calls[1].key),
    },
    "only_calls_in_flight_were_repeated": {
        "another key or body": lambda s: s.change("calls", -1, body=b"[]"),
        "3 times, and faults explain 1": lambda s: s.records.calls.append(s.records.calls[-1]),
        "Ask 3 2 times, and faults explain 0": lambda s: s.assist().records.calls.append(s.records.calls[-1]),
        "finished Charge 2 times": lambda s: s.change("events", -3, type="node.finished"),
    },
    "everything_ended": {
        "stands at node.finished": lambda s: s.records.events.pop(),
        "ended as error": lambda s: s.change("events", -1, facts={"status": "error"}),
        "never answered": lambda s: s.records.answers.clear(),
        "stands at message.sent": lambda s: s.fulfil().records.events.pop(),
    },
    "no_finished_step_ran_again": {
        "Reserve 0.900 s after it had": lambda s: s.fulfil().try_again(31, Injected("worker_kill", None, 30.5, 30.5)),
        "Reserve 9.900 s after it had": lambda s: s.fulfil().try_again(40, Injected("worker_freeze", None, 29, 34)),
        "with no fault in between": lambda s: s.fulfil().try_again(30.05, Injected("worker_drain", None, 30, 31)),
        "with another key": lambda s: s.fulfil().try_again(30.05, key="other"),
        "2 results for the step Wrap": lambda s: s.fulfil().log(WRAP, "step.finished", 31, name="Wrap"),
    },
    "each_message_was_taken_once": {
        '"paid" was received by 2': lambda s: s.fulfil().execution(1, "fulfil", "other", 30),
        '"lost" was received by 0': lambda s: s.records.messages.append("lost"),
        '"paid" was received, but never sent': lambda s: s.fulfil().records.messages.clear(),
        "as taken 2 times": lambda s: s.fulfil().log("message:1", "message.taken", 31, state="done"),
    },
    "no_finished_model_call_or_tool_ran_again": {
        "call.repeated for Ask 1": lambda s: s.assist(("call.repeated", {"key": "key of Ask 1"})),
        "step.started for stock": lambda s: s.assist(("step.started", {"kind": "tool", "name": "stock"})),
        "than its turn takes": lambda s: s.assist(("call.finished", {"key": "the same prompt, changed"})),
    },
    "bystanders_kept_their_time": {
        "hello took 3.0 s": lambda s: s.greet(3, Injected("overload", None, 99, 110)),
        "hello took 4.0 s": lambda s: s.greet(10, Injected("kill", "a", 100, 100), Injected("cut", "a", 100, 100)),
        "run of trigger": lambda s: s.delay("trigger"),
        "run of to-url": lambda s: s.delay("to-url"),
    },
}


@pytest.mark.parametrize("variant", SOUND)
def test_a_sound_record_passes(variant):
    story = Story()
    SOUND[variant](story)
    assert story.violations() == {}


@pytest.mark.parametrize(("check", "finding"), [(check, finding) for check in DOCTORED for finding in DOCTORED[check]])
def test_a_doctored_record_fails(check, finding):
    story = Story()
    DOCTORED[check][finding](story)
    assert any(finding in violation for violation in story.violations()[check])


@pytest.mark.parametrize(
    "fault",
    [
        Injected("kill", "b", 10.05, 10.05),
        Injected("freeze", "a", 4, 8),
        Injected("kill", "a", 13.5, 13.5),  # long after the answer
        *(Injected(kind, "a", 9, 15) for kind in ("rolling_restart", "cut", "lost_answers", "clock_skew")),
    ],
)
def test_a_repeat_is_not_excused_by_just_any_fault(fault):
    story = Story()
    story.records.faults = [fault]
    assert list(story.violations()) == ["only_calls_in_flight_were_repeated"]


def test_a_seed_fixes_the_faults_and_the_orders_and_every_kind_occurs():
    def drawn(seed):
        return plan_faults(seed, len(KINDS), 3), list(itertools.islice(orders(seed), 50))

    assert drawn(1) == drawn(1)
    assert all(one != other for one, other in zip(drawn(1), drawn(2), strict=True))
    assert sorted(fault.kind for fault in drawn(2)[0]) == sorted(KINDS)


def test_bystanders_that_are_all_excused_are_no_proof():
    story = Story()
    story.records.least_timed = 1
    story.greet(1, Injected("stall", None, 0, START + 1000))
    (finding,) = story.violations()["bystanders_kept_their_time"]
    assert "only 0 bystanders" in finding
