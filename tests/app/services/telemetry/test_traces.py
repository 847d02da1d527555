"""Real servers, and a real receiver of what they export."""

import re
import secrets
from contextlib import closing

import pytest

from tests.support.collector import Collector, attributes_of
from tests.support.scrape import metric, whole_scrape
from tests.support.waiting import eventually
from tests.support.workflows import call_workflow, called, chain, edit_fields, http_post, node, wait, webhook

CALLER = "00f067aa0ba902b7"
SECRET = "hunter2-4711"


@pytest.fixture(scope="module")
def collector():
    with closing(Collector()) as collector:
        yield collector


@pytest.fixture(scope="module")
def exporting(collector):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 20}


@pytest.fixture(scope="module")
def server(shared_cluster, exporting):
    return shared_cluster.start(**exporting, OTEL_RESOURCE_ATTRIBUTES="team=billing")


def new_trace(flags="01"):
    trace_id = secrets.token_hex(16)
    return trace_id, {"traceparent": f"00-{trace_id}-{CALLER}-{flags}"}


def tree(spans):
    names = {span.id: span.name for span in spans} | {CALLER: "the caller", "": "nothing"}
    return sorted((names[span.parent], span.name) for span in spans)


def test_a_trace_is_whole_after_a_kill_and_a_long_wait(cluster, collector, exporting, recording_upstream):
    first = cluster.start(**exporting | {"OTEL_BSP_SCHEDULE_DELAY": 600_000})  # it exports nothing before it dies
    charge = http_post("Charge", f"{recording_upstream.url}/charge")
    steps = edit_fields("Prepare", {"a": 1}), charge, wait("Wait", 3600), edit_fields("Close", {"a": 2})
    first.publish(chain(webhook(mode="onReceived"), *steps))
    recording_upstream.hold("/charge")
    trace_id, headers = new_trace()
    execution_id = first.call(headers=headers | {"tracestate": "vendor=7"}).execution_id
    recording_upstream.wait_for("/charge")
    first.kill()
    second = cluster.start(**exporting)
    cluster.expire_leases(first)
    second.execution(execution_id, until=["waiting"])
    cluster.advance_clock(3601)

    spans = collector.trace(trace_id)
    assert tree(spans) == [
        ("Charge", "POST"),
        *(("execute Test", name) for name in ("Charge", "Close", "Prepare", "Wait")),
        ("the caller", "execute Test"),
    ]
    named = {span.name: span for span in spans}
    assert named["execute Test"].seconds >= named["Wait"].seconds >= 3600
    assert named["POST"].attributes["onceward.call.repeated"] is True
    assert named["POST"].attributes["http.response.status_code"] == 200
    assert named["POST"].resource["service.instance.id"] == second.name
    assert not any(span.failed for span in spans)

    sent, repeated = recording_upstream.headers
    assert sent.items() == repeated.items()
    assert (sent["traceparent"], sent["tracestate"]) == (f"00-{trace_id}-{named['POST'].id}-01", "vendor=7")
    assert second.execution(execution_id)["traceId"] == trace_id
    assert metric(second, "onceward_takeovers_total", kind="execution") == 1
    assert metric(second, "onceward_calls_repeated_total") == 1


def test_sub_workflows_and_error_workflows_are_in_the_trace(server, collector):
    child = server.publish(chain(called(), edit_fields("Inner", {"a": 1}), name="Sub"))
    handler = server.publish(chain(node("Error", "errorTrigger"), edit_fields("Page", {"a": 1}), name="Handler"))
    stop = node("Stop", "stopAndError", {"errorMessage": "no"})
    server.publish(chain(webhook("family"), call_workflow(child), stop, errorWorkflow=handler))
    trace_id, headers = new_trace()
    server.call("family", headers=headers)

    spans = collector.trace(trace_id, executions=3)
    assert tree(spans) == [
        ("Child", "execute Sub"),
        ("execute Handler", "Page"),
        ("execute Sub", "Inner"),
        ("execute Test", "Child"),
        ("execute Test", "Stop"),
        ("execute Test", "execute Handler"),
        ("the caller", "execute Test"),
    ]
    assert {span.name for span in spans if span.failed} == {"Stop", "execute Test"}


def test_spans_and_log_lines_carry_ids_and_no_payload(server, collector, recording_upstream):
    url = f"={recording_upstream.url}/{{{{ $json.body.card }}}}?token={SECRET}"
    stop = node("Stop", "stopAndError", {"errorMessage": "={{ $json.got.card }}"})
    server.publish(chain(webhook("private"), http_post("Send", url, "={{ $json.body }}"), stop))
    execution_id = server.call("private", {"card": SECRET}, {"authorization": SECRET}).execution_id
    execution = server.execution(execution_id)
    assert execution["data"]["resultData"]["error"]["message"] == SECRET

    spans = collector.trace(execution["traceId"])
    assert ("nothing", "execute Test") in tree(spans)
    assert {span.attributes["onceward.execution.id"] for span in spans} == {execution_id}
    assert spans[0].resource.items() >= {"service.name": "onceward", "team": "billing"}.items()
    (line,) = eventually(lambda: [each for each in server.logged() if each.get("execution_id") == execution_id])
    assert (line["event"], line["trace_id"]) == ("execution failed", execution["traceId"])
    assert SECRET not in repr([collector.bodies, server.logged()])


