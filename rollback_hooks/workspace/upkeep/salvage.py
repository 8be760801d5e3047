"""Make a sound store of whatever a damaged one still holds. The damaged one is only read."""

import os
import shutil
import stat
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache as memoized
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, PreflightError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.database import FILE_NAME
from rollback_hooks.workspace.store.objects import parts_of
from rollback_hooks.workspace.store.salvage import copy_readable_rows
from rollback_hooks.workspace.store.sealing import unseal_for_good
from rollback_hooks.workspace.store.trees import Entry, check_entry, starts_like_a_tree
from rollback_hooks.workspace.upkeep import prune
from rollback_hooks.workspace.upkeep.collect import collect
from rollback_hooks.workspace.upkeep.reachable_objects import ReachableObjects
from rollback_hooks.workspace.upkeep.rewriting import take_out


def write_out_orphans(store: StoreTables, folder: Path) -> int:
    """Write out the stored folders that nothing refers to, and return the number of files.

    Each folder gets a number, oldest first, and holds the files that are new in it.
    """
    reach = ReachableObjects(store)
    reach.add_everything()
    chunks = {part for data in store.objects.chunk_lists().values() for part in parts_of(data)}
    orphans = [digest for digest in store.objects.oldest_first() if digest not in reach.objects]
    trees: dict[bytes, dict[str, Entry]] = {}
    for digest in (orphan for orphan in orphans if orphan not in chunks):
        with suppress(PreflightError):
            if starts_like_a_tree(next(store.objects.stream(digest))):
                trees[digest] = store.trees.entries(digest)
    inner = {entry.digest for entries in trees.values() for entry in entries.values()}
    unwritten, written = set(orphans), 0
    for number, top in enumerate((tree for tree in trees if tree not in inner), 1):
        pending = [(folder / str(number), top)]
        while pending:
            place, tree = pending.pop()
            for name, entry in trees.get(tree, {}).items():
                if entry.digest not in unwritten or name == ".git":
                    continue
                unwritten.remove(entry.digest)
                if entry.is_folder:
                    pending.append((place / name, entry.digest))
                elif entry.is_file:
                    written += _write(store, entry, place / name)
    return written


def _write(store: StoreTables, entry: Entry, path: Path) -> bool:
    try:
        store.objects.check(entry.digest)
    except PreflightError:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.writelines(store.objects.stream(entry.digest))
    path.chmod(stat.S_IMODE(entry.mode))
    return True


@dataclass(frozen=True, slots=True)
class Salvaged:
    store: Path
    checkpoints: int
    damaged_paths: list[str]
    """The paths that some checkpoints now lack, and list as damaged."""
    lost_and_found: Path | None
    """A folder with the files whose checkpoints are gone."""


def salvage(folder: Path) -> Salvaged:
    if not (folder / FILE_NAME).is_file():
        raise NotFoundError(f"There is no {folder / FILE_NAME} to salvage.")
    new = folder.with_name(f"{folder.name}-salvaged-{time.strftime('%Y%m%d-%H%M%S')}")
    hand_over_at_exit(new)
    new.mkdir(0o700)
    try:
        copy_readable_rows(folder / FILE_NAME, new / FILE_NAME)
        for name in (locations.STORE_MARKER, locations.REPOSITORY_MARKER, ".gitignore"):
            with suppress(FileNotFoundError):
                shutil.copy(folder / name, new)
        for name in (name for name in ("git", "log") if (folder / name).is_dir()):
            shutil.copytree(folder / name, new / name, copy_function=os.link if name == "git" else shutil.copy)
        unseal_for_good(new)
        with closing(StoreTables(new)) as store:
            paths = _leave_out_the_damage(store)
            found = write_out_orphans(store, new / "lost+found")
            collect(store)
            return Salvaged(new, len(store.checkpoints.of_all_roots()), paths, new / "lost+found" if found else None)
    except BaseException:
        unseal_for_good(new)
        shutil.rmtree(new)
        raise


def _leave_out_the_damage(store: StoreTables) -> list[str]:
    names = {git_objects.entry_for(n).digest: n for n, _ in store.git_objects.files() if git_objects.NAME.fullmatch(n)}

    @memoized
    def damaged(entry: Entry) -> list[str]:
        """Return the damaged paths below an entry, or [""] if it is damaged itself."""
        try:
            if git_objects.is_git_object(entry):
                if entry.mode == git_objects.KEPT:
                    store.git_objects.check(names[entry.digest])
                return []
            check_entry(store.objects, entry)
            inside = store.trees.entries(entry.digest) if entry.is_folder else {}
        except (PreflightError, KeyError):
            return [""]
        return [join(name, path).rstrip("/") for name, child in inside.items() for path in damaged(child)]

    def in_tree(tree: bytes) -> list[str]:
        return damaged(Entry(stat.S_IFDIR, 0, tree))

    def is_readable(digest: bytes) -> bool:
        return not damaged(Entry(stat.S_IFREG, 0, digest))

    for folder in store.trees.folders_from_the_bottom(store.references.state_trees() | store.references.git_trees()):
        damaged(folder)
    with store.transaction():
        checkpoints = store.checkpoints.of_all_roots()
        # Without its notes, a checkpoint cannot tell a file that was absent from one that it passed over.
        prune.remove(
            store,
            [
                checkpoint
                for checkpoint in checkpoints
                if in_tree(checkpoint.tree) == [""] or not is_readable(checkpoint.notes)
            ],
        )
        store.checkpoints.drop_git_state(
            [checkpoint.seq for checkpoint in checkpoints if checkpoint.git and in_tree(checkpoint.git)]
        )
        unreadable = {tree for tree in store.references.state_trees() if in_tree(tree) == [""]}
        unreadable |= {tree for tree in store.references.git_trees() if in_tree(tree)}
        unreadable |= {digest for digest in store.references.plain_objects() if not is_readable(digest)}
        store.references.forget(unreadable)
        doomed = {tree: paths for tree in store.references.state_trees() if (paths := in_tree(tree))}
        take_out(store, doomed, "damaged")
    return sorted({path for paths in doomed.values() for path in paths})
