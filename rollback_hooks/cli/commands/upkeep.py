"""See what is protected, and decide what is kept."""

import shlex
from typing import Annotated

import typer

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.strings import plural, printable, size_text, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.commands.history import Id
from rollback_hooks.cli.commands.undo import DryRun
from rollback_hooks.cli.commands.units import check_duration
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library.status import Status
from rollback_hooks.library.text.checkpoint_list import format_checkpoint_list
from rollback_hooks.library.text.databases import format_database_list
from rollback_hooks.library.text.layout import Cell, Paint, format_facts, table
from rollback_hooks.workspace.scan.notes import PROBLEMS
from rollback_hooks.workspace.store.migrations import FORMAT
from rollback_hooks.workspace.upkeep.integrity import Verification
from rollback_hooks.workspace.upkeep.purge import Purged

group = Group("Upkeep")


def _status(status: Status, paint: Paint) -> str:
    by_reason: dict[tuple[str, str], list[str]] = {}
    for skipped in status.skipped:
        by_reason.setdefault((skipped.reason, skipped.detail), []).append(skipped.path)
    rows: list[list[Cell]] = [
        [(detail, "red" if reason in PROBLEMS else "dim"), summarize_names(paths)]
        for (reason, detail), paths in by_reason.items()
    ]
    word = "protected" if status.agents else "captured"
    if status.paths:
        verdicts = {True: (word, "green"), False: (f"not {word}", "red")}
        top = table(
            [[abbreviate_home(item.path), verdicts[item.protected], item.detail] for item in status.paths], paint
        )
    else:
        latest = f"{status.latest}, {plural(status.unsaved, 'path')} changed since" if status.latest else "none yet"
        protected = f"{plural(status.files, 'file')}, {size_text(status.bytes)}"
        facts = {"workspace": status.workspace, word: protected, "checkpoint": latest}
        facts |= {"agents": ", ".join(status.agents)} if status.agents else {}
        if git := status.git:
            sizes = map(size_text, (git.linked_bytes, git.own_bytes, git.budget_bytes))
            facts["git history"] = "{} hard-linked, {} of its own, of a budget of {}".format(*sizes)
        top = format_facts(facts, paint)
        top += f"\n{format_database_list(status.databases, paint)}" if status.databases else ""
    if not status.agents:
        top += paint(
            "\nNo agent's hooks run here, so nothing is saved by itself. `rollback-hooks doctor` says why.", "yellow"
        )
    shown = rows and (not status.paths or any(item.protected for item in status.paths))
    return f"{top}\n{paint('Not captured:', 'yellow')}\n{table(rows, paint, indent='  ')}" if shown else top


