import json

import pytest

from bench.figures import Figure, ratio
from bench.floor import floor
from bench.scenarios import greeting
from bench.stage import Stage
from tests.support.cluster import API_KEY


@pytest.fixture
def stage(server, tmp_path):
    return Stage(tmp_path, url=server.url, api_key=API_KEY)


def test_the_floor_answers_and_stores_its_greetings(postgres_url):
    with floor(postgres_url) as contender:
        assert len(contender.counted(callers=2, calls=4).answers) == 4


def test_a_deployment_is_measured_reported_and_left_as_it_was(stage, server, tmp_path):
    assert stage.play({"greeting": (greeting.scenario, {"seconds": 0.1, "rounds": 2, "callers": 2})}) == []

    saved = json.loads((tmp_path / "greeting.json").read_text("utf-8"))
    [row] = saved["rows"]
    assert (row["contender"], len(row["per second"]["values"]), row["not counted"]) == ("Onceward", 2, 0)
    assert (saved["flags"]["callers"], saved["versions"]["deployment"]) == (2, server.url)
    assert saved["hardware"]["CPU"] in (tmp_path / "greeting.md").read_text("utf-8")
    assert "not of the deployment" in (tmp_path / "greeting.md").read_text("utf-8")
    assert (tmp_path / "greeting.png").read_bytes().startswith(b"\x89PNG")
    assert server.api("GET", "/workflows").json["data"] == []


def test_a_scenario_that_fails_costs_the_others_nothing(stage, tmp_path):
    def broken():
        raise SystemExit("no")

    def sound():
        return [{"minute": 1, "MB": 5}, {"against": "[b]peer", "times": ratio([10, 30, 80], [1, 1, 2], at_least=31)}]

    assert stage.play({"broken": (broken, {}), "sound": (sound, {})}) == ["broken"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sound.json", "sound.md", "sound.png"]
    assert "| [b]peer | 30 (10 to 40), MISSES ≥ 31 |" in (tmp_path / "sound.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("target", "met"),
    [({}, None), ({"at_least": 2}, True), ({"at_least": 3}, False), ({"at_most": 2}, True), ({"at_most": 0}, False)],
)
def test_the_median_is_held_against_the_target(target, met):
    assert Figure([9, 1, 2], **target).met is met
