"""Records this release's stored log on real servers: `python -m tests.compatibility.record`."""

import tempfile
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from app import VERSION
from app.platform.embedded import embedded_postgres
from app.services.triggers.hooks import MAX_TRIES
from tests.app.services.triggers.test_github import github_trigger
from tests.app.services.triggers.test_polls import Source, http_poll
from tests.compatibility.stored_log import LOGS, documented_types, resume_path, save
from tests.support import packages
from tests.support import workflows as w
from tests.support.chats import scripted_model, vector_store
from tests.support.cluster import fresh_cluster
from tests.support.github import TOKEN, GitHub
from tests.support.mosquitto import Broker
from tests.support.programs import installed
from tests.support.recording_upstream import RecordingUpstream
from tests.support.relay import relayed
from tests.support.servers import serving
from tests.support.triggers import Watched, credential
from tests.support.waiting import eventually
from tests.support.workers import Workers

DAY = 86400
END = w.edit_fields("End", {"carried": "on"})
LINK = w.edit_fields("Link", {"url": "={{ $execution.resumeUrl }}"})
DAILY = {"kind": "interval", "seconds": DAY}
NEW_YEAR = {"item": [{"mode": "custom", "cronExpression": "0 0 0 1 1 *"}]}
_POISON = """
    create function poison() returns trigger language plpgsql as 'begin raise exception ''poison''; end';
    create trigger poison before insert on onceward.events for each row
    when (new.type = 'node.finished' and new.facts ->> 'node' = 'Poison') execute function poison()
"""


class Recording:
    def __init__(self, cluster, upstream, stack, folder):
        self.cluster, self.upstream, self.stack, self.folder = cluster, upstream, stack, folder
        cluster.settings |= {"public_url": "http://onceward.invalid", "lease_seconds": 3600, "blob_threshold": 4096}
        self.server = cluster.start()

    def api(self, method, path, body=None):
        reply = self.server.api(method, path, body)
        assert reply.status < 300, reply.body
        return reply.json

    def start(self, name, *nodes, mode="onReceived", body=None, until=None, **settings):
        self.server.publish(w.chain(w.webhook(name, mode), *nodes, name=name, **settings))
        execution_id = self.server.call(name, body, {"idempotency-key": name}).execution_id
        if until:
            self.server.execution(execution_id, until=[until])
        return execution_id

    def count(self, event_type):
        return self.cluster.column("select count(*) from onceward.events where type = $1", event_type)[0]

    def until(self, event_type, count=1):
        eventually(lambda: self.count(event_type) >= count)

    def hurry(self, kind, state, until):
        """Cuts back-offs short."""
        waits = "select extract(epoch from min(due_at) - onceward.now())::float8 from onceward.tasks"

        def is_there():
            (seconds,) = self.cluster.column(f"{waits} where kind = $1 and state = $2", kind, state)
            if not (arrived := until()) and seconds and seconds > 0:
                self.cluster.advance_clock(seconds)
            return arrived

        eventually(is_there)

    def restart(self):
        self.server.stop()
        self.server = self.cluster.start()

    def serve(self, answer):
        service = serving(answer)
        self.stack.callback(lambda: self.cluster.wait(service.__aexit__(None, None, None)))
        return self.cluster.wait(service.__aenter__())

    def call(self, name):
        return w.http_post(name, f"{self.upstream.url}/{name}")


def hooks(r):
    github = GitHub()
    credentials = credential(r.server, "githubApi", server=r.serve(github.answer).url, accessToken=TOKEN)
    workflow = Watched(r.cluster, r.server, github_trigger(credentials))
    r.until("hooks.settled")
    github.is_down = True
    workflow.do("unpublish")
    for tries in range(1, MAX_TRIES):
        r.until("hooks.retrying", tries)
        r.hurry("trigger", "waiting", until=lambda tries=tries: r.count("hook.failed") > tries)
    r.until("hooks.abandoned")
    github.is_down = False
    workflow.do("publish")
    r.until("hooks.settled", 2)
    workflow.do("unpublish")
    r.until("hooks.settled", 3)
    r.api("DELETE", f"/workflows/{workflow.id}")
    r.api("DELETE", f"/credentials/{credentials['githubApi']['id']}")


