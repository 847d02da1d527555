import base64
import json

import pytest

from engine.inbound.bodies import file_of, parse_body
from engine.inbound.errors import CallRefused
from engine.inbound.fields import MAX_FIELDS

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
        ("text/xml", '<?xml version="1.0" encoding="Shift_JIS"?><a>髙</a>'.encode("cp932"), {"a": "髙"}),
        ("text/xml", '<?xml version="1.0" encoding="UTF-16"?><a>å</a>'.encode("utf-16"), {"a": "å"}),
        ("application/json; charset=iso-8859-1", b'"5 \x80"', "5 €"),
        (f"{FORM}; charset=shift_jis", b"a=%83%5C", {"a": "ソ"}),
        (FORM, b"a=H%E9l%E8ne&charset=windows-1252", {"a": "Hélène", "charset": "windows-1252"}),
        (f"{FORM}; charset=utf-8", b"_charset_=koi8-r&a=%D1", {"_charset_": "koi8-r", "a": "я"}),
        (FORM, b"a=%C3%A9&charset=latin1", {"a": "é", "charset": "latin1"}),
        ("text/xml", b'\xef\xbb\xbf<!DOCTYPE a SYSTEM "a.dtd"><a/>', {"a": ""}),
    ],
)
def test_the_declared_charset_is_honoured(content_type, body, value):
    assert parse_body(body, content_type).value == value


@pytest.mark.parametrize(
    ("content_type", "body", "status", "cause"),
    [
        (FORM, b"a&" * MAX_FIELDS, 422, "number of fields"),
        ("text/xml", LAUGHS, 422, "DOCTYPE"),
        ("text/xml", b'<!DOCTYPE a [<!ATTLIST b c CDATA "long">]><a><b/></a>', 422, "DOCTYPE"),
        ("text/xml", b'<!DOCTYPE a SYSTEM "a.dtd"><a>&x;</a>', 422, "&x;"),
        ("text/xml", b"<a>" * 101, 422, "nested"),
        ("text/xml", b"<a><b></a>", 422, "line 1, column 8"),
        (MULTIPART, multipart((b'name="a"\r\nContent-Transfer-Encoding: base64', b"a, b")), 422, "base64"),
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


@pytest.mark.parametrize("label", ["", "; charset=binary", "; charset="])
@pytest.mark.parametrize(
    ("content_type", "body", "value"),
    [
        ("application/json", b'{"name":"M\xfcller"}', {"name": "Müller"}),
        ("text/plain", b"Gr\xfc\xdfe aus K\xf6ln", "Grüße aus Köln"),
        (FORM, b"first=Ren%E9e&last=M\xfcller&city=K%C3%B6ln", {"first": "Renée", "last": "Müller", "city": "Köln"}),
        ("text/xml", b'<?xml version="1.0" encoding="UTF-8"?><a>M\xfcller</a>', {"a": "Müller"}),
        (MULTIPART, multipart((b'name="Stra\xdfe"', b"K\xf6ln")), {"Straße": "Köln"}),
    ],
)
def test_a_body_without_a_known_charset_is_still_read(content_type, label, body, value):
    assert parse_body(body, content_type + label).value == value


def test_each_part_of_an_inbound_mail_is_read_in_the_charset_named_for_it():
    parts = {"subject": ("Grüße", "UTF-8"), "text": ("Hélène", "iso-8859-1"), "html": ("日本語", "iso-2022-jp")}
    charsets = json.dumps({name: charset for name, (_, charset) in parts.items()})
    fields = [(b'name="%s"' % name.encode(), text.encode(charset)) for name, (text, charset) in parts.items()]
    value = parse_body(multipart(*fields, (b'name="charsets"', charsets.encode())), MULTIPART).value
    assert value == {"subject": "Grüße", "text": "Hélène", "html": "日本語", "charsets": charsets}


@pytest.mark.parametrize(
    ("encoding", "content"),
    [(b"BASE64", b"R3LD\r\nvMOfZQ==\r\n"), (b"base64", b"R3LDvMOfZQ"), (b"quoted-printable", b"Gr=C3=BC=\r\n=C3=9Fe")],
)
def test_a_transfer_encoding_is_undone(encoding, content):
    body = multipart((b'name="a"\r\nContent-Transfer-Encoding: ' + encoding, content))
    assert parse_body(body, MULTIPART).value == {"a": "Grüße"}


@pytest.mark.parametrize(
    "options",
    [
        b'filename="H\xe9l\xe8ne.txt"',
        b"filename*=UTF-8''H%C3%A9l%C3%A8ne.txt",
        b"filename=Helene.txt; filename*=iso-8859-1''H%E9l%E8ne.txt",
        b'filename="=?utf-8?B?SMOpbMOobmUudHh0?="',
    ],
)
def test_a_file_name_is_read_however_it_is_encoded(options):
    ((_, file),) = parse_body(multipart((b'name="f"; ' + options, b"x")), MULTIPART).files
    whole = file_of(b"x", {"content-disposition": "attachment; " + options.decode("latin-1")})
    assert file["fileName"] == whole["fileName"] == "Hélène.txt"


@pytest.mark.parametrize("options", ["filename*=idna''%ff", "filename*0=a; filename*=b"])
def test_a_malformed_name_does_not_cost_the_file(options):
    assert file_of(b"x", {"content-disposition": f"attachment; {options}"})["data"] == "eA=="
