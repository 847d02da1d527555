"""Where the server is."""

import os
from dataclasses import dataclass, field
from typing import Self

DEFAULT_URL = "http://127.0.0.1:5678"


@dataclass(frozen=True)
class Address:
    url: str
    api_key: str = field(repr=False)

    @classmethod
    def of(cls, url: str | None, api_key: str | None) -> Self:
        """What is not given comes from the environment."""
        url = (url or os.environ.get("ONCEWARD_URL") or DEFAULT_URL).strip().rstrip("/").removesuffix("/api/v1")
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"the server's URL must begin with http:// or https://, as in {DEFAULT_URL}")
        if not (api_key := (api_key or os.environ.get("ONCEWARD_API_KEY", "")).strip()):
            raise ValueError("set ONCEWARD_API_KEY to an API key of the server")
        return cls(url, api_key)

    @property
    def api(self) -> str:
        return f"{self.url}/api/v1"

    @property
    def headers(self) -> dict[str, str]:
        return {"X-N8N-API-KEY": self.api_key}
