"""`beliefgate keys`. No command prints a secret; `export` writes some to another file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from beliefgate.cli import output
from beliefgate.cli.options import Json
from beliefgate.config import keyfile
from beliefgate.core.keys import Key
from beliefgate.errors import InputError

app = typer.Typer(help="Manage signing keys.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[Path, typer.Option("--keys", envvar="BELIEFGATE_KEYS", help="The key file.")]
KeyId = Annotated[str, typer.Argument(help="A key's id, as `keys list` shows it.")]


@app.command()
def create(
    sources: Annotated[list[str], typer.Argument(help="Sources; `operator` for that role.")],
    file: File,
    tenant: Annotated[
        list[str] | None, typer.Option(help="Limit the keys to this tenant; may be repeated.")
    ] = None,
    if_missing: Annotated[
        bool, typer.Option("--if-missing", help="Skip sources that have such a key.")
    ] = False,
    json: Json = False,
) -> None:
    """Add a key for each source, and create the file if need be."""
    _show(keyfile.create_keys(file, sources, tenant, if_missing=if_missing), json)


@app.command()
def rotate(key_id: KeyId, file: File, json: Json = False) -> None:
    """Add a successor to a key. Senders switch to it; the old one is valid until revoked."""
    with keyfile.editing(file) as keys:
        old = _find(keys, key_id)
        keys.append(keyfile.new_key(old.source, old.tenants))
    _show(keys[-1:], json)


@app.command()
def revoke(key_id: KeyId, file: File) -> None:
    """Remove a key. Workers that read this file stop accepting it at once."""
    with keyfile.editing(file) as keys:
        keys.remove(_find(keys, key_id))
    output.say(f"{key_id} is revoked.")


@app.command()
def export(
    key_id: KeyId,
    to: Annotated[Path, typer.Option(help="The sender's key file.")],
    file: File,
) -> None:
    """Copy one key into another key file, so that a sender holds only its own."""
    key = _find(keyfile.load_keys(file).keys, key_id)
    with keyfile.editing(to) as keys:
        if key not in keys:
            keys.append(key)
    output.say(f"{key_id} is in {to}.")


@app.command("list")
def list_(file: File, json: Json = False) -> None:
    """Show the keys, without their secrets."""
    _show(keyfile.load_keys(file).keys, json)


def _find(keys: list[Key], key_id: str) -> Key:
    for key in keys:
        if key.id == key_id:
            return key
    raise InputError("there is no key with that id; `beliefgate keys list` shows them")


def _show(keys: Iterable[Key], as_json: bool) -> None:
    output.show(
        (key.model_dump(exclude={"secret"}) for key in keys),
        as_json,
        ("id", "source", "tenants"),
        lambda key: (key["id"], key["source"], ", ".join(key["tenants"] or ["any"])),
        empty="No keys.",
    )
