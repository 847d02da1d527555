"""Turns what the host says of a package into the index that engine/packages/catalog.py reads."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from engine.model.values import Json, pack_json
from engine.packages.catalog import NPM_NAMES, Installation, details_file, index_file


def write_index(tree: Path, described: Mapping[str, Json], others: Installation) -> None:
    """`described` is by package. A credential type may extend one of the `others`."""
    index: dict[str, dict[str, Json]] = {"nodes": {}, "credentials": {}}
    declared = {each["name"]: each for found in described.values() for each in found["credentials"]}
    for package, found in described.items():
        root = Path("node_modules", NPM_NAMES.get(package, package))
        for node in found["nodes"]:
            name, file = f"{NPM_NAMES.get(package, package)}.{node['name']}", root / node["file"]
            newest = max(node["versions"], key=lambda version: max(version["numbers"]))["description"]
            about = {"title": newest["displayName"], "summary": newest.get("description", "")}
            index["nodes"][name] = {"package": package, "file": str(file), "icon": _icon(tree, file, node), **about}
            _write(details_file(tree, "nodes", name), node["versions"])
        for credential in found["credentials"]:
            name, parents = credential["name"], list(_parents(credential, declared, others))
            about = {"title": credential["title"], "parents": parents, "signs": credential["signs"]}
            index["credentials"][name] = {"package": package, "file": str(root / credential["file"]), **about}
            _write(details_file(tree, "credentials", name), _properties(credential, declared, others))
    _write(index_file(tree), index)


def _write(file: Path, value: Json) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pack_json(value))


def _icon(tree: Path, file: Path, node: Json) -> str | None:
    """Others are only names, from n8n's editor. The console serves the file, so it must lie inside the tree."""
    named = icon.get("light") if isinstance(icon := node.get("icon"), dict) else icon
    if not (named and named.startswith("file:")):
        return None
    found = (tree / file.parent / named.removeprefix("file:")).resolve()
    return str(found.relative_to(tree.resolve())) if found.is_relative_to(tree.resolve()) and found.is_file() else None


def _parents(credential: Json, declared: Mapping[str, Json], others: Installation) -> Iterator[str]:
    for name in credential["parents"]:
        yield name
        if name in declared:
            yield from _parents(declared[name], declared, others)
        elif name in others.credential_types:
            yield from others.credential_types[name].parents


def _properties(credential: Json, declared: Mapping[str, Json], others: Installation) -> list[Json]:
    """Its own replace those of its parents that have the same name."""
    inherited: list[Json] = []
    for name in credential["parents"]:
        if name in declared:
            inherited += _properties(declared[name], declared, others)
        elif name in others.credential_types:
            inherited += others.credential_types[name].properties
    own = {each["name"] for each in credential["properties"]}
    kept = (each for each in inherited if each["name"] not in own and not each.get("doNotInherit"))
    return [*kept, *credential["properties"]]
