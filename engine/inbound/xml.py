"""XML in the shape that n8n gives it: names in lower case, attributes under `$`, and text beside them under `_`."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from engine.model.values import MAX_NESTING, Json

_MAX_DEPTH = MAX_NESTING // 2  # an element that repeats takes two levels of JSON
_SPACES = re.compile(r"\s{2,}")


@dataclass(slots=True)
class _Element:
    attributes: dict[str, str]
    texts: list[str] = field(default_factory=list)
    children: dict[str, list[Json]] = field(default_factory=dict)

    def value(self) -> Json:
        whole = "".join(self.texts)
        text = _SPACES.sub(" ", whole.strip())
        if not (self.attributes or self.children):
            return text or whole
        own = {name: each for name, each in (("_", text), ("$", self.attributes)) if each}
        return own | {name: each[0] if len(each) == 1 else each for name, each in self.children.items()}


def parse_xml(document: str) -> Json:
    """Raises ValueError."""
    path = [_Element({})]

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(path) > _MAX_DEPTH:
            raise ValueError(f"elements are nested more than {_MAX_DEPTH} levels deep")
        path.append(_Element(attributes))

    def end(name: str) -> None:
        value = path.pop().value()
        path[-1].children.setdefault(name.lower(), []).append(value)

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: path[-1].texts.append(text)
    parser.StartDoctypeDeclHandler = _refuse_declarations
    parser.SkippedEntityHandler = _refuse_entity
    try:
        parser.Parse(document.lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return path[0].value()


def _refuse_declarations(name: str, system_id: str | None, public_id: str | None, has_declarations: bool) -> None:
    """Entities and default attributes both let a small document stand for a huge one."""
    if has_declarations:
        raise ValueError("a DOCTYPE may not declare entities or anything else")


def _refuse_entity(name: str, is_parameter: bool) -> None:
    raise ValueError(f"the entity &{name[:100]}; is not defined")
