"""A function as a node of a workflow."""

import json

import pytest

from tests.support.workflows import chain, node, webhook


@pytest.fixture(scope="module")
def shop(server, shared_workers):
    shared_workers.start("shop", server)
    return shared_workers


def function(name, parameters=None, **settings):
    return node("Run", "noOp", parameters) | {"type": f"onceward.function.{name}", **settings}


def answer_of(server, path, body, *nodes):
    server.publish(chain(webhook(path, responseData="allEntries"), *nodes))
    return server.call(path, body).json


def test_parameters_are_the_fields_of_its_input(server, shop):
    each = node("Each", "splitOut", {"fieldToSplitOut": "body"})
    answer = answer_of(server, "fields", ["a", "b"], each, function("bill", {"id": "={{ $json.body }}", "amount": 2}))
    assert [(receipt["order"], receipt["amount"]) for receipt in answer] == [("a", "2"), ("b", "2")]


def test_an_input_without_fields_is_one_parameter(server, shop):
    assert answer_of(server, "whole", {"n": 7}, function("square", {"input": "={{ $json.body.n }}"})) == [
        {"$value": 49}
    ]


def test_without_parameters_the_item_is_the_input_and_a_failure_is_that_items(server, shop):
    each = node("Each", "splitOut", {"fieldToSplitOut": "body"})
    good, bad = answer_of(
        server, "items", [{"id": "c"}, {"di": "d"}], each, function("bill", onError="continueRegularOutput")
    )
    assert (good["order"], bad) == ("c", {"error": "the input is refused: id: Field required"})


def test_it_is_described_from_its_signature(server, shared_cluster, shop):
    (listed,) = (each for each in server.api("GET", "/node-types").json["data"] if each["type"].endswith(".flaky"))
    parameters = listed["declarations"][0]["parameters"]
    assert [(each["name"], each["kind"], each.get("default")) for each in parameters] == [
        ("name", "text", None),
        ("failures", "integer", None),
        ("retries", "integer", 5),
        ("kind", "text", "plain"),
    ]
    assert "Charges an order." in shared_cluster.command("nodes", "show", "onceward.function.bill").stdout
    assert listed in json.loads(shared_cluster.command("nodes", "list", "--functions", "--json").stdout)


def test_a_function_that_is_not_published_is_named(server, shop):
    refused = server.api("POST", f"/workflows/{server.create(chain(webhook('none'), function('blil')))}/publish")
    assert (refused.status, "blil" in refused.json["message"]) == (400, True)
