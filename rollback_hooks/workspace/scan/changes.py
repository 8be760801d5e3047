"""Differences between two states, as people count them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from rollback_hooks.base.model import own_files
from rollback_hooks.base.system.paths import nearest_covering, split
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta


@dataclass(frozen=True, slots=True)
class Change:
    """A file, a link or an empty folder that differs, or a folder whose mode does."""

    path: str
    change: Literal["added", "deleted", "modified"]
    ignored: bool = False
    uncertain: bool = False
    """In an undo of some work: no call of it names this path, so someone else may have changed it meanwhile."""


def as_change(delta: Delta, ignored: bool = False) -> Change:
    if delta.old is None:
        return Change(delta.path, "added", ignored)
    return Change(delta.path, "deleted" if delta.new is None else "modified", ignored)


def visible_changes(deltas: list[Delta]) -> list[Delta]:
    """Return the deltas without the folders that merely came or went with what is in them."""
    holders = {split(delta.path)[0] for delta in deltas}
    return [d for d in deltas if d.path not in holders or (d.old and d.new) or not d.only_folders]


def is_work(delta: Delta) -> bool:
    """Return whether a change counts as work. A write to the regression log or to a batch's manifest does not."""
    if own_files.holds_records(delta.path) and delta.only_folders:
        return bool(delta.old and delta.new)
    return not own_files.is_record(delta.path)


def work_changes(deltas: list[Delta]) -> list[Delta]:
    return list(filter(is_work, visible_changes(deltas)))


def outside_folders(deltas: list[Delta], folders: Collection[str]) -> list[Delta]:
    return [delta for delta in deltas if nearest_covering(delta.path, folders) is None] if folders else deltas


def without_uncaptured(deltas: list[Delta], old: Notes, new: Notes) -> list[Delta]:
    """Return the deltas without those inside repositories, and the paths that one side merely did not capture."""
    return [
        delta
        for delta in outside_folders(deltas, new.repositories)
        if not (delta.old is None and old.omission(delta.path)) and not (delta.new is None and new.omission(delta.path))
    ]


def notes_of(store: StoreTables, checkpoint: CheckpointRow) -> Notes:
    return Notes.decode(store.objects.read(checkpoint.notes))
