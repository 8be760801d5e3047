"""Ask git about a stored .git, whichever format its refs are in."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rollback_hooks.base.errors import GitError, RefusedError
from rollback_hooks.base.system import git
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.history.git.changes import STASH, RefState
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.write.access import AccessPlan
from rollback_hooks.workspace.write.apply import apply

OPERATION_HEADS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
OPERATION_REFS = (*OPERATION_HEADS, "MERGE_AUTOSTASH")
"""The refs of an operation that is under way. With reftable they are not files, whereas MERGE_HEAD always is."""
_NEEDED = re.compile(rf"(HEAD|{'|'.join(OPERATION_REFS)}|config|packed-refs|shallow|refs|reftable|logs)(/.*)?")
_NEEDED_OF_WORKTREES = re.compile(
    rf"worktrees(/[^/]+(/(HEAD|{'|'.join(OPERATION_REFS)}|commondir|gitdir|refs|reftable|rebase-\w+)(/.*)?)?)?"
)


class GitFolder:
    """A git folder in which to run commands. No hook runs, nothing is fetched, and its work tree need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._options = git.without_hooks(
            path, "--git-dir=.", "--work-tree=.", "-c", "gc.auto=0", "-c", "core.fsync=reference"
        )

    def run(self, *arguments: str) -> str:
        return git.run(self.path, *self._options, *arguments, given=b"", GIT_NO_LAZY_FETCH="1")

    def run_on_index(self, index: Path, *arguments: str, given: bytes = b"") -> str:
        options = (*self._options, "-c", "core.splitIndex=false")
        return git.run(self.path, *options, *arguments, given=given, GIT_NO_LAZY_FETCH="1", GIT_INDEX_FILE=str(index))

    def try_run(self, *arguments: str) -> str | None:
        """Return the command's output, or None if it fails."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def succeeds(self, *arguments: str) -> bool:
        return self.try_run(*arguments) is not None

    def target(self, name: str) -> str | None:
        return self.try_run("rev-parse", "--verify", "--quiet", name)

    def refs(self) -> dict[str, str]:
        """Return the target of each ref, except for the stash and symbolic refs."""
        lines = self.run("for-each-ref", "--format=%(refname) %(objectname) %(symref)").splitlines()
        return {
            name: target for name, target, link in (line.split(" ") for line in lines) if not link and name != STASH
        }

    def ref_state(self) -> RefState:
        refs = self.refs() | {"HEAD": self.head()}
        refs |= {name: target for name in OPERATION_REFS if (target := self.target(name))}
        return RefState(refs, self.stashes())

    def stashes(self) -> dict[str, str]:
        """Return the message of each stash by its commit, newest first."""
        if self.target(STASH) is None:
            return {}
        lines = self.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--").split("\n")
        return dict(line.partition(" ")[::2] for line in lines if line)

    def head(self) -> str:
        """Return the ref that HEAD names, or its commit if HEAD is detached."""
        return self.try_run("symbolic-ref", "HEAD") or self.run("rev-parse", "HEAD")

    def branches_of_linked_worktrees(self, excluding: str = "") -> set[str]:
        """Return the branches that the linked worktrees have checked out or are rebasing."""
        worktrees = [worktree for worktree in self.path.glob("worktrees/*") if worktree.name != excluding]
        checked_out = (self.try_run("symbolic-ref", f"worktrees/{worktree.name}/HEAD") for worktree in worktrees)
        names = (name for worktree in worktrees for name in worktree.glob("rebase-*/head-name"))
        rebased = (os.fsdecode(name_file.read_bytes().strip()) for name_file in names)
        return {*filter(None, checked_out), *rebased}

    def format_settings(self) -> dict[str, str]:
        """Return the settings that say how the repository is laid out on disk."""
        wanted = r"^(extensions\..*|core\.repositoryformatversion)$"
        found = self.try_run("config", "--file=config", "-z", "--get-regexp", wanted) or ""
        return {
            key: value or "true" for key, _, value in (setting.partition("\n") for setting in found.split("\0")[:-1])
        }

    def config_with(self, settings: dict[str, str | None]) -> bytes:
        """Return what the config file would hold with these settings. A value of None removes its setting."""
        with scratch_folder() as scratch:
            copy = Path(shutil.copy(self.path / "config", scratch))
            for key, value in settings.items():
                change = ("--unset-all", key) if value is None else ("--replace-all", key, value)
                self.run("config", f"--file={copy}", *change)
            return copy.read_bytes()


def branches_checked_out_elsewhere(worktree: Path) -> set[str]:
    """Return the branches that other worktrees use, given one linked worktree's own folder in the repository."""
    repository = GitFolder(worktree.parent.parent)
    is_bare = repository.try_run("config", "--type=bool", "core.bare") == "true"
    return repository.branches_of_linked_worktrees(excluding=worktree.name) | (
        set() if is_bare else {repository.head()}
    )


def refuse_if_index_is_locked(root: Path, git_folder: str | Path) -> None:
    if (root / git_folder / "index.lock").exists():
        raise RefusedError(f"Git is at work in {git_folder}. If it is not, delete its index.lock, then try again.")


@contextmanager
def scratch_repository(
    store: StoreTables, tree: bytes, live: Path, *, with_worktrees: bool = False
) -> Iterator[GitFolder]:
    """Yield a temporary copy of a stored .git. It finds its objects in the store and in the `live` .git."""
    with scratch_folder() as scratch:
        folder = Path(scratch).resolve()
        deltas = [
            delta
            for delta in store.trees.diff(EMPTY, tree)
            if _NEEDED.fullmatch(delta.path) or (with_worktrees and _NEEDED_OF_WORKTREES.fullmatch(delta.path))
        ]
        apply(folder, store, EMPTY, deltas, AccessPlan(), durable=False)
        (folder / "objects/info").mkdir(parents=True)
        borrowed = (
            os.fsencode(objects) + b"\n" for objects in (store.git_objects.folder, live / "objects") if objects.is_dir()
        )
        (folder / "objects/info/alternates").write_bytes(b"".join(borrowed))
        yield GitFolder(folder)
