"""Installs the peers, pinned, from their registries into a folder. What is there already is used again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

N8N = "2.41.1"
NODE = "24"
LIBRARIES = {
    "dbos": ("dbos==3.9.0", "aiohttp==3.14.5", "uvloop==0.24.0"),
    "pgqueuer": ("pgqueuer[asyncpg]==1.6.0", "uvloop==0.24.0"),
}


def python_with(library, folder):
    """The interpreter of an environment that holds this library alone. It is the Python that Onceward runs on."""
    home = folder / f"{library}-{sys.implementation.cache_tag}"
    python, requirements = home / "bin" / "python", LIBRARIES[library]
    pip = [python, "-m", "pip", "install", "--disable-pip-version-check", *requirements]
    _once(home, " ".join(requirements), [sys.executable, "-m", "venv", home], pip)
    return python


def n8n(folder):
    """The command, and the PATH on which it finds its Node.js."""
    home, path = folder / "n8n", f"{_node(folder)}{os.pathsep}{os.environ['PATH']}"
    # On Postgres it needs no native build.
    npm = ["npm", "install", "--prefix", home, "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"]
    _once(home, f"n8n {N8N}", [*npm, f"n8n@{N8N}"], PATH=path)
    return home / "node_modules" / ".bin" / "n8n", path


def _node(folder):
    if (node := shutil.which("node")) and subprocess.check_output([node, "-v"], text=True).startswith(f"v{NODE}."):
        return Path(node).parent
    home = folder / "node"
    conda = shutil.which("micromamba") or shutil.which("conda")
    if not (conda or home.exists()):
        raise SystemExit(f"n8n needs Node.js {NODE} on the PATH, or micromamba or conda to install it")
    _once(home, f"Node.js {NODE}", [conda, "create", "-y", "-p", home, "-c", "conda-forge", f"nodejs={NODE}"])
    return home / "bin"


def _once(home, what, *commands, **environment):
    receipt, log = home / "installed", home.with_suffix(".log")
    if receipt.exists() and receipt.read_text() == what:
        return
    print(f"Installing {what} into {home}", file=sys.stderr)
    home.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as out:
        for command in commands:
            if subprocess.call(command, stdout=out, stderr=out, env=os.environ | environment):
                raise SystemExit(f"{what} could not be installed:\n{log.read_text()[-2000:]}")
    receipt.write_text(what)
