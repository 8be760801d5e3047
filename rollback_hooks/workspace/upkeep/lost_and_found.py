"""Write out the files that a store still holds, but whose checkpoints have been lost with its damage."""

import stat
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.workspace.store import OpenStore
from rollback_hooks.workspace.store.objects import parts_of
from rollback_hooks.workspace.store.trees import Entry, starts_like_a_tree
from rollback_hooks.workspace.upkeep.reachable_objects import Reach


def write_out_orphans(store: OpenStore, folder: Path) -> int:
    """Each stored folder that nothing refers to gets a number, oldest first, and the files that are new in it."""
    reach = Reach(store)
    reach.add_everything()
    chunks = {part for data in store.objects.chunk_lists().values() for part in parts_of(data)}
    orphans = [digest for digest in store.objects.oldest_first() if digest not in reach.objects]
    trees: dict[bytes, dict[str, Entry]] = {}
    for digest in (each for each in orphans if each not in chunks):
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


def _write(store: OpenStore, entry: Entry, path: Path) -> bool:
    try:
        store.objects.check(entry.digest)
    except PreflightError:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.writelines(store.objects.stream(entry.digest))
    path.chmod(stat.S_IMODE(entry.mode))
    return True
