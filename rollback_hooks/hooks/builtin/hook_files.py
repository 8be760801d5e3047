"""Which settings files hold our hooks, and which calls could take them out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.model.host import Site
from rollback_hooks.base.system import locations
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


@dataclass(slots=True)
class HookFileState:
    """One file as this process last saw it before a call. While it stays so, an event costs two `stat`s."""

    host: SettingsHost
    file: HookFile
    version: tuple[str, str] | None = None
    is_wired: bool = False


_seen: WeakKeyDictionary[Workspace, dict[str | None, list[HookFileState]]] = WeakKeyDictionary()


def files_of(workspace: Workspace, launched_in: str | None) -> list[HookFileState]:
    known = _seen.setdefault(workspace, {})
    if launched_in not in known:
        folders = [] if workspace.is_loose else [workspace.root, locations.main_workspace_of(workspace.root)]
        folders += [locations.real(launched_in)] if launched_in and not workspace.is_loose else []
        by_path = {
            (path := host.settings_path(Site(folder))): HookFileState(
                host, HookFile(path, host.settings_dialect, folder, host.settings_version)
            )
            for host in workspace.plugins.hosts().values()
            if isinstance(host, SettingsHost)
            for folder in (*folders, None)
        }
        known[launched_in] = list(by_path.values())
    return known[launched_in]


def wired_files(workspace: Workspace, launched_in: str | None) -> list[HookFile]:
    """Return the files that have our hooks now. Call this before a call is recorded."""
    known = files_of(workspace, launched_in)
    for seen in known:
        if (version := seen.file.version()) != seen.version:
            seen.is_wired = seen.file.refresh_note()
            # A repair that nobody has heard of yet has to be noticed at the end of this call.
            seen.version = None if (note := seen.file.note()) and note.is_news else version
    return [seen.file for seen in known if seen.is_wired]


def may_take_hooks(workspace: Workspace, owned: list[str] | None, file: HookFile) -> bool:
    """Return whether a call that owns these paths can change the file. If not, a change is a person's doing."""
    if owned is None:
        return True
    paths = {str(file.path), str(locations.real(file.path))}
    return any(f"{path}/".startswith(os.path.join(workspace.root, name, "")) for name in owned for path in paths)


def touches_on(file: HookFile, effects: Effects) -> list[Touch]:
    paths = {str(file.path), str(locations.real(file.path))} if effects.touches else ()
    return [touch for touch in effects.touches if any(map(touch.may_reach, paths))]


def is_replaced_by(file: HookFile, effects: Effects) -> bool:
    """Return whether the call moves the file, or removes and then replaces it. A repair would get in its way."""
    hows = [touch.how for touch in touches_on(file, effects) if touch.among == "all"]
    return "move" in hows or ("remove" in hows and hows[-1] != "remove")


def files_at_risk(
    workspace: Workspace, owned: list[str] | None, files: Iterable[HookFile], effects: Effects
) -> dict[HookFile, bool]:
    """Return the files that a call could take our hooks from, each with whether the call visibly reaches it."""
    at_risk = (file for file in files if may_take_hooks(workspace, owned, file))
    return {file: bool(touches_on(file, effects)) for file in at_risk if not is_replaced_by(file, effects)}


def files_at_risk_from(workspace: Workspace, call: CallRow) -> dict[HookFile, bool]:
    """Return `files_at_risk` for a call whose beginning another process has handled."""
    effects = Effects(touches=[replace(touch, path=str(workspace.root / touch.path[1:])) for touch in call.touches])
    wired = (seen.file for seen in files_of(workspace, None) if seen.file.note())
    return files_at_risk(workspace, call.owns, wired, effects)