def polls(r):
    source = Source()
    source.server = r.serve(source.answer)
    workflow = Watched(r.cluster, r.server, http_poll(source, pollTimes=NEW_YEAR))
    r.until("poll.empty")
    (schedule_id,) = r.cluster.column("select id from onceward.schedules")
    source.add(1, "a")
    gate = source.hold()
    r.api("POST", f"/schedules/{schedule_id}/run")
    eventually(lambda: source.gate is None)
    r.api("POST", f"/schedules/{schedule_id}/run")
    r.until("run.started")
    r.cluster.wait(_opening(gate))
    r.until("poll.superseded")
    source.status = 500
    r.api("POST", f"/schedules/{schedule_id}/run")
    r.until("poll.failed")
    workflow.do("unpublish")


async def _opening(gate):
    gate.set()


def schedules(r):
    target = r.server.publish(w.chain(w.webhook("target"), END, name="target"))
    r.api(
        "POST", "/schedules", {"name": "daily", "schedule": DAILY, "target": {"workflowId": target}, "misfire": "skip"}
    )
    r.api("POST", "/schedules", {"name": "broken", "schedule": DAILY, "target": {"workflowId": target}})
    r.cluster.execute("update onceward.schedules set recurrence = '{}', plan_at = onceward.now() where name = 'broken'")
    r.until("schedule.set_aside")
    r.api("DELETE", "/schedules/broken")
    started = r.count("run.started")
    r.cluster.advance_clock(DAY)
    r.until("run.started", started + 1)
    (now,) = r.cluster.column("select onceward.now()")
    r.api("POST", "/schedules/daily/backfill", {"from": (now - timedelta(hours=1)).isoformat(), "to": now.isoformat()})
    r.until("run.duplicate")
    planned = r.count("run.planned")
    (left,) = r.cluster.column("select next_at - onceward.now() from onceward.schedules where name = 'daily'")
    r.cluster.advance_clock(left.total_seconds() - 20)
    r.until("run.planned", planned + 1)
    r.api("PATCH", "/schedules/daily", {"overlap": "skip"})
    r.api("POST", "/schedules/daily/pause")
    r.cluster.advance_clock(DAY)
    r.api("POST", "/schedules/daily/resume")
    r.api("POST", f"/workflows/{target}/unpublish")
    for deleted_at, outcome in ((now, "schedule.quarantined"), (None, "schedule.restored")):
        r.cluster.execute("update onceward.workflows set deleted_at = $2 where id = $1", target, deleted_at)
        r.restart()
        r.until(outcome)
    r.api("DELETE", "/schedules/daily")


def finished_executions(r):
    unseen = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "one"}
    count = "const data = $getWorkflowStaticData('global'); data.n = 1; return $input.all();"
    steps = w.node("Seen", "removeDuplicates", unseen, version=2), w.node("Count", "code", {"jsCode": count}, version=2)
    odd = {"text": "é \0 \ud800", "large": "x" * 5000}
    r.start("plain", w.labelling("Label", customer="7"), *steps, mode="lastNode", body=odd, onceward={"priority": 5})
    r.start("shared", w.node("Pass", "noOp"), END, body={"large": "y" * 5000}, until="success")
    chunk = w.node("Say", "respondToWebhook", {"respondWith": "text", "responseBody": "one"}, version=1.5)
    r.start("streamed", chunk, mode="streaming")
    failed = r.start("failed", END, w.fail(retryOnFail=True, maxTries=2, waitBetweenTries=1), until="error")
    r.server.execution(r.api("POST", f"/executions/{failed}/retry")["id"])
    r.start("timed-out", w.wait("Pause", 60), executionTimeout=1)
    r.until("execution.timed_out")
    r.api("POST", f"/executions/{r.start('stopped', w.wait('Pause', DAY), until='waiting')}/stop")
    resumed = r.start("resumed", LINK, w.wait_for_call(), until="waiting")
    r.server.request("POST", resume_path(r.server, resumed), {})

    itself = r.server.create(w.chain(w.called()))
    nodes = [w.webhook("itself"), w.call_workflow(itself), w.called(), w.wait("Pause", 100)]
    edges = [("Webhook", "Child"), ("Start", "Pause")]
    r.api("PUT", f"/workflows/{itself}", w.graph(nodes, edges, name="itself", onceward={"concurrency": 1}))
    r.api("POST", f"/workflows/{itself}/publish")
    r.cluster.background(r.server.call, "itself")
    r.until("child.waiting")
    r.hurry("execution", "waiting", until=lambda: r.count("child.finished"))

    r.upstream.hold("/repeated")
    repeated = r.start("repeated", r.call("repeated"))
    r.upstream.wait_for("/repeated")
    r.server.kill()
    r.cluster.expire_leases(r.server)
    r.server = r.cluster.start()
    r.server.execution(repeated)

    r.api("DELETE", f"/executions/{r.start('erased', END, body={'private': 'erase me'}, until='success')}")


