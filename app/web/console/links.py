"""The addresses of the console's pages."""

from urllib.parse import quote, urlencode

ROOT = "/console"
SIGNED_IN = "/signed-in"


def link(path: str = "", **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True, errors="replace")
    return ROOT + quote(path.rstrip("/")) + (f"?{given}" if given else "")