def test_a_retry_has_a_trace_of_its_own_with_only_the_nodes_that_it_ran(server, collector):
    stop = node("Stop", "stopAndError", {"errorMessage": "no"})
    server.publish(chain(webhook("again"), edit_fields("Set", {"a": 1}), stop))
    original = server.call("again").execution_id
    retry = server.api("POST", f"/executions/{original}/retry", {}).json["id"]
    spans = collector.trace(server.execution(retry)["traceId"])
    assert tree(spans) == [("execute Test", "Stop"), ("nothing", "execute Test")]
    assert spans[-1].attributes["onceward.execution.retry_of"] == original


def test_a_cancelled_call_still_has_its_node_above_it(server, collector, recording_upstream):
    server.publish(chain(webhook("stuck", "onReceived"), http_post("Hang", f"{recording_upstream.url}/hang")))
    recording_upstream.hold("/hang")
    trace_id, headers = new_trace()
    execution_id = server.call("stuck", headers=headers).execution_id
    recording_upstream.wait_for("/hang")
    server.api("POST", f"/executions/{execution_id}/stop")
    spans = collector.trace(trace_id)
    assert tree(spans) == [("Hang", "POST"), ("execute Test", "Hang"), ("the caller", "execute Test")]


def test_a_caller_that_is_not_sampled_is_passed_on_and_not_reported(server, collector, recording_upstream):
    server.publish(chain(webhook("quiet"), http_post("Send", recording_upstream.url)))
    (quiet, quiet_headers), (loud, loud_headers) = new_trace("00"), new_trace()
    server.call("quiet", headers=quiet_headers)
    server.call("quiet", headers=loud_headers)
    collector.trace(loud)
    assert not [span for span in collector.spans if span.trace == quiet]
    _, trace_id, _, flags = recording_upstream.headers[0]["traceparent"].split("-")
    assert (trace_id, flags) == (quiet, "00")


def test_a_malformed_traceparent_starts_a_new_trace(server, collector):
    server.publish(chain(webhook("odd"), edit_fields("Set", {"a": 1})))
    for value in ("", "nonsense", f"00-{'0' * 32}-{CALLER}-01", f"00-{'é' * 32}-{CALLER}-01"):
        reply = server.call("odd", headers={"traceparent": value, "tracestate": "=,="})
        spans = collector.trace(server.execution(reply.execution_id)["traceId"])
        assert tree(spans) == [("execute Test", "Set"), ("nothing", "execute Test")]


def test_a_workflows_own_traceparent_is_left_alone(server, recording_upstream):
    send = http_post("Send", recording_upstream.url)
    send["parameters"] |= {"sendHeaders": True, "specifyHeaders": "json", "jsonHeaders": '{"Traceparent": "mine"}'}
    server.publish(chain(webhook("own"), send))
    server.call("own", headers=new_trace()[1])
    assert recording_upstream.headers[0].get_all("traceparent") == ["mine"]


def test_stopping_flushes_the_spans_and_the_metrics_of_a_scrape(cluster):
    with closing(Collector()) as collector:
        rarely = dict.fromkeys(("OTEL_METRIC_EXPORT_INTERVAL", "OTEL_BSP_SCHEDULE_DELAY"), 600_000)
        server = cluster.start(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **rarely)
        server.publish(chain(webhook(), edit_fields("Set", {"a": 1})))
        for _ in range(3):
            server.call()
        scraped = [each.name for each in whole_scrape(server) if each.name.startswith("onceward_")]
        assert server.stop() == 0

    assert collector.metrics.keys() == {re.sub("_(total|bucket|count|sum)$", "", name) for name in scraped}
    assert len(collector.spans) == 6
    ended = collector.metrics["onceward_executions"].sum.data_points
    assert [(attributes_of(each), each.as_double) for each in ended if each.as_double] == [
        ({"status": "success", "mode": "webhook"}, 3)
    ]
    durations = collector.metrics["onceward_execution_duration_seconds"].histogram.data_points
    (point,) = (each for each in durations if each.count)
    assert point.count == sum(point.bucket_counts) == 3
    assert len(point.bucket_counts) == len(point.explicit_bounds) + 1
    assert collector.metrics["onceward_database_up"].gauge.data_points[0].as_double == 1


def test_a_trace_goes_on_into_the_steps_of_a_function(server, collector, workers):
    workers.start("traced", server, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    trace_id, headers = new_trace()
    assert server.call("traced", headers=headers).status == 200
    assert tree(collector.trace(trace_id)) == [
        ("execute traced", "traced"),
        ("look up", "query"),
        ("the caller", "execute traced"),
        ("traced", "look up"),
    ]
