"""The release gate."""

from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.strings import printable
from rollback_hooks.cli.commands import Group
from rollback_hooks.cli.shell import Shell

group = Group("Operations")


@group.command("release-check", example="release-check origin/main --path skills/my-skill")
def release_check(
    shell: Shell,
    base: Annotated[str | None, typer.Argument(help="By default origin/main, main or HEAD~1.")] = None,
    path: Annotated[Path | None, typer.Option("--path", metavar="DIR", help="The folder with VERSION.")] = None,
) -> None:
    """Fail if a skill changed without a higher VERSION and an entry in CHANGELOG.md."""
    from rollback_hooks.ops.release import check

    found = check(shell.path(path or ".") if path or shell.path("VERSION").exists() else shell.root, base)
    shell.tell(lambda paint: "\n".join(f"{paint('error:', 'red')} {printable(each)}" for each in found.problems))
    shell.show(found, lambda _: f"{found.version} is ready for release." if found.ok else "")
    raise typer.Exit(0 if found.ok else 1)
