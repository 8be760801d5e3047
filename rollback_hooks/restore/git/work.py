"""What some calls did to git, and the plan that reverses it where nobody has moved it since."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.paths import parents
from rollback_hooks.history.changes.call_intervals import CallInterval
from rollback_hooks.history.git.stored_repository import (
    OPERATION_REFS,
    STASH,
    GitFolder,
    laid_out,
    refuse_if_index_is_locked,
)
from rollback_hooks.restore.git.index import index_taken_back
from rollback_hooks.restore.git.plan import (
    FOLLOWS_THE_CHECKPOINT,
    SETTINGS_OF_GIT,
    GitPlan,
    git_folders_in,
    lacking_lfs_object,
)
from rollback_hooks.restore.git.refs import with_rescues
from rollback_hooks.restore.git.worktree import branches_checked_out_elsewhere, record_of
from rollback_hooks.restore.results import GitChange
from rollback_hooks.workspace.scan.gitstate import SHARED, SHARED_GIT
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import EMPTY, Entry, is_same_entry

_HOLDS_REFS = re.compile(rf"(HEAD|{'|'.join(OPERATION_REFS)}|packed-refs|refs|reftable|logs/refs/stash)(/.*)?")


@dataclass(slots=True)
class _Repository:
    """One repository's changes. Each pair is the value before the calls, and the one that they left."""

    stored: str
    """Its path in a git tree."""
    own: str
    """The same, or a linked worktree's own folder in there."""
    name: str
    """What a GitChange calls it: the path of `own`, absolute if it lies outside the root."""
    refs: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    files: dict[str, tuple[Entry | None, Entry | None]] = field(default_factory=dict)
    indexes: list[tuple[Entry | None, Entry | None]] = field(default_factory=list)
    first_index: int = 0
    """The earlier ones went into commits that stay."""
    indexes_at_last_move: int = 0
    moved_in_between: set[str] = field(default_factory=set)
    """The refs that someone else moved between two of the calls. They go back only as far as that."""
    stashes_dropped: dict[str, str] = field(default_factory=dict)
    stashes_made: set[str] = field(default_factory=set)
    objects: dict[str, Entry] = field(default_factory=dict)
    """Object files that went, and that the old refs may need."""
    lfs_objects: dict[str, Entry] = field(default_factory=dict)
    """The unpushed LFS objects that went, or that were pushed."""


class RefChange(NamedTuple):
    """What the calls did to one ref. `git_folder` is relative to the root, or absolute."""

    git_folder: str
    ref: str
    old: str | None
    new: str | None


