"""Decide with which owner, group and ACLs each path comes back: those that its version last had."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.system.access import Access
from rollback_hooks.base.system.paths import nearest_covering, split
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta, is_same_entry


@dataclass(frozen=True, slots=True)
class AccessPlan:
    """The access to restore. A path that is not `known` keeps that of what it replaces, or gets any new file's."""

    known: dict[str, Access] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    """No checkpoint has the group of these paths, and the workspace uses several."""
    root_mode: int = 0
    """This is the mode for a root that has to be made. It is 0 if the root is there, or if nobody knows its mode."""


def plan_export(notes: Notes, deltas: list[Delta], *, makes_root: bool) -> AccessPlan:
    """Return the access with which a checkpoint is written into another folder."""
    found = {path: notes.access(path, is_folder=new.is_folder) for path, _, new in deltas if new}
    found[""] = notes.access("", is_folder=True)
    known = {path: access for path, access in found.items() if access}
    return AccessPlan(known, root_mode=notes.root_mode if makes_root else 0)


def plan_access(store: StoreTables, safety: CheckpointRow, since: int, deltas: list[Delta]) -> AccessPlan:
    """Return the access for a restore from `safety` to the checkpoint `since`, or to a time after that."""
    history = _History(store, safety)
    known = history.access_of_versions(since, deltas)
    absent = {path for path, old, new in deltas if new and old is None and path not in known}
    doubtful = {path for path in absent if _has_other_groups(history.present, path)}
    root = next((notes for notes in history.all_notes() if notes.root_mode), Notes()) if history.lacks_root else Notes()
    if root_access := root.access("", is_folder=True):
        known[""] = root_access
    return AccessPlan(known, doubtful, root.root_mode)


def plan_git_access(store: StoreTables, safety: CheckpointRow, deltas: list[Delta]) -> AccessPlan:
    """Return the access of each .git that comes back. What is in it inherits from it, as when git writes there."""
    history, known = _History(store, safety), {}
    for path in (path for path, old, new in deltas if new and old is None and split(path)[1] == ".git"):
        notes = next((notes for notes in history.all_notes() if path in notes.omitted), Notes())
        if access := notes.access(path, is_folder=True):
            known[path] = history.for_present_owner(access, notes)
    return AccessPlan(known)


def _has_other_groups(notes: Notes, path: str) -> bool:
    """Return whether anything but the folders above `path` has another group or ACL than its own folder."""
    if (usual := notes.access(split(path)[0], is_folder=True)) is None:
        return False
    folders = (access for other, access in notes.folder_access.items() if nearest_covering(path, [other]) is None)
    others = chain(folders, notes.file_access.values())
    return any(access.group != usual.group or bool(access.acl) != bool(usual.acl) for access in others)


class _History:
    """The checkpoints up to a restore's safety checkpoint. One that is damaged is passed over."""

    def __init__(self, store: StoreTables, safety: CheckpointRow) -> None:
        self._store = store
        self._safety = safety
        self._notes_of = lru_cache(maxsize=8)(self._read_notes)
        self.present = self._notes_of(safety.notes)
        self.lacks_root = not self.present.root_mode and not self.present.scope

    def _read_notes(self, digest: bytes) -> Notes:
        with suppress(PreflightError):
            return Notes.decode(self._store.objects.read(digest))
        return Notes()

    def _newest_first(self) -> Iterator[CheckpointRow]:
        checkpoint: CheckpointRow | None = self._safety
        while checkpoint:
            yield checkpoint
            checkpoint = self._store.checkpoints.previous(checkpoint)

    def all_notes(self) -> Iterator[Notes]:
        return (self._notes_of(checkpoint.notes) for checkpoint in self._newest_first())

    def _steps_back(self) -> Iterator[tuple[CheckpointRow, CheckpointRow, list[Delta]]]:
        """Yield each checkpoint with the one before it, and the deltas that lead back to that one."""
        later = self._safety
        for earlier in self._newest_first():
            with suppress(PreflightError):
                yield later, earlier, self._store.trees.diff(later.tree, earlier.tree)
                later = earlier

    def access_of_versions(self, since: int, deltas: list[Delta]) -> dict[str, Access]:
        pending = {path: new for path, _, new in deltas if new}
        # For these, the present access is a safe answer, since it goes with the same mode.
        same_mode = {path for path, old, new in deltas if old and new and old.mode == new.mode}
        known: dict[str, Access] = {}
        changed: set[str] = set()
        for later, earlier, steps in self._steps_back():
            for path, _, entry in (step for step in steps if step.path in pending):
                if path in same_mode and path not in changed and self._was_set_since(later, path):
                    del pending[path]
                elif entry and is_same_entry(entry, pending[path]):
                    del pending[path]
                    notes = self._notes_of(earlier.notes)
                    if access := notes.access(path, is_folder=entry.is_folder):
                        known[path] = self.for_present_owner(access, notes)
                changed.add(path)
            if not pending or (earlier.seq <= since and same_mode.issuperset(pending)):
                break
        return known

    def _was_set_since(self, checkpoint: CheckpointRow, path: str) -> bool:
        """Return whether somebody has changed a file's access, and nothing else of it, since this checkpoint."""
        then = self._notes_of(checkpoint.notes).access(path, is_folder=False)
        return then is not None and then != self.present.access(path, is_folder=False)

    def for_present_owner(self, access: Access, notes: Notes) -> Access:
        """Return the access with the workspace's new owner in the place of its old one, if it has changed hands."""
        then, now = notes.folder_access.get(""), self.present.folder_access.get("")
        if then is None or now is None or then.owner == now.owner or access.owner != then.owner:
            return access
        return access._replace(owner=now.owner, group=now.group if access.group == then.group else access.group)
