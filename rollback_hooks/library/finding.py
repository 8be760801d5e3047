"""Find checkpoints by what caused them and what they changed, and follow one path through them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rollback_hooks.base.model import own_files
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes.authorship import author_of
from rollback_hooks.workspace.scan.changes import as_change, notes_of, outside_folders, without_uncaptured, work_changes
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY, Delta


@dataclass(frozen=True, slots=True)
class Version:
    """One change to a path. Without an `agent` or a `restore`, it was made between calls: by a person, say."""

    checkpoint_id: str | None
    created_at: datetime
    change: Literal["added", "deleted", "modified"]
    sha256: str | None
    size: int
    restore: str | None = None
    agent: str | None = None
    session_id: str | None = None
    call_id: str | None = None
    tool_name: str | None = None
    command: str | None = None
    prompt: str | None = None


def changed_paths(store: StoreTables, checkpoint: CheckpointRow) -> list[str]:
    if len(checkpoint.paths) == checkpoint.changed:
        return checkpoint.paths
    deltas = store.trees.diff(_before(store, checkpoint), checkpoint.tree)
    return [delta.path for delta in work_changes(outside_folders(deltas, notes_of(store, checkpoint).repositories))]


def _before(store: StoreTables, checkpoint: CheckpointRow) -> bytes:
    parent = None if checkpoint.base else store.checkpoints.at(checkpoint.parent)
    return checkpoint.base or (parent.tree if parent else EMPTY)


def select(
    store: StoreTables,
    session: str | None,
    agent: str | None,
    since: datetime | None,
    path: str | None,
    limit: int | None,
) -> list[CheckpointRow]:
    found = store.checkpoints.matching(session_prefix=session, agent=agent, since=since, limit=None if path else limit)
    if path:
        found = [
            checkpoint
            for checkpoint in found
            if any(nearest_covering(p, [path]) for p in changed_paths(store, checkpoint))
        ]
    return found[:limit]


def search(store: StoreTables, query: str) -> list[CheckpointRow]:
    wanted = query.casefold()
    mentioned = {seq for seq, text in store.checkpoints.searchable_texts() if wanted in text.casefold()}

    def fits(checkpoint: CheckpointRow) -> bool:
        own = (
            checkpoint.id,
            checkpoint.pin,
            checkpoint.tool_name,
            checkpoint.command,
            *changed_paths(store, checkpoint),
        )
        return any(wanted in text.casefold() for text in own if text)

    return [checkpoint for checkpoint in store.checkpoints.all() if checkpoint.seq in mentioned or fits(checkpoint)]


def history(store: StoreTables, path: str) -> list[Version]:
    """Return the versions of a path, newest first."""

    def delta(old: bytes, new: bytes) -> list[Delta]:
        found = Delta(path, store.trees.find(old, path), store.trees.find(new, path))
        return [] if found.old == found.new else [found]

    versions = []
    for checkpoint in store.checkpoints.all():
        if (
            checkpoint.base
            and not own_files.is_record(path)
            and len(checkpoint.paths) == checkpoint.changed
            and not any(nearest_covering(p, [path]) for p in checkpoint.paths)
        ):
            continue
        found = delta(_before(store, checkpoint), checkpoint.tree)
        for change in without_uncaptured(found, Notes(), notes_of(store, checkpoint)) if found else ():
            versions.append(
                make_version(
                    store, checkpoint.id, datetime_from_ns(checkpoint.at), change, author_of(store, checkpoint, path)
                )
            )
    for restore in store.restores.all():
        for change in delta(restore.before, restore.after):
            versions.append(make_version(store, None, datetime_from_ns(restore.at), change, None, restore.op_id))
    return sorted(versions, key=lambda version: version.created_at, reverse=True)


def make_version(
    store: StoreTables,
    checkpoint: str | None,
    at: datetime,
    delta: Delta,
    call: CallRow | None,
    restore: str | None = None,
) -> Version:
    new = None if delta.new is None or delta.new.is_folder else delta.new
    what = checkpoint, at, as_change(delta).change, new.digest.hex() if new else None, new.size if new else 0, restore
    if call is None:
        return Version(*what)
    prompt = store.turns.prompt(call.session, call.turn_id)
    return Version(*what, call.agent, call.session_id, call.call_id, call.tool_name, call.command, prompt)
