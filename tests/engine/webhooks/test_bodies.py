import base64

import pytest

from engine.webhooks.bodies import MAX_FIELDS, file_of, parse_body
from engine.webhooks.errors import CallRefused

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data; boundary=cut"
LAUGHS = b'<!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;&x;">]><a>&y;</a>'


def multipart(*parts):
    lines = [b"--cut\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % part for part in parts]
    return b"".join(lines) + b"--cut--\r\n"


@pytest.mark.parametrize(
    ("content_type", "body", "value"),
    [
        ("application/json; charset=UTF-16", '{"a": "å"}'.encode("utf-16"), {"a": "å"}),
        ('text/plain; charset="windows-1252"', b"\x80", "€"),
        (f"{FORM}; charset=iso-8859-1", b"a=%E5&b=%00", {"a": "å", "b": "\0"}),
        (MULTIPART, multipart((b'name="a"\r\nContent-Type: text/plain; charset=latin1', b"\xe5")), {"a": "å"}),
        ("text/xml", b'\n <?xml version="1.0" encoding="ISO-8859-1"?><a>\xe5</a>', {"a": "å"}),
        ("text/xml; charset=latin1", b'<?xml version="1.0" encoding="UTF-8"?><a>\xe5</a>', {"a": "å"}),
        ("text/xml", b'\xef\xbb\xbf<!DOCTYPE a SYSTEM "a.dtd"><a/>', {"a": ""}),
    ],
)
def test_the_declared_charset_is_honoured(content_type, body, value):
    assert parse_body(body, content_type).value == value


@pytest.mark.parametrize(
    ("content_type", "body", "status", "cause"),
    [
        ("text/plain", b"a\xff", 422, "position 1"),
        ("text/plain; charset=klingon", b"a", 415, "klingon"),
        ("text/plain; charset=punycode", b"a", 415, "punycode"),
        ("application/json; charset=zlib", b"a", 415, "zlib"),
        (FORM, b"a=%E5", 422, "utf-8"),
        (FORM, b"a&" * MAX_FIELDS, 422, "number of fields"),
        ("text/xml", LAUGHS, 422, "DOCTYPE"),
        ("text/xml", b'<!DOCTYPE a [<!ATTLIST b c CDATA "long">]><a><b/></a>', 422, "DOCTYPE"),
        ("text/xml", b'<!DOCTYPE a SYSTEM "a.dtd"><a>&x;</a>', 422, "&x;"),
        ("text/xml", b"<a>" * 101, 422, "nested"),
        ("text/xml", b"<a><b></a>", 422, "line 1, column 8"),
        ("text/xml", b'<?xml version="1.0" encoding="klingon"?><a/>', 422, "encoding"),
        ("multipart/form-data", multipart((b'name="a"', b"1")), 400, "boundary"),
        (MULTIPART, multipart((b'name="a"', b"1"))[:-9], 400, "end of multipart"),
        (MULTIPART, multipart(*[(b'name="a"', b"1")] * (MAX_FIELDS + 1)), 400, "count"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_body_is_refused_with_its_cause(content_type, body, status, cause):
    with pytest.raises(CallRefused, match=cause) as refusal:
        parse_body(body, content_type)
    assert refusal.value.status == status


def test_no_file_of_a_form_takes_the_place_of_another():
    names = [b"f", b"f0", b"f[]"]
    body = multipart(*[(b'name="%s"; filename="../a.bin"' % name, b"\xff" + name) for name in names])
    files = dict(parse_body(body, MULTIPART).files)
    contents = {name: base64.b64decode(file["data"]) for name, file in files.items()}
    assert contents == {"f0": b"\xfff0", "f1": b"\xfff", "f2": b"\xfff[]"}
    assert {file["fileName"] for file in files.values()} == {"a.bin"}


def test_a_whole_body_takes_its_name_from_the_header_if_that_can_be_read():
    assert file_of(b"x", {"content-disposition": "attachment; filename*=utf-8''%C3%A5.txt"})["fileName"] == "å.txt"
    with pytest.raises(CallRefused, match="Content-Disposition"):
        file_of(b"x", {"content-disposition": "attachment; filename*=idna''%ff"})


def test_a_name_that_is_given_in_two_ways_is_refused_or_read_as_the_first():
    """Which of the two depends on the version of Python's parser."""
    try:
        outcome = file_of(b"x", {"content-disposition": "attachment; filename*0=a; filename*=b"})["fileName"]
    except CallRefused as refusal:
        outcome = refusal.status
    assert outcome in ("a", 400)
