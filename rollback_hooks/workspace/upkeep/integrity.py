"""Read the whole store, and say which checkpoints could still be restored."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache as memoized

from rollback_hooks.base.errors import PreflightError, StoreError
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.walk import Progress
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import Entry, check_entry


@dataclass(frozen=True, slots=True)
class Damage:
    """The first thing that is wrong with a checkpoint. `code` is a preflight's."""

    checkpoint_id: str
    path: str
    code: str


@dataclass(frozen=True, slots=True)
class Verification:
    ok: bool
    objects: int
    whole: list[str]
    """The ids of the undamaged checkpoints, newest first."""
    damaged: list[Damage]
    problems: list[str]
    """What is wrong with the database itself."""


def verify(store: StoreTables, progress: Progress) -> Verification:
    database, objects = store.database, store.objects
    checked: set[bytes] = set()

    @memoized
    def flaw(entry: Entry) -> tuple[str, str] | None:
        """Return the path below `entry` that is damaged and the error's code, or None."""
        checked.add(entry.digest)
        progress("Verifying", len(checked), total)
        if git_objects.is_git_object(entry):
            return (
                ("", code)
                if entry.mode == git_objects.KEPT and (code := git_flaws.get(entry.digest, "missing-object"))
                else None
            )
        try:
            check_entry(objects, entry)
            inside = store.trees.entries(entry.digest) if entry.is_folder else {}
        except (PreflightError, StoreError) as error:
            return "", error.code
        # Every entry is checked, even after a flaw, since damage that is never read would go unreported.
        flaws = [
            (join(name, found[0]).rstrip("/"), found[1]) for name, child in inside.items() if (found := flaw(child))
        ]
        return min(flaws, default=None)

    def flaws_in_databases(checkpoint: int) -> Iterator[tuple[str, str]]:
        for row in (row for row in databases if row.checkpoint == checkpoint):
            found = (flaw(Entry(stat.S_IFREG, 0, digest)) for digest in row.objects)
            yield from ((row.name, code) for _, code in filter(None, found))

    store.trees.forget()
    with database.snapshot():
        problems, total = database.integrity_problems(), objects.rough_count()
        git_flaws = _git_objects(store)
        checkpoints, databases = store.checkpoints.of_all_roots(), store.databases.all()
        for folder in store.trees.folders_from_the_bottom(tree for c in checkpoints for tree in (c.tree, c.git)):
            flaw(folder)
        flaws = {
            checkpoint.id: flaw(Entry(stat.S_IFDIR, 0, checkpoint.tree))
            or flaw(Entry(stat.S_IFREG, 0, checkpoint.notes))
            or (flaw(Entry(stat.S_IFDIR, 0, checkpoint.git)) if checkpoint.git else None)
            or next(flaws_in_databases(checkpoint.seq), None)
            for checkpoint in checkpoints
        }
        # The remaining objects are needed only by a restore's journal, or not at all.
        rest = [] if problems else objects.all_digests()
        strays = sum(flaw(Entry(stat.S_IFREG, 0, digest)) is not None for digest in rest if digest not in checked)
    damaged = [Damage(name, *found) for name, found in flaws.items() if found]
    if database.has_lost_its_history:
        problems.append("The store was emptied or deleted, and its checkpoints are gone")
    if strays and not damaged:
        problems.append(f"{strays} objects that no checkpoint needs are damaged; `gc` removes them")
    if (damaged or strays) and database.writable:
        # The next checkpoint then reads every file, which mends each object whose content is still there.
        with database.transaction():
            cache.drop(store)
            store.databases.forget_seen()
    whole = [name for name, found in flaws.items() if not found]
    return Verification(not damaged and not problems, len(checked), whole, damaged, problems)


def _git_objects(store: StoreTables) -> dict[bytes, str | None]:
    """Return the error code of each git object, or None for a sound one."""
    found: dict[bytes, str | None] = {}
    for name in (name for name, _ in store.git_objects.files() if git_objects.NAME.fullmatch(name)):
        try:
            found[git_objects.entry_for(name).digest] = None
            store.git_objects.check(name)
        except PreflightError as error:
            found[git_objects.entry_for(name).digest] = error.code
    return found
