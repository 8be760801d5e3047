"""Each rollback with the work that it took back: the prompt, the blamed calls and the diff."""

import re
from dataclasses import dataclass
from datetime import datetime

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model.databases import describe_tables
from rollback_hooks.base.strings import datetime_from_ns, plural
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.locations import Root, path_as_seen_from
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.cli.report.timeline import Step, prompt_of, step_of
from rollback_hooks.history.changes.work import work_around
from rollback_hooks.history.changes.work_across_roots import RootCalls
from rollback_hooks.history.git.changes import GitChange, describe_git_change
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.restore.databases import as_change
from rollback_hooks.workspace.scan.changes import notes_of, outside_folders, work_changes
from rollback_hooks.workspace.scan.patch import patch
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace

MOST_ROLLBACKS = 100
_MOST_DIFFS = 50
_MOST_LINES = 300
_MOST_BLAMED_CALLS = 10


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    lines: list[str]
    """The lines of the diff. The added ones are those that the rollback took away."""
    note: str = ""


@dataclass(frozen=True, slots=True)
class Rollback:
    anchor: str
    at: datetime
    title: str
    redone: bool
    entry_key: str | None
    prompts: list[str]
    guilty: list[Step]
    more_guilty: int
    files: list[FileDiff]
    git: list[str]


def newest_rollbacks(history_reader: HistoryReader, privacy: Privacy, masker: Masker) -> tuple[list[Rollback], int]:
    """Return the newest rollbacks, newest first, and the number of older ones."""
    restores = [row for row in history_reader.here.store.restores.all() if _did_something(row)]
    shown = [_rollback(history_reader, privacy, masker, restore) for restore in restores[:MOST_ROLLBACKS]]
    return shown, len(restores) - len(shown)


def _did_something(restore: RestoreRow) -> bool:
    details = restore.details
    return restore.before != restore.after or any((details.git, details.together, details.databases))


def _rollback(history_reader: HistoryReader, privacy: Privacy, masker: Masker, restore: RestoreRow) -> Rollback:
    here, details = history_reader.here, restore.details
    others = here.pool.with_stores([root for root in map(Root.from_json, details.together) if root != here.address])
    parts = [(other, row) for other in others if (row := other.store.restores.with_op_id(restore.op_id))]
    blamed = [
        RootCalls(root, work_around(root.store, "call", call)) for root, call in _blamed_calls(here, restore, parts)
    ]
    summaries = [history_reader.summary_of_calls(root_calls) for root_calls in blamed[:_MOST_BLAMED_CALLS]]
    elsewhere = [
        FileDiff(
            abbreviate_home(path_as_seen_from(here.root, root.root, path)), [], "content left out: it lies elsewhere"
        )
        for root, row in parts
        for path in (change["path"] for change in row.details.changes)
    ]
    files = _diffs(here.store, privacy, masker, restore) + elsewhere
    databases = {
        database.name: FileDiff(database.name, [], f"put back: {describe_tables(database.tables, 20)}")
        for database in map(as_change, details.databases)
    }
    git = [GitChange(**stored) for row in (restore, *(row for _, row in parts)) for stored in row.details.git]
    return Rollback(
        anchor=restore.op_id,
        at=datetime_from_ns(restore.at),
        title=_title(restore),
        redone=restore.redone,
        entry_key=restore.regression,
        prompts=list(dict.fromkeys(prompt_of(summary, masker) for summary in summaries if summary.prompt)),
        guilty=[step_of(history_reader, call, privacy, masker) for summary in summaries for call in summary.calls[-1:]],
        more_guilty=len(blamed) - len(summaries),
        files=[*databases.values(), *(file for file in files if file.path not in databases)],
        git=list(
            dict.fromkeys(describe_git_change(change) for change in git if not change.name.startswith(RESCUE_REFS))
        ),
    )


def _title(restore: RestoreRow) -> str:
    details = restore.details
    if not details.subject:
        return f"Went back to {details.target}"
    return f"Took back {'a part of ' if details.is_a_part else ''}{details.subject}"


def _blamed_calls(
    here: Workspace, restore: RestoreRow, parts: list[tuple[Workspace, RestoreRow]]
) -> list[tuple[Workspace, CallRow]]:
    """Return the blamed calls, oldest first.

    Blame is recorded only in the root that has the log entry. If it has none, all reverted calls of the other roots
    count.
    """
    found = [(here, call) for call in here.store.calls.among(restore.details.blamed_calls)]
    found = found or [(root, call) for root, row in parts for call in root.store.calls.among(row.details.calls)]
    return sorted(
        {(call.session, call.turn_id, call.call_id): (root, call) for root, call in found}.values(),
        key=lambda pair: pair[1].started,
    )


def _diffs(store: StoreTables, privacy: Privacy, masker: Masker, restore: RestoreRow) -> list[FileDiff]:
    ignored = {change["path"] for change in restore.details.changes if change["ignored"]}
    try:
        deltas = work_changes(store.trees.diff(restore.after, restore.before))
        # The config of a repository that came back may hold a password.
        if target := store.checkpoints.find(restore.details.checkpoint or ""):
            deltas = outside_folders(deltas, notes_of(store, target).repositories)
        shown = [_diff(store, privacy, masker, delta, delta.path in ignored) for delta in deltas[:_MOST_DIFFS]]
    except RollbackError:
        return [FileDiff(change["path"], [], "its content is no longer stored") for change in restore.details.changes]
    return shown + [FileDiff(delta.path, [], f"only {_MOST_DIFFS} diffs are shown") for delta in deltas[_MOST_DIFFS:]]


def _diff(store: StoreTables, privacy: Privacy, masker: Masker, delta: Delta, was_ignored: bool) -> FileDiff:
    if why := "git ignores it" if was_ignored else privacy.why_left_out(delta):
        return FileDiff(delta.path, [], f"content left out: {why}")
    head, mark, body = patch(store.objects, delta).partition("\n@@ ")
    # A hunk may show the middle of a private key, where nothing says what it is.
    versions = (store.objects.read(entry.digest) for entry in (delta.old, delta.new) if entry and not entry.is_folder)
    if mark and any(re.search(secrets.PRIVATE_KEY.encode(), content) for content in versions):
        return FileDiff(delta.path, [], "content left out: it holds a private key")
    lines = (mark + body).strip("\n").split("\n") if mark else []
    note = f"{plural(len(lines) - _MOST_LINES, 'more line')} left out" if len(lines) > _MOST_LINES else ""
    # A minus sign would hide the start of a token, so each line is masked without its sign.
    shown = [line[:1] + masker.mask(line[1:]) for line in lines[:_MOST_LINES]]
    return FileDiff(delta.path, shown, note if lines else head.strip().rpartition("\n")[2])
