"""Each change builds new trees beside the old ones, and then replaces the manifest, which is its only visible step."""

import asyncio
import functools
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from app.platform.embedded.locks import locked
from app.platform.errors import BadInput, Conflict, NotFound
from app.services.packages.download import download
from app.services.packages.index import write_index
from app.services.packages.names import LOCKS, N8N_VERSION, Wanted
from engine.hosting.tasks import result_of
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.packages.catalog import AI, MANIFEST, NPM_NAMES, REFRESH_SECONDS, SERVICES, Installation, Package
from engine.packages.process import HostLimits, HostProcess

N8N_LICENCE = "Sustainable Use License"

_TREE_PREFIX = "tree-"
_NODES_API_VERSION = 1


class User(Protocol):
    def accept_licence(self, package: str, licence: str) -> None:
        """Raises a Refusal if they do not."""

    def show_progress(self, doing: str, done: int, total: int | None) -> None: ...


class Installer:
    def __init__(self, directory: Path, user: User) -> None:
        self._directory = directory
        self._user = user

    def install(self, wanted: Sequence[Wanted]) -> None:
        """Every package needs n8n's own, and the AI nodes come in one tree with the service nodes."""
        own = AI if any(each.name == AI for each in wanted) else SERVICES
        with self._changing() as packages:
            if own not in packages or packages[own].version != N8N_VERSION:
                own = AI if AI in packages else own
                self._user.accept_licence(own, N8N_LICENCE)
                packages |= self._n8n(own)
            for name, version in wanted:
                if name not in NPM_NAMES and not (name in packages and version in (None, packages[name].version)):
                    others = Installation(self._directory, {each: packages[each] for each in packages.keys() - {name}})
                    added = self._community(name, version or "latest", others)
                    if name not in packages or packages[name].version != added.version:
                        packages[name] = added

    def remove(self, name: str) -> None:
        with self._changing() as packages:
            if not packages.pop(name, None):
                raise NotFound(f"{name} is not installed")
            if name == SERVICES and packages:
                raise Conflict(f"{name} is needed by {', '.join(packages)}; remove that first")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Package]]:
        self._directory.mkdir(parents=True, exist_ok=True)
        with locked(self._directory):
            before = Installation.read(self._directory)
            packages = dict(before.packages)
            try:
                yield packages
                if packages != before.packages:
                    self._write_manifest(packages)
                    if set(before.trees) - set(Installation(self._directory, packages).trees):
                        time.sleep(2 * REFRESH_SECONDS)  # by then no running server loads from the old ones
            finally:
                self._delete_unused_trees()

    def _write_manifest(self, packages: Mapping[str, Package]) -> None:
        draft = self._directory / f"{MANIFEST}.new"
        draft.write_text(json.dumps({name: each._asdict() for name, each in sorted(packages.items())}, indent=2))
        os.sync()  # or after a power cut it could name a tree whose files were never written
        draft.replace(self._directory / MANIFEST)

    def _delete_unused_trees(self) -> None:
        """Also those of an install that was killed."""
        for tree in set(self._directory.glob(f"{_TREE_PREFIX}*")) - set(Installation.read(self._directory).trees):
            shutil.rmtree(tree, ignore_errors=True)

    def _n8n(self, name: str) -> dict[str, Package]:
        tree, names = self._new_tree(), list(dict.fromkeys([SERVICES, name]))
        shutil.copytree(LOCKS / name, tree, dirs_exist_ok=True)
        download(tree, functools.partial(self._user.show_progress, f"Downloading {name}"))
        write_index(tree, self._described(names, [tree]), Installation())
        return dict.fromkeys(names, Package(N8N_VERSION, N8N_LICENCE, tree.name))

    def _community(self, name: str, version: str, others: Installation) -> Package:
        tree = self._new_tree()
        (tree / "package.json").write_text(json.dumps({"private": True, "dependencies": {name: version}}))
        download(tree, functools.partial(self._user.show_progress, f"Downloading {name}"))
        about = json.loads((tree / "node_modules" / name / "package.json").read_bytes())
        _check_is_supported(name, about)
        package = Package(about["version"], str(about.get("license") or "no licence stated"), tree.name)
        self._user.accept_licence(name, package.licence)
        write_index(tree, self._described([name], [*others.trees, tree]), others)
        return package

    def _new_tree(self) -> Path:
        tree = self._directory / f"{_TREE_PREFIX}{secrets.token_hex(4)}"
        tree.mkdir()
        return tree

    def _described(self, names: Sequence[str], trees: Sequence[Path]) -> dict[str, Json]:
        self._user.show_progress("Loading the nodes", 0, None)
        return asyncio.run(describe(names, trees))


async def describe(names: Sequence[str], trees: Sequence[Path]) -> dict[str, Json]:
    """The packages are in the last of the trees. Their code is loaded only in the host, which has no network."""
    process, described = HostProcess(trees, HostLimits(), "UTC", HostProcess.fail_all), {}
    try:
        for name in names:
            start = {"task": "describe", "directory": str(trees[-1] / "node_modules" / NPM_NAMES.get(name, name))}
            changed = asyncio.Event()
            async with asyncio.timeout(HostLimits.seconds):
                described[name] = await result_of(process.open(name, name, changed.set), changed, start)
            if broken := [f"{file}: {why}" for file, why in described[name]["broken"].items()]:
                raise NodeError("\n".join(broken))
    except (NodeError, TimeoutError) as error:
        raise BadInput(f"{name} cannot be loaded: {str(error) or 'it takes too long'}") from None
    finally:
        process.stop()
        await process.lifetime
    return described


def _check_is_supported(name: str, about: Json) -> None:
    if not isinstance(declared := about.get("n8n"), dict) or not (declared.get("nodes") or declared.get("credentials")):
        raise BadInput(f"{name} is no package of n8n nodes: its package.json declares none")
    if (needed := declared.get("n8nNodesApiVersion", _NODES_API_VERSION)) != _NODES_API_VERSION:
        raise BadInput(
            f"{name}@{about['version']} is not supported: it needs version {needed} of n8n's interface for nodes, and "
            f"this release has version {_NODES_API_VERSION}"
        )
