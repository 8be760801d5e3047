"""Tell the store what `install` and `uninstall` have done, so that no restore undoes it."""

from rollback_hooks.base.model.host import Installation
from rollback_hooks.base.system import paths
from rollback_hooks.workspace.workspace import Workspace


def note_installed(workspace: Workspace, installations: list[Installation]) -> None:
    if inside := _paths_inside(workspace, installations):
        with workspace.store.transaction():
            workspace.store.own_versions.add_wiring(inside)


def note_uninstalled(workspace: Workspace, installations: list[Installation]) -> None:
    if workspace.has_store:
        with workspace.store.transaction():
            workspace.store.own_versions.forget_all_in(_paths_inside(workspace, installations))


def _paths_inside(workspace: Workspace, installations: list[Installation]) -> set[str]:
    return {
        found
        for installation in installations
        for path in installation.paths
        if (found := paths.relative(workspace.root, path))
    }
