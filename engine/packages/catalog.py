"""What is installed. The installer writes all that is read here, and no package's code runs for it.

`installed.json` names a *tree* for each package: a directory with its `node_modules` and an `index`. It is replaced in
one step, so a reader sees either the old state or the new.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from engine.model.errors import Unsupported
from engine.model.values import Json, unpack_json

MANIFEST = "installed.json"
SERVICES, AI = "n8n", "n8n-ai"
NPM_NAMES = {SERVICES: "n8n-nodes-base", AI: "@n8n/n8n-nodes-langchain"}
REFRESH_SECONDS = 1  # within which a running process notices a change


class Package(NamedTuple):
    version: str
    licence: str
    tree: str


@dataclass(frozen=True)
class Version:
    """Versions of a node type that share their code."""

    numbers: Sequence[float]
    methods: Sequence[str]  # those that it has of execute, poll, trigger, webhook, webhookMethods and supplyData
    description: Mapping[str, Json]  # as the package has it


@dataclass(frozen=True, eq=False)
class PackagedType:
    name: str
    package: str
    title: str
    summary: str
    icon: Path | None
    details: Path

    @cached_property
    def versions(self) -> Sequence[Version]:
        return [Version(**each) for each in unpack_json(self.details.read_bytes())]


@dataclass(frozen=True)
class CredentialType:
    name: str
    package: str
    title: str
    parents: Sequence[str]  # the nearest first
    signs: bool  # it says how to add itself to a request
    details: Path

    @cached_property
    def properties(self) -> Sequence[Mapping[str, Json]]:
        """As the package describes them, together with its parents'."""
        return list(unpack_json(self.details.read_bytes()))


@dataclass(frozen=True, eq=False)
class Installation:
    directory: Path = Path()
    packages: Mapping[str, Package] = field(default_factory=dict)

    @classmethod
    def read(cls, directory: Path) -> "Installation":
        try:
            listed = unpack_json((directory / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            listed = {}
        return cls(directory, {name: Package(**each) for name, each in listed.items()})

    @cached_property
    def trees(self) -> Sequence[Path]:
        """That of n8n's own packages is the first."""
        names = sorted(self.packages, key=lambda name: name != SERVICES)
        return list(dict.fromkeys(self.directory / self.packages[name].tree for name in names))

    @cached_property
    def node_types(self) -> Mapping[str, PackagedType]:
        return {
            name: PackagedType(name, each["package"], each["title"], each["summary"], icon, details)
            for name, each, tree, details in self._indexed("nodes")
            for icon in [each["icon"] and tree / each["icon"]]
        }

    @cached_property
    def credential_types(self) -> Mapping[str, CredentialType]:
        return {
            name: CredentialType(name, each["package"], each["title"], each["parents"], each["signs"], details)
            for name, each, _, details in self._indexed("credentials")
        }

    def _indexed(self, kind: str) -> list[tuple[str, Json, Path, Path]]:
        """The last of a name wins, so no other package can replace one of n8n's."""
        return [
            (name, each, tree, details_file(tree, kind, name))
            for tree in reversed(self.trees)
            for name, each in unpack_json(index_file(tree).read_bytes())[kind].items()
            if each["package"] in self.packages
        ]


def index_file(tree: Path) -> Path:
    return tree / "index" / "types.json"


def details_file(tree: Path, kind: str, name: str) -> Path:
    return tree / "index" / kind / f"{quote(name, safe='')}.json"


def package_of(node_type: str) -> str:
    """The name under which the package that would have this type is installed."""
    npm_name = node_type.rpartition(".")[0]
    return next((name for name, each in NPM_NAMES.items() if each == npm_name), npm_name)


def install_command(package: str) -> str:
    return f"`onceward packages install {package}`"


class MissingPackage(Unsupported):
    def __init__(self, what: str, package: str, hint: str = "") -> None:
        super().__init__(f"{what} until you run {install_command(package)}{hint}")
        self.package = package


class _Current:
    """Node types are looked up from everywhere, so the process has one installation, as it has one set of modules."""

    def __init__(self) -> None:
        self._directory: Callable[[], Path] | None = None
        self._installation = Installation()
        self._fresh_until = 0.0

    def use(self, directory: Callable[[], Path] | None) -> None:
        """It is asked only once a package is looked for."""
        self._directory, self._installation, self._fresh_until = directory, Installation(), 0

    def __call__(self) -> Installation:
        if self._directory and (now := time.monotonic()) >= self._fresh_until:
            found, self._fresh_until = Installation.read(self._directory()), now + REFRESH_SECONDS
            if found.packages != self._installation.packages:
                self._installation = found
        return self._installation


installed = _Current()