def transactions(r):
    """The second item fails once, so the next try reuses the first's result. The credential goes: it names a port."""
    r.cluster.execute("create sequence public.tries")
    with relayed(r.cluster, r.cluster.database_url) as data:
        credentials = credential(r.server, "postgres", **data)
        query = "select 1 / (nextval('public.tries') - 2), pg_notify('nobody', '')"
        parameters = {"operation": "executeQuery", "query": query, "options": {"queryBatching": "independently"}}
        tries = {"retryOnFail": True, "waitBetweenTries": 1}
        two = w.node("Two", "code", {"jsCode": "return [{json: {}}, {json: {}}];"}, version=2)
        step = w.node("SQL", "postgres", parameters, version=2.7, credentials=credentials, **tries)
        r.start("transactions", two, step, until="success")
    r.api("DELETE", f"/credentials/{credentials['postgres']['id']}")
    r.cluster.execute("drop sequence public.tries")


def memory(r):
    """It needs the packages. The credential goes: it names a port."""
    r.server.kill()
    r.server = r.cluster.start(packages_dir=packages.DIRECTORY)
    with scripted_model(r.cluster, r.server) as model:
        for path, parameters in (("fill", {"clearStore": True}), ("search", {"mode": "load"})):
            workflow_id = r.server.publish(vector_store(model, path, "shelf", **parameters))
            assert r.server.call(path, {"text": "Tea"}).status == 200
            r.api("POST", f"/workflows/{workflow_id}/unpublish")
    r.api("DELETE", f"/credentials/{model.credentials['openAiApi']['id']}")
    r.server.kill()
    r.server = r.cluster.start()


def messages(r):
    """One is taken and erased, one expires, and one is left to wait."""
    workflow_id = r.server.publish(w.chain(w.called(), w.wait_for_message("paid", "1"), w.send_message("done"), END))
    execution_id = r.server.begin(workflow_id, key="once")
    r.server.execution(execution_id, until=["waiting"])
    r.cluster.execute("select onceward.send('paid', '1', '{}')")
    r.server.result(execution_id)
    r.api("DELETE", f"/executions/{execution_id}")
    r.api("POST", f"/executions/{r.server.begin(workflow_id, at='2100-01-31T00:00:00Z')}/stop")
    r.server.stop()
    r.server = r.cluster.start(message_lifetime="1s")
    r.server.send("unwanted")
    r.until("message.expired")
    r.restart()
    r.server.send("kept")


def functions(r):
    """A race that a message wins, a worker that dies in a step, and a failure that a retry makes good."""
    workers = r.stack.enter_context(closing(Workers(r.folder)))
    worker = workers.start("recorded", r.server)
    execution_id = r.server.begin("recorded")
    r.cluster.wait_for_waiters(execution_id, 2)
    r.server.send("yes")
    r.until("step.withdrawn")
    workers.wait_for("held", "began")
    worker.kill()
    workers.open_gate("held")
    worker = workers.start("recorded", r.server)
    r.server.execution(execution_id)
    workers.open_gate("mended")
    r.server.execution(r.api("POST", f"/executions/{execution_id}/retry")["id"])
    worker.stop()


def dead_letters(r):
    r.cluster.execute(_POISON)
    discarded, _ = (r.start(name, w.node("Poison", "noOp"), END) for name in ("discarded", "dead"))
    r.hurry("execution", "suspect", until=lambda: r.count("task.dead") == 2)
    r.api("POST", f"/executions/{discarded}/requeue")
    r.hurry("execution", "suspect", until=lambda: r.count("task.dead") == 3)
    r.api("POST", f"/executions/{discarded}/discard")


