from engine.hosting.values import expressions_in_use
from engine.model.workflow import Node
from tests.support.workflows import node


def test_the_expressions_of_another_mode_are_not_evaluated(packages):
    def in_use(**parameters):
        written = {"html": "={{ 1 }}", "markdown": "={{ 2 }}", "gone": "={{ 3 }}", **parameters}
        return expressions_in_use(Node.model_validate(node("Markdown", "markdown", written)))

    assert in_use() == ["={{ 1 }}"]
    assert in_use(mode="markdownToHtml") == ["={{ 2 }}"]
    assert in_use(mode="={{ 4 }}") == ["={{ 4 }}", "={{ 1 }}", "={{ 2 }}"]
