"""Turns, calls and rollbacks in the order of time, with nothing in them that an ignored file held."""

from dataclasses import dataclass, field
from datetime import datetime

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.locations import LOOSE
from rollback_hooks.base.strings import datetime_from_ns, shorten
from rollback_hooks.records import Call
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.sessions.authorship import own_edits, undone_calls
from rollback_hooks.snapshot.changes import notes_of, outside_folders, work_changes
from rollback_hooks.snapshot.ignored import IgnoredIn
from rollback_hooks.snapshot.patch import patch
from rollback_hooks.store import OpenStore
from rollback_hooks.store.calls import CallRow
from rollback_hooks.store.restores import RestoreRow
from rollback_hooks.store.trees import Delta
from rollback_hooks.store.turns import SessionKey

MOST_CALLS = 500
MOST_ROLLBACKS = 50
_MOST_FILES = 50
_MOST_LINES = 300


@dataclass(frozen=True, slots=True)
class Step:
    call: Call
    said: str
    paths: list[str]
    undone: bool


@dataclass(frozen=True, slots=True)
class Turn:
    at: datetime
    agent: str
    prompt: str
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    lines: list[str]
    note: str = ""


@dataclass(frozen=True, slots=True)
class Rollback:
    at: datetime
    kind: str
    subject: str
    redone: bool
    entry: Regression | None
    files: list[FileDiff]
    more: int


def timeline(store: OpenStore, entries: list[Regression]) -> list[Turn | Rollback]:
    """Newest first."""
    turns: dict[tuple[SessionKey, str | None], Turn] = {}
    undone, by_key = undone_calls(store), {entry.key: entry for entry in entries}
    for call in reversed(store.calls.newest(MOST_CALLS)):
        key = call.session, call.turn_id
        if key not in turns:
            turns[key] = Turn(
                datetime_from_ns(call.started), call.agent, _without_secrets(store.turns.prompt(*key) or "", 240)
            )
        turns[key].steps.append(_step(store, call, call.seq in undone))
    restores = store.restores.that_changed_files(MOST_ROLLBACKS)
    rollbacks = [_rollback(store, restore, by_key.get(restore.regression or "")) for restore in restores]
    events: list[Turn | Rollback] = [*turns.values(), *rollbacks]
    return sorted(events, key=lambda each: each.at, reverse=True)


def _without_secrets(text: str, width: int) -> str:
    return "(left out: it holds a token)" if secrets.holds_a_secret(text.encode()) else shorten(text, width)


def _step(store: OpenStore, call: CallRow, undone: bool) -> Step:
    try:
        paths = [edit.path for edit in work_changes(own_edits(store, call))]
        sides = filter(None, map(store.checkpoints.at, (call.before, call.after) if paths else ()))
        rules = [IgnoredIn(store, side.tree, notes_of(store, side)) for side in sides]
        private = any(secrets.is_named_like_a_secret(p) or any(ignored(p) for ignored in rules) for p in paths)
    except RollbackError:
        paths, private = [], True
    words = (call.command or "").split()
    if paths and not private and all(root.path != LOOSE for root in call.other_roots):
        return Step(call.to_public(), _without_secrets(" ".join(words), 160), paths, undone)
    # Only the program is shown, because a command that wrote an ignored or loose file may spell out its content.
    said = shorten(words[0].partition("=")[0], 40) if words else ""
    if len(words) > 1:
        said += " …"
    return Step(call.to_public(), said, paths, undone)


def _rollback(store: OpenStore, restore: RestoreRow, entry: Regression | None) -> Rollback:
    ignored = {change["path"] for change in restore.details.changes if change["ignored"]}
    try:
        deltas = work_changes(store.trees.diff(restore.before, restore.after))
        # The config of a repository that came back may hold a password.
        if target := store.checkpoints.find(restore.details.checkpoint or ""):
            deltas = outside_folders(deltas, notes_of(store, target).repositories)
        # A file that git ignores by now may have been a secret all along.
        if latest := store.checkpoints.latest():
            is_ignored = IgnoredIn(store, latest.tree, notes_of(store, latest))
            ignored |= {delta.path for delta in deltas[:_MOST_FILES] if is_ignored(delta.path)}
        files = [_diff(store, delta, delta.path in ignored) for delta in deltas[:_MOST_FILES]]
    except RollbackError as error:
        deltas, files = [], [FileDiff("", [], str(error))]
    subject = restore.details.subject or restore.details.target
    return Rollback(
        datetime_from_ns(restore.at), restore.kind, subject, restore.redone, entry, files, len(deltas[_MOST_FILES:])
    )


def _diff(store: OpenStore, delta: Delta, ignored: bool) -> FileDiff:
    if ignored or secrets.is_named_like_a_secret(delta.path):
        return FileDiff(delta.path, [], "content left out: " + ("git ignores it" if ignored else "it may be a secret"))
    text = patch(store.objects, delta)
    if secrets.holds_a_secret(text.encode(errors="replace")):
        return FileDiff(delta.path, [], "content left out: it holds a token")
    head, mark, body = text.partition("\n@@ ")
    lines = (mark + body).strip("\n").split("\n") if mark else []
    note = f"{len(lines) - _MOST_LINES:,} more lines" if len(lines) > _MOST_LINES else ""
    return FileDiff(delta.path, lines[:_MOST_LINES], note if lines else head.strip().rpartition("\n")[2])
