"""The expected items are n8n's for the same feeds, apart from the further names that an author goes by here."""

from types import SimpleNamespace

import pytest

from engine.context.triggers.context import short_digest
from engine.http.messages import content_of
from engine.model.errors import NodeError
from engine.model.workflow import Node
from engine.nodes.network.rss import RssFeedTrigger
from engine.nodes.network.rss.entries import MAX_FEED_BYTES, entries_of
from tests.support.engine import outputs_of, run
from tests.support.servers import always, serving
from tests.support.workflows import chain, node, webhook

RSS = """<?xml version="1.0"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:content="http://purl.org/rss/1.0/modules/content/">
<channel><title>T</title>
<item><title>A &amp; B</title><link>http://127.0.0.1/a</link><guid isPermaLink="false">g1</guid>
<pubDate>Mon, 02 Mar 2026 09:05:09 +0100</pubDate><dc:creator>Ann</dc:creator>
<description><![CDATA[<p>Hi <b>there</b> &amp; you</p><p>two<br>three</p>]]></description>
<content:encoded><![CDATA[<p>Full <script>x</script></p>]]></content:encoded>
<category>x</category><category>y</category><comments>http://127.0.0.1/c</comments>
<enclosure url="http://127.0.0.1/a.mp3" length="12" type="audio/mpeg"/></item>
<item><title>B</title><author>b@example.com (Bob)</author><guid>http://127.0.0.1/b</guid>
<dc:date>2026-03-01T00:00:00Z</dc:date></item>
<item><description>only</description></item>
</channel></rss>"""
ATOM = """<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><title>T</title>
<entry><title>A</title><link href="http://127.0.0.1/a"/><id>urn:1</id><author><name>Ann</name></author>
<published>2026-03-02T09:05:09+01:00</published><updated>2026-03-03T00:00:00Z</updated>
<summary>Sum</summary><content type="html">&lt;p&gt;Full&lt;/p&gt;</content><category term="x"/></entry>
<entry><title>B</title><id>urn:2</id><updated>2026-03-03T00:00:00Z</updated><content>only</content></entry></feed>"""


def by(author):
    return dict.fromkeys(("creator", "author", "dc:creator"), author)


def answer(data, content_type="application/xml"):
    return {"status": 200, "reason": "OK", "headers": {"content-type": content_type}, **content_of(data)}


def read(data, content_type="application/xml"):
    return entries_of(answer(data, content_type))


def rss(*items):
    namespaces = 'xmlns:media="http://search.yahoo.com/mrss/" xmlns:c="http://purl.org/rss/1.0/modules/content/"'
    return f"<rss {namespaces}><channel>{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>".encode()


def test_rss_items():
    assert read(RSS.encode()) == [
        {
            **by("Ann"),
            "title": "A & B",
            "link": "http://127.0.0.1/a",
            "pubDate": "Mon, 02 Mar 2026 09:05:09 +0100",
            "content:encoded": "<p>Full <script>x</script></p>",
            "content:encodedSnippet": "Full x",
            "enclosure": {"url": "http://127.0.0.1/a.mp3", "length": "12", "type": "audio/mpeg"},
            "comments": "http://127.0.0.1/c",
            "content": "<p>Hi <b>there</b> &amp; you</p><p>two<br>three</p>",
            "contentSnippet": "Hi there & you\ntwo\nthree",
            "guid": "g1",
            "categories": ["x", "y"],
            "isoDate": "2026-03-02T08:05:09.000Z",
        },
        {
            **by("b@example.com (Bob)"),
            "date": "2026-03-01T00:00:00Z",
            "title": "B",
            "dc:date": "2026-03-01T00:00:00Z",
            "guid": "http://127.0.0.1/b",
            "isoDate": "2026-03-01T00:00:00.000Z",
        },
        {"content": "only", "contentSnippet": "only"},
    ]


async def test_rss_read_gives_atom_entries(runtime):
    async with serving(always(text=ATOM)) as server:
        execution = await run(runtime, chain(webhook(), node("Feed", "rssFeedRead", {"url": server.url}, version=1.2)))
    first, second = "2026-03-02T08:05:09.000Z", "2026-03-03T00:00:00.000Z"
    assert outputs_of(execution)[0] == [
        {
            "title": "A",
            "link": "http://127.0.0.1/a",
            "pubDate": first,
            "author": "Ann",
            "content": "<p>Full</p>",
            "contentSnippet": "Full",
            "summary": "Sum",
            "id": "urn:1",
            "isoDate": first,
        },
        {
            "title": "B",
            "pubDate": second,
            "content": "only",
            "contentSnippet": "only",
            "id": "urn:2",
            "isoDate": second,
        },
    ]


