"""Fetches the JavaScript libraries that the sandbox loads, at the versions and checksums in its `deno.lock`.

Hatchling runs this for every build. `python hatch_build.py` does the same for a checkout that is not installed.
"""

import os
import shutil
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SANDBOX = Path(__file__).parent / "engine/sandbox"
LIBRARIES = SANDBOX / "js/libraries"
MANIFEST = SANDBOX / "npm"
FILES = {
    "acorn/dist/acorn.mjs": "acorn.js",
    "acorn/LICENSE": "acorn.LICENSE",
    "jmespath/jmespath.js": "jmespath.js",
    "jmespath/LICENSE": "jmespath.LICENSE",
    "luxon/build/es6/luxon.mjs": "luxon.js",
    "luxon/LICENSE.md": "luxon.LICENSE",
    "transliteration/dist/browser/bundle.umd.min.js": "transliteration.js",
    "transliteration/LICENSE.txt": "transliteration.LICENSE",
}


def fetch_libraries() -> None:
    """Does nothing when they are there already, as in a source distribution."""
    lock, fetched = MANIFEST / "deno.lock", LIBRARIES / "fetched.lock"
    complete = all((LIBRARIES / name).exists() for name in [*FILES.values(), fetched.name])
    if complete and fetched.read_bytes() == lock.read_bytes():
        return
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(MANIFEST, scratch, dirs_exist_ok=True)
        environment = {"DENO_TLS_CA_STORE": "system,mozilla", "DENO_NO_UPDATE_CHECK": "1", **os.environ}
        subprocess.run([_deno(), "install", "--frozen", "--quiet"], cwd=scratch, env=environment, check=True)
        LIBRARIES.mkdir(exist_ok=True)
        for source, name in FILES.items():
            shutil.copyfile(Path(scratch, "node_modules", source), LIBRARIES / name)
    shutil.copyfile(lock, fetched)


def _deno() -> Path:
    """`deno.find_deno_bin` does not look in the isolated environment where pip puts build requirements."""
    (program,) = (file for file in metadata.files("deno") or () if file.name in ("deno", "deno.exe"))
    return Path(program.locate())


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fetch_libraries()
        if (self.target_name, version) == ("wheel", "standard"):  # an editable install finds it in the checkout
            build_data["force_include"]["onceward_server.py"] = "__init__.py"


if __name__ == "__main__":
    fetch_libraries()
