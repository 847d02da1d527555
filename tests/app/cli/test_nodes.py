"""What comes from the nodes' declarations: `onceward nodes`, the JSON Schema, the API's list and the reference."""

import json

import pytest
from jsonschema_rs import Draft7Validator

from app.platform.errors import NotFound
from app.services.node_types.descriptions import describe_all, find
from app.services.node_types.schema import workflow_schema
from engine.context.node_type import NodeType, versions
from engine.model.parameters import Choice, Integer, Parameters, Rows, Text
from engine.model.parsing import parse_workflow
from engine.nodes.registry import node_types
from engine.run.check import problems_of
from ops import node_reference
from tests.app.cli.test_check import EXAMPLES
from tests.app.cli.test_file_commands import command
from tests.support.cases import case_workflows
from tests.support.workflows import chain, node


@pytest.fixture(scope="module")
def listed():
    return json.loads(command("nodes", "--json").stdout)


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(json.loads(command("nodes", "schema").stdout))  # which refuses a malformed schema


def test_the_list_has_every_type_that_a_workflow_may_use(listed):
    assert {each["type"] for each in listed} == set(node_types()) - {"onceward.scheduledCall"}
    lines = [line.split() for line in command("nodes").stdout.splitlines()]
    assert ["Merge", "n8n-nodes-base.merge", "1,", "2,", "2.1,", "3,", "3.1,", "3.2"] in lines


def test_the_api_gives_the_same_list(server, listed):
    assert server.api("GET", "/node-types").json["data"] == listed
    assert server.api("GET", f"/node-types/{listed[0]['type']}").json == listed[0]


@pytest.mark.parametrize("typed", ["n8n-nodes-base.splitOut", "splitout", "Split Out"])
def test_a_type_is_shown_by_any_of_its_names(listed, typed):
    shown = json.loads(command("nodes", "show", typed, "--json").stdout)
    assert shown["type"] == "n8n-nodes-base.splitOut"
    assert shown in listed


def test_show_gives_paths_choices_defaults_and_conditions():
    lines = [" ".join(line.split()) for line in command("nodes", "show", "scheduleTrigger").stdout.splitlines()]
    hours = lines.index("rule.interval[].hoursInterval: whole number, from 1; fixed; default 1")
    assert lines[hours + 1] == "Hours between runs. Only if field is hours."
    with pytest.raises(NotFound, match='did you mean "httpRequest"'):
        command("nodes", "show", "htpRequest")


@pytest.mark.parametrize(
    ("name", "kind"),
    [("toolCode", "sub-node"), ("toolWorkflow", "sub-node"), ("mcpTrigger", "trigger"), ("stopAndError", "regular")],
)
def test_a_node_without_inputs_or_outputs_is_called_what_it_is(listed, name, kind):
    assert {each["kind"] for each in find(listed, name)["declarations"]} == {kind}
    shown = " ".join(command("nodes", "show", name).stdout.split())
    for text in (shown, node_reference.page([find(listed, name)])):
        assert ("It is a trigger." in text, "It is a sub-node" in text) == (kind == "trigger", kind == "sub-node")


def test_every_node_and_parameter_has_its_sentence(listed):
    def lacking(parameters, path):
        for each in parameters:
            if each["kind"] != "options" and not each["description"].endswith("."):
                yield f"{path}.{each['name']}"
            yield from lacking(each["parameters"], f"{path}.{each['name']}")

    declarations = [(each["type"], declared) for each in listed for declared in each["declarations"]]
    assert [name for name, declared in declarations if not declared["description"].endswith(".")] == []
    assert [path for name, declared in declarations for path in lacking(declared["parameters"], name)] == []
    assert len({each["title"] for each in listed}) == len(listed)


def test_the_reference_is_current():
    current = node_reference.page(describe_all(node_types()))
    assert node_reference.PAGE.read_text("utf-8") == current, "run: python -m ops.node_reference"


def test_the_schema_accepts_every_recorded_workflow_that_can_run(validator):
    examples = {file.name: json.loads(file.read_text()) for file in EXAMPLES.glob("*.json")}
    documents = (case_workflows() | examples).items()
    runnable = {name: each for name, each in documents if not any(problems_of(parse_workflow(each)))}
    assert len(runnable) > 600
    assert [(name, error.message) for name, each in runnable.items() for error in validator.iter_errors(each)] == []


@pytest.mark.parametrize(
    ("subject", "path"),
    [
        (node("It", "limit", {"keep": "middle"}), "parameters.keep"),
        (node("It", "limit", {"maxItems": "many"}), "parameters.maxItems"),
        (node("It", "merge", {"mode": "combine"}, version=1), "parameters.mode"),
        (node("It", "set", {"assignments": {"assignments": [{"type": "txet"}]}}), "parameters.assignments"),
        (node("It", "set", version=99), "typeVersion"),
        (node("It", "teleport"), "type"),
        (node("It", "noOp", onError="shrug"), "onError"),
    ],
)
def test_the_schema_judges_by_type_and_version(validator, subject, path):
    assert [".".join(map(str, error.instance_path)) for error in validator.iter_errors(chain(subject))] == [
        f"nodes.0.{path}"
    ]


def test_a_type_that_is_made_at_run_time_is_described_like_any_other():
    line = type("Line", (Parameters,), {"amount": Integer("In cents.", 1, most=9)})
    way = Choice("How to pay.", "card", "invoice")
    members = {"way": way, "iban": Text("Where from.", when=way.is_("invoice")), "lines": Rows("What for.", line)}
    made = NodeType()
    made.TYPE, made.TITLE, made.__doc__ = "shop.bill", "Bill", "Bills a customer."
    made.VERSIONS = versions(type("Bill", (Parameters,), members), 1, 2)

    described = describe_all({made.TYPE: [made]})
    assert node_reference.page(described).endswith(
        "`shop.bill`, versions 1, 2. Bills a customer.\n\n"
        "| Parameter | Value | Default | Meaning |\n|---|---|---|---|\n"
        "| `way` | `card`, `invoice` | `card` | How to pay. |\n"
        "| `iban` | text |  | Where from. Only if `way` is `invoice`. |\n"
        "| `lines[]` | list |  | What for. |\n"
        "| `lines[].amount` | whole number, 0 to 9 | `1` | In cents. |\n"
    )
    validator = Draft7Validator(workflow_schema(described))
    for amount, is_valid in {9: True, "={{ $json.cents }}": True, 10: False}.items():
        subject = {"name": "It", "type": "shop.bill", "parameters": {"lines": [{"amount": amount}]}}
        assert validator.is_valid({"$schema": "./workflow.schema.json", "nodes": [subject]}) == is_valid
