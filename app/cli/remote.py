"""For the commands that work over the API, and so need no access to the database."""

import json
import os

import aiohttp
import uvloop

from app.platform.errors import BadInput, Refusal
from app.platform.settings import read_settings
from engine.model.values import Json, dump_json

_DEFAULT_URL = "http://127.0.0.1:5678"
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=30)


def named_url() -> str:
    return os.environ.get("ONCEWARD_URL", "").strip().rstrip("/").removesuffix("/api/v1")


def post(path: str, body: Json = None) -> Json:
    """Raises the server's refusal."""
    return uvloop.run(_post(named_url() or _DEFAULT_URL, path, body or {}))


async def _post(url: str, path: str, body: Json) -> Json:
    if not url.lower().startswith(("http://", "https://")):
        raise BadInput("ONCEWARD_URL: must begin with http:// or https://")
    headers = {"x-n8n-api-key": _key(), "content-type": "application/json"}
    try:
        async with (
            aiohttp.ClientSession(headers=headers, timeout=_TIMEOUT, trust_env=True) as session,
            # A redirect would take the key to another host.
            session.post(f"{url}/api/v1{path}", data=dump_json(body), allow_redirects=False) as answer,
        ):
            content = await answer.read()
    except (aiohttp.ClientConnectorError, aiohttp.InvalidURL) as error:
        raise Refusal(f"the server cannot be reached; check ONCEWARD_URL: {error}") from None
    except (aiohttp.ClientError, TimeoutError):
        raise Refusal("the server did not answer, so it may or may not have made the change") from None
    try:
        answered = json.loads(content)
        if answer.status == 200:
            return answered
        raise Refusal(answered["message"])
    except (ValueError, KeyError, TypeError):
        raise Refusal(f"the answer was {answer.status} {answer.reason}, not Onceward's; check ONCEWARD_URL") from None


def _key() -> str:
    """The key that a server here has generated goes only to the default address."""
    settings = read_settings()
    if settings.api_key:
        return settings.api_key.get_secret_value().strip()
    if not named_url() and (generated := settings.data_dir / "api-key").is_file():
        return generated.read_text().strip()
    raise BadInput("set ONCEWARD_API_KEY to a key with the role developer, and ONCEWARD_URL to the server")
