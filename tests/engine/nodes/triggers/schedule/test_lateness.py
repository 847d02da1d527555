import pytest

from engine.model.errors import NodeError
from engine.model.workflow import Node
from engine.nodes.triggers.schedule import ScheduleTrigger
from tests.support.workflows import node


def lateness_of(parameters):
    return ScheduleTrigger().lateness(Node.model_validate(node("Timer", "scheduleTrigger", parameters)))


@pytest.mark.parametrize(("given", "grace"), [(None, None), (0, None), (5, 60), ("=300", 300), (10**9, 30 * 86400)])
def test_the_grace_period_is_brought_into_its_range(given, grace):
    assert lateness_of({"misfireGraceSeconds": given}) == ("coalesce", grace)


@pytest.mark.parametrize("parameters", [{"misfirePolicy": "never"}, {"misfireGraceSeconds": "long"}])
def test_a_refusal_names_the_option(parameters):
    with pytest.raises(NodeError, match=f'^"{next(iter(parameters))}" (must be|is "never")'):
        lateness_of(parameters)
