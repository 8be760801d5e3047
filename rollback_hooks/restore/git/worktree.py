"""What `--git` does in a linked worktree, whose repository other roots use too.

Its own HEAD, index and branch go back. Other refs come back only if they are gone.
"""

import os
from pathlib import Path

from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.history.git.git_trees import (
    GIT_SETTINGS,
    OVERWRITTEN_GIT_FILES,
    missing_lfs_object,
    worktree_git_folder,
)
from rollback_hooks.history.git.stored_repository import (
    GitFolder,
    branches_checked_out_elsewhere,
    refuse_if_index_is_locked,
    scratch_repository,
)
from rollback_hooks.restore.git.plan import GitPlanBuilder
from rollback_hooks.restore.git.refs import ref_changes
from rollback_hooks.workspace.scan.gitstate import SHARED, SHARED_GIT
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import git_objects

WORKTREE_LINK = "worktree"
"""The name of the GitChange that makes a folder a linked worktree, or ends that."""


def add_worktree(builder: GitPlanBuilder, root: Path, *, empties: bool) -> None:
    """Add the changes for the root, if it is or was a linked worktree. `empties` says that no file will be left."""
    record = worktree_git_folder(root, builder.store, builder.then)
    if record is None and builder.undone:
        record = worktree_git_folder(root, builder.store, builder.now)
    if record:
        _WorktreePolicy(builder, root, record).choose(empties)


class _WorktreePolicy:
    def __init__(self, builder: GitPlanBuilder, root: Path, record: Path) -> None:
        self._builder = builder
        self._root = root
        self._record = record
        self._repository = record.parent.parent
        self._stored_record = f"{SHARED_GIT}/worktrees/{record.name}"
        self._store = builder.store
        self._now, self._then = builder.now, builder.then
        self._plan = builder.plan
        self._files = builder.files

    def choose(self, empties: bool) -> None:
        if any(change.name == WORKTREE_LINK for change in self._builder.undone_changes or ()):
            self._unlink(empties)
        elif self._belongs_to_another_worktree():
            detail = f"git has given {self._record} to another worktree, so these files are no worktree"
            self._plan.skipped.append(Skipped(".git", "git", detail))
        elif self._store.trees.find(self._then, SHARED):
            stored = self._store.trees.subtree(self._then, SHARED_GIT)
            with scratch_repository(self._store, stored, self._repository, with_worktrees=True) as old:
                then = GitFolder(old.path / "worktrees" / self._record.name)
                if self._store.trees.find(self._now, SHARED):
                    self._rewind(then)
                else:
                    self._relink(then)

    def _belongs_to_another_worktree(self) -> bool:
        back_link = read_if_present(self._record / "gitdir")
        if back_link is None:
            return False
        return Path(os.path.normpath(self._record / os.fsdecode(back_link.strip()))).parent.resolve() != self._root

    def _add_missing(self, folder: str) -> None:
        stored = self._store.trees.find(self._then, folder)
        for name, entry in self._store.trees.walk(stored.digest) if stored else ():
            path = f"{folder}/{name}"
            if not os.path.lexists(f"{self._repository}{path.removeprefix(SHARED_GIT)}"):
                is_lacking = git_objects.is_git_object(entry) and not self._store.git_objects.has(
                    git_objects.name_in(path)
                )
                if not is_lacking:
                    self._files[path] = entry
                elif git_objects.is_of_lfs(path):
                    self._plan.skipped.append(missing_lfs_object(path))

    def _add_missing_objects(self) -> None:
        self._add_missing(f"{SHARED_GIT}/objects")
        self._add_missing(f"{SHARED_GIT}/lfs")

    def _relink(self, then: GitFolder) -> None:
        """Plan to make the folder a worktree again. Nothing that is in the repository now is changed."""
        name, branch, commit = str(self._record), then.head(), then.target("HEAD")
        if (present_git := self._store.trees.find(self._now, ".git")) and present_git.is_folder:
            self._plan.skipped.append(Skipped(".git", "git", "this folder is a repository of its own by now"))
            return
        self._files[".git"] = self._store.trees.find(self._then, ".git")
        self._plan.changes.append(GitChange(".git", WORKTREE_LINK, None, branch))
        if not (self._repository / "HEAD").exists():
            self._add_missing(SHARED_GIT)
            return
        self._add_missing_objects()
        if (self._record / "HEAD").exists():
            return
        self._add_missing(self._stored_record)
        if commit is None or not branch.startswith("refs/"):
            return
        present = GitFolder(self._repository).target(branch)
        if present is None:
            self._plan.changes.append(GitChange(name, branch, None, commit))
        elif present != commit or branch in branches_checked_out_elsewhere(self._record):
            self._plan.changes.append(GitChange(name, "HEAD", branch, commit))
            self._plan.warnings.append(
                f"{branch.removeprefix('refs/heads/')} has moved or is checked out elsewhere, so HEAD is detached."
            )

    def _rewind(self, then: GitFolder) -> None:
        refuse_if_index_is_locked(self._root, self._record)
        name, present = str(self._record), GitFolder(self._record)
        self._add_missing_objects()
        busy = (set(present.refs()) - {then.head()}) | branches_checked_out_elsewhere(self._record)
        self._builder.add_ref_changes(name, ref_changes(name, present, then, self._builder.undone_changes, busy))
        undone_names = self._builder.left_by_undone(name)
        restores_lfs = any(git_objects.is_of_lfs(path) for path in self._files if path.startswith(f"{SHARED_GIT}/"))
        changed = ["lfs"] if restores_lfs else []
        for path, _, new in self._store.trees.diff(self._now, self._then):
            inside = path.removeprefix(f"{self._stored_record}/")
            shared = path.removeprefix(f"{SHARED_GIT}/")
            if GIT_SETTINGS.fullmatch(shared) and shared != path and shared.partition("/")[0] in undone_names:
                self._files[path] = new
                changed.append(shared)
            elif inside != path and OVERWRITTEN_GIT_FILES.fullmatch(inside):
                self._files[path] = new
                changed.append(inside)
        self._builder.add_file_changes(name, changed)

    def _unlink(self, empties: bool) -> None:
        """Plan to reverse `_relink`. The worktree's branch stays, so its commits are kept."""
        if not empties or not GitFolder(self._record).head().startswith("refs/"):
            self._plan.warnings.append(f"{self._root} came back as a worktree, and stays one.")
            return
        paths = (path for path, _ in self._store.trees.walk(self._now))
        self._files |= dict.fromkeys(
            [".git", *(path for path in paths if nearest_covering(path, [self._stored_record]))]
        )
        self._plan.changes.append(GitChange(".git", WORKTREE_LINK, GitFolder(self._record).head(), None))
