"""Each rollback with the work that it took back: the prompt, the blamed calls and the diff."""

import re
from dataclasses import dataclass
from datetime import datetime

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model.databases import describe_tables
from rollback_hooks.base.strings import datetime_from_ns, plural, shorten
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.report.blame import RevertedCall, reverted_calls
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.history.git.changes import GitChange, describe_git_change
from rollback_hooks.history.lessons.blame import Rows
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.restore.databases import as_change
from rollback_hooks.restore.journal import rows_of
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.changes import notes_of, outside_folders, work_changes
from rollback_hooks.workspace.scan.patch import patch
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.store.turns import SessionKey

MOST_ROLLBACKS = 100
_MOST_DIFFS = 50
_MOST_LINES = 300
_LONGEST_PROMPT = 100
_UNITS = {"undo-call": "a call of", "undo-turn": "the turn", "undo-session": "the session that began with"}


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
    is_of_an_agent: bool
    calls: list[RevertedCall]
    """The calls that it took back, if it has an entry."""
    calls_left_out: int
    files: list[FileDiff]
    git: list[str]


def newest_rollbacks(history_reader: HistoryReader, privacy: Privacy, masker: Masker) -> tuple[list[Rollback], int]:
    """Return the newest rollbacks, newest first, and the number of older ones."""
    restores = [row for row in history_reader.here.store.restores.all() if _did_something(row)]
    entries = {entry.key: entry for entry in history_reader.here.log.entries()}
    shown = [
        _rollback(history_reader, privacy, masker, restore, entries.get(restore.regression or ""))
        for restore in restores[:MOST_ROLLBACKS]
    ]
    return shown, len(restores) - len(shown)


def _did_something(restore: RestoreRow) -> bool:
    details = restore.details
    return restore.before != restore.after or any((details.git, details.together, details.databases))


def _rollback(
    history_reader: HistoryReader, privacy: Privacy, masker: Masker, restore: RestoreRow, entry: Regression | None
) -> Rollback:
    here, details = history_reader.here, restore.details
    rows = rows_of(here, restore)
    calls, calls_left_out = reverted_calls(history_reader, privacy, masker, rows, entry) if entry else ([], 0)
    elsewhere = [
        FileDiff(
            abbreviate_home(path_as_seen_from(here.root, root.root, path)), [], "content left out: it lies elsewhere"
        )
        for root, row in rows[1:]
        for path in (change["path"] for change in row.details.changes)
    ]
    files = _diffs(here.store, privacy, masker, restore) + elsewhere
    databases = {
        database.name: FileDiff(database.name, [], f"put back: {describe_tables(database.tables, 20)}")
        for database in map(as_change, details.databases)
    }
    git = [GitChange(**stored) for _, row in rows for stored in row.details.git]
    return Rollback(
        anchor=restore.op_id,
        at=datetime_from_ns(restore.at),
        title=_title(rows, masker),
        redone=restore.redone,
        entry_key=restore.regression,
        is_of_an_agent=restore.kind != "redo" and any(row.details.calls for _, row in rows),
        calls=calls,
        calls_left_out=calls_left_out,
        files=[*databases.values(), *(file for file in files if file.path not in databases)],
        git=list(
            dict.fromkeys(describe_git_change(change) for change in git if not change.name.startswith(RESCUE_REFS))
        ),
    )


def _title(rows: Rows, masker: Masker) -> str:
    """Return what the restore did, with the prompt of the work that it concerns if that is known."""
    here, restore = rows[0]
    details, part = restore.details, "a part of " if restore.details.is_a_part else ""
    earlier = here.store.restores.at(details.reverses)
    prompts = _prompts(rows_of(here, earlier) if earlier else rows)
    if not prompts:
        return f"Took back {part}{details.subject}" if details.subject else f"Went back to {details.target}"
    # A secret that is cut in two is no longer recognised, so the mask comes first.
    quoted = f"“{shorten(masker.mask(prompts[0]), _LONGEST_PROMPT)}”"
    if restore.kind in _UNITS:
        return f"Took back {part}{_UNITS[restore.kind]} {quoted}"
    more = f" and {plural(len(prompts) - 1, 'later turn')}" if prompts[1:] else ""
    return f"{'Redid' if earlier else 'Took back'} work of {quoted}{more}"


def _prompts(rows: Rows) -> list[str]:
    """Return the prompt of each turn that the restore concerns, oldest first."""
    turns = [
        (call.started, root, call.session, call.turn_id)
        for root, row in rows
        for call in root.store.calls.among(row.details.calls)
    ]
    turns += (
        (origin["started"], root, SessionKey(origin["agent"], origin["session_id"]), origin["turn_id"])
        for root, row in rows
        if (origin := row.details.origin)
    )
    turns.sort(key=lambda turn: turn[0])
    found = {
        (session, turn_id): prompt
        for root, session, turn_id in dict.fromkeys(turn[1:] for turn in turns)
        if (prompt := root.store.turns.prompt(session, turn_id))
    }
    return list(found.values())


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
