"""Reads a database URL as libpq, providers and other drivers write it."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

APPLICATION = "onceward"

_URL = re.compile(
    r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://(?:(?P<login>[^/?]*)@)?(?P<hosts>[^/?]*)(?P<path>/[^?]*)?(?:\?(?P<query>.*))?"
)
_HOST = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<name>[^:]*))(?::(?P<port>.*))?")
# Postgres would take these for settings of its own, and refuse them. None has a bearing on safety.
_FOR_OTHER_DRIVERS = re.compile(
    r"keepalives\w*|tcp_user_timeout|sslsni|sslcompression|load_balance_hosts|fallback_application_name"
    r"|target_session_attrs|pgbouncer|pool_mode|connection_limit|pool_timeout|socket_timeout|schema|supa"
    r"|(prepared_)?statement_cache_size|uselibpqcompat"
)


class Host(NamedTuple):
    """What is missing comes from PGHOST and PGPORT, as for psql."""

    name: str | None
    port: int | None

    def __str__(self) -> str:
        return f"{self.name or 'the default host'}{f' port {self.port}' if self.port else ''}"


class DatabaseUrl(NamedTuple):
    hosts: list[Host]
    dsn: str  # all but the hosts, as asyncpg reads it
    connect_seconds: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`, whose message never quotes the URL: a password may be anywhere in a broken one."""
        url = _URL.fullmatch(text)
        if not url:
            raise ValueError("must look like postgresql://user:password@host:5432/database, without quotes")
        if "@" in (url["path"] or ""):
            raise ValueError("in a password, write / as %2F and ? as %3F")
        options = dict(parse_qsl(url["query"] or ""))
        options = {name: value for name, value in options.items() if not _FOR_OTHER_DRIVERS.fullmatch(name)}
        hosts = _hosts(options.pop("host", "") or url["hosts"], options.pop("port", ""))
        timeout = options.pop("connect_timeout", "0")
        if not timeout.isdecimal():
            raise ValueError("connect_timeout must be a whole number of seconds")
        _settle_tls(options)
        options["application_name"] = f"{APPLICATION} {options.get('application_name', '')}".strip()
        login = ":".join(quote(unquote(part), safe="") for part in (url["login"] or "").split(":", 1))
        return cls(hosts, f"postgresql://{login}@{url['path'] or ''}?{urlencode(options)}", int(timeout) or None)


def _hosts(listed: str, listed_ports: str) -> list[Host]:
    addresses, ports = listed.split(","), listed_ports.split(",")
    if len(ports) not in (1, len(addresses)):
        raise ValueError("port must list one port, or one for each host")
    hosts = []
    for address, default_port in zip(addresses, ports * len(addresses), strict=False):
        host = _HOST.fullmatch(address)
        port = (host and host["port"]) or default_port
        if not host or (port and not (port.isdecimal() and 0 < int(port) < 2**16)):
            raise ValueError("a port is not a number up to 65535; in a password, write / as %2F and ? as %3F")
        hosts.append(Host(unquote(host["bracketed"] or host["name"]) or None, int(port) if port else None))
    return hosts


def _settle_tls(options: dict[str, str]) -> None:
    if options.pop("gssencmode", "") == "require":
        raise ValueError("gssencmode=require is not supported; use sslmode=verify-full")
    if given := options.pop("ssl", ""):
        options.setdefault("sslmode", {"true": "verify-full", "false": "disable"}.get(given, given))
    trusts_system = options.get("sslrootcert") == "system"
    # asyncpg cannot bind the channel. Checking the certificate shuts out the same man in the middle.
    if options.pop("channel_binding", "") == "require" or trusts_system:
        options["sslmode"] = "verify-full"
    has_roots = "sslrootcert" in options or "PGSSLROOTCERT" in os.environ or _has_personal_roots()
    wants_system = trusts_system or (options.get("sslmode") == "verify-full" and not has_roots)
    if wants_system:
        paths = ssl.get_default_verify_paths()
        options["sslrootcert"] = paths.cafile or paths.openssl_cafile
    for name in ("sslrootcert", "sslcert", "sslkey", "sslcrl"):
        if name in options and not os.access(options[name], os.R_OK):
            raise ValueError(f"{name}: cannot read {options[name]}")


def _has_personal_roots() -> bool:
    return os.access(Path(os.environ.get("HOME", "/"), ".postgresql", "root.crt"), os.R_OK)
