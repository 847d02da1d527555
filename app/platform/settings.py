"""Settings, from environment variables that start with ONCEWARD_."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.platform.errors import BadInput
from engine.history.limits import Limits
from engine.http.client import DEFAULT_MAX_RESPONSE_BYTES
from engine.model.zones import zone_name
from engine.run.check import is_timezone
from engine.sandbox import ScriptLimits
from scheduler.blobs import DEFAULT_THRESHOLD
from scheduler.database.url import DatabaseUrl

_PREFIX = "ONCEWARD_"
_LISTED = BeforeValidator(lambda given: given.replace(",", " ").split() if isinstance(given, str) else given)
_UNITS = ("seconds", "minutes", "hours", "days")


def _age(given: object) -> object:
    """A bare number is refused, and so is `m`: a wrong guess at the unit would remove data."""
    if not isinstance(given, str):
        return given
    match = re.fullmatch(r"([0-9]{1,5}) ?(s|seconds?|min|minutes?|h|hours?|d|days?)", given.strip().lower())
    if not match:
        raise ValueError("must be a number of up to five digits and a unit, as in 30s, 90min, 12h or 7d")
    unit = next(name for name in _UNITS if name.startswith(match[2]))
    return timedelta(**{unit: int(match[1])})


Age = Annotated[timedelta, BeforeValidator(_age)]


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "onceward"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, str_strip_whitespace=True)

    database_url: str = Field(default="", repr=False)
    database_pool_size: int = Field(default=10, ge=2)
    data_dir: Path = Field(default_factory=_default_data_dir)
    api_key: SecretStr | None = None
    encryption_key: SecretStr | None = None
    old_encryption_keys: Annotated[tuple[SecretStr, ...], NoDecode, _LISTED] = ()
    public_url: str = Field(default="", pattern=r"^(https?://.+)?$")
    timezone: str = "UTC"
    lease_seconds: float = Field(default=15, ge=0.5, le=3600)
    claim_ahead_seconds: float = Field(default=0.5, ge=0, le=10)
    worker_slots: int = Field(default=500, ge=1)
    worker_data_bytes: int = Field(default=96 * 2**20, ge=2**20)
    drain_seconds: float = Field(default=0, ge=0, le=3600)
    shutdown_seconds: float = Field(default=20, ge=0, le=86400)
    poll_timeout_seconds: float = Field(default=45, gt=0)
    webhook_timeout_seconds: float = Field(default=300, gt=0)
    request_timeout_seconds: float = Field(default=60, ge=0.1)
    max_callers: int = Field(default=10_000, ge=1)
    max_backlog: int = Field(default=100_000, ge=1, le=10**9)
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    max_body_bytes: int = Field(default=16 * 2**20, ge=1)
    max_response_bytes: int = Field(default=DEFAULT_MAX_RESPONSE_BYTES, ge=1)
    code_seconds: float = Field(default=ScriptLimits.seconds, gt=0, le=86400)
    code_timer_seconds: float = Field(default=ScriptLimits.timer_seconds, gt=0)
    code_memory_megabytes: int = Field(default=ScriptLimits.memory_megabytes, ge=128)
    env_allow: Annotated[tuple[str, ...], NoDecode, _LISTED] = ()
    outgoing_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    outgoing_deny: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    retain_succeeded: Age = timedelta(days=7)
    retain_failed: Age = timedelta(days=30)
    retain_history: Annotated[Age, Field(ge=timedelta(days=1))] = timedelta(days=30)
    blob_threshold: int = Field(default=DEFAULT_THRESHOLD, ge=1024)
    blob_store: str = Field(default="", pattern=r"^(/.*|s3://[^/]+(/.*)?)?$")
    blob_s3_endpoint: str = Field(default="", pattern=r"^(https?://.+)?$")
    blob_s3_region: str = "us-east-1"
    blob_s3_access_key_id: str = ""
    blob_s3_secret_access_key: SecretStr = SecretStr("")
    max_items: int = Field(default=Limits.max_items, ge=1)
    max_output_bytes: int = Field(default=Limits.max_output_bytes, ge=1)
    max_execution_bytes: int = Field(default=Limits.max_execution_bytes, ge=1)
    max_static_data_bytes: int = Field(default=Limits.max_static_data_bytes, ge=1)
    max_node_runs: int = Field(default=Limits.max_node_runs, ge=1)
    max_events: int = Field(default=Limits.max_events, ge=1)
    max_depth: int = Field(default=Limits.max_depth, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def script_limits(self) -> ScriptLimits:
        return ScriptLimits(self.code_seconds, self.code_memory_megabytes, timer_seconds=self.code_timer_seconds)

    @property
    def limits(self) -> Limits:
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})

    @property
    def workflow_environment(self) -> dict[str, str | None]:
        return {name: os.environ.get(name) for name in self.env_allow}

    @field_validator("database_url")
    @classmethod
    def _readable(cls, url: str) -> str:
        if url:
            DatabaseUrl.parse(url)
        return url

    @field_validator("public_url")
    @classmethod
    def _ready_for_a_path(cls, url: str) -> str:
        return url.rstrip("/")

    @field_validator("env_allow")
    @classmethod
    def _not_our_own(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not re.fullmatch(r"\w+", name):
                raise ValueError(f'"{name}" is not the whole name of a variable')
            if name.upper().startswith(_PREFIX):
                raise ValueError(f"{name} is a setting of the server, which workflows may not read")
        return names

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if not is_timezone(zone_name(name)):
            raise ValueError(f'"{name}" is not an IANA time zone')
        return zone_name(name)

    @field_validator("encryption_key")
    @classmethod
    def _of_32_bytes(cls, key: SecretStr | None) -> SecretStr | None:
        with suppress(ValueError):
            if key is None or len(base64.b64decode(key.get_secret_value(), validate=True)) == 32:
                return key
        raise ValueError("must be 32 bytes in base64, as from `openssl rand -base64 32`")

    @field_validator("old_encryption_keys")
    @classmethod
    def _each_of_32_bytes(cls, keys: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        for key in keys:
            cls._of_32_bytes(key)
        return keys


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (f"{_PREFIX}{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise BadInput("\n".join(problems)) from None
