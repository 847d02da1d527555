"""The part of GitHub's REST API that manages a repository's webhooks."""

from collections.abc import Mapping, Sequence

from engine.http import HttpClient, Request, Secrets
from engine.model.credentials import Credential
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json, parse_json
from engine.nodes.network.http_request.authentication import check_domain
from engine.nodes.network.http_request.calls import answer_of

_DEFAULT_SERVER = "https://api.github.com"
_HEADERS = {"accept": "application/vnd.github+json", "content-type": "application/json"}
_PAGE = 100
_MAX_PAGES = 50
_TIMEOUT_SECONDS = 30
_MAX_QUOTED_CHARACTERS = 500


class RepositoryHooks:
    """A hook is known by the URL that it calls, since its id may have been lost in a crash."""

    def __init__(self, http: HttpClient, credential: Credential, repository: str) -> None:
        server = credential.data.get("server", _DEFAULT_SERVER).strip().rstrip("/")
        self._http = http
        self._repository = repository
        self._url = f"{server}/repos/{repository}/hooks"
        self._secrets = Secrets(headers={"authorization": f"Bearer {credential.data['accessToken'].strip()}"})
        check_domain(credential, self._url)

    async def ensure(self, config: Mapping[str, str], events: Sequence[str]) -> None:
        """GitHub never shows a hook's secret, so one that is there is set anew."""
        hook = {"active": True, "events": events, "config": config}
        if found := await self._ids_of_hooks_to(config["url"]):
            await self._delete(found[1:])
            await self._request("PATCH", f"/{found[0]}", hook)
        else:
            await self._request("POST", "", {"name": "web", **hook})

    async def remove(self, url: str) -> None:
        await self._delete(await self._ids_of_hooks_to(url))

    async def _delete(self, hook_ids: Sequence[int]) -> None:
        for hook_id in hook_ids:
            await self._request("DELETE", f"/{hook_id}")

    async def _ids_of_hooks_to(self, url: str) -> list[int]:
        found: list[int] = []
        for page in range(1, _MAX_PAGES + 1):
            text = await self._request("GET", f"?per_page={_PAGE}&page={page}")
            try:
                hooks = parse_json(text)
                found += (int(hook["id"]) for hook in hooks if hook["config"].get("url") == url)
            except (ValueError, LookupError, TypeError):
                raise NodeError("the credential's server does not answer as GitHub's API does") from None
            if len(hooks) < _PAGE:
                return found
        raise NodeError(f"{self._repository} has more than {_PAGE * _MAX_PAGES:,} webhooks")

    async def _request(self, method: str, suffix: str, hook: Json = None) -> str:
        request: Request = {
            "method": method,
            "url": self._url + suffix,
            "headers": _HEADERS,
            "timeout": _TIMEOUT_SECONDS,
        }
        if hook:
            request["body"] = dump_json(hook)
        answer = answer_of(await self._http.send(request, self._secrets))
        text = answer.get("body", "")
        if answer["status"] // 100 == 2:
            return text
        quoted = (text.replace(hook["config"]["secret"], "[redacted]") if hook else text)[:_MAX_QUOTED_CHARACTERS]
        hint = "; it says so too if the token may not manage webhooks there" if answer["status"] == 404 else ""
        asked = f"{method} on the hooks of {self._repository}"
        raise NodeError(f"GitHub answered {answer['status']} to {asked}: {quoted}{hint}")
