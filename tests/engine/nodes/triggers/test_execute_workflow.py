import pytest

from engine.model.errors import InvalidWorkflow, NodeError
from engine.model.parsing import parse_workflow
from engine.nodes.triggers.execute_workflow import enter
from tests.support.workflows import chain, node


def child(**settings):
    return parse_workflow(chain(node("Called", "executeWorkflowTrigger"), **settings), workflow_id="child")


@pytest.mark.parametrize("policy", ["", "any", "workflowsFromSameOwner", "workflowsFromAList"])
def test_a_policy_that_lets_the_caller_in(policy):
    assert enter(child(callerPolicy=policy, callerIds="other, parent"), "parent", []) == ("Called", [])


@pytest.mark.parametrize("policy", ["none", "workflowsFromAList"])
def test_a_policy_that_keeps_the_caller_out(policy):
    with pytest.raises(NodeError, match="do not let this workflow call it"):
        enter(child(callerPolicy=policy, callerIds="other, parents"), "parent", [])


def test_a_misspelt_policy_is_refused_and_opens_nothing():
    with pytest.raises(InvalidWorkflow, match=r"callerPolicy.*'workflowsFromAList'"):
        child(callerPolicy="workflowsFromList")
