import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.nodes.files.tables import CsvReader, write_csv
from tests.support.nodes import error_of, file_item, items, json_of, origins, run_node
from tests.support.workflows import node


def extractor(operation="csv", **options):
    return node("Read", "extractFromFile", {"operation": operation, "options": options})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeffid,name\r\n1,Zoë\r\n", {}),
        ("id,name\r1,Zoë", {}),
        ("\nid,name\n  \n1,Zoë\n\n", {}),
        ("id,name,,\n1,Zoë,,", {}),
        ("id\tname\n1\tZoë", {"delimiter": "\\t"}),
        ("id,name\n1,Zoë".encode("cp1252"), {"encoding": "win1252"}),
        ("id,name\n1,Zoë".encode("utf-16"), {"encoding": "utf16le"}),
        ("Report\nid,name\n1,Zoë\n2,Bo", {"fromLine": 2, "maxRowCount": 1}),
        ("id,name\nshort\n1,Zoë", {"skipRecordsWithErrors": {"value": {"enabled": True}}}),
    ],
)
async def test_csv_as_people_save_it(runtime, content, options):
    assert await json_of(runtime, extractor(**options), [file_item(content)]) == [{"id": "1", "name": "Zoë"}]


@pytest.mark.parametrize(
    ("operation", "content", "cause"),
    [
        ("csv", "a,b\n1,2\n3", "line 3"),
        ("csv", 'a,b\n1,"2\n3,4', "line 2"),
        ("csv", "a,a\n1,2", 'two columns are named "a"'),
        ("csv", "a;b\n1;2", 'separated by ";"'),
        ("csv", b"a\n\xe9", 'option "encoding"'),
        ("fromJson", '{"a": 1,}', "line 1 column"),
        ("fromJson", "[" * 5000 + "]" * 5000, "nested"),
    ],
    ids=lambda value: repr(value)[:20],
)
async def test_a_file_that_would_be_misread_names_the_cause(runtime, operation, content, cause):
    assert cause in await error_of(runtime, extractor(operation), [file_item(content)])


async def test_a_bad_file_gives_none_of_its_rows(runtime):
    subject = extractor() | {"onError": "continueErrorOutput"}
    files = [file_item("a,b\n1,2\n3"), file_item(f"a\n{'x' * 200_000}\n2"), *items("no file")]
    assert origins(await run_node(runtime, subject, files)) == [[1, 1], [0, 2]]


@pytest.mark.parametrize(("keep", "fields", "has_file"), [(None, {}, False), ("both", {"k": 1}, True)])
async def test_what_is_kept_of_the_source(runtime, keep, fields, has_file):
    run = await run_node(runtime, extractor("fromJson", keepSource=keep), [file_item("\ufeff[1]", k=1)])
    [[item]] = run.outputs
    assert (item["json"], "binary" in item) == ({**fields, "data": [1]}, has_file)


cells = st.text('a,;"\r\n \x00\ud800é\u2028', max_size=6)


@given(st.lists(st.fixed_dictionaries({"ID": cells, "b": cells}), min_size=1), st.sampled_from(",;\t"))
def test_what_is_written_is_read_back(records, delimiter):
    reader = CsvReader(delimiter, True, True, False, first_line=1, max_rows=None, bad_rows_allowed=0)
    assert list(reader.read(write_csv(records, delimiter, has_header=True))) == records
