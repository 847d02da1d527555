"""`onceward credentials` and `onceward reencrypt`."""

import sys
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from app.cli.database import run_on_database, run_on_instance
from app.cli.output import AsJson, list_by_default, print_json, print_note, print_table, print_text
from app.cli.sign_in import until_signed_in
from app.platform.errors import BadInput, NotFound
from app.platform.fields import shown
from app.platform.settings import Settings
from app.services.credentials.editing import CredentialChanges, CredentialEditor, NewCredential, described
from app.services.credentials.exports import Exported, read_export
from app.services.credentials.importing import Imported, Importer
from app.services.credentials.keyring import Keyring
from app.services.credentials.signing_in import CALLBACK_PATH, SignIns
from app.services.credentials.store import NAME
from app.services.credentials.types import json_schema
from app.services.workflows.files import json_files_at, read_json
from engine.model.text import decode
from engine.model.values import Json, parse_json
from scheduler.database import Database, Row
from scheduler.log import Log

cli = typer.Typer(help="Store the secrets that workflows use. They go in, and never come out.")

_DEFAULT_URL = "http://127.0.0.1:5678"  # of `onceward serve`

_Key: TypeAlias = Annotated[str, typer.Argument(metavar="CREDENTIAL", help="Its id or name.")]
# Secrets come from a file, since other users and the shell's history can see arguments.
_Data: TypeAlias = Annotated[
    Path | None, typer.Option("--data", metavar="FILE", help="Its fields as a JSON object; - for standard input.")
]


@cli.command("list")
def index(as_json: AsJson = False) -> None:
    """List credentials, without their data."""
    found = [described(row) for row in run_on_database(lambda database: database.fetch("credentials.list", "", None))]
    if as_json:
        print_json(found)
    else:
        print_table(["Id", "Name", "Type", "Changed"], ([c["id"], c["name"], c["type"], c["updatedAt"]] for c in found))


list_by_default(cli, index)


@cli.command()
def create(
    name: str,
    type_name: Annotated[str, typer.Option("--type", metavar="TYPE", help="Such as httpHeaderAuth.")],
    file: _Data = Path("-"),
    as_json: AsJson = False,
) -> None:
    """Store a credential."""
    new = NewCredential.read({"name": name, "type": type_name, "data": _read(file)})
    _report("Created", run_on_database(lambda credentials: credentials.create(new), create=True), as_json)


@cli.command()
def update(
    key: _Key,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    file: _Data = None,
    as_json: AsJson = False,
) -> None:
    """Rename a credential, or change the fields that --data names."""
    changes = ({} if name is None else {"name": name}) | ({"data": _read(file), "isPartialData": True} if file else {})
    if not changes:
        raise BadInput("give --name or --data")

    async def work(credentials: CredentialEditor, database: Database) -> Row:
        return await credentials.update(await _id_of(database, key), CredentialChanges.read(changes))

    _report("Updated", run_on_database(work), as_json)


@cli.command()
def delete(key: _Key, as_json: AsJson = False) -> None:
    """Delete a credential. Nodes that use it fail from now on."""

    async def work(credentials: CredentialEditor, database: Database) -> Row:
        return await credentials.delete(await _id_of(database, key))

    _report("Deleted", run_on_database(work), as_json)


@cli.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="What `n8n export:credentials` wrote.")],
    n8n_key: Annotated[
        Path | None,
        typer.Option("--n8n-key", metavar="FILE", help="For an encrypted export: n8n's config file, or its key alone."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite stored ones that differ.")] = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave out those that cannot be stored.")
    ] = False,
) -> None:
    """Store n8n's credentials under their ids and names, all or none."""
    key = _n8n_key(n8n_key) if n8n_key else None
    files = [file for path in paths for file in json_files_at(path)]
    if not (read := [each for file in files for each in read_export(str(file), read_json(file, secret=True), key)]):
        raise BadInput(f"there is no credential in {', '.join(map(str, paths))}")
    valid = [each for each in read if isinstance(each, Exported)]
    print_note(*(str(each) for each in read if isinstance(each, BadInput)))
    if len(valid) < len(read) and not (skip_invalid and valid):
        raise BadInput("nothing was imported" + (f"; --skip-invalid imports the other {len(valid):,}" if valid else ""))

    async def work(log: Log, credentials: CredentialEditor, keyring: Keyring) -> list[Imported]:
        return await Importer(log, credentials, keyring).store(valid, replace=replace)

    for credential_id, credential, change in run_on_database(work, create=True):
        notes = ["the stored one differs, and --replace overwrites it"] if change == "kept" else []
        if credential.left_out:
            notes.append(f"without {', '.join(credential.left_out)}, which its type does not have")
        print_text("; ".join([f'{change.capitalize()} {credential_id} "{credential.name}"', *notes]) + ".")


