"""The document as one page. It runs no script and loads nothing, and its policy holds the browser to that."""

import base64
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from engine.model.values import Json

_STYLE = resources.files(__package__).joinpath("templates/style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'; form-action 'none'"
)


def render(document: dict[str, Json]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    operations = [
        {"method": method, "path": path, "tag": operation["tags"][0], **operation}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    return templates.get_template("page.html").render(document, operations=operations, style=Markup(_STYLE))
