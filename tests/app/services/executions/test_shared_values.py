"""Values that the log holds once, as each of its readers sees them."""

import base64
import json
import random

import pytest

from tests.support import workflows as w
from tests.support.cluster import last_output
from tests.support.console import logged_in
from tests.support.servers import always, serving

TEXT = "é and NUL \0 " + "x" * 150_000
STORED = "select sum(length(data::text)) from onceward.events where stream = 'execution:' || $1"


def no_ops(count):
    return [w.node(f"Pass {number}", "noOp") for number in range(count)]


def started(server, path, *nodes, body=None, headers=None, until=("success",)):
    server.publish(w.chain(w.webhook(path, "onReceived"), *nodes))
    return server.execution(server.call(path, body, headers).execution_id, until=until)


def events_of(server, execution_id, event_type):
    found, cursor = [], ""
    query = f"/events?executionId={execution_id}&type={event_type}"
    while (page := server.api("GET", f"{query}&cursor={cursor}").json)["data"]:
        found, cursor = found + page["data"], page["nextCursor"]
    return found


@pytest.fixture(scope="module")
def passed(server):
    """The wait takes it out of memory halfway."""
    nodes = no_ops(10)
    nodes.insert(5, w.wait_for_call())
    link = w.node("Link", "code", {"jsCode": "return [{json: {...$json, url: $execution.resumeUrl}}]"}, version=2)
    back = w.node("Back", "code", {"jsCode": "return $('Link').all()"}, version=2)
    nodes.insert(6, back)
    headers = {"cookie": "c" * 2000}
    waiting = started(server, "passed", link, *nodes, body={"text": TEXT}, headers=headers, until=("waiting",))
    url = waiting["data"]["resultData"]["runData"]["Link"][0]["data"]["main"][0][0]["json"]["url"]
    assert server.request("POST", url[url.index("/webhook-waiting/") :], {}).status == 200
    return server.execution(waiting["id"])


def test_an_item_is_stored_once_also_after_a_replay(shared_cluster, passed):
    assert last_output(passed)[0]["body"] == {"text": TEXT}
    assert shared_cluster.column(STORED, passed["id"])[0] < 1.1 * len(TEXT)


def test_the_api_gives_each_event_whole(server, passed):
    last = events_of(server, passed["id"], "node.finished")[-1]
    assert (last["version"], last["data"].keys()) == (2, {"outputs", "moves"})
    (item,) = last["data"]["outputs"][0]
    assert item["json"]["body"] == {"text": TEXT}
    assert item["json"]["url"].endswith("signature=hidden")


def test_the_views_give_each_output_whole_without_its_secrets(shared_cluster, passed):
    for statement in (
        "select outputs from onceward.v_node_runs where execution_id = $1 and node = 'Pass 9'",
        "select data -> 'outputs' from onceward.v_events where execution_id = $1 and facts ->> 'node' = 'Pass 9'",
    ):
        (outputs,) = shared_cluster.column(f"select shown::text from ({statement}) found (shown)", int(passed["id"]))
        ((item,),) = json.loads(outputs)
        assert item["json"]["body"] == {"text": TEXT.replace("\0", "\ufffd")}
        assert (item["json"]["headers"]["cookie"], item["json"]["url"][-7:]) == ("hidden", "=hidden")


def test_the_console_shows_what_went_in_and_came_out(server, passed):
    seq = events_of(server, passed["id"], "node.finished")[-1]["seq"]
    text = logged_in(server).text(f"/executions/{passed['id']}?event={seq}")
    assert "Input from Pass 8" in text
    assert text.count("and NUL") == 2


def test_what_is_too_large_for_the_views_says_so_and_a_small_part_of_it_is_shown(server, shared_cluster):
    part = w.edit_fields("Part", {"part": "={{ $json.body.part }}"})
    body = {"all": "x" * 300_000, "part": "y" * 10_000}
    execution = started(server, "blob", w.node("Whole", "noOp"), part, *no_ops(1), body=body)
    statement = """
        select facts ? 'blobs' as is_blob, data #>> '{outputs,0,0,json,part}' as part from onceward.v_events
        where execution_id = $1 and type = 'node.finished' order by seq
    """
    shown = [(row["is_blob"], row["part"]) for row in shared_cluster.rows(statement, int(execution["id"]))]
    assert shown == [(True, None), (False, body["part"]), (False, body["part"])]
    assert events_of(server, execution["id"], "node.finished")[0]["data"]["outputs"][0][0]["json"]["body"] == body


def test_a_retry_stands_alone_when_its_original_is_erased(server, shared_cluster):
    failed = started(server, "retried", *no_ops(8), w.fail(), body={"text": TEXT}, until=("error",))
    retry_id = server.api("POST", f"/executions/{failed['id']}/retry").json["id"]
    assert server.api("DELETE", f"/executions/{failed['id']}").status == 200
    assert shared_cluster.column(STORED, retry_id)[0] < 1.1 * len(TEXT)
    assert events_of(server, retry_id, "node.reused")[-1]["data"]["outputs"][0][0]["json"]["body"] == {"text": TEXT}
    assert [each["data"] for each in events_of(server, failed["id"], "node.finished")] == [{}] * 8
    erased = "select data::text from onceward.v_events where execution_id = $1 and type = 'node.finished'"
    assert shared_cluster.column(erased, int(failed["id"])) == ["{}"] * 8


def test_a_file_that_is_fetched_passed_on_and_sent_counts_once(cluster):
    content = random.Random(1).randbytes(1_000_000)
    service = serving(always(body=content, content_type="application/pdf"))
    source = cluster.wait(service.__aenter__())
    server = cluster.start(max_execution_bytes=1_500_000)
    send = {"method": "POST", "url": source.url, "sendBody": True, "contentType": "binaryData"}
    nodes = [w.node("Fetch", "httpRequest", {"url": source.url}), *no_ops(12)]
    nodes += [w.node("Send", "httpRequest", send | {"inputDataFieldName": "data"}), w.node("End", "noOp")]
    execution = started(server, "file", *nodes, until=("success", "error"))
    cluster.wait(service.__aexit__(None, None, None))

    assert execution["status"] == "success"
    (last,) = execution["data"]["resultData"]["runData"]["End"]
    assert base64.b64decode(last["data"]["main"][0][0]["binary"]["data"]["data"]) == content
    assert [request.body for request in source.received] == [b"", content]