@pytest.mark.parametrize(
    ("prolog", "encoding", "content_type"),
    [
        ("", "utf-8-sig", "text/xml"),
        ("\n\n", "utf-8", "text/html"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', "latin-1", "application/xml"),
        ("", "latin-1", "text/xml; charset=iso-8859-1"),
        ("", "utf-16", "application/xml"),
        ("", "cp1252", "application/xml"),
        ('<?xml version="1.0" encoding="utf-16"?>', "utf-8", "application/xml"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', "utf-8", "text/xml; charset=utf-8"),
        ("<b>Warning</b>: in feed.php <!-- <rss> -->", "utf-8", "text/xml"),
    ],
)
def test_feeds_as_they_are_really_served(prolog, encoding, content_type):
    feed = f'{prolog}<rss version="2.0"><channel><item><title>Tee & Grüße</title></item></channel></rss>'
    assert read(feed.encode(encoding), content_type) == [{"title": "Tee & Grüße"}]


def test_a_feed_cannot_read_a_file(tmp_path):
    (file := tmp_path / "feed.xml").write_text(RSS)
    with pytest.raises(NodeError, match="not an RSS or Atom feed"):
        read(str(file).encode())
    entity = f'<!DOCTYPE rss [<!ENTITY x SYSTEM "{file.as_uri()}">]>'
    assert "Ann" not in str(read(f"{entity}<rss><channel><item><title>&x;</title></item></channel></rss>".encode()))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not an RSS"), (b"<html>Log in</html>", "not an RSS"), (b" " * (MAX_FEED_BYTES + 1), "over the limit")],
    ids=["empty", "page", "huge"],
)
def test_what_is_no_feed_is_refused(data, cause):
    with pytest.raises(NodeError, match=cause):
        read(data)


def test_a_feed_that_was_cut_off_gives_no_half_entry():
    with pytest.raises(NodeError, match=r"cannot be read: .* in line 6"):
        read(RSS[: RSS.index("there")].encode())


@pytest.mark.parametrize(
    "extension",
    [
        "<media:title>M</media:title><media:description>caption</media:description><media:keywords>k</media:keywords>",
        '<media:content url="u"><media:description>caption</media:description><media:category>c</media:category>'
        "</media:content>",
        "<image><title>M</title><link>u</link><description>caption</description></image>",
        "<atom:summary>S</atom:summary><googleplay:description>G</googleplay:description>",
    ],
)
def test_an_extension_never_replaces_the_article(extension):
    article = "<title>A</title><description>d</description><c:encoded>full</c:encoded>"
    expected = {"title": "A", "content": "d", "contentSnippet": "d"}
    expected |= {"content:encoded": "full", "content:encodedSnippet": "full"}
    assert read(rss(extension + article, article + extension)) == [expected, expected]


def test_a_podcast_s_fields_stand_apart():
    podcast = '<itunes:summary>S</itunes:summary><itunes:image href="u"/><itunes:episodeType>full</itunes:episodeType>'
    assert read(rss(f"{podcast}<description>d</description>")) == [
        {"content": "d", "contentSnippet": "d", "itunes": {"summary": "S", "image": "u", "episodeType": "full"}}
    ]


def test_atom_with_xhtml_a_base_and_a_video():
    feed = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="http://127.0.0.1/blog/"><entry>
    <source><title>Other</title><id>urn:other</id></source><link rel="edit" href="e"/><link href="a"/>
    <media:group><media:title>M</media:title><media:description>caption</media:description></media:group>
    <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>a &lt; b</p></div></content></entry></feed>"""
    assert read(feed.encode()) == [
        {"link": "http://127.0.0.1/blog/a", "content": "<p>a &lt; b</p>", "contentSnippet": "a < b"}
    ]


def test_rdf_items():
    feed = """<rdf:RDF xmlns="http://purl.org/rss/1.0/"><channel><title>T</title></channel><item rdf:about="urn:1">
    <title>A</title><dc:date>2030-01-07T09:00+09:00</dc:date></item></rdf:RDF> served in 3 ms"""
    dates = dict.fromkeys(("date", "dc:date"), "2030-01-07T09:00+09:00") | {"isoDate": "2030-01-07T00:00:00.000Z"}
    assert read(feed.encode()) == [{"title": "A", "guid": "urn:1", "rdf:about": "urn:1", **dates}]


@pytest.mark.parametrize(
    ("item", "field", "value"),
    [
        ("<link>http://127.0.0.1/?a=1&copy=2&amp;b=3</link>", "link", "http://127.0.0.1/?a=1&copy=2&b=3"),
        ("<title>caf&eacute; &#146;&#x1F600; 1 < 2\x0b &what;</title>", "title", "café \u2019😀 1 < 2 &what;"),
        ("<description><p>a<br>b <a href=x>c</a></description>", "content", "<p>a<br>b <a href=x>c</a>"),
        ("<description><![CDATA[&nbsp;</description>]]></description>", "content", "&nbsp;</description>"),
    ],
)
def test_what_is_not_quite_xml_loses_nothing(item, field, value):
    first, second = read(rss(item, "<title>B</title>"))
    assert (first[field], second) == (value, {"title": "B"})


async def poll(state, *items):
    async def send(request):
        return answer(rss(*items))

    async def resolve(template, indexes):
        return [trigger.parameters]

    trigger = Node(name="Feed", type=RssFeedTrigger.TYPE, parameters={"feedUrl": "http://127.0.0.1/"})
    context = SimpleNamespace(node=trigger, http=SimpleNamespace(send=send), resolve=resolve)
    return await RssFeedTrigger().poll(context, state)


async def test_a_cursor_of_0_1_0_neither_repeats_nor_loses_an_entry():
    ids_in_0_1_0 = {
        "<guid> g1 </guid>": "g1",
        "<link>u</link><title>A</title>": ["u", "A"],
        "<link>u</link><media:title>M</media:title><title>B</title>": ["u", "B"],
        "<link>u?a&amp;b;</link><title>B</title>": ["u?a&b", "B"],
        "<media:description>caption</media:description><description>d</description>": [None, "caption"],
        "<guid>cafÃ©</guid>": "café",
    }
    stored = {"feed": short_digest("http://127.0.0.1/"), "seen": list(map(short_digest, ids_in_0_1_0.values()))}
    _, state = await poll(stored)
    items, state = await poll(state, *ids_in_0_1_0, "<guid>late</guid>")
    assert items == [{"json": {"guid": "late"}}]
    items, state = await poll(state, "<guid>new</guid>", *ids_in_0_1_0, "<guid>late</guid>")
    assert items == [{"json": {"guid": "new"}}]
