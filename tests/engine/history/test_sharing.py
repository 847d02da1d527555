"""What is only passed along is stored, counted and held in memory once."""

import copy
import json
import random
from dataclasses import replace

import pytest
from msgspec import structs

from app.services.executions.journal import decode_all, entry_of, first_entries
from engine.context.children import result_for_parent
from engine.history import events
from engine.history.limits import Limits, size_of
from engine.history.seeding import seed_for_fork
from engine.history.sharing import SharedValues
from engine.history.trial import reusable_runs
from engine.model.errors import CorruptHistory
from engine.model.values import dump_json, passed_on
from scheduler.blobs import DEFAULT_THRESHOLD
from tests.support import workflows as w
from tests.support.engine import MemoryJournal, created, finish, logged, replay

SIZE = 150_000
TEXT = "x" * SIZE
FILE = {"data": "QUJD" * (SIZE // 4), "mimeType": "application/pdf"}
ENDLESS = w.graph([w.webhook(), w.node("Again", "noOp")], [("Webhook", "Again"), ("Again", "Again")])


def no_ops(count):
    return [w.node(f"Pass {number}", "noOp") for number in range(count)]


def adding(number):
    step = w.edit_fields(f"Add {number}", {f"field{number}": number})
    return step | {"parameters": step["parameters"] | {"includeOtherFields": True}}


def code(number, script):
    return w.node(f"Code {number}", "code", {"jsCode": script}, version=2)


def merged():
    nodes = [w.webhook(), adding(1), adding(2), w.node("Merge", "merge", version=3.2), *no_ops(1)]
    edges = [("Webhook", "Add 1"), ("Webhook", "Add 2"), ("Add 1", "Merge"), ("Add 2", "Merge", 0, 1)]
    return w.graph(nodes, [*edges, ("Merge", "Pass 0")])


async def ran(runtime, document, items):
    journal = MemoryJournal([replace(created(document), outputs=[items])])
    execution = await finish(runtime, document, journal)
    assert execution.ending == "success", execution.error
    return execution, journal


def stored_after_the_first(log):
    return sum(len(row.data) for row in log[1:])


ADDS = "return $input.all().map((item) => ({...item, json: {...item.json, n: Math.random()}}))"
CASES = {
    "whole items": (w.chain(w.webhook(), *no_ops(100)), [{"json": {"text": TEXT}}]),
    "many small fields": (w.chain(w.webhook(), *no_ops(20)), [{"json": {f"f{n}": n for n in range(12_000)}}]),
    "a field that Edit Fields keeps": (w.chain(w.webhook(), *map(adding, range(20))), [{"json": {"text": TEXT}}]),
    "a file beside new JSON": (w.chain(w.webhook(), *map(adding, range(12))), [{"json": {}, "binary": {"a": FILE}}]),
    "copies that a script gives back": (
        w.chain(w.webhook(), *(code(number, ADDS) for number in range(3))),
        [{"json": {"rows": [{"n": n} for n in range(12_000)]}, "binary": {"a": FILE}}],
    ),
    "from an earlier node": (
        w.chain(w.webhook(), w.edit_fields("Drop", {"a": 1}), code(1, "return $('Webhook').all()")),
        [{"json": {"text": TEXT}}],
    ),
    "Merge": (merged(), [{"json": {"text": TEXT}}]),
    "a loop": (w.loop(w.webhook(), body=[adding(1)]), [{"json": {"text": f"{n}" * 15_000}} for n in range(10)]),
}


@pytest.mark.parametrize("case", CASES)
async def test_what_is_passed_along_is_stored_and_counted_once(runtime, case):
    document, items = CASES[case]
    execution, journal = await ran(replace(runtime, limits=Limits(max_execution_bytes=SIZE // 5)), document, items)
    assert execution.runs[-1].size > SIZE
    assert stored_after_the_first(journal.log()) < SIZE // 5
    assert replay(document, decode_all(journal.log())) == execution


async def test_many_items_cost_a_reference_each(runtime):
    items = [{"json": {"n": n, "text": "x" * 500}} for n in range(300)]
    _, journal = await ran(runtime, w.chain(w.webhook(), *no_ops(1)), items)
    assert stored_after_the_first(journal.log()) < 100 * len(items)


async def test_small_parts_around_a_reference_are_not_stored_again_and_again(runtime):
    script = (
        "return [{json: {text: $json.text, ...Object.fromEntries([...Array(8000).keys()].map((n) => ['f' + n, n]))}}]"
    )
    _, journal = await ran(runtime, w.chain(w.webhook(), code(1, script), *no_ops(30)), [{"json": {"text": TEXT}}])
    assert stored_after_the_first(journal.log()) < 3 * SIZE


async def test_a_small_execution_is_stored_as_it_always_was(runtime):
    _, journal = await ran(runtime, w.chain(w.webhook(), *no_ops(2)), [{"json": {"text": "x" * 3000}}])
    for row in journal.log()[1:3]:
        assert (row.version, list(row.facts)) == (1, ["node", "started_at", "seconds", "size"])
        assert json.loads(row.data).keys() == {"outputs", "moves"}


async def test_a_replay_shares_the_values_and_goes_on_sharing_them(runtime):
    document = w.chain(w.webhook(), *map(adding, range(3)))
    _, journal = await ran(runtime, document, [{"json": {"text": TEXT}, "binary": {"a": FILE}}])
    values = SharedValues(DEFAULT_THRESHOLD)
    items = [run.outputs[0][0] for run in replay(document, decode_all(journal.log(), values)).runs]
    assert len({(id(item["json"]["text"]), id(item["binary"])) for item in items}) == 1

    outputs = [passed_on(items[-1:])]
    entry = entry_of(values.share(events.NodeFinished("Next", 0, 0, outputs, size_of(outputs))), 6)
    assert (entry.version, entry.facts["refers_to"], len(entry.data) < 500) == (2, [1], True)


async def test_a_fork_and_a_manual_execution_copy_each_value_once(runtime):
    document = w.chain(w.webhook(), *map(adding, range(10)))
    earlier, _ = await ran(runtime, document, [{"json": {"text": TEXT}}])
    trial = {"until": None, "pinned": {}, "spares": reusable_runs(earlier, earlier.workflow)}
    assert len(trial["spares"]) == 10
    for history in ([earlier.created, *seed_for_fork(earlier, "Add 9")], [replace(earlier.created, trial=trial)]):
        entries = first_entries(history, SharedValues(DEFAULT_THRESHOLD))
        assert sum(len(entry.data) for entry in entries) < 1.1 * SIZE
        decoded = decode_all(logged(entry, seq) for seq, entry in enumerate(entries, 1))
        assert replay(document, decoded) == replay(document, history)


async def test_a_child_does_not_write_out_more_than_its_parent_could_take(runtime):
    start = w.node("Start", "executeWorkflowTrigger", {"returnOutput": "allRuns"})
    document = w.graph([start, *no_ops(1)], [("Start", "Pass 0")] * 3)
    child, _ = await ran(runtime, document, [{"json": {"text": TEXT}}])
    assert len(result_for_parent(child, "success", Limits()).outputs[0]) == 3
    refused = result_for_parent(child, "success", Limits(max_output_bytes=2 * SIZE))
    assert (refused.outputs, refused.error["details"]["limit"]) == ([], "max_output_bytes")


def test_a_call_that_the_output_is_not_made_of_is_let_go():
    values = SharedValues(DEFAULT_THRESHOLD)

    def finished(text):
        return values.share(events.NodeFinished("Call", 0, 0, [[{"json": {"text": text}}]], len(text)))

    values.share(events.CallFinished("Call", "0", {"body": TEXT}))
    finished("")
    assert finished(TEXT).shared is None


async def test_a_reference_to_nothing_is_corrupt_history(runtime):
    _, journal = await ran(runtime, w.chain(w.webhook(), *no_ops(1)), [{"json": {"text": TEXT}}])
    first, *rest = journal.log()
    with pytest.raises(CorruptHistory, match="event 2 refers to a value"):
        decode_all([structs.replace(first, data=first.data.replace('"json"', '"other"')), *rest])


class Chance(random.Random):
    """Makes values that are new, the same as earlier ones, equal to them, or equal only in Python's eyes."""

    def __init__(self, seed):
        super().__init__(seed)
        self._earlier = []

    def value(self, depth=3):
        kind = self.randrange(8 if depth else 5)
        if kind < 2 and self._earlier:
            earlier = self.choice(self._earlier)
            return earlier if kind else json.loads(dump_json(earlier))
        if kind < 3:
            return self.choice([None, 0, "", {"references": [1, "outputs"]}])
        if kind == 3:
            made = self.choice(["a", "é", "\0", "\ud800"]) * self.choice([200, 1100, 5000])
        elif kind == 4:
            made = dict(self.sample([("a", self.choice([1, True, 1.0])), ("b", [0] * 600)], 2))
        elif kind == 5:
            made = [self.value(depth - 1) for _ in range(self.randrange(4))]
        else:
            made = {key: self.value(depth - 1) for key in self.sample(["0", "json", "references", "\0"], 2)}
        if size_of(made) < 50_000:
            self._earlier.append(made)
        return made

    def outputs(self):
        return [[{"json": self.value(), "pairedItem": {"item": 0}} for _ in range(self.randint(1, 3))]]

    def history(self):
        yield replace(created(ENDLESS), outputs=self.outputs())
        for _ in range(12):
            for key in map(str, range(self.randrange(3))):
                request, result = {"body": self.value()}, {"body": self.value()}
                yield events.CallStarted("Again", key, request)
                yield events.CallFinished("Again", key, result, size_of([request, result]))
            if self.random() < 0.2:
                yield events.ChildFinished(str(self.random()), "success", self.outputs())
            outputs = self.outputs()
            yield events.NodeFinished("Again", 0, 0, outputs, size_of(outputs))


@pytest.mark.parametrize("seed", range(40))
def test_any_history_folds_to_the_same_state_with_and_without_references(seed):
    chance = Chance(seed)
    history, threshold = list(chance.history()), chance.choice([4096, 30_000, DEFAULT_THRESHOLD])
    untouched = copy.deepcopy(history)
    values, live = SharedValues(threshold), history[:1]
    log = [logged(first_entries(live, values)[0], 1)]
    for event in history[1:]:
        if chance.random() < 0.1:  # a takeover
            live = decode_all(log, values := SharedValues(threshold))
        seq = log[-1].seq + chance.choice([1, 1, 2])
        live.append(values.share(event))
        log.append(logged(entry_of(live[-1], seq), seq))
        if isinstance(event, events.ChildFinished):
            decode_all(log[-1:], values)

    plain, shared = replay(ENDLESS, untouched), replay(ENDLESS, decode_all(log))
    assert shared == replay(ENDLESS, live)
    assert 0 < shared.size < plain.size
    assert structs.replace(shared, size=0) == structs.replace(plain, size=0)
    # As text too, since Python takes `True` for `1` and does not mind the order of keys.
    for events_ in (history, live, decode_all(log)):
        assert [dump_json(each.encode()[1]) for each in events_] == [dump_json(each.encode()[1]) for each in untouched]
