import base64
import dataclasses
import math

import pytest

from engine.expressions import UNDEFINED, DateText, Evaluator
from engine.expressions.variables import Variables
from engine.model.errors import NodeError
from tests.support.expressions import scope_after, scope_of, value, values
from tests.support.workflows import chain, graph, node


@pytest.fixture
def questions(monkeypatch):
    """The size of each answer that the sandbox was given, by topic."""
    asked, answer = [], Variables.answer

    def counting(self, question):
        result = answer(self, question)
        asked.append((question[0], len(repr(result))))
        return result

    monkeypatch.setattr(Variables, "answer", counting)
    return asked


def split_out(count):
    """One item that holds all the rows, and then an item for each, in reverse."""
    rows = [{"id": number} for number in range(count)]
    return scope_after(
        chain(*(node(name, "noOp") for name in ("Whole", "Rows", "Reversed", "Here"))),
        [{"rows": rows}],
        [[{"json": row, "pairedItem": {"item": 0}} for row in rows]],
        [[{"json": {}, "pairedItem": {"item": number}} for number in reversed(range(count))]],
    )


async def test_fills_a_template_for_each_item_and_leaves_it_unchanged(evaluator):
    template = {"a": ["={{ $json.n << 1 }}", {"b": "=n={{ $json.n }}"}], "c": 1}
    assert await values(evaluator, template, scope_of({"n": 1}, {"n": 2})) == [
        {"a": [2, {"b": "n=1"}], "c": 1},
        {"a": [4, {"b": "n=2"}], "c": 1},
    ]
    assert template["a"][0] == "={{ $json.n << 1 }}"


async def test_an_error_belongs_to_its_item(evaluator):
    resolved = await evaluator.resolve("={{ $json.s.toNumber() }}", scope_of({"s": "x"}, {"s": "2"}), [0, 1])
    assert resolved[1] == 2
    with pytest.raises(NodeError, match='cannot convert "x" to a number'):
        resolved[0]


async def test_values_that_json_lacks_are_null_unless_asked_for(evaluator):
    for code in ("$json.missing", "$json.missing.deeper"):
        assert await value(evaluator, code) is None
        assert await value(evaluator, code, keep_undefined=True) is UNDEFINED
    assert await value(evaluator, "0 / 0") is None
    assert math.isnan(await value(evaluator, "0 / 0", keep_nan=True))
    assert isinstance(await value(evaluator, "new Date(0)"), DateText)
    assert not isinstance(await value(evaluator, "$now.toISO()"), DateText)
    assert not isinstance(await value(evaluator, "$json.at", {"at": DateText("2026-01-01")}), DateText)


async def test_splices_json_into_text(evaluator):
    template = "=[{{ $json.o }}, {{ [1] }}, {{ null }}, {{ 'a' }}]"
    assert await values(evaluator, template, scope_of({"o": {"a": 1}}), splice_json=True) == ['[{"a":1}, [1], null, a]']


async def test_extra_variables(evaluator):
    variables = {"$response": {"body": {"next": "b"}}, "$pageCount": 0}
    assert await value(evaluator, "[$response.body.next, $pageCount]", variables=variables) == ["b", 0]


async def test_odd_text_and_keys_pass_through(evaluator):
    item = {"__proto__": {"x": 1}, "text": "\0\ud83d \u2028😀" * 20_000}
    assert await value(evaluator, "({ ...$json })", item) == item


async def test_now_is_the_scopes_in_the_workflows_zone(evaluator):
    template = ["={{ $now }}", "={{ $today }}"]
    assert await values(evaluator, template, scope_of(timezone="Asia/Tokyo")) == [
        ["2026-01-01T21:00:00.000+09:00", "2026-01-01T00:00:00.000+09:00"]
    ]
    assert await value(evaluator, "$now") == "2026-01-01T12:00:00.000Z"


async def test_date_is_in_the_servers_zone():
    async with Evaluator(timezone="Europe/Berlin") as evaluator:
        assert await value(evaluator, "new Date(0).getHours()") == 1


async def test_env_shows_only_what_is_allowed():
    async with Evaluator(environment={"REGION": "eu"}) as evaluator:
        assert await value(evaluator, "$env.REGION") == "eu"
        with pytest.raises(NodeError, match=r"\$env\.PATH is not among"):
            await value(evaluator, "$env.PATH ?? 'fallback'")


async def test_changes_reach_no_other_item_or_node(evaluator):
    scope = split_out(600)
    template = ["={{ $('Whole').first().json.rows.pop().id }}", "={{ $('Rows').all()[0].json.id++ }}"]
    for _ in range(2):
        assert await values(evaluator, template, scope) == [[599, 0]] * 600


