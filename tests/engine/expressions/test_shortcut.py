"""The Python shortcut gives the sandbox's answer, or none."""

import asyncio
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.expressions import Evaluator, arithmetic, shortcut
from engine.expressions.template import split
from tests.support.expressions import scope_of, values

KEYS = ["a", "b", "length", "constructor", "toString", "__proto__", "0", "1", "10", "01", "²", "4294967295", "x y", ""]
keys = st.sampled_from(["a", "b"]) | st.sampled_from(KEYS)
texts = st.lists(st.sampled_from(["a", " ", "\0", "\ud83d", "\ude00", "😀", "é", "+", "1", "\u2028"]), max_size=3).map(
    "".join
)
numbers = (
    st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([2**53 + 1, 10**21, 10**400, -0.0, 3.0, 1e20, 1e21, 1e-6, 1e-7])
)
data = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=6,
)
items = st.fixed_dictionaries({"a": data}, optional=dict.fromkeys(KEYS[1:], data))

steps = keys.map(lambda key: f".{key}" if key.isidentifier() else f"['{key}']") | st.sampled_from(["[0]", "[10]"])
roots = st.sampled_from(["$json", "$('Start').item.json", '$("Start").first().json', "$('Start').last().json"])
paths = st.builds(lambda root, path: root + "".join(path), roots, st.lists(steps, max_size=2))
terms = paths | texts.map("'{}'".format) | st.sampled_from(["0", "7", "true", "null"])
expressions = st.lists(terms, min_size=1, max_size=3).map(" + ".join).map("{{{{ {} }}}}".format)
strings = expressions | st.builds("{}{}{}{}".format, texts, expressions, texts, expressions)

EDGES = [0.0, 1e-20, 0.001, 0.125, 0.49999999999999994, 0.5, 0.5000000000000001, 1.005, 2.5, 2**52 + 1, 2.0**53, 9e20]
amounts = numbers | st.sampled_from(EDGES) | st.integers(-99_999, 99_999).map(lambda thousandths: thousandths / 1000)
sums = st.recursive(
    st.sampled_from(["$json.a", "$json.b", "$json.a.toFixed(2)", "0", "3", "100", "0.1", "1.50", "'7'"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([" + ", "-", " * ", "/", " % "]), inner)
        | st.builds("Math.{}({})".format, st.sampled_from(list(arithmetic.FUNCTIONS)), inner)
        | st.builds("( {} ){}".format, inner, st.sampled_from(["", ".toFixed(0)", ".toFixed(2)", ".toFixed(9)"]))
    ),
    max_leaves=5,
)


def exactly(results):
    """Tells 1 from 1.0 and True, one order of keys from another, and a character from its halves."""
    return json.dumps(list(results), ensure_ascii=False, default=repr).encode(errors="surrogatepass")


@pytest.fixture(scope="module")
def compare():
    """Holds the two against each other, and gives the templates that the shortcut took."""

    def compare(templates, rows, splice_json=False):
        scope, indexes, taken = scope_of(*rows), range(len(rows)), []
        for parts in map(split, templates):
            if (quick := shortcut.evaluate(parts, scope, indexes, splice_json)) is not None:
                slow = runner.run(evaluator._in_sandbox((parts,), scope, indexes, {"splice_json": splice_json}))
                assert exactly(quick) == exactly(value for (value,) in slow), parts
                taken.append(parts)
        return taken

    with asyncio.Runner() as runner:
        evaluator = Evaluator()
        yield compare
        runner.run(evaluator.__aexit__())


def test_paths_and_text_agree_with_the_sandbox(compare):
    taken = []

    @settings(max_examples=250)
    @given(st.lists(strings, min_size=5, max_size=5), st.lists(items, min_size=1, max_size=2), st.booleans())
    @example(["{{ $json.a + $json.b }}", "{{ $json.a }}{{ $json.b }}"], [{"a": "\ud83d", "b": "\ude00"}], False)
    @example(["{{ $json }}", "n={{ $json.a }}"], [{"a": 2**53 + 1, "10": 1.0, "9": [-0.0, 1e20, 10**400]}], False)
    def check(templates, rows, splice_json):
        taken.extend(compare(templates, rows, splice_json))

    check()
    assert len(taken) > 150


def test_arithmetic_agrees_with_the_sandbox(compare):
    taken = []

    @settings(max_examples=200)
    @given(st.lists(sums, min_size=5, max_size=5), amounts, amounts | data)
    def check(codes, a, b):
        taken.extend(compare([f"{{{{ {code} }}}}" for code in codes], [{"a": a, "b": b}]))

    check()
    assert len(taken) > 300


def test_rounding_agrees_with_the_sandbox_at_its_edges(compare):
    codes = [f"Math.{name}($json.a)" for name in arithmetic.FUNCTIONS] + [f"$json.a.toFixed({n})" for n in (0, 2, 9)]
    rows = [{"a": sign * edge} for edge in EDGES for sign in (1, -1)]
    assert len(compare([f"{{{{ {code} }}}}" for code in codes], rows)) == len(codes)


@pytest.mark.parametrize(
    "code",
    ["1.toFixed(2)", "1 ++ 2", "2 ** 3", "1 // 2", "01", "(1", "1)", "()", "(1)(2)", "(" * 5000 + "1" + ")" * 5000],
)
def test_other_forms_are_left_to_the_sandbox(code):
    assert not shortcut.reads(split(f"{{{{ {code} }}}}"))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("={{ 'Hello, ' + $json.body.name }}", "Hello, Nathan"),
        ("=Dear {{ $json['body'].name }}{{ $json.missing }}!", "Dear Nathan!"),
        ("={{ $('Start').item.json.body }}", {"name": "Nathan"}),
        ("={{ (Math.round(19.99 * 3 * 90) / 100).toFixed(2) + ' EUR' }}", "53.97 EUR"),
        ({"list": ["=fixed", 1, "{{ 1 }}"]}, {"list": ["fixed", 1, "{{ 1 }}"]}),
    ],
)
async def test_common_templates_start_no_process(evaluator, template, expected):
    assert await values(evaluator, template, scope_of({"body": {"name": "Nathan"}})) == [expected]
    assert not evaluator._pool._processes
