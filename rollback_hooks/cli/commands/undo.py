"""The commands that restore an earlier state."""

from typing import Annotated

import typer

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.strings import printable
from rollback_hooks.cli.commands import answers
from rollback_hooks.cli.commands.answers import NoFault, Principle, Prompted, Reason, What, Why
from rollback_hooks.cli.commands.history import Id
from rollback_hooks.cli.commands.units import OneCall, OneSession, OneTurn, chosen_unit
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import FIRST_AID, Group
from rollback_hooks.library.store import RestoreKeywords
from rollback_hooks.library.text.restores import format_plan, format_revert_result
from rollback_hooks.restore.goals.suggestions import command_meant_by_undo
from rollback_hooks.restore.results import NothingComesBack, RestoreResult

first_aid = Group(FIRST_AID)
group = Group("Going back")
operations = Group("Going back", name="op", about="Take back one operation of the `log`.")

Clean = Annotated[bool, typer.Option("--clean", help="Also delete new files that git ignores.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead on another branch, or over later edits.")]
Git = Annotated[bool, typer.Option("--git", help="Also restore branches, stashes, the index, or all of .git.")]
SkipConflicts = Annotated[bool, typer.Option("--skip-conflicts", help="Leave the paths that later edits are in.")]
Databases = Annotated[
    bool, typer.Option("--databases", help="Also put databases back where that discards later writes.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and change nothing.")]


def _restore_options(
    shell: Shell,
    clean: Clean = False,
    git: Git = False,
    force: Force = False,
    dry_run: DryRun = False,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
    skip_conflicts: SkipConflicts = False,
    reason: Reason = None,
    no_fault: NoFault = False,
    databases: Databases = False,
) -> RestoreKeywords:
    is_a_person = shell.is_run_by_a_person
    asks = reason is None and is_a_person and not shell.yes
    return {
        "explanation": answers.optional(what, why, principle, prompted or is_a_person),
        "reason": shell.ask_what_went_wrong if asks else reason,
        "no_fault": no_fault,
        "databases": databases or (shell.ask_about_databases if is_a_person and not shell.yes else False),
        "clean": clean,
        "git": git,
        "force": force,
        "dry_run": dry_run,
        "skip_conflicts": skip_conflicts,
        "confirm": None if shell.yes else lambda plan: shell.confirm(lambda paint: format_plan(plan, paint)),
    }


def _report(shell: Shell, result: RestoreResult) -> None:
    shell.show(result, lambda paint: format_revert_result(result, paint))
    if refusal := result._refusal:
        # Where nothing would come back, the plan has already given the reasons.
        if not isinstance(refusal, NothingComesBack):
            shell.tell(lambda _: f"The real run would stop. {printable(str(refusal))}")
        raise typer.Exit(refusal.exit_code)
    if result.skipped or result.lost:
        raise typer.Exit(PARTLY_DONE)


@first_aid.command("undo", example="undo --turn", shared=_restore_options)
def undo(
    shell: Shell,
    options: RestoreKeywords,
    which: Annotated[
        str | None, typer.Argument(metavar="N | ID", help="How many steps. With --turn, --call or --session: its id.")
    ] = None,
    call: OneCall = False,
    turn: OneTurn = False,
    session: OneSession = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="TURN|TIME", help="That turn and the later ones, or all turns since, say, 10m."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Only this of that work. May be repeated.")
    ] = None,
) -> None:
    """Go one state back, or take back an agent's work and keep everyone else's."""
    unit = chosen_unit(call, turn, session)
    store = shell.any_store if unit or since is not None else shell.store
    options["only"] = [shell.path(path) for path in only or ()]
    if since is not None:
        if unit or which:
            raise UsageError("--since names the work by itself. Leave out --call, --turn, --session and the other id.")
        _report(shell, store.undo_since(since, **options))
    elif unit:
        undo_work = {"call": store.undo_call, "turn": store.undo_turn, "session": store.undo_session}[unit]
        _report(shell, undo_work(which, **options))
    elif which and not (which.isdecimal() and len(which) < 4) and (meant := command_meant_by_undo(store.core, which)):
        raise UsageError(f"{which!r} is not a number of steps. {meant}")
    elif which is None or (which.isdecimal() and len(which) < 10):
        _report(shell, store.undo(int(which or 1), **options))
    else:
        raise UsageError(f"{which!r} is not a number of steps, nor an id. `rollback-hooks turns` lists the turns.")


@first_aid.command("restore", example="restore src/app.py", shared=_restore_options)
def restore(
    shell: Shell,
    options: RestoreKeywords,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders, even deleted ones.")],
) -> None:
    """Put files or folders back as they were before their latest change."""
    _report(shell, shell.any_store.restore_paths([shell.path(path) for path in paths], **options))


@group.command("redo", example="redo", shared=_restore_options)
def redo(shell: Shell, options: RestoreKeywords) -> None:
    """Reverse the last restore."""
    _report(shell, shell.any_store.redo(**options))


@group.command("revert", example="revert cp-1835 src/app.py", shared=_restore_options)
def revert(
    shell: Shell,
    options: RestoreKeywords,
    checkpoint: Id,
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help="Only these.")] = None,
) -> None:
    """Make the workspace, or some paths, as they were at a checkpoint."""
    store = shell.any_store if paths else shell.store
    _report(shell, store.restore_checkpoint(checkpoint, [shell.path(path) for path in paths or ()], **options))


@group.command("rollback", example='rollback cp-1835 "lost .env" "ran git clean -x" "dry-run deletions first"')
def rollback(
    shell: Shell,
    checkpoint: Id,
    broke: Annotated[str | None, typer.Argument(metavar="WHAT", help="What broke.")] = None,
    cause: Annotated[str | None, typer.Argument(metavar="WHY", help="Why it broke.")] = None,
    rule: Annotated[str | None, typer.Argument(metavar="PRINCIPLE", help="The rule that it tested.")] = None,
    commit: Annotated[bool, typer.Option("--commit", help="Commit the restored files and the entry.")] = False,
    clean: Clean = False,
    git: Git = False,
    force: Force = False,
    dry_run: DryRun = False,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
    reason: Reason = None,
    no_fault: NoFault = False,
    databases: Databases = False,
) -> None:
    """Revert to a checkpoint or a git commit, and log why. It does not ask: its arguments are consent."""
    given = broke or what, cause or why, rule or principle
    options = _restore_options(shell, clean, git, force, dry_run, *given, prompted, no_fault=no_fault)
    if options["explanation"] is None and not (no_fault or reason):
        answers.required(*given, prompted)
    options |= {"reason": reason, "confirm": None, "commit": commit, "databases": databases}
    _report(shell, shell.store.restore_checkpoint(checkpoint, **options))


@operations.command("revert", example="op revert op-1835 --merge", shared=_restore_options)
def revert_operation(
    shell: Shell,
    options: RestoreKeywords,
    operation: Annotated[str, typer.Argument(metavar="OP_ID", help="An id from `log`, or its start.")],
    merge: Annotated[bool, typer.Option("--merge", help="Merge around later edits.")] = False,
) -> None:
    """Take back only the files that one checkpoint or restore changed."""
    _report(shell, shell.store.selective_revert(operation, merge=merge, **options))
