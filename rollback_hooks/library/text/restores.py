"""What a restore would do, and what it did."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from rollback_hooks.base.errors import Conflict
from rollback_hooks.base.strings import printable, summarize_names
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.paths import abbreviate_home, is_within
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.library.text.databases import format_database
from rollback_hooks.library.text.folding import format_changes
from rollback_hooks.library.text.history import format_regression, format_skipped
from rollback_hooks.library.text.layout import Paint, paragraphs, plain, table
from rollback_hooks.restore.results import RestorePlan, RestoreResult, name_work
from rollback_hooks.workspace.scan.changes import Change

_PLANNED = {"added": "bring back", "modified": "restore", "deleted": "delete"}
_DONE = {"added": "brought back", "modified": "restored", "deleted": "deleted"}
_KINDS_OF_REF = {"heads/": "branch ", "tags/": "tag "}
_MOST_ROWS = 40


def format_plan(plan: RestorePlan | RestoreResult, paint: Paint = plain, *, most: int | None = _MOST_ROWS) -> str:
    if not (_changes_anything(plan) or plan.conflicts):
        return paragraphs(_nothing(plan), _remarks(plan, paint))
    action = f"Taking back {subject_of(plan)}" if plan.subject else f"Going back to {paint(plan.target, 'cyan')}"
    title = f"{action} would:" if _changes_anything(plan) else f"{action} would conflict:"
    return paragraphs(title, _changes_by_root(plan, _PLANNED, paint, most), _remarks(plan, paint))


def _changes_anything(plan: RestorePlan | RestoreResult) -> bool:
    return bool(plan.changes or plan.git or plan.databases)


def subject_of(plan: RestorePlan | RestoreResult) -> str:
    if plan.agent and plan.started_at:
        name = name_work(plan.kind.removeprefix("undo-"), plan.prompt, plan.agent, plan.started_at)
        return f"a part of {name}" if plan._is_a_part else name
    return printable(plan.subject or "")


def _nothing(plan: RestorePlan | RestoreResult) -> str:
    if plan.subject and (isinstance(plan, RestorePlan) or plan.dry_run):
        return f"Nothing of {subject_of(plan)} would go back."
    if plan.subject or not plan.target:
        return f"There is nothing to undo{f' in {subject_of(plan)}' if plan.subject else ''}."
    return f"Nothing to change: the files are as in {plan.target}."


def format_revert_result(result: RestoreResult, paint: Paint = plain, *, way_back: str | None = None) -> str:
    """Return what a restore did. `way_back` takes the place of the lines that say how to reverse it."""
    if result.dry_run:
        return format_plan(result, paint, most=None)
    done = f"Took back {subject_of(result)}" if result.subject else f"Back at {paint(result.target, 'cyan')}"
    if result.skipped or result.lost:
        nothing = f"Nothing of {subject_of(result)} came back:" if result.subject else "Nothing came back:"
        title = f"{done}, but only in part:" if _changes_anything(result) else nothing
    else:
        title = f"{done}:" if _changes_anything(result) else _nothing(result)
    return paragraphs(
        title,
        _changes_by_root(result, _DONE, paint, _MOST_ROWS),
        _remarks(result, paint),
        _way_back(result, paint) if way_back is None or not _changes_anything(result) else way_back,
        format_skipped("Left out of the commit", result.left_out, paint),
        f"Committed as {result.commit}." if result.commit else "",
        f"Logged: {format_regression(result.regression, paint)}" if result.regression else "",
    )


def _way_back(result: RestoreResult, paint: Paint) -> str:
    if not _changes_anything(result) or not result.safety_checkpoint:
        return ""
    if result.roots or result.databases or any(map(os.path.isabs, result.changed)):
        return (
            "The state before this is saved." if result.kind == "redo" else "`rollback-hooks redo` reverses all this."
        )
    redo = ".\n`rollback-hooks redo` returns to it" if result.kind != "redo" else ""
    return f"The state before this is saved as {paint(result.safety_checkpoint, 'cyan')}{redo}."


def _changes_by_root(plan: RestorePlan | RestoreResult, verbs: dict[str, str], paint: Paint, most: int | None) -> str:
    headings = {str(root): f"In {abbreviate_home(root)}:" for root in sorted(plan.roots)}
    groups: dict[str, list[Change]] = {heading: [] for heading in ("", *headings.values())}
    for change in plan.changes:
        roots = [root for root in headings if is_within(change.path, root)]
        if roots:
            root = max(roots, key=len)
            heading, path = headings[root], os.path.relpath(change.path, root)
        else:
            heading, path = "Outside any project:" if os.path.isabs(change.path) else "", abbreviate_home(change.path)
        groups.setdefault(heading, []).append(replace(change, path=path))
    filled = {heading: changes for heading, changes in groups.items() if changes}
    return paragraphs(
        *(
            paragraphs(printable(heading), _changes(changes, verbs, paint, most, "  " if heading else ""))
            for heading, changes in filled.items()
        )
    )


def _changes(changes: Sequence[Change], verbs: dict[str, str], paint: Paint, most: int | None, indent: str) -> str:
    def part(chosen: list[Change]) -> str:
        return format_changes(chosen, paint, most, "  ", verbs)

    ignored = [change for change in changes if change.ignored]
    others = [change for change in changes if not change.ignored]
    return paragraphs(part(others), f"{indent}Files that git ignores:" if ignored else "", part(ignored))


def _git_changes(changes: Sequence[GitChange], paint: Paint) -> str:
    """Return the changes under a heading for each repository, and then the refs that keep commits reachable."""
    parts = []
    for repository in dict.fromkeys(change.repository for change in changes):
        own = [change for change in changes if change.repository == repository]
        rows = [_git_row(change) for change in own if not change.name.startswith(RESCUE_REFS)]
        rescues = {change.new: change.name for change in own if change.name.startswith(RESCUE_REFS) and change.new}
        kept = [f"  The commit {commit[:7]} is kept as {printable(name)}." for commit, name in rescues.items()]
        heading = "In git:" if repository == ".git" else f"In git, at {printable(abbreviate_home(repository))}:"
        parts += [heading, table(rows, paint, indent="  "), *kept] if rows or kept else []
    return paragraphs(*parts)


def _git_row(change: GitChange) -> list[str]:
    old, new = (
        value and (value.removeprefix("refs/heads/") if value.startswith("refs/") else value[:7])
        for value in (change.old, change.new)
    )
    name = re.sub(r"^refs/(tags/|remotes/|heads/)?", lambda match: _KINDS_OF_REF.get(match[1], ""), change.name)
    return [name, f"{old or 'none'} → {new or 'none'}" if old or new else "back to its earlier state"]


def _remarks(plan: RestorePlan | RestoreResult, paint: Paint) -> str:
    # After an undo, the same command with --clean would go one step further.
    can_be_repeated = isinstance(plan, RestorePlan) or plan.dry_run or plan.kind == "revert"
    hint = "; --clean deletes the ignored" if can_be_repeated else ""
    names = summarize_names(list(map(abbreviate_home, plan.kept)))
    kept = f"Kept, as git ignores them or the checkpoint left them out{hint}: {names}"
    return paragraphs(
        *(format_database(database, paint) for database in plan.databases),
        _git_changes(plan.git, paint),
        kept if plan.kept else "",
        format_skipped("Not restored", [path for path in plan.skipped if path.reason != "narrowed"], paint),
        format_skipped(
            "Restored with less access", [path for path in plan.skipped if path.reason == "narrowed"], paint
        ),
        format_skipped("Lost", plan.lost, paint),
        format_conflicts(plan.conflicts, paint),
        *(paint(f"Note: {printable(warning)}", "yellow") for warning in plan.warnings),
    )


def format_conflicts(conflicts: Sequence[Conflict], paint: Paint = plain) -> str:
    return paragraphs(
        *(
            paragraphs(
                f"{paint('Conflict', 'red')} in {printable(abbreviate_home(conflict.path))}: {conflict.reason}",
                printable(conflict.detail, "\n\t"),
            )
            for conflict in conflicts
        )
    )