@group.command("status", example="status .env data/")
def status(shell: Shell, paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...")] = None) -> None:
    """Say what is protected, what is not, and why."""
    found = (shell.any_store if paths else shell.store).status([shell.path(path) for path in paths or ()])
    shell.show(found, lambda paint: _status(found, paint))


@group.command("info", example="info --json")
def info(shell: Shell) -> None:
    """Say where the store is, and how large."""
    store = shell.store
    facts = {"workspace": store.workspace, "store": store.path, "checkpoints": store.checkpoint_count()}
    size = store.store_size()
    shell.show(
        facts | {"size_bytes": size, "format": FORMAT},
        lambda paint: format_facts(facts | {"size": size_text(size)}, paint),
    )


@group.command("pin", example="pin latest release")
def pin(
    shell: Shell, checkpoint: Id, name: Annotated[str | None, typer.Argument(help="To find it by.")] = None
) -> None:
    """Keep a checkpoint from all pruning."""
    pinned = shell.store.pin_checkpoint(checkpoint, name)
    shell.show(pinned, lambda paint: f"Pinned {paint(pinned.id, 'cyan')}")


@group.command("unpin", example="unpin release")
def unpin(shell: Shell, checkpoint: Id) -> None:
    """Let a checkpoint be pruned again."""
    unpinned = shell.store.unpin_checkpoint(checkpoint)
    shell.show(unpinned, lambda paint: f"Unpinned {paint(unpinned.id, 'cyan')}")


@group.command("prune", example="prune --keep-last 100 --older-than 7d")
def prune(
    shell: Shell,
    keep_last: Annotated[int | None, typer.Option(min=0, metavar="N", help="Keep the newest so many.")] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", callback=check_duration, help="Keep those younger, as in 7d.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Give up checkpoints; with no option, those that retention would. Pins and the latest state stay."""

    def plan(chosen: list[Checkpoint], paint: Paint) -> str:
        return f"{format_checkpoint_list(chosen[:40], paint)}\n{plural(len(chosen), 'checkpoint')} would go."

    pruned = shell.store.prune_checkpoints(
        keep_last=keep_last,
        older_than=older_than,
        dry_run=dry_run,
        confirm=lambda chosen: shell.confirm(lambda paint: plan(chosen, paint)),
    )
    done = f"Pruned {plural(len(pruned), 'checkpoint')}."
    if pruned:
        done += " `rollback-hooks gc` frees the space."
    value = {"pruned": [checkpoint.id for checkpoint in pruned], "dry_run": dry_run}
    shell.show(value, lambda paint: plan(pruned, paint) if dry_run else done)


@group.command("gc", example="gc")
def gc(shell: Shell) -> None:
    """Delete the content that no checkpoint needs, and give its space back to the disk."""
    done = shell.store.collect_garbage()
    shell.show(done, lambda _: f"Deleted {plural(done.objects, 'object')} and freed {size_text(done.freed_bytes)}.")


def _verification(found: Verification, paint: Paint) -> str:
    if found.ok:
        return f"All is whole: {plural(len(found.whole), 'checkpoint')}, {plural(found.objects, 'object')}."
    rows: list[list[Cell]] = [[(damage.checkpoint_id, "red"), damage.code, damage.path] for damage in found.damaged]
    whole = f"Still whole: {summarize_names(found.whole, 20) or 'none'}."
    mend = (
        "`rollback-hooks checkpoint` mends each object whose content is still in the workspace. "
        "`rollback-hooks verify --salvage` makes a sound store of what is left."
    )
    return "\n".join(filter(None, [table(rows, paint), *map(printable, found.problems), whole, mend]))


def _salvage(shell: Shell) -> None:
    from rollback_hooks.workspace.upkeep.salvage import salvage

    damaged = shell.workspace.folder
    made = salvage(damaged)
    old, aside, new = (shlex.quote(str(folder)) for folder in (damaged, f"{made.store}-original", made.store))
    lacking = f" Some lack {summarize_names(made.damaged_paths)}." if made.damaged_paths else ""
    found = f"Files that no checkpoint names any more are in {made.lost_and_found}.\n" if made.lost_and_found else ""
    message = (
        f"Saved {plural(made.checkpoints, 'checkpoint')} in {made.store}.{lacking} The original is unchanged.\n{found}"
        f"To use the new store: rollback-hooks daemon stop; mv {old} {aside} && mv {new} {old}"
    )
    shell.show(made, lambda _: message)


@group.command("verify", example="verify")
def verify(
    shell: Shell,
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Make a sound store of what this one still holds.")
    ] = False,
) -> None:
    """Read the whole store, and name the checkpoints that are damaged and those that are whole."""
    if salvage:
        _salvage(shell)
        return
    found = shell.store.verify()
    shell.show(found, lambda paint: _verification(found, paint))
    raise typer.Exit(0 if found.ok else 1)


@group.command("purge", example="purge .env")
def purge(
    shell: Shell, paths: Annotated[list[str], typer.Argument(metavar="PATH...")], dry_run: DryRun = False
) -> None:
    """Remove every stored copy of a file, for good. The file in the workspace stays."""

    def describe_purge(verb: str, found: Purged) -> str:
        amount = f"{plural(found.versions, 'version')} from {plural(found.checkpoints, 'checkpoint')}"
        if found.git_history:
            amount += ", and all stored git history"
        return (
            f"{verb} {amount}: {summarize_names(list(map(abbreviate_home, found.paths)), 20)}"
            if found.paths or found.git_history
            else "The store has no copy of that."
        )

    found = shell.any_store.purge(
        [path if is_on_a_server(path) else shell.path(path) for path in paths],
        dry_run=dry_run,
        confirm=lambda planned: shell.confirm(
            lambda _: describe_purge("Nothing can undo this. It would remove", planned)
        ),
    )
    shell.show(
        fields_of(found) | {"dry_run": dry_run},
        lambda _: describe_purge("Would remove" if dry_run else "Removed", found),
    )
