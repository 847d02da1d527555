"""The alert rules and the dashboard, against promtool and a real /metrics."""

import json
import re
import subprocess

import pytest

from tests.support.cluster import ROOT
from tests.support.programs import installed
from tests.support.scrape import whole_scrape
from tests.support.workflows import chain, http_post, webhook

RULES = (ROOT / "ops/alerts.yml").read_text()
PANELS = json.loads((ROOT / "ops/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"].replace("$__rate_interval", "5m") for panel in PANELS for target in panel["targets"]]


@pytest.fixture
def promtool():
    command = installed("promtool")

    def run(*arguments, given=None):
        done = subprocess.run([command, *arguments], cwd=ROOT, input=given, capture_output=True, check=False)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()

    return run


def test_each_alert_fires_when_it_should_and_is_explained(promtool):
    promtool("check", "rules", "ops/alerts.yml")
    promtool("test", "rules", "ops/alerts.test.yml")
    alerts = re.findall(r"- alert: (\w+)", RULES)
    assert alerts == re.findall(r"- alertname: (\w+)", (ROOT / "ops/alerts.test.yml").read_text())
    assert len(alerts) == len(re.findall(r"^ +description: ", RULES, re.MULTILINE))


def test_the_dashboards_queries_parse(promtool, tmp_path):
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(QUERIES)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_a_scrape_follows_prometheus_conventions(promtool, server):
    promtool("check", "metrics", given=server.request("GET", "/metrics").body)


def test_every_metric_and_label_that_is_asked_for_is_served(cluster, recording_upstream):
    server, answered = cluster.start(worker_slots=1), recording_upstream.hold("/slow")
    server.publish(chain(webhook("slow", "onReceived"), http_post("Call", f"{recording_upstream.url}/slow")))
    server.call("slow")  # since only an exhausted budget has a holder's series
    recording_upstream.wait_for("/slow")
    samples = whole_scrape(server)
    answered.set()
    selectors = re.findall(r"(onceward_\w+)(?:\{(.*?)\})?", "\n".join([RULES, *QUERIES]))
    assert len(selectors) > len(PANELS)
    for name, matchers in selectors:
        served = [each.labels for each in samples if each.name == name]
        assert served, name
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            assert set(values.split("|")) <= {each.get(label) for each in served}, name
