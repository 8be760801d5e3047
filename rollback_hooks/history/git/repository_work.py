"""What some calls did to one repository, read from the git trees before and after them."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.history.git.changes import REMOTES, RefDelta, RefState
from rollback_hooks.history.git.git_trees import GIT_SETTINGS, OVERWRITTEN_GIT_FILES
from rollback_hooks.history.git.stored_repository import OPERATION_REFS, GitFolder, scratch_repository
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import Entry, is_same_entry

_HOLDS_REFS = re.compile(rf"(HEAD|{'|'.join(OPERATION_REFS)}|packed-refs|refs|reftable|logs/refs/stash)(/.*)?")


class RefChange(NamedTuple):
    """What the calls did to one ref. `git_folder` is relative to the root, or absolute."""

    git_folder: str
    ref: str
    old: str | None
    new: str | None


class RepositoryWork:
    """The sum of the calls' changes. Each pair has the value before the calls, and the value that they left."""

    def __init__(self, root: Path, store: StoreTables, stored: str, worktree: Path | None) -> None:
        """Start with no changes. If the root is a linked worktree, `worktree` is its own folder in the repository."""
        self._store = store
        self._refs_in = cache(self._read_refs)
        self.is_worktree = worktree is not None
        self.stored = stored
        """The repository's path in a git tree."""
        self.own = f"{stored}/worktrees/{worktree.name}" if worktree else stored
        """The folder in a git tree that has this root's HEAD and index."""
        self.name = str(worktree or stored)
        """The repository's name in a GitChange: the real path of `own`, which is absolute for a linked worktree."""
        self.path = root / self.name
        self.delta = RefDelta()
        """The changes to the stashes and to the local refs."""
        self.moved_in_between: set[str] = set()
        """The refs that someone else moved between two of the calls. They go back only as far as that."""
        self.files: dict[str, tuple[Entry | None, Entry | None]] = {}
        self.indexes: list[tuple[Entry | None, Entry | None]] = []
        self.first_index = 0
        """The position of the first of `indexes` that can be reverted. The earlier ones went into commits that stay."""
        self._indexes_at_last_move = 0
        self.objects: dict[str, Entry] = {}
        """The object files that were deleted, and that the old refs may need."""
        self.lfs_objects: dict[str, Entry] = {}
        """The unpushed LFS objects that were deleted or pushed."""

    def add(self, old_tree: bytes, new_tree: bytes) -> list[RefChange]:
        """Add the difference between two git trees, in the order of time. Return its moves of remote-tracking refs."""
        before, after = (self._store.trees.subtree(tree, self.stored) for tree in (old_tree, new_tree))
        refs_may_differ = False
        for in_stored, was, became in self._store.trees.diff(before, after):
            path = f"{self.stored}/{in_stored}"
            in_own = path.removeprefix(f"{self.own}/")
            refs_may_differ |= bool(_HOLDS_REFS.fullmatch(in_own) or _HOLDS_REFS.fullmatch(in_stored))
            if in_own == "index":
                self.indexes.append((was, became))
            elif (in_own != path and OVERWRITTEN_GIT_FILES.fullmatch(in_own)) or GIT_SETTINGS.fullmatch(in_stored):
                first, last = self.files.get(path, (was, was))
                self.files[path] = first if is_same_entry(last, was) else was, became
            elif was and became is None and git_objects.is_git_object(was):
                (self.lfs_objects if git_objects.is_of_lfs(path) else self.objects)[path] = was
        if not refs_may_differ:
            return []
        step = RefDelta.between(self._refs_in(before), self._refs_in(after))
        self._add_refs(step)
        return [RefChange(self.name, ref, *step.refs[ref]) for ref in sorted(step.refs) if ref.startswith(REMOTES)]

    def _add_refs(self, step: RefDelta) -> None:
        for name, (old, new) in sorted(step.refs.items()):
            if not name.startswith((REMOTES, RESCUE_REFS)):
                oldest, left_at = self.delta.refs.get(name, (old, old))
                if left_at != old:
                    oldest = old
                    self.moved_in_between.add(name)
                    self.first_index = self._indexes_at_last_move
                self.delta.refs[name] = oldest, new
        self._indexes_at_last_move = len(self.indexes)
        for commit, message in step.stashes_dropped.items():
            if commit not in self.delta.stashes_made:
                self.delta.stashes_dropped[commit] = message
        self.delta.stashes_made |= step.stashes_made

    def _read_refs(self, tree: bytes) -> RefState:
        live = self.path.parent.parent if self.is_worktree else self.path
        with scratch_repository(self._store, tree, live, with_worktrees=True) as stored:
            own = GitFolder(stored.path / "worktrees" / self.path.name) if self.is_worktree else stored
            return own.ref_state()
