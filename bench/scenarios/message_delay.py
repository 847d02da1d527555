import itertools
import random
import time
from statistics import median

from bench.figures import Figure, ratio
from bench.turns import progress
from engine.model.messages import Mailbox
from tests.support.filler import without_search_indexes
from tests.support.workflows import chain, node, wait_for_message, webhook

_CHUNK = 2000
_MODEL_KEY = "model-key"
# One statement may move a task only once, so it copies the model's events from $4 to $5, of which the last moves it.
_COPY = f"""
insert into onceward.events (
    at, stream, seq, epoch, type, version, progress, instance, subject, task_state, task_due, facts, data
)
select at, 'execution:' || n, seq, epoch, type, version, progress, instance, subject, task_state, task_due,
       case when facts ? 'mailbox' then facts || jsonb_build_object('mailbox', mailbox) else facts end,
       replace(data::text, '{_MODEL_KEY}', n::text)::json
from unnest($1::bigint[], $2::text[]) copies (n, mailbox),
     (select * from onceward.events where stream = $3 and seq between $4 and $5 offset 0) model
order by n, seq
"""
_WENT_ON_AT = """
select (facts ->> 'started_at')::float8 from onceward.events where stream = $1 and facts ->> 'node' = 'Work'
"""


def scenario(stage, waiting: int = 1_000_000, baseline: int = 1000, messages: int = 100, rounds: int = 5):
    """From sending a message until its receiver's next node begins, among few and among many executions that wait."""
    if messages * (rounds + 1) > min(waiting, baseline):
        raise SystemExit("each message needs an execution that waits, and so does each of a round to warm up")
    with stage.cluster() as few, stage.cluster() as many:
        sides = {"baseline": _Waiters(few, baseline), "crowded": _Waiters(many, waiting)}
        delays = {name: [] for name in sides}
        for number in range(rounds + 1):
            for name in list(sides)[:: (-1) ** number]:
                delays[name].append([sides[name].delay_of_one() for _ in range(messages)])
    medians = {name: [median(each) for each in measured[1:]] for name, measured in delays.items()}
    return [
        *(
            {
                "waiting executions": f"{side.count:,}",
                "median ms": Figure(medians[name]),
                "worst ms": Figure([max(each) for each in delays[name][1:]]),
            }
            for name, side in sides.items()
        ),
        {"delay": "among many", "of that among few": ratio(medians["crowded"], medians["baseline"], at_most=1.2)},
    ]


class _Waiters:
    """Executions that each wait for the key that is their id. All are copies of the events of a real one."""

    def __init__(self, cluster, count):
        self.count, self._cluster = count, cluster
        first = cluster.start()
        receive = wait_for_message("go", "={{ $json.body.key }}")
        first.publish(chain(webhook("wait", "onReceived"), receive, node("Work", "noOp")))
        model = first.execution(first.call("wait", {"key": _MODEL_KEY}).execution_id, until=["waiting"])
        first.stop()
        start = cluster.column("select nextval('onceward.execution_ids')")[0]
        ids = range(start, start + count)
        self._fill(f"execution:{model['id']}", ids)
        self._unsent = iter(random.Random(0).sample(ids, min(count, 100_000)))
        self._server = cluster.start()

    def delay_of_one(self):
        execution_id, sent_at = next(self._unsent), time.time()
        self._server.api("POST", "/messages", {"name": "go", "key": execution_id})
        if (status := self._server.result(execution_id)["status"]) != "success":
            raise SystemExit(f"execution {execution_id} was sent its message, and has the status {status}")
        return 1000 * (self._cluster.column(_WENT_ON_AT, f"execution:{execution_id}")[0] - sent_at)

    def _fill(self, model, ids):
        cluster = self._cluster
        moves = cluster.column("select seq from onceward.events where stream = $1 and task_state is not null", model)
        cluster.execute("set synchronous_commit = off; set jit = off")
        with without_search_indexes(cluster):
            for first in progress(range(0, len(ids), _CHUNK), "Filling"):
                chunk = ids[first : first + _CHUNK]
                mailboxes = [Mailbox.of("go", each).digest for each in chunk]
                for after, last in itertools.pairwise([0, *sorted(moves)]):
                    cluster.execute(_COPY, list(chunk), mailboxes, model, after + 1, last)
        cluster.execute(f"reset all; select setval('onceward.execution_ids', {ids.stop})")
        cluster.execute("vacuum analyze")
        cluster.execute("checkpoint")
