import pytest

from engine.model.text import decode, decode_all, decode_header, xml_label


@pytest.mark.parametrize(
    ("content", "label", "text"),
    [
        (b"\x80 \x93a\x94", "iso-8859-1", "€ “a”"),
        (b"\x80", "latin-1", "€"),
        (b"M\xfcller", " US-ASCII ", "Müller"),
        ("朱镕基 😀".encode("gb18030"), "gb2312", "朱镕基 😀"),
        ("①髙".encode("cp932"), "Shift_JIS", "①髙"),
        ("Größe".encode("cp850"), "cp850", "Größe"),
        ("한글".encode("iso-2022-kr"), "iso-2022-kr", "한글"),
        (b"a\xffb", "utf-8", "a\ufffdb"),
    ],
)
def test_a_label_means_what_it_means_to_a_browser(content, label, text):
    assert decode(content, label) == text


@pytest.mark.parametrize("label", [None, "latin1", "utf-8"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides_and_is_dropped(encoding, label):
    assert decode("\ufeffGrüße".encode(encoding), label) == "Grüße"


@pytest.mark.parametrize("label", ["", "klingon", "punycode", "zlib", "undefined", "a\0", "\ud800"])
def test_a_label_that_names_no_charset_counts_as_none(label):
    assert decode("Grüße".encode(), label) == decode("Grüße".encode("cp1252"), label) == "Grüße"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((each, "cp1252") for each in ("Müller", "José", "Renée", "€5", "it\u2019s", "São Paulo", "Grüße aus Köln")),
        ("Привет, как дела?", "cp1251"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("こんにちは", "shift_jis"),
        ("日本語のメール", "iso-2022-jp"),
        ("hello wörld", "utf-16-le"),
    ],
)
def test_undeclared_text_is_detected(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_detection_looks_where_the_text_stops_being_utf8():
    text = "1,2,3\n" * 100_000 + "Привет, как дела? Это тестовое сообщение"
    assert decode(text.encode("cp1251")) == text


def test_pieces_that_are_utf8_stay_so_beside_others():
    pieces = ["Grüße".encode(), b"", b"Gr\xfc\xdfe aus K\xf6ln", b"\xe4"]
    assert decode_all(pieces) == ["Grüße", "", "Grüße aus Köln", "ä"]


def test_a_long_page_is_read_as_it_declares():
    page = '<html><head><meta charset="iso-8859-15">' + "<p>a</p>" * 1000 + "5 €"
    assert decode(page.encode("iso-8859-15")) == page


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_header_is_utf8_or_latin1(encoding):
    assert decode_header("Hélène €".encode(encoding)) == "Hélène €"


@pytest.mark.parametrize(("declared", "label"), [("ISO-8859-2", "ISO-8859-2"), ("utf-16", None), ("UTF-8", None)])
def test_an_xml_declaration_gives_a_label(declared, label):
    assert xml_label(f"\n<?xml version='1.0' encoding='{declared}'?><a/>".encode()) == label
