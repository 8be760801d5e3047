"""The changes that would reverse some calls' work in a repository, wherever nobody has changed it since."""

import os

from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.base.system import gitdir
from rollback_hooks.history.git.changes import STASH, GitChange, RefState
from rollback_hooks.history.git.git_trees import missing_lfs_object
from rollback_hooks.history.git.index import revert_index
from rollback_hooks.history.git.repository_work import RepositoryWork
from rollback_hooks.history.git.stored_repository import GitFolder, branches_checked_out_elsewhere
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import Entry, is_same_entry


class Reversal:
    """The refs, stashes and files to put back in one repository. `now` is the present git tree."""

    def __init__(self, store: StoreTables, work: RepositoryWork, now: bytes) -> None:
        self._store = store
        self._now = now
        self.work = work
        self.present_refs: dict[str, str] = {}
        """The refs as they are now. They are read only if the calls changed a ref or a stash."""
        self.ref_changes: list[GitChange] = []
        """The moves of refs, and then the changes to stashes."""
        self.files: dict[str, Entry | None] = {}
        self.skipped: list[Skipped] = []
        self._staying_refs: set[str] = set()
        if work.delta.refs or work.delta.stashes_dropped or work.delta.stashes_made:
            present = GitFolder(work.path)
            state = present.ref_state()
            self.present_refs = state.refs
            self.ref_changes = self._select_moves(present, state.refs) + self._select_stashes(state)
        self._select_index()
        self._select_files()
        self._select_lfs_objects()

    def file_changes(self) -> list[GitChange]:
        """Return a change for each top-level file or folder of the repository in which something is put back."""
        names = {self._in_repository(path).partition("/")[0] for path in self.files}
        return [GitChange(self.work.name, name, None, None) for name in sorted(names)]

    def _in_repository(self, path: str) -> str:
        return path.removeprefix(f"{self.work.own}/").removeprefix(f"{self.work.stored}/")

    def _skip(self, name: str, reason: SkipReason, detail: str) -> None:
        self.skipped.append(Skipped(f"{self.work.name}/{name}", reason, detail))

    def _leave_ref(self, ref: str, detail: str) -> None:
        self._staying_refs.add(ref)
        self._skip(ref, "moved", detail)

    def _select_moves(self, present: GitFolder, now: dict[str, str]) -> list[GitChange]:
        work, moves = self.work, []
        busy = branches_checked_out_elsewhere(work.path) if work.is_worktree else present.branches_of_linked_worktrees()
        for ref, (old, new) in work.delta.refs.items():
            # A branch that another worktree has checked out is moved by that worktree's agent.
            if now.get(ref) == old or (ref in busy and ref in now):
                continue
            if now.get(ref) == new and not (ref == "HEAD" and old in busy):
                moves.append(GitChange(work.name, ref, new, old))
                if ref in work.moved_in_between:
                    detail = "someone else moved it in between, so it goes back only as far as that"
                    self._skip(ref, "moved-in-between", detail)
            else:
                self._leave_ref(ref, "it has moved since, and stays")
        # Whoever has gone on working on the branch that is checked out stays on it.
        if now["HEAD"] in self._staying_refs:
            moves = [move for move in moves if move.name != "HEAD"]
        head = next((move.new for move in moves if move.name == "HEAD"), now["HEAD"])
        # The branch that is checked out is deleted only if it is the only ref, as after a first commit.
        for move in [move for move in moves if move.name == head and move.new is None and len(now) > 2]:
            moves.remove(move)
            self._leave_ref(move.name, "it is checked out, and stays")
        return moves

    def _select_stashes(self, now: RefState) -> list[GitChange]:
        name, delta = self.work.name, self.work.delta
        to_drop = [
            GitChange(name, STASH, commit, None, message)
            for commit, message in now.stashes.items()
            if commit in delta.stashes_made
        ]
        to_bring_back = [
            GitChange(name, STASH, None, commit, message)
            for commit, message in reversed(delta.stashes_dropped.items())
            if commit not in now.stashes
        ]
        return to_drop + to_bring_back

    def _select_index(self) -> None:
        indexes = self.work.indexes[self.work.first_index :]
        # What is staged belongs with the commit that is checked out.
        if not indexes or self._staying_refs & {"HEAD", self.present_refs.get("HEAD")}:
            return
        path, present = f"{self.work.own}/index", GitFolder(self.work.path)
        if index := revert_index(self._store, present, indexes, self._store.trees.find(self._now, path)):
            self.files[path] = index

    def _select_files(self) -> None:
        for path, (old, new) in self.work.files.items():
            now = self._store.trees.find(self._now, path)
            if is_same_entry(now, old):
                continue
            if is_same_entry(now, new):
                self.files[path] = old
            else:
                self._skip(self._in_repository(path), "moved", "it has been changed since, and stays")

    def _select_lfs_objects(self) -> None:
        git_folder = gitdir.common(str(self.work.path))
        for path, entry in self.work.lfs_objects.items():
            if os.path.exists(git_folder + path.removeprefix(self.work.stored)):
                continue
            if self._store.git_objects.has(git_objects.name_in(path)):
                self.files[path] = entry
            else:
                self.skipped.append(missing_lfs_object(path))
