"""What a user asks to install."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import engine.packages
from app.platform.errors import BadInput
from engine.packages.catalog import NPM_NAMES, SERVICES

LOCKS = Path(engine.packages.__file__).parent / "locks"
# The host calls their internals, which change from release to release.
N8N_VERSION: str = json.loads((LOCKS / SERVICES / "package.json").read_bytes())["dependencies"][NPM_NAMES[SERVICES]]

# Neither a URL, a path nor a range, so that what is installed can be pinned.
_NAME = re.compile(r"((?:@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*)(?:@(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?|latest))?")
_OWN_NAMES = {npm_name: name for name, npm_name in NPM_NAMES.items()}


class Wanted(NamedTuple):
    name: str
    version: str | None

    @classmethod
    def parse(cls, text: str) -> "Wanted":
        if not (match := _NAME.fullmatch(text.strip())):
            raise BadInput(f'"{text}" is neither the name of an npm package, nor NAME@VERSION with an exact version')
        name, version = _OWN_NAMES.get(match[1], match[1]), match[2]
        if name in NPM_NAMES and version not in (None, N8N_VERSION):
            raise BadInput(f"{name}@{version} is not supported: this release runs only version {N8N_VERSION}")
        return cls(name, version)
