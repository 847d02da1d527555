"""Between HTML and plain text. Anyone can send a mail, so each takes linear time, which `html.parser` does not."""

import html
import re

_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(style|script|title)\b.*?(?:</\1\s*>|\Z)|<(/?[a-z!?][^<>]*)>", re.IGNORECASE | re.DOTALL
)
_NAME = re.compile(r"/?\w*")
_HREF = re.compile(r"""\shref\s*=\s*["']?([^\s"']*)""", re.IGNORECASE)
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "ul", "ol", "blockquote", "pre", "hr"}
_LINES = {"div", "tr", "li", "dt", "dd"}
_LINK = re.compile(r"""(https?://[^\s<>"\[\]]*[^\s<>"\[\].,;:!?)'])""")


def text_of_html(source: str) -> str:
    """A link's address follows its text, in square brackets."""
    pieces, target, position = [], "", 0
    for markup in _MARKUP.finditer(source):
        pieces.append(_words(source[position : markup.start()]))
        position, tag = markup.end(), markup[2] or ""
        name = _NAME.findall(tag)[0].lower()
        if name == "a":
            target = html.unescape(href[1]) if (href := _HREF.search(tag)) else ""
        elif name == "/a" and target:
            pieces.append("" if target.startswith("#") else f" [{target.removeprefix('mailto:')}]")
            target = ""
        elif name == "br" or name.lstrip("/") in _PARAGRAPHS:
            pieces.append("\n" if name == "br" else "\n\n")
        elif name.lstrip("/") in _LINES:
            pieces.append("\r")  # any number of these make one break
        elif name in ("td", "th"):
            pieces.append(" ")
    text = re.sub(r"\r[\r ]*", "\n", "".join([*pieces, _words(source[position:])]))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.split("\n"))).strip()


def _words(source: str) -> str:
    return re.sub(r"\s+", " ", html.unescape(re.sub(r"&#\d{9,}", "", source)))


def html_of_text(text: str) -> str:
    pieces = [html.escape(each) for each in _LINK.split(text.strip())]
    pieces[1::2] = [f'<a href="{each}">{each}</a>' for each in pieces[1::2]]
    lines = "\n".join(line.rstrip() for line in "".join(pieces).split("\n"))
    return "<p>" + re.sub(r"\n\n+", "</p><p>", lines).replace("\n", "<br/>") + "</p>"
