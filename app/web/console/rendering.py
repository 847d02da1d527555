"""The templates, and what they may call."""

import hashlib
import re
from datetime import UTC
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.platform.fields import read_time
from app.web.console.links import link
from app.web.console.views import wording
from engine.history.derived import without_resume_signatures

STATIC = Path(__file__).with_name("static")

# HTML cannot hold some of these, and the others would reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASSETS = {file.name: hashlib.sha256(file.read_bytes()).hexdigest()[:12] for file in STATIC.iterdir()}


def render(template: str, **values: object) -> bytes:
    page = without_resume_signatures(_TEMPLATES.get_template(template).render(values))
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", page).encode()


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"link": link, "asset": lambda name: link(f"/static/{name}", v=_ASSETS[name]), "words": wording}
_TEMPLATES.filters |= {"instant": lambda text: read_time(text).astimezone(UTC), "exactly": wording.exactly}
_TEMPLATES.filters |= {"duration": wording.duration, "counted": wording.counted, "number": "{:,}".format}
for _name in _TEMPLATES.list_templates():  # now, so that no page has to wait for it
    _TEMPLATES.get_template(_name)
