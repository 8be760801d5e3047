"""The commits and stashes that a finished call has left unreachable, here or on a remote."""

import re
from collections.abc import Collection
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.history.changes.authorship import git_intervals_of
from rollback_hooks.history.changes.git_work import GitWork, only_deletes_objects
from rollback_hooks.history.git.changes import REMOTES, STASH
from rollback_hooks.history.git.repository_work import RefChange
from rollback_hooks.history.git.stored_repository import OPERATION_REFS
from rollback_hooks.workspace.store.calls import CallRow, LostCommit
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace

_MOST_REFS = 50
_MOST_FILES = 200
_HOLDS_REFS = re.compile(r"/(HEAD|packed-refs|refs|reftable)(/|$)")
_REWRITES = re.compile(r"commit \(amend\)|rebase|pull")


def lost_in_git(
    workspace: Workspace, call: CallRow, before: CheckpointRow, after: CheckpointRow, changed: Collection[str]
) -> tuple[list[LostCommit], list[str]]:
    """Return the commits that the call lost, and the .git folders that it deleted. `changed` has its files."""
    store = workspace.store
    if before.git == after.git or not _may_drop_commits(call, before):
        return [], []
    # Reading a stored repository takes a tenth of a second, so it is done only if something may be lost.
    deltas = store.trees.diff(before.git or EMPTY, after.git or EMPTY)
    if not (any(_HOLDS_REFS.search(delta.path) for delta in deltas) or only_deletes_objects(deltas)):
        return [], []
    work = GitWork(workspace.root, store, git_intervals_of(store, call, None), after.git)
    changes = [change for change in work.ref_changes() if change.old and change.ref not in OPERATION_REFS]
    lost = (_LostCommitDetector(workspace.root, call, change, changed).lost_commit() for change in changes[:_MOST_REFS])
    was_there = set(work.removed) - _made_by_the_session(workspace, call, work.removed)
    return [commit for commit in lost if commit], sorted(was_there)


def _may_drop_commits(call: CallRow, before: CheckpointRow) -> bool:
    leaves_a_detached_head = before.head and not before.branch
    removes_something = any(touch.how == "remove" for touch in call.touches)
    may_run_a_dropping_command = not call.runs or any(run.kind in ("drops commits", "opaque") for run in call.runs)
    return bool(leaves_a_detached_head or removes_something or may_run_a_dropping_command)


def _made_by_the_session(workspace: Workspace, call: CallRow, git_folders: Collection[str]) -> set[str]:
    """Return the git folders that were absent when the session first worked here, such as a clone that it made."""
    store = workspace.store
    starts = (
        store.checkpoints.at(session_call.before) for session_call in reversed(store.calls.of_session(call.session))
    )
    first = next(filter(None, starts), None) if git_folders else None
    return {folder for folder in git_folders if first and not store.trees.find(first.git or EMPTY, folder)}


