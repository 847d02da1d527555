import gzip
import tracemalloc
import zlib

import brotli
import pytest

from engine.http.compression import Corrupt, TooLarge, decompress, zstd
from engine.http.headers import charset, file_name
from engine.http.messages import text_of_answer
from tests.support.raw_servers import answering

TEXT = b"".join(b"line %d\n" % (number**3) for number in range(5000))
CODINGS = {
    "gzip": gzip.compress,
    "X-Gzip": gzip.compress,
    "deflate": zlib.compress,
    "Deflate": lambda data: zlib.compress(data, wbits=-zlib.MAX_WBITS),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "gzip, br": lambda data: brotli.compress(gzip.compress(data), quality=1),
}


async def fetched(client, **answer):
    async with answering(**answer) as url:
        return await client.send({"method": "GET", "url": url})


@pytest.mark.parametrize("coding", CODINGS)
async def test_a_compressed_answer_is_read_whole_or_not_at_all(client, coding):
    headers, packed = [b"content-encoding: " + coding.encode()], CODINGS[coding](TEXT)
    assert (await fetched(client, headers=headers, body=packed))["body"] == TEXT.decode()
    assert (await fetched(client, headers=headers))["body"] == ""
    assert "cut short" in (await fetched(client, headers=headers, body=packed[:-20]))["error"]


@pytest.mark.parametrize("coding", CODINGS)
def test_decompression_stops_at_the_limit(coding):
    assert decompress(CODINGS[coding](TEXT), coding, len(TEXT)) == TEXT
    with pytest.raises(TooLarge):
        decompress(CODINGS[coding](TEXT), coding, len(TEXT) - 1)
    bomb = CODINGS[coding](bytes(16 * 2**20))
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            decompress(bomb, coding, 100_000)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_all_frames_are_read_and_what_trails_them_is_not(coding):
    assert decompress(CODINGS[coding](TEXT) + CODINGS[coding](b"end") + b"\n", coding, 10**6) == TEXT + b"end"


def test_a_name_that_is_no_compression_is_passed_over_and_layers_have_a_limit():
    assert decompress(b"plain", "identity, UTF-8", 10) == b"plain"
    with pytest.raises(Corrupt, match="more than 5 times"):
        decompress(b"x", "gzip," * 6, 10)


async def test_an_answer_may_have_a_thousand_headers(client):
    headers = [b"set-cookie: c%d=1" % number for number in range(1100)]
    assert len((await fetched(client, headers=headers[:998]))["headers"]["set-cookie"]) == 998
    for beyond in (headers, [b"x-long: " + b"a" * 70_000]):
        assert "limit of 1,000 headers" in (await fetched(client, headers=beyond))["error"]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
async def test_the_head_of_an_answer_may_be_latin_1_or_utf_8(client, encoding):
    answer = await fetched(client, status="201 Créé".encode(encoding), headers=["x-by: Zoë".encode(encoding)])
    assert (answer["reason"], answer["headers"]["x-by"]) == ("Créé", "Zoë")


@pytest.mark.parametrize(
    ("content_type", "text", "encoding"),
    [
        ("text/plain; charset=ISO-8859-1", "5 € “net”", "cp1252"),
        ("text/plain; charset=nonsense", "Zoë", "utf-8"),
        ("text/plain", "Zoë", "utf-16"),
        ("text/html", '<meta charset="koi8-r"><p>Да', "koi8-r"),
        ("text/html", '<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-2">Łódź', "iso-8859-2"),
        ("text/html", f'<meta charset="iso-8859-15"><style>{"p{}" * 2000}</style>5 €', "iso-8859-15"),
        ("text/html", '<meta charset="iso-8859-1">Zoë', "utf-8"),
        ("text/xml", '<?xml version="1.0" encoding="ISO-8859-15"?><a>5 €</a>', "iso-8859-15"),
    ],
    ids=lambda value: value[:40],
)
async def test_text_is_read_in_the_charset_that_it_declares(client, content_type, text, encoding):
    answer = await fetched(client, headers=[f"content-type: {content_type}".encode()], body=text.encode(encoding))
    assert text_of_answer(answer) == text


@pytest.mark.parametrize("header", ["a/b;Charset=GBK", 'a/b; x="charset=no"; charset="GBK"', "a/b; charset=GBK, a/b"])
def test_the_charset_is_found(header):
    assert charset(header) == "GBK"


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename=\"EUR.pdf\"; filename*=UTF-8''%E2%82%AC%20a.pdf", "€ a.pdf"),
        ("filename*=iso-8859-1'de'%E4.pdf", "ä.pdf"),
        ("filename*=\"utf-8''100%2525.pdf\"", "100%25.pdf"),
        ("filename*0*=UTF-8''%C3; filename*1*=%A4; filename*2=\".pdf\"", "ä.pdf"),
        ("filename*=idna''%ff; filename=b.pdf", "b.pdf"),
        ('filename="a%20%C3%A4.pdf"', "a ä.pdf"),
        ("filename=caf%E9.pdf", "café.pdf"),
        ('filename="100% a+b; \\"c\\".pdf"', '100% a+b; "c".pdf'),
        ("FileName = my report.pdf ;", "my report.pdf"),
        ('filename="=?UTF-8?B?w6QucGRm?="', "ä.pdf"),
        ('filename="C:\\dir\\a.pdf"', "a.pdf"),
        ("filename=..%2F..%2Fa%00.pdf", "a.pdf"),
        ('filename=".."', ""),
        ("size=5", ""),
    ],
)
def test_a_file_name_is_read_as_browsers_read_it(parameters, name):
    assert file_name(f"attachment; {parameters}") == name
