"""What some calls did to the git repositories of one root."""

from functools import cached_property
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.history.changes.call_intervals import CallInterval
from rollback_hooks.history.git.changes import REMOTES, STASH, WHOLE_REPOSITORY, GitChange
from rollback_hooks.history.git.git_trees import git_folders_in, worktree_git_folder
from rollback_hooks.history.git.repository_work import RefChange, RepositoryWork
from rollback_hooks.history.git.reversal import Reversal
from rollback_hooks.workspace.scan.gitstate import SHARED_GIT
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.git_objects import is_git_object
from rollback_hooks.workspace.store.trees import EMPTY, Delta


class GitWork:
    """The changes to git in some intervals. `present` is the present git tree. Reading them may raise a GitError."""

    def __init__(self, root: Path, store: StoreTables, intervals: list[CallInterval], present: bytes | None) -> None:
        self._root = root
        self._store = store
        self._now = present or EMPTY
        self.repositories: dict[str, RepositoryWork] = {}
        """The repositories that the calls changed and that still exist."""
        self.removed: dict[str, float] = {}
        """Each .git that the calls deleted or ruined and that is still so, with the last checkpoint that has it."""
        self._remote_moves: list[RefChange] = []
        for interval in _join_adjacent(intervals):
            self._add(interval)

    def _add(self, interval: CallInterval) -> None:
        trees, old, new = self._store.trees, interval.start.git or EMPTY, interval.end.git or EMPTY
        for folder in git_folders_in(self._store, old):
            if not trees.find(self._now, f"{folder}/HEAD"):
                if folder != SHARED_GIT and not trees.find(new, f"{folder}/HEAD"):
                    self.removed[folder] = interval.start.seq
            elif folder != SHARED_GIT and self._has_lost_its_commits(folder, old, new):
                self.removed[folder] = interval.start.seq
            elif trees.subtree(new, folder) != trees.subtree(old, folder):
                if folder not in self.repositories:
                    worktree = worktree_git_folder(self._root, self._store, old) if folder == SHARED_GIT else None
                    self.repositories[folder] = RepositoryWork(self._root, self._store, folder, worktree)
                # A repository that was deleted may have been cloned or made anew since.
                later = new if trees.subtree(new, folder) != EMPTY else self._now
                self._remote_moves += self.repositories[folder].add(old, later)

    def _has_lost_its_commits(self, folder: str, old: bytes, new: bytes) -> bool:
        """Return whether object files were deleted, and git still cannot read its history."""
        if not only_deletes_objects(
            self._store.trees.diff(*(self._store.trees.subtree(tree, folder) for tree in (old, new)))
        ):
            return False
        try:
            git.ask(self._root / folder, "--git-dir=.", "-c", "core.commitGraph=false", "rev-list", "--all", "--quiet")
        except GitError:
            return True
        return False

    def ref_changes(self) -> list[RefChange]:
        """Return what happened to each ref, including the remote-tracking branches and each dropped stash."""
        found = list(self._remote_moves)
        for work in self.repositories.values():
            found += (RefChange(work.name, ref, old, new) for ref, (old, new) in work.delta.refs.items() if old != new)
            found += (RefChange(work.name, STASH, commit, None) for commit in work.delta.stashes_dropped)
        return found

    def changed_remote_branches(self) -> list[str]:
        return sorted({move.ref.removeprefix(REMOTES) for move in self._remote_moves})

    def created_branch(self, branch: str | None) -> bool:
        ref = f"refs/heads/{branch}"
        return any(ref in work.delta.refs and work.delta.refs[ref][0] is None for work in self.repositories.values())

    def moved_or_deleted_anything(self) -> bool:
        """Return whether a local ref was moved or deleted, or a stash or repository was deleted.

        New refs do not count, because a whole restore keeps them.
        """
        changes = (change for change in self.ref_changes() if not change.ref.startswith(REMOTES))
        return bool(self.removed) or any(change.old for change in changes)

    @cached_property
    def reversals(self) -> list[Reversal]:
        """The changes that are left to reverse in each of `repositories`."""
        return [Reversal(self._store, work, self._now) for work in self.repositories.values()]

    def remaining(self) -> list[GitChange]:
        """Return the changes that would take back what is left of this work."""
        found = [change for reversal in self.reversals for change in reversal.ref_changes + reversal.file_changes()]
        return found + [GitChange(folder, WHOLE_REPOSITORY, None, None) for folder in self.removed]


def only_deletes_objects(deltas: list[Delta]) -> bool:
    """Return whether object files went and no pack came. Git's own packing always leaves a new one."""
    has_a_new_pack = any(delta.old is None and delta.path.endswith(".pack") for delta in deltas)
    return not has_a_new_pack and any(delta.new is None and is_git_object(delta.old) for delta in deltas)


def _join_adjacent(intervals: list[CallInterval]) -> list[CallInterval]:
    """Return the intervals in order, with consecutive ones joined, because reading a stored repository is slow."""
    joined: list[CallInterval] = []
    for interval in sorted(intervals, key=lambda interval: interval.start.seq):
        if joined and joined[-1].end.git == interval.start.git and interval.end.git:
            joined[-1] = joined[-1]._replace(end=interval.end)
        elif interval not in joined:
            joined.append(interval)
    return joined
