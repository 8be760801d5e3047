"""What `--git` does in a linked worktree, whose repository other roots use too.

Its own HEAD, index and branch go back. Other refs come back only if they are gone.
"""

import os
from pathlib import Path

from rollback_hooks.base.errors import Conflict
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.history.git.changes import STASH, GitChange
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
from rollback_hooks.restore.git.plan import GitPlan
from rollback_hooks.restore.git.refs import ref_changes
from rollback_hooks.workspace.scan.gitstate import SHARED, SHARED_GIT
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Entry

WORKTREE_LINK = "worktree"
"""The name of the GitChange that makes a folder a linked worktree, or ends that."""


def add_worktree_to_plan(
    plan: GitPlan, root: Path, store: StoreTables, now: bytes, then: bytes, undone: RestoreRow | None, *, empties: bool
) -> None:
    """Add the changes for a linked worktree to the plan, if the root is or was one.

    `undone` is the restore that this one reverses. `empties` says that no file will be left in the worktree.
    """
    if record := worktree_git_folder(root, store, then) or (worktree_git_folder(root, store, now) if undone else None):
        _Planner(plan, root, store, record, now, then).plan(undone, empties)


class _Planner:
    def __init__(self, plan: GitPlan, root: Path, store: StoreTables, record: Path, now: bytes, then: bytes) -> None:
        self._plan = plan
        self._root = root
        self._store = store
        self._record = record
        self._repository = record.parent.parent
        self._stored_record = f"{SHARED_GIT}/worktrees/{record.name}"
        self._now = now
        self._then = then
        self._wanted: dict[str, Entry | None] = {}

    def plan(self, undone: RestoreRow | None, empties: bool) -> None:
        earlier = [GitChange(**change) for change in undone.details.git] if undone else None
        if earlier and any(change.name == WORKTREE_LINK for change in earlier):
            self._unlink(empties)
        elif self._belongs_to_another_worktree():
            detail = f"git has given {self._record} to another worktree, so these files are no worktree"
            self._plan.skipped.append(Skipped(".git", "git", detail))
        elif self._store.trees.find(self._then, SHARED):
            stored = self._store.trees.subtree(self._then, SHARED_GIT)
            with scratch_repository(self._store, stored, self._repository, with_worktrees=True) as old:
                then = GitFolder(old.path / "worktrees" / self._record.name)
                if self._store.trees.find(self._now, SHARED):
                    self._rewind(then, earlier)
                else:
                    self._relink(then)
        self._write_into_the_plan()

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
                    self._wanted[path] = entry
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
        self._wanted[".git"] = self._store.trees.find(self._then, ".git")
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

    def _rewind(self, then: GitFolder, earlier: list[GitChange] | None) -> None:
        refuse_if_index_is_locked(self._root, self._record)
        name, present = str(self._record), GitFolder(self._record)
        self._add_missing_objects()
        busy = (set(present.refs()) - {then.head()}) | branches_checked_out_elsewhere(self._record)
        changes = ref_changes(name, present, then, earlier, busy)
        left_at = {change.name: change.new for change in earlier or () if change.repository == name}
        moved = [
            change.name
            for change in changes
            if change.name != STASH and left_at.get(change.name, change.old) != change.old
        ]
        self._plan.conflicts += [Conflict(f"{name}/{ref}", "it has moved since") for ref in moved]
        files = {"lfs"} if any(map(git_objects.is_of_lfs, self._wanted)) else set()
        for path, _, new in self._store.trees.diff(self._now, self._then):
            inside = path.removeprefix(f"{self._stored_record}/")
            shared = path.removeprefix(f"{SHARED_GIT}/")
            if GIT_SETTINGS.fullmatch(shared) and shared != path and shared.partition("/")[0] in left_at:
                self._wanted[path] = new
                files.add(shared.partition("/")[0])
            elif inside != path and OVERWRITTEN_GIT_FILES.fullmatch(inside):
                self._wanted[path] = new
                files.add(inside.partition("/")[0])
        self._plan.changes += [*changes, *(GitChange(name, file, None, None) for file in sorted(files))]

    def _unlink(self, empties: bool) -> None:
        """Plan to reverse `_relink`. The worktree's branch stays, so its commits are kept."""
        if not empties or not GitFolder(self._record).head().startswith("refs/"):
            self._plan.warnings.append(f"{self._root} came back as a worktree, and stays one.")
            return
        paths = (path for path, _ in self._store.trees.walk(self._now))
        self._wanted |= dict.fromkeys(
            [".git", *(path for path in paths if nearest_covering(path, [self._stored_record]))]
        )
        self._plan.changes.append(GitChange(".git", WORKTREE_LINK, GitFolder(self._record).head(), None))

    def _write_into_the_plan(self) -> None:
        trees = self._store.trees
        shared = {path: entry for path, entry in trees.walk(self._now) if nearest_covering(path, [SHARED])}
        above = {folder for path, entry in self._wanted.items() if entry for folder in parents(path)}
        folders = {folder: shared.get(folder) or trees.find(self._then, folder) for folder in above}
        self._plan.before = trees.edit(self._plan.before, shared)
        self._plan.after = trees.edit(self._plan.after, shared | folders | self._wanted)
