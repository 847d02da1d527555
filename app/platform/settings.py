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
from engine.packages.process import HostLimits
from engine.run.check import is_timezone
from engine.sandbox import ScriptLimits
from scheduler.blobs import DEFAULT_THRESHOLD
from scheduler.database.url import DatabaseUrl

_PREFIX = "ONCEWARD_"
_LISTED = BeforeValidator(lambda given: given.replace(",", " ").split() if isinstance(given, str) else given)
_BY_COMMAS = BeforeValidator(lambda given: re.findall(r"[^,\s][^,]*", given) if isinstance(given, str) else given)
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
    """Each field's docstring is its row in docs/reference/settings.md."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    database_url: str = Field(default="", repr=False)
    """The URL of Postgres. Without it, Onceward runs its own embedded Postgres."""
    database_pool_size: int = Field(default=10, ge=2)
    """The connections in an instance's pool. An instance holds two more outside it. With `--processes`, the processes
    [divide it](processes.md#database-connections)."""
    data_dir: Path = Field(default_factory=_default_data_dir)
    """Where the embedded Postgres keeps its data and the generated keys. By default it is `onceward` in
    `$XDG_DATA_HOME`, or `~/.local/share/onceward`."""
    api_key: SecretStr | None = None
    """An admin's API key named `default`. With the embedded Postgres, one is generated into `api-key` in the data
    directory."""
    encryption_key: SecretStr | None = None
    """The key for credentials, as 32 bytes in base64. With the embedded Postgres, one is generated into
    `encryption-key` in the data directory."""
    old_encryption_keys: Annotated[tuple[SecretStr, ...], NoDecode, _LISTED] = ()
    """Further keys that only decrypt, for use while the key is being changed."""
    public_url: str = Field(default="", pattern=r"^(https?://.+)?$")
    """How callers reach the server, by default the address it listens on. Webhook, resume and hook URLs begin with
    it."""
    timezone: str = "UTC"
    """The time zone of workflows that name none, and of times in commands and the console."""
    error_workflow: str = Field(default="", pattern=r"^[A-Za-z0-9_-]{0,64}$")
    """The id of the [error workflow](alerts.md) of workflows and schedules that name none."""
    metrics_jobs: Annotated[tuple[str, ...], NoDecode, _BY_COMMAS, Field(max_length=100)] = ()
    """Up to 100 schedules or scheduled workflows, with commas between their names or ids, that get
    [metrics of their own](alerts.md#metrics-for-single-jobs)."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """How much is logged: `debug`, `info`, `warning` or `error`. Lines go to standard error, as JSON unless that is a
    terminal. `debug` adds one for each webhook execution."""
    lease_seconds: float = Field(default=15, ge=0.5, le=3600)
    """How long a dead instance keeps its work."""
    claim_ahead_seconds: float = Field(default=0.5, ge=0, le=10)
    """How early runs are claimed and prepared, plus a second for each thousand that are nearly due. If the instance
    dies, they wait for its lease."""
    worker_slots: int = Field(default=500, ge=1)
    """How many executions an instance runs at once. One that only waits takes no slot."""
    worker_data_bytes: int = Field(default=96 * 2**20, ge=2**20)
    """The budget for the JSON of the executions in an instance's memory. Further executions wait in the log."""
    drain_seconds: float = Field(default=0, ge=0, le=3600)
    """How long an instance keeps working after SIGTERM while it fails readiness. Use about 5 behind a proxy. A second
    signal cuts it short."""
    shutdown_seconds: float = Field(default=20, ge=0, le=86400)
    """How long calls in flight may take to finish after the drain."""
    poll_timeout_seconds: float = Field(default=45, gt=0)
    """A trigger's poll fails if it takes longer."""
    webhook_timeout_seconds: float = Field(default=300, gt=0)
    """How long a caller waits for its answer. It then gets 504, and the execution continues."""
    request_timeout_seconds: float = Field(default=60, ge=0.1)
    """The time for a request's headers to arrive, again for its body, and for a client that has stopped reading."""
    max_callers: int = Field(default=10_000, ge=1)
    """How many webhook calls an instance holds at once."""
    max_backlog: int = Field(default=100_000, ge=1, le=10**9)
    """How many of a workflow's executions may wait for a worker, or behind its limits, before its calls are refused."""
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    """The addresses and ranges of the proxies whose `X-Forwarded-For` is believed."""
    max_body_bytes: int = Field(default=16 * 2**20, ge=1)
    """The largest body that a webhook, a form or the API accepts."""
    max_response_bytes: int = Field(default=DEFAULT_MAX_RESPONSE_BYTES, ge=1)
    """The largest answer to an outgoing call, after decompression."""
    outgoing_deny: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    """Addresses and ranges that workflows may not call."""
    outgoing_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, _LISTED] = ()
    """Addresses and ranges that workflows may call although a wider range is refused."""
    code_seconds: float = Field(default=ScriptLimits.seconds, gt=0, le=86400)
    """How long a script may run, for all items together."""
    code_timer_seconds: float = Field(default=ScriptLimits.timer_seconds, gt=0)
    """How long a script may wait for timers while it has no call in flight."""
    code_memory_megabytes: int = Field(default=ScriptLimits.memory_megabytes, ge=128)
    """The memory of a process that runs scripts, including typed arrays."""
    env_allow: Annotated[tuple[str, ...], NoDecode, _LISTED] = ()
    """The environment variables that `$env` can read. What a workflow does with them is logged, so keep secrets in
    credentials."""
    packages_dir: Path | None = None
    """Where [node packages](packages.md) are installed. By default it is `packages` in the data directory."""
    package_seconds: float = Field(default=HostLimits.seconds, gt=0, le=86400)
    """How long a packaged node may work or pause between two of its requests."""
    package_memory_megabytes: int = Field(default=HostLimits.memory_megabytes, ge=512)
    """The memory of a process that runs packaged nodes."""
    message_lifetime: Annotated[Age, Field(ge=timedelta(seconds=1))] = timedelta(days=7)
    """How long a message waits for an execution to take it."""
    retain_succeeded: Age = timedelta(days=7)
    """How long successful executions, messages and the runs of schedules are kept after their end."""
    retain_failed: Age = timedelta(days=30)
    """How long failed and cancelled executions, and refused requests from SQL, are kept after their end."""
    retain_history: Annotated[Age, Field(ge=timedelta(days=1))] = timedelta(days=30)
    """How long finished schedules, deleted workflows, and the events of workflows, schedules and credentials are
    kept."""
    blob_threshold: int = Field(default=DEFAULT_THRESHOLD, ge=1024)
    """An event's data becomes a blob if its JSON has more characters than this."""
    blob_store: str = Field(default="", pattern=r"^(/.*|s3://[^/]+(/.*)?)?$")
    """Where new blobs go instead of Postgres: `s3://bucket/prefix`, or an existing directory that every instance
    reaches by this absolute path."""
    blob_s3_endpoint: str = Field(default="", pattern=r"^(https?://.+)?$")
    """The URL of the S3-compatible store."""
    blob_s3_region: str = "us-east-1"
    """The region of that store."""
    blob_s3_access_key_id: str = ""
    """The id of the access key for that store."""
    blob_s3_secret_access_key: SecretStr = SecretStr("")
    """The secret of that access key."""
    max_items: int = Field(default=Limits.max_items, ge=1)
    """The most items that one node run may give."""
    max_output_bytes: int = Field(default=Limits.max_output_bytes, ge=1)
    """The most JSON that one node run may give, including files."""
    max_execution_bytes: int = Field(default=Limits.max_execution_bytes, ge=1)
    """The most that an execution's outputs, calls and sub-workflow results may hold together."""
    max_static_data_bytes: int = Field(default=Limits.max_static_data_bytes, ge=1)
    """The largest static data of one workflow or node."""
    max_node_runs: int = Field(default=Limits.max_node_runs, ge=1)
    """The most node runs in an execution."""
    max_events: int = Field(default=Limits.max_events, ge=1)
    """The most events in an execution. A call takes two."""
    max_depth: int = Field(default=Limits.max_depth, ge=1)
    """How deeply sub-workflows may nest. Past it, every parent that waits fails too."""

    @property
    def script_limits(self) -> ScriptLimits:
        return ScriptLimits(self.code_seconds, self.code_memory_megabytes, timer_seconds=self.code_timer_seconds)

    @property
    def host_limits(self) -> HostLimits:
        return HostLimits(self.package_seconds, self.package_memory_megabytes)

    @property
    def packages_directory(self) -> Path:
        return self.packages_dir or self.data_dir / "packages"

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

    @field_validator("data_dir", "packages_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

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