class _LostCommitDetector:
    def __init__(self, root: Path, call: CallRow, change: RefChange, changed: Collection[str]) -> None:
        self._root = root
        self._call = call
        self._change = change
        self._changed = changed
        self._git_folder = root / change.git_folder
        self._ask = partial(git.ask_for_lines, self._git_folder, "--git-dir=.")

    def lost_commit(self) -> LostCommit | None:
        _, ref, old, new = self._change
        if old is None or old.startswith("refs/"):
            return None
        if ref.startswith(REMOTES) and new:
            return self._overwritten_by_a_push(ref, old, new)
        is_kept = self._is_reachable(old) or (
            self._is_applied(old) if ref == STASH else self._survives_in_another_form(ref, old, new)
        )
        return None if is_kept else LostCommit(ref, old)

    def _overwritten_by_a_push(self, ref: str, old: str, new: str) -> LostCommit | None:
        """Return the commit that a forced push removed from the remote, if there is one.

        The call may have fetched first, so the reflog is a better source than `old` for what the remote had.
        """
        entries = [line.partition(" ") for line in self._ask("log", "-g", "-n3", "--format=%H %gs", ref, "--")]
        if not entries or entries[0][2] != "update by push":
            return None
        previous = entries[1][0] if entries[1:] else old
        is_pushed_back = entries[2:] and entries[2][0] == new and self._is_reachable(previous)
        if is_pushed_back or self._contains(new, previous) or self._has_the_same_work(new, previous):
            return None
        branches = self._ask("for-each-ref", "--format=%(refname)", f"--points-at={new}", "refs/heads")
        return (
            None if any(self._has_rewritten(branch, previous) for branch in branches[:3]) else LostCommit(ref, previous)
        )

    def _contains(self, tip: str, commit: str) -> bool:
        return self._ask("merge-base", tip, commit) == [commit]

    def _has_the_same_work(self, tip: str, commit: str) -> bool:
        """Return whether `tip` has the changes of `commit`, as after a squash or a cherry-pick of every commit."""
        common_trees = set(self._ask("rev-parse", f"{commit}^{{tree}}")) & set(
            self._ask("rev-parse", f"{tip}^{{tree}}")
        )
        return bool(common_trees) or {line[0] for line in self._ask("cherry", tip, commit)} == {"-"}

    def _is_squashed_into(self, tip: str, commit: str) -> bool:
        """Return whether `tip` has made every change of a line that `commit` has made since they parted."""
        base = self._ask("merge-base", tip, commit)
        names = self._ask("-c", "core.quotepath=false", "diff-tree", "-r", "--name-only", *base, commit) if base else []
        own = self._changed_lines(base[0], commit, []) if 0 < len(names) <= _MOST_FILES else set()
        return bool(own) and own <= self._changed_lines(base[0], tip, names)

    def _changed_lines(self, old: str, new: str, only: list[str]) -> set[tuple[str, str]]:
        """Return the lines of a patch between two commits, each with its file's heading. Binary changes are in it."""
        found, heading = set(), ""
        for line in self._ask("--literal-pathspecs", "diff-tree", "-r", "-U0", "--binary", old, new, "--", *only):
            heading = line if line.startswith("diff --git ") else heading
            if not line.startswith(("@@", "index ")):
                found.add((heading, line))
        return found

    def _has_rewritten(self, branch: str, commit: str) -> bool:
        """Return whether the branch had the commit, and left it by an amend or a rebase."""
        entries = [line.partition(" ") for line in self._ask("log", "-g", "-n20", "--format=%H %gs", branch, "--")]
        steps = (message for (_, _, message), (earlier, _, _) in pairwise(entries) if self._contains(earlier, commit))
        return _REWRITES.match(next(steps, "")) is not None

    def _is_reachable(self, commit: str) -> bool:
        try:
            return not git.ask(self._git_folder, "--git-dir=.", "rev-list", "-n1", commit, "--not", "--all", "--")
        except GitError:
            # The commit has been pruned.
            return False

    def _is_applied(self, stash: str) -> bool:
        if any(run.title == "git stash pop" for run in self._call.runs):
            return True
        top = self._git_folder.parent if self._git_folder.name == ".git" else self._root
        listing = partial(git.ask_for_lines, top, "-c", "core.quotepath=false")
        stashed = set(listing("diff-tree", "-r", "--name-only", f"{stash}^", stash))
        untracked = listing("ls-tree", "-r", "--name-only", f"{stash}^3")
        differing = stashed.intersection(listing("diff", "--name-only", "--no-ext-diff", stash, "--"))
        is_in_the_files = bool(stashed or untracked) and all((top / path).exists() for path in untracked)
        return is_in_the_files and not differing.difference(self._changed)

    def _survives_in_another_form(self, ref: str, old: str, new: str | None) -> bool:
        """Return whether the changes of `old` still exist: amended, rebased, squashed, or uncommitted."""
        if ref.startswith(REMOTES) and not any(run.title == "git push" for run in self._call.runs):
            return True
        if set(self._ask("rev-parse", f"{old}^{{tree}}")) & set(self._ask("log", "-n50", "--format=%T", "HEAD", "--")):
            return True
        if new is None:
            return self._has_the_same_work("HEAD", old) or self._is_squashed_into("HEAD", old)
        is_visibly_dropped = any(run.kind == "drops commits" and run.title != "git push" for run in self._call.runs)
        entries = (line.partition(" ") for line in self._ask("log", "-g", "-n50", "--format=%H %gs", ref, "--"))
        steps = [message for _, _, message in takewhile(lambda entry: entry[0] != old, entries)]
        if steps and _REWRITES.match(steps[-1]):
            return True
        is_checked_out = ref == "HEAD" or self._ask("symbolic-ref", "HEAD") == [ref]
        return is_checked_out and not self._changed and not is_visibly_dropped
