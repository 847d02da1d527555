"""The entry point of the `onceward` command.

The server's packages have common names, such as `app` and `sql`. They are always next to this file: at the root of a
checkout, or inside `onceward_server/`, whose `__init__.py` this file becomes in the wheel. Searching that folder first
keeps a user's own `app.py` from being imported in their place.
"""

import sys
from pathlib import Path


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parent))
    from app.__main__ import main as run

    run()
