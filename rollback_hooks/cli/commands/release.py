"""The release gate."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.strings import printable
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group

group = Group("Operations")


def _folder_to_check(shell: Shell) -> Path:
    """Return the current folder or the workspace if it has a VERSION, or else the skill whose script has run us."""
    for folder in (shell.path("."), shell.root):
        if (folder / "VERSION").exists():
            return folder
    if skill := os.environ.get("ROLLBACK_HOOKS_SKILL"):
        shell.tell(lambda _: f"Checking {printable(abbreviate_home(skill))}. `--path DIR` checks another skill.")
    return Path(skill or shell.root)


@group.command("release-check", example="release-check origin/main --path skills/my-skill")
def release_check(
    shell: Shell,
    base: Annotated[str | None, typer.Argument(help="By default origin/main, main or HEAD~1.")] = None,
    path: Annotated[Path | None, typer.Option("--path", metavar="DIR", help="The folder with VERSION.")] = None,
) -> None:
    """Fail if a skill changed without a higher VERSION and an entry in CHANGELOG.md."""
    from rollback_hooks.ops.release import check

    found = check(shell.path(path) if path else _folder_to_check(shell), base)
    shell.tell(lambda paint: "\n".join(f"{paint('error:', 'red')} {printable(problem)}" for problem in found.problems))
    shell.show(found, lambda _: f"{found.version} is ready for release." if found.ok else "")
    raise typer.Exit(0 if found.ok else 1)