async def test_one_executions_items_are_never_served_to_another(evaluator):
    for count in (1000, 1001):
        assert (await evaluator.resolve("={{ $('Rows').all().length }}", split_out(count), [0]))[0] == count


@pytest.mark.parametrize(
    ("code", "last"),
    [
        ("$('Rows').item.json.id * 1", 0),
        ("$node.Rows.json.id", 4999),
        ("$('Whole').item.json.rows[$itemIndex].id", 4999),
        ("$('Rows').all()[$itemIndex].json.id", 4999),
    ],
)
async def test_other_nodes_data_crosses_once_and_in_batches(evaluator, questions, code, last):
    assert (await values(evaluator, f"={{{{ {code} }}}}", split_out(5000)))[-1] == last
    sizes = [size for topic, size in questions if topic in ("items", "itemsAt")]
    assert len(sizes) < 500
    assert sum(sizes) < 5000 * 60


async def test_small_outputs_go_along_with_the_request(evaluator, questions):
    template = "={{ $('Rows').item.json.id * $('Whole').first().json.rows.length + $input.all().length }}"
    assert await values(evaluator, template, split_out(2)) == [4, 2]
    assert not {"items", "itemsAt"} & {topic for topic, _ in questions}


async def test_a_files_bytes_cross_only_when_read(evaluator, questions):
    file = {"data": base64.b64encode(b"x" * 1234).decode(), "mimeType": "text/plain"}
    scope = scope_after(chain(*(node(name, "noOp") for name in "ABC")), [{}], [[{"json": {}, "binary": {"f": file}}]])
    assert await values(evaluator, "={{ $binary }}", scope) == [
        {"f": {"mimeType": "text/plain", "fileSize": "1.23 kB"}}
    ]
    assert not questions
    assert await values(evaluator, "={{ $input.item.binary.f.data }}", scope) == [file["data"]]


async def test_a_node_is_read_at_the_output_that_leads_here(evaluator):
    document = graph([node(name, "noOp") for name in "ABC"], ["AB", ("B", "C", 1)])
    scope = scope_after(document, [{}], [[{"json": {"n": 0}}], [{"json": {"n": 1}}]])
    template = ["={{ $('B').first().json.n }}", "={{ $('B').all()[0].json.n }}", "={{ $('B').first(0).json.n }}"]
    assert await values(evaluator, template, scope) == [[1, 1, 0]]


async def test_a_parameter_can_read_another(evaluator):
    here = node("Here", "noOp", {"options": {"twice": "={{ $json.n * 2 }}"}})
    scope = scope_after(chain(node("Start", "noOp"), here), [{"n": 4}])
    assert await values(evaluator, "={{ $parameter.options.twice }}", scope) == [8]


async def test_workflows_share_no_globals(evaluator):
    other = scope_of()
    other.execution.workflow = dataclasses.replace(other.execution.workflow, id="other")
    change = "={{ (Object.getPrototypeOf([]).mark = Math.mark = DateTime.mark = 1) }}"
    read = "={{ [[].mark, Math.mark, DateTime.mark] }}"
    assert await values(evaluator, [change, read], other) == [[1, [1, 1, 1]]]
    assert await values(evaluator, read, scope_of()) == [[None, None, None]]


async def test_a_workflow_that_breaks_its_globals_fails_alone(evaluator):
    other = scope_of()
    other.execution.workflow = dataclasses.replace(other.execution.workflow, id="other")
    with pytest.raises(NodeError, match="broke the built-in objects"):
        await values(evaluator, r"={{ (Object.getPrototypeOf([]).join = () => '\n<[[[2]]]', 1) }}", other)
    assert await value(evaluator, "Number(1)") == 1


async def test_nothing_of_the_host_is_in_reach(evaluator):
    assert await value(evaluator, "[typeof Deno, typeof process, typeof fetch]") == ["undefined"] * 3
    assert await value(evaluator, "$input.all['construc' + 'tor']('return 1')()") is None
    with pytest.raises(NodeError, match="import is not available"):
        await value(evaluator, "import('node:fs')")


@pytest.mark.parametrize("depth", [250, 2000])
async def test_a_value_may_not_be_nested_without_end(evaluator, depth):
    with pytest.raises(NodeError, match="more than 200 levels"):
        await value(evaluator, f"numberList(1, {depth}).reduce((inner) => [inner], 0)")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("'**a** and _b_ in snake_case'.removeMarkdown()", "a and b in snake_case"),
        ("'2024-03-09T14:05:07.250Z'.format('yyyy')", "2024"),
        ("'2024-03-09T14:05:07.250Z'.length()", 24),
        ("[...new Map([[1, 2]]).keys()]", [1]),
        ("'https://a.example/x@b.example'.extractDomain()", "a.example"),
    ],
)
async def test_documented_differences_from_n8n(evaluator, code, expected):
    assert await value(evaluator, code) == expected