@cli.command()
def fields(type_name: Annotated[str, typer.Argument(metavar="TYPE")], as_json: AsJson = False) -> None:
    """List the fields of a type of credential."""
    schema = json_schema(type_name)
    if as_json:
        print_json(schema)
        return
    rows = (
        [name, "required" if name in schema.get("required", ()) else shown(each.get("default")), _meaning(each)]
        for name, each in schema["properties"].items()
    )
    print_table(["Field", "Default", "Meaning"], rows)


@cli.command()
def sign_in(
    key: _Key,
    redirect_uri: Annotated[
        str, typer.Option(metavar="URL", help="Where the browser comes back to, if not to ONCEWARD_PUBLIC_URL.")
    ] = "",
    pkce: Annotated[bool, typer.Option(help="Switch it off only for a provider that refuses PKCE.")] = True,
) -> None:
    """Sign in to the provider of an OAuth2 credential. It prints the address to open, and waits."""

    async def work(sign_ins: SignIns, database: Database, settings: Settings) -> str:
        back = redirect_uri or (settings.public_url or _DEFAULT_URL) + CALLBACK_PATH
        begun = await sign_ins.begin(await _id_of(database, key), redirect_uri=back, pkce=pkce)
        print_note(f"The provider must know {back} as a redirect URI of the client. Open this address and sign in:")
        print_text(begun.url)
        print_note("If the browser ends on a page that does not load, paste that page's address here.")
        await until_signed_in(sign_ins, begun)
        return begun.credential.name

    print_text(f'Signed in. The credential "{run_on_instance(work)}" is ready.')


def reencrypt() -> None:
    """Encrypt every credential with the current key, so that the old keys can be dropped."""
    changed, problems = run_on_database(lambda credentials: credentials.reencrypt())
    print_text(*problems, f"Credentials encrypted anew: {changed:,}. Left under another key: {len(problems):,}.")
    raise typer.Exit(1 if problems else 0)


def _read(file: Path | None) -> Json:
    if file and file != Path("-"):
        return read_json(file, secret=True)
    if sys.stdin.isatty():
        print_note("Type its fields as a JSON object, and then Ctrl-D.")
    try:
        return parse_json(decode(sys.stdin.buffer.read()))
    except ValueError as error:
        raise BadInput(f"standard input: not valid JSON: {error}") from None


def _n8n_key(file: Path) -> str:
    try:
        text = decode(file.read_bytes()).strip()
    except OSError as error:  # without the name, which may be the key itself
        raise BadInput(f"--n8n-key: must name a file: {error.strerror}") from None
    try:
        return str(parse_json(text)["encryptionKey"])
    except (ValueError, TypeError, KeyError):
        return text


def _meaning(field: Json) -> str:
    choices = next((each["enum"] for each in field.get("anyOf", [field]) if "enum" in each), ())
    return str(field.get("description") or field["title"]) + (f" ({', '.join(map(str, choices))})" if choices else "")


async def _id_of(database: Database, key: str) -> str:
    rows = await database.fetch("credentials.by_id_or_name", key, key) if NAME.fullmatch(key) else []
    ids = [row["id"] for row in rows]
    if not ids:
        raise NotFound(f"there is no credential {shown(key)}")
    if len(ids) > 1 and key not in ids:
        raise BadInput(f"several credentials are called {shown(key)}; give one of {', '.join(ids)}")
    return key if key in ids else str(ids[0])


def _report(done: str, row: Row, as_json: bool) -> None:
    if as_json:
        print_json(described(row))
    else:
        print_text(f'{done} {row["id"]} "{row["name"]}".')
