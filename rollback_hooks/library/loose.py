"""The library's calls for paths that lie in no workspace."""

import os
from collections.abc import Sequence

from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system import locations, paths
from rollback_hooks.base.system.locations import Root
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.history.changes.authorship import author_of
from rollback_hooks.library.finding import Version, make_version
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store import StoreTables, owner_of
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.workspace import Workspace


def workspace_for(here: Workspace, given: Sequence[str | os.PathLike[str]]) -> tuple[Workspace, list[str]]:
    """Return the workspace of these paths, and the paths within it.

    It is the loose root if all of them have been saved as loose files, and otherwise `here`.
    """
    absolute = [here.root / path for path in given]
    loose = here.pool.loose()
    if given and loose.has_store and (here.is_loose or all(paths.relative(here.root, path) is None for path in given)):
        wanted = list(map(loose.path, absolute))
        scope = {
            path for checkpoint in loose.store.checkpoints.all() for path in notes_of(loose.store, checkpoint).scope
        }
        if all(
            nearest_covering(path, scope) or any(nearest_covering(saved, [path]) for saved in scope) for path in wanted
        ):
            finish_interrupted(loose)
            # What was written to a link is in its target.
            targets = [loose.path(real_path(path)) for path in absolute]
            return loose, list(
                dict.fromkeys([*(target for target in targets if nearest_covering(target, scope)), *wanted])
            )
    return here, list(map(here.path, given))


def by_workspace(here: Workspace, given: Sequence[str | os.PathLike[str]]) -> dict[Workspace, list[str]]:
    """Return the paths grouped by the workspace that has their history, such as a worktree or another repository."""
    found: dict[Workspace, list[str]] = {}
    for path in (here.root / name for name in given):
        # A worktree that has been removed still has its history.
        near = next(
            folder for folder in (path, *path.parents) if folder.is_dir() or locations.has_store(locations.real(folder))
        )
        root = Root.at(locations.find_root(near))
        is_elsewhere = root.path != here.root and owner_of(root.store) and paths.relative(root.path, path) is not None
        if is_elsewhere and (here.is_loose or paths.relative(here.root, path) is None or root.store == here.folder):
            workspace = here.pool.get(root)
            finish_interrupted(workspace)
            inside = [workspace.path(path)]
        else:
            workspace, inside = workspace_for(here, [path])
        found.setdefault(workspace, []).extend(_as_saved(workspace.store, inside[0]) if workspace.is_loose else inside)
    return found


def _as_saved(store: StoreTables, path: str) -> list[str]:
    """Return `path`, or the paths in it if the latest call saved only some files of that loose folder."""
    for scope in (notes_of(store, checkpoint).scope for checkpoint in store.checkpoints.all()):
        if nearest_covering(path, scope):
            break
        if inner := [saved for saved in scope if nearest_covering(saved, [path])]:
            return inner
    return [path]


def loose_history(store: StoreTables, path: str) -> list[Version]:
    """Return the versions of a loose path, newest first.

    Each checkpoint covers other paths, so a version is compared with the last one that covered this path.
    """
    seen = [(checkpoint.at, checkpoint, checkpoint.tree, None) for checkpoint in store.checkpoints.all()]
    restored = [(row.at + 1, store.checkpoints.get(row.safety), row.after, row.op_id) for row in store.restores.all()]
    versions = []
    last: Entry | None = None
    for at, checkpoint, tree, restore in sorted([*seen, *restored], key=lambda state: state[0]):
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
