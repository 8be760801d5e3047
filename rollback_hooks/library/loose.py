"""The library's calls for paths that lie in no workspace."""

import os
from collections.abc import Sequence

from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system import locations, paths
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes.authorship import author_of
from rollback_hooks.library.finding import Version, make_version
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store import StoreTables, owner_of
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.workspace import Workspace


def workspace_for(here: Workspace, given: Sequence[str | os.PathLike[str]]) -> tuple[Workspace, list[str]]:
    """The loose files' workspace if all these paths have been saved as loose files, else `here`; and their paths."""
    absolute = [here.root / each for each in given]
    loose = here.other(Root.at(LOOSE))
    if given and loose.has_store and (here.is_loose or all(paths.relative(here.root, each) is None for each in given)):
        wanted = list(map(loose.path, absolute))
        scope = {path for each in loose.store.checkpoints.all() for path in notes_of(loose.store, each).scope}
        if all(
            nearest_covering(path, scope) or any(nearest_covering(each, [path]) for each in scope) for path in wanted
        ):
            finish_interrupted(loose)
            # What was written to a link is in its target.
            targets = [loose.path(os.path.realpath(each)) for each in absolute]
            return loose, list(dict.fromkeys([*(each for each in targets if nearest_covering(each, scope)), *wanted]))
    return here, list(map(here.path, given))


def by_workspace(here: Workspace, given: Sequence[str | os.PathLike[str]]) -> dict[Workspace, list[str]]:
    """Each path with the workspace that has its history, which may be a worktree or another repository."""
    found: dict[Workspace, list[str]] = {}
    for path in (here.root / each for each in given):
        near = next(each for each in path.parents if each.is_dir()) if path.parents and not path.is_dir() else path
        root = Root.at(locations.find_root(near))
        is_elsewhere = root.path != here.root and owner_of(root.store) and paths.relative(root.path, path) is not None
        if is_elsewhere and (here.is_loose or paths.relative(here.root, path) is None or root.store == here.folder):
            workspace = here.other(root)
            finish_interrupted(workspace)
            inside = [workspace.path(path)]
        else:
            workspace, inside = workspace_for(here, [path])
        found.setdefault(workspace, []).extend(_as_saved(workspace.store, inside[0]) if workspace.is_loose else inside)
    return found


def _as_saved(store: StoreTables, path: str) -> list[str]:
    """Of a folder of loose files, the latest call may have saved only some."""
    for scope in (notes_of(store, each).scope for each in store.checkpoints.all()):
        if nearest_covering(path, scope):
            break
        if inner := [each for each in scope if nearest_covering(each, [path])]:
            return inner
    return [path]


def loose_history(store: StoreTables, path: str) -> list[Version]:
    """Newest first. Each checkpoint has other paths, so a version is compared with the last one that had this path."""
    seen = [(each.at, each, each.tree, None) for each in store.checkpoints.all()]
    restored = [(row.at + 1, store.checkpoints.get(row.safety), row.after, row.op_id) for row in store.restores.all()]
    versions = []
    last: Entry | None = None
    for at, checkpoint, tree, restore in sorted([*seen, *restored], key=lambda each: each[0]):
        notes = notes_of(store, checkpoint)
        if (
            nearest_covering(path, notes.scope)
            and not notes.omission(path)
            and (entry := store.trees.find(tree, path)) != last
        ):
            author = None if restore else author_of(store, checkpoint, path)
            name = None if restore else checkpoint.id
            versions.append(make_version(store, name, datetime_from_ns(at), Delta(path, last, entry), author, restore))
            last = entry
    return versions[::-1]
