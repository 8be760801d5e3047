"""The links between a .git file and its repository, and from a repository back to each linked worktree."""

import os
from pathlib import Path

from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import nearest_covering, relative, split
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.gitstate import SHARED
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY


class Pointers:
    """The pointers that a checkpoint holds. One comes back only if its other end is there, or comes back too."""

    def __init__(self, root: Path, store: StoreTables, state: State, target: CheckpointRow) -> None:
        self._root = root
        self._store = store
        self._target = target
        self._now = state.git or EMPTY
        self._then = target.git or EMPTY
        self._returning = set(notes_of(store, target).repositories) - set(state.notes.repositories)
        """The bare repositories that are gone, and come back with the files."""

    def will_have_a_target(self, path: str, git_folders: list[str]) -> bool:
        """Return whether this .git file will point to a repository once `git_folders` have been restored."""
        target = self._pointed_to(path)
        if target is None or (path == ".git" and self._store.trees.find(self._then, SHARED)):
            return False
        inside = relative(self._root, target)
        comes_back = inside is not None and nearest_covering(inside, {*git_folders, *self._returning}) is not None
        return comes_back or os.path.exists(f"{target}/HEAD")

    def has_orphaned_worktree(self, record: str) -> bool:
        """Return whether git's record of a linked worktree is wholly gone, while the worktree is still there."""
        back_link = self._store.trees.find(self._then, f"{record}/gitdir")
        if back_link is None or self._store.trees.find(self._now, record):
            return False
        dot_git = self._root / record / os.fsdecode(self._store.objects.read(back_link.digest).strip())
        return gitdir.find(os.path.normpath(dot_git.parent)) == str(self._root / record)

    def unrestorable_history(self) -> list[Skipped]:
        """Return a report that the workspace's own history cannot come back, if the checkpoint lacks it in .git."""
        entry, target = self._store.trees.find(self._then, ".git"), self._pointed_to(".git")
        if not self._target.head or (entry and entry.is_folder) or self._store.trees.find(self._then, SHARED):
            return []
        if target and relative(self._root, target) in self._returning:
            return []
        why = f"{self._target.id} lacks it"
        if target:
            why = f"--git reaches only a .git folder, and `git reflog` can help with {target}"
        return [Skipped(".git", "no-history", f"git's history was not restored: {why}")]

    def _pointed_to(self, path: str) -> str | None:
        """Return the git folder that a .git file or link named in the checkpoint."""
        entry = self._store.trees.find(self._then, path)
        if entry is None or entry.is_folder:
            return None
        content, folder = os.fsdecode(self._store.objects.read(entry.digest)), self._root / split(path)[0]
        return gitdir.pointed_to(folder, content) if entry.is_file else os.path.normpath(folder / content)
