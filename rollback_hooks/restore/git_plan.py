"""What `--git` does to each repository. Objects are only ever added, and no commit is left unreachable."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base.errors import PreflightError, RefusedError
from rollback_hooks.base.paths import covering, join, parents
from rollback_hooks.restore.git_reading import STASH, GitFolder, laid_out
from rollback_hooks.restore.preflight import check_entry
from rollback_hooks.restore.records import GitChange
from rollback_hooks.store import Storage, vault
from rollback_hooks.store.trees import EMPTY, Delta, Entry

RESCUED = "refs/rollback-hooks"
_FOLLOWS = re.compile(r"index|config(\.worktree)?|\w+_HEAD|MERGE_\w+|rebase-\w+|sequencer")
"""These become as they were. Other files only come back where they are missing."""
_OF_REFS = ("HEAD", "packed-refs", "refs", "reftable", "logs")


@dataclass(slots=True)
class GitPlan:
    before: bytes = EMPTY
    after: bytes = EMPTY
    """The files to write are the difference between these two. Refs move through git, by `changes`."""
    changes: list[GitChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def plan_git(
    root: Path, storage: Storage, now: bytes, then: bytes, within: Sequence[str], undone: list[GitChange] | None
) -> GitPlan:
    """`undone` is what an earlier restore did, if this one is its redo. Call it in a transaction."""
    plan, trees = GitPlan(now), storage.trees
    folders = [path for path in _git_folders(storage, then) if covering(path, within) is not None]
    whole = {path for path in folders if not all(trees.find(now, f"{path}/{name}") for name in ("HEAD", "refs"))}
    wanted: dict[str, Entry | None] = {}
    for delta in trees.diff(now, then):
        owner = covering(delta.path, folders)
        if ".git" not in delta.path.split("/") or covering(delta.path, within) is None:
            continue
        first = delta.path.removeprefix(f"{owner}/").partition("/")[0]
        exists = owner is not None and owner not in whole
        if (exists and _FOLLOWS.fullmatch(first)) or (delta.old is None and not (exists and first in _OF_REFS)):
            wanted[delta.path] = delta.new
    unavailable = _preflight(storage, [Delta(path, trees.find(now, path), new) for path, new in wanted.items()])
    for path in unavailable:
        del wanted[path]
    for folder in folders:
        with laid_out(storage, _subtree(storage, then, folder), root / folder) as old:
            lacks = any(covering(path, [folder]) for path in unavailable)
            if lacks and not old.succeeds("rev-list", "--objects", "--quiet", "--all"):
                raise PreflightError("missing-object", f"some objects of {folder} are neither there nor in the store")
            if folder in whole:
                plan.changes.append(GitChange(folder, "repository", None, old.head()))
                continue
            if (root / folder / "index.lock").exists():
                raise RefusedError(f"Git is at work in {folder}. If it is not, delete its index.lock, then try again.")
            with laid_out(storage, _subtree(storage, now, folder), root / folder) as present:
                plan.changes += _ref_changes(folder, present, old, _checked_out_elsewhere(storage, now, folder), undone)
        touched = {
            path.removeprefix(f"{folder}/").partition("/")[0] for path in wanted if covering(path, folders) == folder
        }
        plan.changes += [GitChange(folder, name, None, None) for name in sorted(touched)]
    plan.warnings += [f"{each.repository} came back, and stays." for each in undone or () if each.name == "repository"]
    above = {folder for path in wanted for folder in parents(path) if not trees.find(now, folder)}
    plan.after = trees.edit(now, {folder: trees.find(then, folder) for folder in above} | wanted)
    return plan


def _subtree(storage: Storage, tree: bytes, path: str) -> bytes:
    entry = storage.trees.find(tree, path)
    return entry.digest if entry else EMPTY


def _git_folders(storage: Storage, tree: bytes, path: str = "") -> Iterator[str]:
    """Those of submodules too, which lie in their superproject's."""
    entries = storage.trees.entries(tree)
    is_one = ".git" in path.split("/") and {"HEAD", "objects", "refs"} <= entries.keys()
    yield from [path] * is_one
    for name, entry in entries.items():
        if entry.is_folder and (name == "modules" or not is_one):
            yield from _git_folders(storage, entry.digest, join(path, name))


def _preflight(storage: Storage, deltas: list[Delta]) -> list[str]:
    """Returns the object files that were over the budget. The repository may have their objects all the same."""
    unavailable = []
    for path, old, new in deltas:
        if not vault.is_vaulted(new):
            for entry in filter(None, (old, new)):
                check_entry(storage.objects, entry)
        elif storage.vault.has(name := vault.name_in(path)):
            storage.vault.check(name)
        else:
            unavailable.append(path)
    # An index without its pack is an error to git.
    stems = {path.rpartition(".")[0] for path in unavailable if "/pack/" in path}
    return [
        path for path, _, _ in deltas if path in unavailable or ("/pack/" in path and path.rpartition(".")[0] in stems)
    ]


def _checked_out_elsewhere(storage: Storage, tree: bytes, folder: str) -> set[str]:
    """A linked worktree is a workspace of its own, and so is its branch."""
    found = storage.trees.walk(_subtree(storage, tree, f"{folder}/worktrees"))
    heads = (storage.objects.read(entry.digest) for path, entry in found if path.endswith("/HEAD"))
    return {head.decode(errors="surrogateescape").strip().removeprefix("ref: ") for head in heads}


def _ref_changes(
    folder: str, present: GitFolder, old: GitFolder, busy: set[str], undone: list[GitChange] | None
) -> list[GitChange]:
    now, then = present.refs() | {"HEAD": present.head()}, old.refs() | {"HEAD": old.head()}
    stashes_now, stashes_then = present.stashes(), old.stashes()
    if undone is None:
        # What was made since stays. A remote's branches are facts about the remote, and come back only if lost.
        names = [name for name in then if name not in now or not (name in busy or name.startswith("refs/remotes/"))]
        stashes = [
            GitChange(folder, STASH, None, each, stashes_then[each]) for each in stashes_then if each not in stashes_now
        ]
    else:
        own = [each for each in undone if each.repository == folder]
        names = [each.name for each in own if each.name != STASH and each.name in now | then]
        stashes = [
            GitChange(folder, STASH, each.new, None) for each in own if each.name == STASH and each.new in stashes_now
        ]
    moves = [
        GitChange(folder, name, now.get(name), then.get(name)) for name in names if now.get(name) != then.get(name)
    ]
    rescues = [
        GitChange(folder, f"{RESCUED}/{move.name.removeprefix('refs/')}-{move.old[:7]}", None, move.old)
        for move in moves
        if move.old and not move.old.startswith("refs/") and not _stays_reachable(present, move, moves)
    ]
    return [*(each for each in rescues if each.name not in now), *moves, *reversed(stashes)]


def _stays_reachable(repository: GitFolder, move: GitChange, moves: list[GitChange]) -> bool:
    tips = {each.new for each in moves if each.new and not each.new.startswith("refs/")}
    if move.old in tips:
        return True
    return move.new in tips and repository.succeeds("merge-base", "--is-ancestor", str(move.old), str(move.new))
