"""An execution that kills its instance becomes a dead letter, and one that runs beside it does not."""

import threading
import time

import pytest

from scheduler.worker.reaper import DEAD_AFTER, TOLERATED_WITH_PROGRESS
from tests.support.cluster import ENDED
from tests.support.crashes import add_fruitless_claims
from tests.support.waiting import eventually
from tests.support.workflows import chain, http_post, loop, split_out, webhook

_SLOW_CALL_SECONDS = 1  # far longer than the killer needs, whose call kills at once


class Supervisor:
    """Restarts the one instance whenever it dies, and skips the waits for leases and back-offs."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.server = cluster.start()
        self._restarting = threading.Lock()
        self.deaths = 0
        self.after_death = lambda: None

    def kill(self):
        with self._restarting:
            self.server.process.kill()

    def has_ended(self, execution_id):
        cluster = self._cluster
        if self.server.process.poll() is not None:
            self.deaths += 1
            self.after_death()
            with self._restarting:
                self.server = cluster.start()
        cluster.execute(
            "update onceward.tasks set due_at = now() where (state = 'suspect' or owner <> $1) and due_at > now()",
            self.server.name,
        )
        (status,) = cluster.column("select status from onceward.executions where id = $1", execution_id)
        return status in ENDED and status


@pytest.mark.parametrize("gets_somewhere", [False, True])
def test_a_killer_is_dead_lettered_and_its_slow_neighbour_is_not(cluster, recording_upstream, gets_somewhere):
    supervisor, url = Supervisor(cluster), recording_upstream.url

    def kill_or_dawdle(call):
        if call.path == "/slow":
            time.sleep(_SLOW_CALL_SECONDS)
        elif not gets_somewhere or recording_upstream.calls.count(call) == 1:
            supervisor.kill()

    def skip_forgiven_crashes():
        if gets_somewhere and supervisor.deaths == DEAD_AFTER:
            add_fruitless_claims(cluster, killer, TOLERATED_WITH_PROGRESS - 1, with_results=True)

    server = supervisor.server
    server.publish(chain(webhook("slow", "onReceived"), http_post("Slow", f"{url}/slow")))
    kill = http_post("Kill", f"{url}/kill", retryOnFail=True)
    server.publish(loop(webhook("kill", "onReceived"), split_out("Rows", "body.rows"), body=[kill]))
    recording_upstream.hold("/slow")
    server.call("slow")
    recording_upstream.wait_for("/slow")
    recording_upstream.before_answer, supervisor.after_death = kill_or_dawdle, skip_forgiven_crashes
    cluster.background(server.call, "kill", {"rows": [{"n": n} for n in range(50)]})
    recording_upstream.wait_for("/kill")
    neighbour, killer = cluster.column("select id from onceward.executions order by id")

    assert eventually(lambda: supervisor.has_ended(killer)) == "crashed"
    assert eventually(lambda: supervisor.has_ended(neighbour)) == "success"
    assert supervisor.deaths == DEAD_AFTER + 1  # its first claim got as far as the call
    assert ("call.finished" in cluster.event_types(killer)) == gets_somewhere
