"""No JSON in a node's parameters makes the check raise. tests/app/cli/test_check.py has what it finds."""

from random import Random

import pytest

from app.services.workflows.activation import activation_of
from engine.model.errors import InvalidWorkflow
from engine.model.parameters import Choice, Flag, Rows
from engine.model.parameters.groups import Nested
from engine.model.parsing import parse_workflow
from engine.nodes.registry import node_types
from engine.run.check import check_workflow
from engine.run.check.connections import connection_warnings
from engine.run.check.parameters import texts_in_use
from tests.support.workflows import chain, node

ODD = [None, True, False, 0, 1, -1, 2.5, 1e308, 10**400, "", " ", "=", "a", "1", "false", "\0\ud800", "={{ $json.a }}"]
ODD += [[], {}, [[]], [{}], [None], ["a", 1], {"a": {}}, {"value": []}, {"values": [1]}, {"values": "={{ 1 }}"}]

DECLARATIONS = {
    f"{name.rpartition('.')[2]}-{version:g}": (node_type, version)
    for name, implementations in node_types().items()
    for node_type in implementations
    for version in {declared: version for version, declared in node_type.VERSIONS.items()}.values()
}


def written(declared, random):
    """Mostly in the declared layout, since JSON of any other shape gets no further than the first look."""
    return {name: _value(each, random) for name, each in declared.DECLARED.items() if random.random() < 0.6}


def _value(parameter, random):
    if random.random() < 0.15 or not isinstance(parameter, Choice | Flag | Nested):
        return random.choice(ODD) if random.random() < 0.6 else parameter.default or "a"
    if not isinstance(parameter, Nested):
        return random.choice(parameter.choices if isinstance(parameter, Choice) else [True, False])
    if not isinstance(parameter, Rows):
        return written(parameter.members, random)
    rows = [written(parameter.members, random) for _ in range(random.randrange(3))]
    return {parameter.under: rows} if parameter.under else rows


@pytest.mark.parametrize("name", DECLARATIONS)
def test_any_json_gives_problems_and_never_an_exception(name):
    (node_type, version), random = DECLARATIONS[name], Random(name)
    for _ in range(150):
        check(node_type, version, written(node_type.VERSIONS[version], random))


def check(node_type, version, parameters):
    subject = {"name": "It", "type": node_type.TYPE, "typeVersion": version, "parameters": parameters}
    workflow = parse_workflow(chain(node("Start", "manualTrigger"), subject, node("End", "noOp")))

    found = list(check_workflow(workflow))
    assert {problem.node for problem in found} <= {"It"}
    assert {problem.kind for problem in connection_warnings(workflow)} <= {"warning"}
    texts = texts_in_use(node_type.parameters(workflow.nodes["It"]), parameters)
    assert all(each.path.split(".")[0].split("[")[0] in parameters for each in texts)
    try:
        activation_of(workflow, "UTC")
    except InvalidWorkflow:
        return
    assert not any(problem.prevents_running for problem in found)
