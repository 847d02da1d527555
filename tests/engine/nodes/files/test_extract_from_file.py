import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.nodes.files.csv_reader import CsvReader
from engine.nodes.files.tables import write_csv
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
        ("id;name\n1;Zoë", {}),
        ("id;name\n1;Zoë", {"delimiter": ","}),
        ("id\tname\n1\tZoë", {}),
        ("id|name\n1|Zoë", {}),
        ("sep=:\r\nid:name\r\n1:Zoë", {}),
        ("sep=;\nid;name\n1;Zoë", {"fromLine": 2}),
        ("Report, final\nid;name\n1;Zoë", {"fromLine": 2}),
        (";\nid;name\n;\n1;Zoë\n;", {}),
        ("id , name \n1, Zoë", {}),
        ('id, name\n1, "Zoë"', {}),
        ("id\tname\r\n1\tZoë".encode("utf-16"), {}),
        ("id,name\n1,Zoë".encode("cp850"), {"encoding": "cp850"}),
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
        ("csv", "Report,,\na,b,c\n1,2,3", "two columns have no name"),
        ("csv", 'a\tb\n1\t"x" y', "relaxQuotes"),
        ("csv", "a;b\n1;2\n3", "line 3"),
        ("csv", "Report\na;b\n1;2", "fromLine"),
        ("csv", "name;city, country\nZoë;Köln, DE", 'by "," or by ";"'),
        ("csv", b"PK\x03\x04\x14\x00\x00\x00", "of the type zip"),
        ("fromJson", '{"a": 1,}', "line 1 column"),
        ("fromJson", "[" * 5000 + "]" * 5000, "nested"),
    ],
    ids=lambda value: repr(value)[:20],
)
async def test_a_file_that_would_be_misread_names_the_cause(runtime, operation, content, cause):
    assert cause in await error_of(runtime, extractor(operation), [file_item(content)])


@pytest.mark.parametrize(
    ("content", "options", "records"),
    [
        ("name;price, EUR\nTea;2,50", {}, [{"name": "Tea", "price, EUR": "2,50"}]),
        ("1,5;2,5\n3,5;4,5", {"headerRow": False}, [{"row": {"0": f"{n},5", "1": f"{n + 1},5"}} for n in (1, 3)]),
        ("name\tcity, country\nZoë\tKöln, DE", {}, [{"name": "Zoë", "city, country": "Köln, DE"}]),
        ('a,"b;c"\n1,"2;3"', {}, [{"a": "1", "b;c": "2;3"}]),
        ('"a,b";c\n"1,\n2";3', {}, [{"a,b": "1,\n2", "c": "3"}]),
        ("id,tags\n1,a;b;c", {}, [{"id": "1", "tags": "a;b;c"}]),
        ("tags\na;b\nc", {}, [{"tags": "a;b"}, {"tags": "c"}]),
        ("tags\na;b\nc;d", {"delimiter": ","}, [{"tags": "a;b"}, {"tags": "c;d"}]),
        ("a,b\n1,2", {"delimiter": ";"}, [{"a,b": "1,2"}]),
        ("a,b\n1, 2", {}, [{"a": "1", "b": " 2"}]),
        ('a,b\n"x "y" z","p,""q"""', {"relaxQuotes": True}, [{"a": '"x "y" z"', "b": 'p,"q"'}]),
    ],
)
async def test_what_separates_cells_and_what_belongs_to_them(runtime, content, options, records):
    assert await json_of(runtime, extractor(**options), [file_item(content)]) == records


@pytest.mark.parametrize(
    ("text", "saved_as", "options"),
    [
        ("Grüße aus Köln für 5 €", "cp1252", {}),
        ("Grüße aus Köln für 5 €", "cp1252", {"encoding": "latin1"}),
        ("Grüße aus Köln für 5 €", "cp1252", {"encoding": "iso88591"}),
        ("Grüße aus Köln für 5 €", "iso8859-15", {"encoding": "iso885915"}),
        ("Grüße", "mac-roman", {"encoding": "macintosh"}),
        ("Grüße", "utf-32-be", {"encoding": "utf32be"}),
        ("Grüße", "utf-8-sig", {"encoding": "latin1"}),
        ("Привет", "koi8-r", {"encoding": "koi8r"}),
        ("①番", "cp932", {"encoding": "shiftjis"}),
        ("①番", "cp932", {"encoding": "windows-31j"}),
        ("a\ufffd", "utf-8", {"encoding": "utf8"}),
        ("\ufeffa", "utf-8", {"stripBOM": False}),
    ],
)
async def test_text_in_its_encoding(runtime, text, saved_as, options):
    assert await json_of(runtime, extractor("text", **options), [file_item(text.encode(saved_as))]) == [{"data": text}]


async def test_a_wrongly_named_encoding_is_refused(runtime):
    assert 'option "encoding"' in await error_of(runtime, extractor(encoding="utf8"), [file_item(b"a\n\xe9")])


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
    reader = CsvReader(None, True, True, False, first_line=1, max_rows=None, bad_rows_allowed=0)
    assert list(reader.read(write_csv(records, delimiter, has_header=True))) == records
