"""A git worktree for each branch of work, in .worktrees/BRANCH. One is checkpointed before it is removed."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RefusedError, RollbackError, UsageError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import append_line, read_if_present
from rollback_hooks.base.system.open_files import refuse_if_in_use
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.library.store import Store

_FOLDER = ".worktrees"
_BASES = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD")


@dataclass(frozen=True, slots=True)
class Worktree:
    path: Path
    branch: str | None
    head: str | None


@dataclass(frozen=True, slots=True)
class Removal:
    path: Path
    branch: str | None
    head: str | None
    checkpoint: str | None
    """The id of the checkpoint from before the removal. The worktree's history stays in the store."""
    branch_deleted: bool


@dataclass(frozen=True, slots=True)
class Cleanup:
    removed: list[Removal] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """The reason why each of the other worktrees stays."""


class Worktrees:
    def __init__(self, folder: Path) -> None:
        if gitdir.find(folder) is None:
            raise NotFoundError(f"{folder} is not a git repository. Worktrees need one.")
        self._git = git.repository(folder)
        self._root = self.listing()[0].path
        # The folder that we were started in may be about to be removed.
        self._git = git.repository(self._root)

    def listing(self) -> list[Worktree]:
        """Return the worktrees, with the main one first."""
        found = []
        for block in self._git.worktree("list", "--porcelain").strip("\n").split("\n\n"):
            facts = dict(line.partition(" ")[::2] for line in block.split("\n"))
            branch = facts.get("branch", "").removeprefix("refs/heads/")
            found.append(Worktree(Path(facts["worktree"]), branch or None, facts.get("HEAD")))
        return found

    def find(self, branch: str) -> Worktree:
        for worktree in self.listing():
            if branch == worktree.branch or worktree.path == self._root / _FOLDER / branch:
                return worktree
        raise NotFoundError(f"No worktree has the branch {branch!r}. `rollback-hooks worktree list` shows them all.")

    def _base(self, given: str | None = None) -> str:
        for name in [given] if given else _BASES:
            if commit := git.find_commit(self._root, name):
                return commit
        raise NotFoundError(f"There is no commit {given!r}." if given else "There is no commit yet. Make one first.")

    def create(self, branch: str, base: str | None) -> Worktree:
        if branch.startswith("-") or not git.succeeds(self._root, "check-ref-format", f"refs/heads/{branch}"):
            raise UsageError(f"{branch!r} cannot be the name of a branch. Choose another.")
        if git.find_commit(self._root, f"refs/heads/{branch}"):
            raise RefusedError(f"The branch {branch} exists already. Choose another name.")
        start, exclude = self._base(base), self._root / self._git.rev_parse("--git-path", "info/exclude")
        if f"/{_FOLDER}/".encode() not in (read_if_present(exclude) or b"").splitlines():
            append_line(exclude, f"/{_FOLDER}/")
        hand_over_at_exit(self._root / _FOLDER / branch)
        self._git.worktree("add", "--quiet", "-b", branch, self._root / _FOLDER / branch, start)
        return self.find(branch)

    def _is_merged(self, worktree: Worktree) -> bool:
        bases = filter(None, (git.find_commit(self._root, name) for name in _BASES))
        return any(git.succeeds(self._root, "merge-base", "--is-ancestor", str(worktree.head), base) for base in bases)

    def remove(
        self, worktree: Worktree, *, force: bool = False, prune_branch: bool = False, force_branch: bool = False
    ) -> Removal:
        path, name, merged = worktree.path, worktree.branch or worktree.path.name, self._is_merged(worktree)
        if path == self._root:
            raise RefusedError(f"{name} is checked out in the main folder, which is not ours to remove.")
        status = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=none", "--no-renames")
        dirty = [line[3:] for line in git.names(path, "status", *status)] if gitdir.find(path) else []
        if dirty and not force:
            raise RefusedError(f"{name} has uncommitted work ({summarize_names(dirty)}). Commit it, or add --force.")
        if not merged and not force_branch and (prune_branch or worktree.branch is None):
            raise RefusedError(f"{name} has commits that are not merged. Merge them, or add --force-branch.")
        refuse_if_in_use(path)
        deletes = worktree.branch is not None and (prune_branch or force_branch)
        # A clean worktree is saved too, because git deletes its ignored files, such as .env, without a word.
        saved = _checkpoint(path, f"before removing {name}") if path.exists() else None
        if saved:
            _refuse_if_it_holds_others(path, saved, force)
        if force_branch and not merged:
            _checkpoint(self._root, f"before deleting {name}", needs_all=False)
        self._git.worktree("remove", "--force" if force else None, path)
        for folder in path.parents:
            if folder.is_relative_to(self._root / _FOLDER):
                with suppress(OSError):
                    folder.rmdir()
        if deletes:
            self._git.branch("--", name, delete=True, force=True)
        return Removal(path, worktree.branch, worktree.head, saved, deletes)

    def clean_up(self, *, force: bool, prune_branch: bool) -> Cleanup:
        """Remove the merged and clean worktrees in our folder, or all of them with `force`. Unmerged branches stay."""
        done = Cleanup()
        for worktree in self.listing():
            if not worktree.path.is_relative_to(self._root / _FOLDER):
                continue
            merged = self._is_merged(worktree)
            try:
                if not merged and not force and worktree.path.exists():
                    raise RefusedError(f"{worktree.branch or worktree.path.name} has commits that are not merged.")
                done.removed.append(self.remove(worktree, force=force, prune_branch=prune_branch and merged))
            except RollbackError as refusal:
                done.kept.append(str(refusal))
        return done


def _checkpoint(folder: Path, label: str, *, needs_all: bool = True) -> str:
    with Store(folder) as store:
        result = store.create_checkpoint(label)
    if result.skipped and needs_all:
        paths = summarize_names([skipped.path for skipped in result.skipped])
        raise RefusedError(f"No checkpoint can hold {paths} in {folder} ({result.skipped[0].detail}). Move that first.")
    return result.id


def _refuse_if_it_holds_others(folder: Path, checkpoint: str, force: bool) -> None:
    """Refuse if the folder holds another worktree, a repository, or files that are neither saved nor rebuildable.

    Git's own check overlooks what lies in ignored folders.
    """
    with Store(folder) as store:
        skipped = store.show_checkpoint(checkpoint).skipped
    if inner := [omission.path for omission in skipped if omission.reason == "worktree"]:
        raise RefusedError(
            f"{folder} has another worktree inside it ({summarize_names(inner)}). Remove that one first."
        )
    if not force and (
        nested := [omission.path for omission in skipped if omission.reason == "git" and omission.path != ".git"]
    ):
        raise RefusedError(
            f"{folder} has repositories of its own ({summarize_names(nested)}). Move them, or add --force."
        )
    if not force and (chats := [omission.path for omission in skipped if omission.reason == "agent-data"]):
        raise RefusedError(f"No checkpoint holds an agent's own {summarize_names(chats)}. Move that, or add --force.")
    if not force and (excluded := [omission.path for omission in skipped if omission.reason == "excluded"]):
        raise RefusedError(
            f"[capture] exclude keeps {summarize_names(excluded)} out of {checkpoint}. Move that, or add --force."
        )