def keys(r):
    r.api("POST", "/keys", {"name": "gone"})
    r.api("DELETE", "/keys/gone")
    secret = credential(r.server, "httpHeaderAuth", name="x-key", value="first")["httpHeaderAuth"]["id"]
    r.api("PATCH", f"/credentials/{secret}", {"data": {"name": "x-key", "value": "stored"}})
    ours, other = r.cluster.settings["encryption_key"], "o" * 43 + "="
    for new, old in ((other, ours), (ours, other)):
        assert r.cluster.command("reencrypt", encryption_key=new, old_encryption_keys=old).returncode == 0


def teams(r):
    variable = r.api("POST", "/variables", {"key": "REGION", "value": "eu"})["id"]
    signer = credential(r.server, "crypto", hmacSecret="whsec_c2VjcmV0")["crypto"]["id"]
    workflow = r.server.publish(w.chain(w.called(), w.edit_fields("Region", {"is": "={{ $vars.REGION }}"})))
    r.server.begin(workflow, callback={"url": f"{r.upstream.url}/callback", "signingCredentialId": signer})
    r.upstream.wait_for("/callback")
    assert r.server.api("DELETE", f"/variables/{variable}").status == 204
    for action in ("archive", "unarchive"):
        r.api("POST", f"/workflows/{workflow}/{action}")


def listeners(r):
    """One is left open. Its credential goes, since it names a port."""
    broker = r.stack.enter_context(closing(Broker(installed("mosquitto"), r.folder)))
    broker.start()
    credentials = credential(r.server, "mqtt", host="127.0.0.1", port=broker.port)
    trigger = w.node("MQTT", "mqttTrigger", {"topics": "orders"}, credentials=credentials)
    closed, _ = (Watched(r.cluster, r.server, trigger, name=name) for name in ("closed", "listening"))
    r.until("listener.connected", 2)
    closed.do("unpublish")
    r.restart()
    r.until("listener.connected", 3)
    r.api("DELETE", f"/credentials/{credentials['mqtt']['id']}")
    broker.close()
    r.until("listener.failed")


def unfinished_work(r):
    """Each execution ends with `END` within a day, once it has what it waits for."""
    r.start("sleeping", w.wait("Pause", 3600), END, until="waiting")
    r.start("awaiting", LINK, w.wait_for_call(), END, until="waiting")
    child = r.server.publish(w.chain(w.called(), w.wait("Pause", 3600), END, name="child"))
    r.start("parent", w.call_workflow(child), END, until="waiting")
    paused = r.server.publish(w.chain(w.webhook("paused", "onReceived"), END, name="paused"))
    for action in ("pause", "resume", "pause"):
        r.api("POST", f"/workflows/{paused}/{action}")
    r.server.call("paused")
    signed = r.call("signed") | {"credentials": {"httpHeaderAuth": {"name": "httpHeaderAuth"}}}
    signed["parameters"] |= {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"}
    r.upstream.hold("/in-flight")
    r.start("running", r.call("done"), r.call("in-flight"), signed, END, onceward={"concurrency": 1})
    r.upstream.wait_for("/in-flight")
    r.server.call("running")
    Watched(r.cluster, r.server, github_trigger({"githubApi": {"name": "missing"}}), name="hooked").wait_for(
        "hooks.retrying"
    )

    r.start("suspect", w.node("Poison", "noOp"), END)
    eventually(lambda: r.cluster.rows("select from onceward.tasks where state = 'suspect' and epoch >= 3"))
    r.server.kill()
    r.server = r.cluster.start("--role", "webhook")
    r.start("unclaimed", END)
    target = {"http": {"method": "POST", "url": f"{r.upstream.url}/scheduled"}}
    r.api("POST", "/schedules", {"name": "carried", "schedule": DAILY, "target": target})
    r.api("POST", "/schedules/carried/run")
    r.server.kill()


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onceward-test-")))
        cluster = stack.enter_context(fresh_cluster(stack.enter_context(embedded_postgres(folder)), folder))
        recording = Recording(cluster, stack.enter_context(closing(RecordingUpstream())), stack, folder)
        finished = hooks, polls, schedules, finished_executions, transactions, messages, functions, dead_letters, keys
        for part in (*finished, memory, teams, listeners, unfinished_work):
            print(part.__name__.replace("_", " "), flush=True)
            part(recording)
        missing = documented_types() - set(cluster.column("select distinct type from onceward.events"))
        assert not missing, f"nothing here leads to {sorted(missing)}"
        LOGS.mkdir(exist_ok=True)
        save(cluster, LOGS / f"{VERSION}.sql", recording.upstream.url)


if __name__ == "__main__":
    main()
