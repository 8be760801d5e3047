"""Go back."""

from typing import Annotated

import typer

from rollback_hooks import text
from rollback_hooks.cli import answers
from rollback_hooks.cli.answers import Principle, Prompted, What, Why
from rollback_hooks.cli.commands import Group
from rollback_hooks.cli.history import Id
from rollback_hooks.cli.shell import PARTLY_DONE, Shell
from rollback_hooks.library.restoring import Confirm
from rollback_hooks.library.results import RestoreResult

group = Group("Going back")

Clean = Annotated[bool, typer.Option("--clean", help="Also delete new files that git ignores.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead on another branch, or over later edits.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and change nothing.")]


def asking(shell: Shell) -> Confirm | None:
    return None if shell.yes else lambda plan: shell.confirm(lambda paint: text.format_plan(plan, paint))


def report(shell: Shell, result: RestoreResult) -> None:
    shell.show(result, lambda paint: text.format_revert_result(result, paint))
    if result.skipped:
        raise typer.Exit(PARTLY_DONE)


@group.command("revert", example="revert cp-1835 src/app.py")
def revert(
    shell: Shell,
    checkpoint: Id,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Only these.")] = None,
    clean: Clean = False,
    force: Force = False,
    dry_run: DryRun = False,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
) -> None:
    """Make the workspace, or some paths, as they were at a checkpoint."""
    result = shell.store.restore_checkpoint(
        checkpoint,
        [shell.path(path) for path in paths or ()],
        explanation=answers.optional(what, why, principle, prompted),
        clean=clean,
        force=force,
        dry_run=dry_run,
        confirm=asking(shell),
    )
    report(shell, result)


@group.command("rollback", example='rollback cp-1835 "lost .env" "ran git clean -x" "dry-run deletions first"')
def rollback(
    shell: Shell,
    checkpoint: Id,
    broke: Annotated[str | None, typer.Argument(metavar="WHAT", help="What broke.")] = None,
    cause: Annotated[str | None, typer.Argument(metavar="WHY", help="Why it broke.")] = None,
    rule: Annotated[str | None, typer.Argument(metavar="PRINCIPLE", help="The rule that it tested.")] = None,
    commit: Annotated[bool, typer.Option("--commit", help="Commit the restored files and the entry.")] = False,
    clean: Clean = False,
    force: Force = False,
    dry_run: DryRun = False,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
) -> None:
    """Revert to a checkpoint or a git commit, and log why. It does not ask: its arguments are consent."""
    explanation = answers.required(broke or what, cause or why, rule or principle, prompted)
    report(
        shell,
        shell.store.restore_checkpoint(
            checkpoint, explanation=explanation, clean=clean, force=force, dry_run=dry_run, commit=commit
        ),
    )
