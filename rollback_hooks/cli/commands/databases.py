"""The project's development databases."""

from typing import Annotated

import typer

from rollback_hooks.base.strings import printable
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library import databases
from rollback_hooks.library.text.databases import format_database_list

group = Group("Upkeep", name="databases", about="List the project's databases, or add or remove one.", default="list")

_NONE = "No database was found: no SQLite file, and no Postgres in a .env file. `databases add URL` adds one."


@group.command("list", example="databases list")
def list_(shell: Shell) -> None:
    """Say which databases are protected, which are not, and why."""
    found = shell.store.status().databases
    shell.show(found, lambda paint: format_database_list(found, paint) or _NONE)


@group.command("add", example="databases add postgresql://app@localhost:5432/shop --container shop-db-1")
def add(
    shell: Shell,
    url: Annotated[str, typer.Argument(metavar="URL", help="Leave out the password if the project's .env has it.")],
    container: Annotated[str, typer.Option(metavar="NAME", help="Use the pg_dump and psql in this container.")] = "",
) -> None:
    """Protect a Postgres database that is not provably on this machine. Add only one that an undo may overwrite."""
    added = databases.add_database(shell.workspace, url, container)
    shell.show(added, lambda paint: format_database_list([added], paint))


@group.command("remove", example="databases remove postgres:shop")
def remove(shell: Shell, name: Annotated[str, typer.Argument(help="As `databases list` shows it.")]) -> None:
    """Stop contacting a database on a server."""
    removed = databases.remove_database(shell.workspace, name)
    advice = f"`rollback-hooks purge {printable(removed)}` deletes its copies."
    shell.show({"name": removed}, lambda _: f"{printable(removed)} is left alone from now on. {advice}")
