import json

from jsonschema_rs import Draft7Validator

from app.services.node_types.descriptions import describe_all, find
from app.services.node_types.packaged import in_every_mode, in_full, with_packaged
from app.services.node_types.schema import workflow_schema
from engine.nodes.registry import node_types
from tests.app.cli.test_file_commands import command
from tests.support.shop_package import PACKAGE, SHOP
from tests.support.workflows import chain, node


def test_packaged_types_are_listed_beside_ours(shop):
    listed = {each["type"]: each for each in json.loads(command("nodes", "--json", packages_dir=shop).stdout)}
    assert listed["n8n-nodes-base.limit"]["package"] is None
    assert listed[SHOP] == {
        "type": SHOP,
        "title": "Shop <b>",
        "description": "Sells goods & more.",
        "package": PACKAGE,
        "versions": [1, 1.1, 2],
        "declarations": [],
    }


def test_show_gives_each_version_its_parameters(shop):
    lines = [" ".join(each.split()) for each in command("nodes", "show", "shop", packages_dir=shop).stdout.splitlines()]
    newest, older = lines[: (split := lines.index("typeVersion 1, 1.1"))], lines[split:]
    assert ["express: boolean; default false" in each for each in (newest, older)] == [True, False]
    assert {"Operation. Only if resource is stock.", "lines.line[].count: number; default 1"} <= set(newest)


def test_the_schema_takes_the_choices_of_every_declaration_of_a_name(shop):
    validator = Draft7Validator(json.loads(command("nodes", "schema", packages_dir=shop).stdout))
    given = [{"operation": "ship"}, {"operation": "count"}, {"store": "any"}, {"operation": "burn"}]
    verdicts = [validator.is_valid({"nodes": [{"name": "It", "type": SHOP, "parameters": each}]}) for each in given]
    assert verdicts == [True, True, True, False]


def test_n8ns_types_are_listed_unless_they_cannot_run_or_ours_has_the_name(packages):
    listed = {each["type"]: each for each in with_packaged(describe_all(node_types()))}
    assert [listed[f"n8n-nodes-base.{name}"]["package"] for name in ("slack", "httpRequest")] == ["n8n", None]
    assert "n8n-nodes-base.executeCommand" not in listed
    assert all(in_full(each)["declarations"] for each in listed.values())
    validator = Draft7Validator(workflow_schema([in_every_mode(listed["n8n-nodes-base.extractFromFile"])]))
    modes = [chain(node("It", "extractFromFile", {"operation": each})) for each in ("csv", "pdf", "papyrus")]
    assert list(map(validator.is_valid, modes)) == [True, True, False]


def test_n8ns_models_memories_and_tools_are_sub_nodes_and_not_triggers(packages):
    listed = with_packaged(describe_all(node_types()))
    expected = {
        **dict.fromkeys(("lmChatOpenAi", "memoryBufferWindow", "toolCalculator", "agentTool"), "sub-node"),
        **dict.fromkeys(("gmailTrigger", "telegramTrigger"), "trigger"),
        **dict.fromkeys(("slack", "agent", "textClassifier"), "regular"),
    }
    assert {name: in_full(find(listed, name))["declarations"][0]["kind"] for name in expected} == expected
