"""Over its quota, a store first gives up the old versions of large files that are not its sources."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.strings import printable
from rollback_hooks.base.system.paths import pattern_for
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, Entry
from rollback_hooks.workspace.upkeep.prune import kept_by_retention, kept_in_any_root
from rollback_hooks.workspace.upkeep.rewriting import take_out

_LARGE = 1 << 20
_NAMED, _NEWS = "files that filled the store", "news of retention"

_ALLOWED_FOR = "files beyond the quota"

_Version = tuple[str, bytes]


def _large_versions(store: StoreTables) -> Iterator[tuple[_Version, bool]]:
    """Yield the versions of large files, oldest first, each with whether git ignores it."""
    for root in store.of_each_root():
        last = EMPTY
        for checkpoint in reversed(root.checkpoints.all()):
            with suppress(PreflightError):
                deltas, last = store.trees.diff(last, checkpoint.tree), checkpoint.tree
                if large := [(path, new) for path, _, new in deltas if new and new.is_file and new.size >= _LARGE]:
                    is_ignored = IgnoredIn(store, checkpoint.tree, notes_of(store, checkpoint))
                    yield from (((path, new.digest), is_ignored(path)) for path, new in large)


def _versions(store: StoreTables) -> list[_Version]:
    """Return the large versions of ignored files, and then of any other file that has a third of the store or more."""
    found, sizes = list(dict.fromkeys(_large_versions(store))), store.objects.stored_sizes()
    parts: defaultdict[str, set[bytes]] = defaultdict(set)
    for (path, digest), is_ignored in found:
        parts[path].update(() if is_ignored else (digest, *store.objects.chunks_of(digest)))
    third = store.database.used_size() / 3
    filling = {path for path, digests in parts.items() if sum(sizes.get(part, 0) for part in digests) >= third}
    ignored = [version for version, is_ignored in found if is_ignored]
    return list(dict.fromkeys(ignored + [version for version, _ in found if version[0] in filling]))


def _versions_in(store: StoreTables, tree: bytes, paths: set[str]) -> set[_Version]:
    return {(path, entry.digest) for path in paths if (entry := store.trees.find(tree, path))}


def _needed(store: StoreTables, paths: set[str]) -> set[_Version]:
    """Return the versions in the checkpoints that retention keeps, and in the restores that those belong to."""
    trees = set()
    for root in store.of_each_root():
        kept = kept_by_retention(root)
        trees |= {checkpoint.tree for checkpoint in root.checkpoints.all() if checkpoint.seq in kept} | {
            root.restores.undo_cursor().tree or EMPTY
        }
        trees |= {tree for row in root.restores.all() if row.safety in kept for tree in (row.before, row.after)}
    return {version for tree in trees for version in _versions_in(store, tree, paths)}


def _choose(store: StoreTables, excess: float) -> dict[_Version, int]:
    """Return the versions to give up, each with the bytes that it frees.

    A file's last version stays, as it may be all that is left of that file.
    """
    versions = _versions(store)
    paths, sizes = {path for path, _ in versions}, store.objects.stored_sizes()
    staying = _needed(store, paths) | set(dict(versions).items())
    labelled = {
        v
        for checkpoint in store.checkpoints.of_all_roots()
        if checkpoint.label
        for v in _versions_in(store, checkpoint.tree, paths)
    }
    users = Counter(part for _, digest in versions for part in (digest, *store.objects.chunks_of(digest)))
    chosen: dict[_Version, int] = {}
    for version in sorted((found for found in versions if found not in staying), key=lambda found: found in labelled):
        if sum(chosen.values()) >= excess:
            break
        users.subtract(parts := (version[1], *store.objects.chunks_of(version[1])))
        chosen[version] = sum(sizes.get(part, 0) for part in parts if not users[part])
    return chosen


def allow_for(store: StoreTables, entry: Entry) -> None:
    """Raise the store's quota by the size of a file over the limits, for as long as the store has that file.

    Otherwise saving one such file would cost the project all its older checkpoints.
    """
    digests = json.loads(store.database.get(_ALLOWED_FOR) or "[]")
    kept = [digest for digest in digests if store.objects.size_of(bytes.fromhex(digest))]
    store.database.set(_ALLOWED_FOR, json.dumps(sorted({*kept, entry.digest.hex()})))


def allowance(store: StoreTables) -> int:
    digests = json.loads(store.database.get(_ALLOWED_FOR) or "[]")
    return sum(store.objects.size_of(bytes.fromhex(digest)) for digest in digests)


def give_up_old_versions(store: StoreTables, quota: int) -> bool:
    """Give up old versions of large files if the store is over its quota. Return whether any went."""
    database = store.database
    if database.used_size() <= quota:
        return False
    with suppress(PreflightError):
        with database.snapshot():
            chosen = _choose(store, database.used_size() - quota * 0.9)
        paths = {path for path, _ in chosen}
        with store.transaction():
            going = chosen.keys() - _needed(store, paths)
            found = ((tree, _versions_in(store, tree, paths) & going) for tree in store.references.state_trees())
            take_out(store, {tree: [path for path, _ in there] for tree, there in found if there}, "given-up")
            if going:
                _name_once(store, max(going, key=lambda version: chosen[version])[0])
        return bool(going)
    return False


def give_up_old_copies_of_databases(store: StoreTables, quota: int) -> bool:
    """Give up the older half of the databases' own copies if the store is over its quota. Return whether any went."""
    if store.database.used_size() <= quota:
        return False
    with store.transaction():
        kept = kept_in_any_root(store)
        rows = [row for row in store.databases.all() if row.copy]
        # Calls that change no file share a checkpoint, so that alone does not keep their copies.
        needed = {row.copy for row in rows if row.checkpoint in kept and (row.restore or row.after is None)}
        needed.update({row.name: row.copy for row in rows if row.before != row.after}.values())
        copies = list(dict.fromkeys(row.copy for row in rows if row.copy not in needed))
        going = set(copies[: (len(copies) + 1) // 2])
        for row in (row for row in rows if row.copy in going):
            store.databases.update(row.seq, copy=None, target=None)
    return bool(going)


def _name_once(store: StoreTables, path: str) -> None:
    if path not in (named := json.loads(store.database.get(_NAMED) or "[]")):
        store.database.set(_NAMED, json.dumps([*named, path]))
        store.database.set(
            _NEWS,
            f"{printable(path)} fills the store, so its old versions are being given up. To leave it out, add "
            f"{json.dumps(pattern_for(path))} to `exclude` under [capture] in .rollback/hooks.toml.",
        )


def take_news(store: StoreTables) -> list[str]:
    """Return retention's last message, once. Retention runs in a process of its own, which has nobody to tell."""
    if not (news := store.database.get(_NEWS)):
        return []
    with store.transaction():
        store.database.set(_NEWS, None)
    return [news]
