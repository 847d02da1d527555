"""Which server a credential is for, and so what the process that uses it may reach."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from engine.hosting import mongodb
from engine.http import AddressGuard
from engine.model.conversion import as_text
from engine.model.credentials import Credential
from engine.model.errors import NodeError, Unsupported
from engine.model.values import Json
from engine.packages.catalog import installed
from engine.packages.process import Reach, Server

_HOST_FIELDS = {"amqp": "hostname", "ldap": "hostname", "microsoftSql": "server", "rabbitmq": "hostname"}


class Access(NamedTuple):
    data: dict[str, Json]  # the credential's, as the package is to get it
    reach: Reach
    secrets: list[str]  # besides the fields that are secret as a whole


async def access_with(credential: Credential, guard: AddressGuard) -> Access:
    """Raises NodeError unless the guard permits an address of each server."""
    data, secrets = _with_defaults(credential), []
    if data.get("sshTunnel"):
        raise Unsupported(f'the credential "{credential.name}" uses an SSH tunnel, which is not supported')
    try:
        if credential.type == "mongoDb":
            address = await mongodb.address_of(data)
            data |= {"configurationType": "connectionString", "connectionString": str(address)}
            named, secrets = address.servers, [address.password, unquote(address.password)]
        else:
            field = _HOST_FIELDS.get(credential.type, "host")
            data[field] = as_text(data.get(field)).strip()
            named = [(data[field], int(data["port"]))]
    except ValueError:  # its message may quote the credential
        raise NodeError(f'the credential "{credential.name}" does not name a server and a port') from None
    if "Proc-Type: 4,ENCRYPTED" in as_text(data.get("privateKey")):
        data |= {"privateKey": _decrypted(data["privateKey"], as_text(data["passphrase"])), "passphrase": ""}
    # An FTP server chooses another port for each transfer.
    servers = [await _checked(guard, host, port, any_port=credential.type == "ftp") for host, port in named]
    return Access(data, tuple(sorted(servers)), secrets)


def _with_defaults(credential: Credential) -> dict[str, Json]:
    described = installed().credential_types[credential.type].properties
    defaults = {each["name"]: each.get("default") for each in described}
    return {**defaults, **(_mqtt_defaults(credential.data) if credential.type == "mqtt" else {}), **credential.data}


def _mqtt_defaults(data: Mapping[str, Json]) -> dict[str, Json]:
    """Those of our MQTT Trigger, which shares the credential."""
    secure = bool(data.get("ssl") or data.get("protocol") == "mqtts")
    return {"protocol": "mqtts" if secure else "mqtt", "port": 8883 if secure else 1883, "rejectUnauthorized": True}


def _decrypted(key: str, passphrase: str) -> str:
    """The SSH driver leaves padding on a key that it decrypts from this old format, and Deno refuses that."""
    try:
        read = load_pem_private_key(key.strip().encode(), passphrase.encode())
    except (ValueError, TypeError):
        raise NodeError("the private key cannot be read with that passphrase") from None
    return read.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()


async def _checked(guard: AddressGuard, host: str, port: int, any_port: bool) -> Server:
    try:
        if not (host and 0 < port < 2**16):
            raise ValueError("it needs a host, and a port from 1 to 65535")
        addresses = await guard.addresses_of(host)
    except (OSError, ValueError) as error:
        raise NodeError(f"cannot connect to {host}:{port}: {error}") from None
    return Server(host.lower(), 0 if any_port else port, tuple(sorted(addresses)))