class GitWork:
    def __init__(self, root: Path, store: StoreTables, intervals: list[CallInterval], present: bytes | None) -> None:
        self._root = root
        self._store = store
        self._now = present or EMPTY
        self._repositories: dict[str, _Repository] = {}
        self._read_refs = cache(self._refs_in)
        self.removed: dict[str, float] = {}
        """Each .git that the calls deleted and that is still gone, with the last checkpoint that has it."""
        self.remote_refs: set[str] = set()
        self._remote_moves: list[RefChange] = []
        for interval in _joined(intervals):
            self._follow(interval)

    def _follow(self, interval: CallInterval) -> None:
        old, new = interval.start.git or EMPTY, interval.end.git or EMPTY
        record = record_of(self._root, self._store, old)
        for folder in git_folders_in(self._store, old):
            if not self._store.trees.find(self._now, f"{folder}/HEAD"):
                if folder != SHARED_GIT and not self._store.trees.find(new, f"{folder}/HEAD"):
                    self.removed[folder] = interval.start.seq
            elif self._store.trees.subtree(new, folder) != self._store.trees.subtree(old, folder):
                # A repository that was deleted may have been cloned or made anew since.
                later = new if self._store.trees.subtree(new, folder) != EMPTY else self._now
                own, name = (
                    (f"{folder}/worktrees/{record.name}", str(record))
                    if folder == SHARED_GIT and record
                    else (folder, folder)
                )
                self._compare(self._repositories.setdefault(folder, _Repository(folder, own, name)), old, later)

    def _compare(self, repository: _Repository, old: bytes, new: bytes) -> None:
        before, after = (self._store.trees.subtree(tree, repository.stored) for tree in (old, new))
        refs_may_differ = False
        for path, was, became in self._store.trees.diff(before, after):
            path = f"{repository.stored}/{path}"
            inside = path.removeprefix(f"{repository.own}/")
            shared = path.removeprefix(f"{repository.stored}/")
            refs_may_differ |= any(_HOLDS_REFS.fullmatch(each) for each in (inside, shared))
            if inside == "index":
                repository.indexes.append((was, became))
            elif (inside != path and FOLLOWS_THE_CHECKPOINT.fullmatch(inside)) or SETTINGS_OF_GIT.fullmatch(shared):
                first, last = repository.files.get(path, (was, was))
                repository.files[path] = first if is_same_entry(last, was) else was, became
            elif was and became is None and git_objects.is_git_object(was):
                (repository.lfs_objects if git_objects.is_of_lfs(path) else repository.objects)[path] = was
        if not refs_may_differ:
            return
        (refs, stashes), (new_refs, new_stashes) = (
            self._read_refs(repository.stored, tree) for tree in (before, after)
        )
        for name in sorted(name for name in refs | new_refs if refs.get(name) != new_refs.get(name)):
            if name.startswith("refs/remotes/"):
                self.remote_refs.add(name.removeprefix("refs/remotes/"))
                self._remote_moves.append(RefChange(repository.name, name, refs.get(name), new_refs.get(name)))
            elif not name.startswith(RESCUE_REFS):
                oldest, left_at = repository.refs.get(name, (refs.get(name), refs.get(name)))
                if left_at != refs.get(name):
                    oldest = refs.get(name)
                    repository.moved_in_between.add(name)
                    repository.first_index = repository.indexes_at_last_move
                repository.refs[name] = oldest, new_refs.get(name)
        repository.indexes_at_last_move = len(repository.indexes)
        gone = {commit: text for commit, text in stashes.items() if commit not in new_stashes}
        repository.stashes_dropped |= {c: text for c, text in gone.items() if c not in repository.stashes_made}
        repository.stashes_made |= new_stashes.keys() - stashes.keys()

    def _refs_in(self, folder: str, tree: bytes) -> tuple[dict[str, str], dict[str, str]]:
        repository = self._repositories[folder]
        live = self._root / repository.name
        is_a_worktree = repository.own != folder
        with laid_out(self._store, tree, live.parent.parent if is_a_worktree else live, with_worktrees=True) as stored:
            own = GitFolder(stored.path / "worktrees" / live.name) if is_a_worktree else stored
            return own.all_refs(), own.stashes()

    def ref_changes(self) -> list[RefChange]:
        """With the remote-tracking branches, and with each stash that went."""
        found = list(self._remote_moves)
        for each in self._repositories.values():
            found += (RefChange(each.name, ref, old, new) for ref, (old, new) in each.refs.items() if old != new)
            found += (RefChange(each.name, STASH, commit, None) for commit in each.stashes_dropped)
        return found

    def has_made(self, branch: str | None) -> bool:
        return any(each.refs.get(f"refs/heads/{branch}", ("",))[0] is None for each in self._repositories.values())

    def took_something_away(self) -> bool:
        """Whether a ref moved or went, a stash went, or a whole repository did. A whole restore keeps what is new."""
        return bool(self.removed) or any(
            each.stashes_dropped or any(old and old != new for old, new in each.refs.values())
            for each in self._repositories.values()
        )

    def plan(self) -> GitPlan:
        """Without the repositories in `removed`."""
        plan, wanted = GitPlan(self._now), dict[str, Entry | None]()
        for repository in self._repositories.values():
            changes = self._plan_refs(repository, plan)
            files = self._plan_files(repository, plan) | self._plan_lfs_objects(repository, plan)
            if changes:
                wanted |= self._objects_to_give_back(repository, changes)
            wanted |= files
            inside = (path.removeprefix(f"{repository.own}/").removeprefix(f"{repository.stored}/") for path in files)
            names = {path.partition("/")[0] for path in inside}
            plan.changes += [*changes, *(GitChange(repository.name, name, None, None) for name in sorted(names))]
        find, made = self._store.trees.find, Entry(0o40755, 0, EMPTY)
        above = {
            folder: made for path in wanted if wanted[path] for folder in parents(path) if not find(self._now, folder)
        }
        plan.after = self._store.trees.edit(self._now, above | wanted)
        return plan

    def refuse_if_git_is_at_work(self) -> None:
        for each in self._repositories.values():
            refuse_if_index_is_locked(self._root, each.name)

    def _objects_to_give_back(self, repository: _Repository, changes: list[GitChange]) -> dict[str, Entry]:
        """Return the object files that went. If the refs need one that the store lacks, the preflight is to refuse."""
        store = self._store
        gone = {path: entry for path, entry in repository.objects.items() if not store.trees.find(self._now, path)}
        kept = {path: entry for path, entry in gone.items() if store.git_objects.has(git_objects.name_in(path))}
        return kept if kept == gone or self._has_all_objects_for(repository, changes) else gone

    def _has_all_objects_for(self, repository: _Repository, changes: list[GitChange]) -> bool:
        commits = [change.new for change in changes if change.new and not change.new.startswith("refs/")]
        tree = self._store.trees.subtree(self._now, repository.stored)
        with laid_out(self._store, tree, Path(gitdir.common(str(self._root / repository.name)))) as present:
            return not commits or present.succeeds("rev-list", "--objects", "--quiet", *commits)

    def _plan_refs(self, repository: _Repository, plan: GitPlan) -> list[GitChange]:
        if not (repository.refs or repository.stashes_dropped or repository.stashes_made):
            return []
        name, present = repository.name, GitFolder(self._root / repository.name)
        now, stashes = present.all_refs(), present.stashes()
        is_main = repository.own == repository.stored
        busy = present.branches_of_linked_worktrees() if is_main else branches_checked_out_elsewhere(present.path)
        moves = []
        for ref, (old, new) in repository.refs.items():
            # A branch that another worktree has checked out is moved by that worktree's agent.
            if now.get(ref) == old or (ref in busy and ref in now):
                continue
            if now.get(ref) == new and not (ref == "HEAD" and old in busy):
                moves.append(GitChange(name, ref, new, old))
                if ref in repository.moved_in_between:
                    detail = "someone else moved it in between, so it goes back only as far as that"
                    plan.skipped.append(Skipped(f"{name}/{ref}", "moved-in-between", detail))
            else:
                plan.skipped.append(Skipped(f"{name}/{ref}", "moved", "it has moved since, and stays"))
        # Whoever has gone on working on the branch that is checked out stays on it.
        if any(each.path == f"{name}/{now['HEAD']}" and each.reason == "moved" for each in plan.skipped):
            moves = [move for move in moves if move.name != "HEAD"]
        head = next((move.new for move in moves if move.name == "HEAD"), now["HEAD"])
        # Only a repository's first commit may be taken from under HEAD.
        for move in [move for move in moves if move.name == head and move.new is None and len(now) > 2]:
            moves.remove(move)
            plan.skipped.append(Skipped(f"{name}/{move.name}", "moved", "it is checked out, and stays"))
        dropped = [
            GitChange(name, STASH, None, c, text) for c, text in repository.stashes_dropped.items() if c not in stashes
        ]
        made = [
            GitChange(name, STASH, commit, None, stashes[commit])
            for commit in stashes
            if commit in repository.stashes_made
        ]
        return [*with_rescues(present, moves, now), *made, *reversed(dropped)]

    def _plan_lfs_objects(self, repository: _Repository, plan: GitPlan) -> dict[str, Entry | None]:
        wanted: dict[str, Entry | None] = {}
        git_folder = gitdir.common(str(self._root / repository.name))
        for path, entry in repository.lfs_objects.items():
            if os.path.exists(git_folder + path.removeprefix(repository.stored)):
                continue
            if self._store.git_objects.has(git_objects.name_in(path)):
                wanted[path] = entry
            else:
                plan.skipped.append(lacking_lfs_object(path.removeprefix(f"{SHARED}/")))
        return wanted

    def _plan_files(self, repository: _Repository, plan: GitPlan) -> dict[str, Entry | None]:
        wanted: dict[str, Entry | None] = {}
        staying = {each.path.removeprefix(f"{repository.name}/") for each in plan.skipped if each.reason == "moved"}
        has_moved_on = staying and not staying.isdisjoint(("HEAD", GitFolder(self._root / repository.name).head()))
        # What is staged belongs with the commit that is checked out.
        if (indexes := repository.indexes[repository.first_index :]) and not has_moved_on:
            path, live = f"{repository.own}/index", GitFolder(self._root / repository.name)
            if index := index_taken_back(self._store, live, indexes, self._store.trees.find(self._now, path)):
                wanted[path] = index
        for path, (old, new) in repository.files.items():
            now = self._store.trees.find(self._now, path)
            if is_same_entry(now, new) and not is_same_entry(now, old):
                wanted[path] = old
            elif not is_same_entry(now, old):
                shown = f"{repository.name}/{path.removeprefix(repository.own).removeprefix(repository.stored)[1:]}"
                plan.skipped.append(Skipped(shown, "moved", "it has been changed since, and stays"))
        return wanted


def _joined(intervals: list[CallInterval]) -> list[CallInterval]:
    """Reading a stored repository is slow, so one call after another is read as one."""
    joined: list[CallInterval] = []
    for each in sorted(intervals, key=lambda each: each.start.seq):
        if joined and joined[-1].end.git == each.start.git and each.end.git:
            joined[-1] = joined[-1]._replace(end=each.end)
        elif each not in joined:
            joined.append(each)
    return joined


def describe_git_change(change: GitChange) -> str:
    """What the calls did, given the change that would reverse it."""
    name = change.name.removeprefix("refs/heads/").replace("refs/tags/", "the tag ")
    if change.name == STASH:
        return "a stash was made" if change.old else "a stash was dropped"
    if change.name == "repository":
        return f"{change.repository} was deleted"
    if change.name == "HEAD":
        return f"HEAD was switched to {(change.old or '').removeprefix('refs/heads/')[:40]}"
    if change.old and change.new:
        return f"{name} moved from {change.new[:7]} to {change.old[:7]}"
    if change.old or change.new:
        return f"{name} was made" if change.old else f"{name} was deleted"
    if change.name == "lfs":
        return "unpushed Git LFS objects were deleted"
    return "files were staged or unstaged" if change.name == "index" else f"{name} changed"
