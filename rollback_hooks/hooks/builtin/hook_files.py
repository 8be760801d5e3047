"""Which settings files hold our hooks, and which calls could take them out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.host import Site
from rollback_hooks.base.system import locations
from rollback_hooks.history.sessions.tracking import find_call
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


@dataclass(slots=True)
class Seen:
    """One file as this process last saw it before a call. While it stays so, an event costs two `stat`s."""

    host: SettingsHost
    file: HookFile
    version: tuple[str, str] | None = None
    is_wired: bool = False


_seen: WeakKeyDictionary[Workspace, dict[str | None, list[Seen]]] = WeakKeyDictionary()


def files_of(workspace: Workspace, launched_in: str | None) -> list[Seen]:
    known = _seen.setdefault(workspace, {})
    if launched_in not in known:
        folders = [] if workspace.is_loose else [workspace.root, locations.main_workspace_of(workspace.root)]
        folders += [locations.real(launched_in)] if launched_in and not workspace.is_loose else []
        by_path = {
            (path := host.settings_path(Site(folder))): Seen(
                host, HookFile(path, host.settings_dialect, folder, host.settings_version)
            )
            for host in workspace.plugins.hosts().values()
            if isinstance(host, SettingsHost)
            for folder in (*folders, None)
        }
        known[launched_in] = list(by_path.values())
    return known[launched_in]


def wired_files(workspace: Workspace, launched_in: str | None) -> list[HookFile]:
    """Call it before a call is recorded."""
    files = files_of(workspace, launched_in)
    for each in files:
        if (version := each.file.version()) != each.version:
            each.is_wired = each.file.look_before_a_call()
            # A put-back that nobody has heard of yet has to be noticed at the end of this call.
            each.version = None if (note := each.file.note()) and note.is_news else version
    return [each.file for each in files if each.is_wired]


def may_take_hooks(call: CallRow, workspace: Workspace, file: HookFile) -> bool:
    """If the call cannot, whatever becomes of the file meanwhile is a person's doing."""
    if call.owns is None:
        return True
    paths = {str(file.path), str(locations.real(file.path))}
    return any(f"{path}/".startswith(os.path.join(workspace.root, each, "")) for each in call.owns for path in paths)


def touches_on(file: HookFile, effects: Effects) -> list[Touch]:
    paths = {str(file.path), str(locations.real(file.path))} if effects.touches else ()
    return [each for each in effects.touches if any(map(each.may_reach, paths))]


def is_replaced_by(file: HookFile, effects: Effects) -> bool:
    """Whether the call moves it away, or removes it and then puts something in its place. We would be in its way."""
    hows = [each.how for each in touches_on(file, effects) if each.among == "all"]
    return "move" in hows or ("remove" in hows and hows[-1] != "remove")


def _to_keep(workspace: Workspace, call: CallRow, files: Iterable[HookFile], effects: Effects) -> dict[HookFile, bool]:
    at_risk = (file for file in files if may_take_hooks(call, workspace, file))
    return {file: bool(touches_on(file, effects)) for file in at_risk if not is_replaced_by(file, effects)}


def files_to_keep(workspace: Workspace, event: Event, wired: list[HookFile], effects: Effects) -> dict[HookFile, bool]:
    """Those that the call which has just begun could take our hooks from, and whether it visibly reaches each."""
    call = find_call(workspace.store, event) if wired else None
    return _to_keep(workspace, call, wired, effects) if call else {}


def files_at_risk_from(workspace: Workspace, call: CallRow) -> dict[HookFile, bool]:
    """The same, for a call whose beginning another process has handled."""
    effects = Effects(touches=[replace(each, path=str(workspace.root / each.path[1:])) for each in call.touches])
    return _to_keep(workspace, call, (each.file for each in files_of(workspace, None) if each.file.note()), effects)
