"""The step of an event that keeps an agent's call from ending the protection in silence."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from rollback_hooks.base import locations
from rollback_hooks.base.paths import for_people
from rollback_hooks.events import Event, Outcome
from rollback_hooks.host_kit import git_exclude
from rollback_hooks.host_kit.host import Site
from rollback_hooks.host_kit.keeping import HookFile
from rollback_hooks.host_kit.settings_file import Unusable
from rollback_hooks.host_kit.settings_host import SettingsHost
from rollback_hooks.sessions.commands import command_for_person
from rollback_hooks.sessions.tracking import ends_with_its_turn, find_call, session_of
from rollback_hooks.store.calls import CallRow
from rollback_hooks.workspace import Workspace


@dataclass(slots=True)
class _Seen:
    """One file as this process last saw it before a call. While it stays so, an event costs two `stat`s."""

    host: SettingsHost
    file: HookFile
    version: tuple[str, str] | None = None
    is_wired: bool = False


_seen: WeakKeyDictionary[Workspace, dict[str | None, list[_Seen]]] = WeakKeyDictionary()


def _files_of(workspace: Workspace, launched_in: str | None) -> list[_Seen]:
    known = _seen.setdefault(workspace, {})
    if launched_in not in known:
        folders = [] if workspace.is_loose else [workspace.root, locations.main_workspace_of(workspace.root)]
        folders += [locations.real(launched_in)] if launched_in and not workspace.is_loose else []
        by_path = {
            (path := host.settings_path(Site(folder))): _Seen(host, HookFile(path, host.settings_dialect, folder))
            for host in workspace.plugins.hosts().values()
            if isinstance(host, SettingsHost)
            for folder in (*folders, None)
        }
        known[launched_in] = list(by_path.values())
    return known[launched_in]


def wired_files(workspace: Workspace, launched_in: str | None) -> list[HookFile]:
    """Call it before a call is recorded."""
    files = _files_of(workspace, launched_in)
    for each in files:
        if (version := each.file.version()) != each.version:
            each.is_wired, each.version = each.file.look_before_a_call(), version
    return [each.file for each in files if each.is_wired]


def _may_take_hooks(call: CallRow, workspace: Workspace, file: HookFile) -> bool:
    """If the call cannot, whatever becomes of the file meanwhile is a person's doing."""
    if call.owns is None:
        return True
    paths = {str(file.path), str(locations.real(file.path))}
    return any(f"{path}/".startswith(os.path.join(workspace.root, each, "")) for each in call.owns for path in paths)


def files_to_keep(workspace: Workspace, event: Event, wired: list[HookFile]) -> list[HookFile]:
    """Those that the call which has just begun could take our hooks from."""
    call = find_call(workspace.store, event) if wired else None
    return [file for file in wired if call and _may_take_hooks(call, workspace, file)]


def files_at_risk_from(workspace: Workspace, call: CallRow) -> list[HookFile]:
    """For a call whose beginning another process has handled."""
    files = (each.file for each in _files_of(workspace, None))
    return [file for file in files if file.note() and _may_take_hooks(call, workspace, file)]


def mend_own_hooks(workspace: Workspace, event: Event) -> Outcome:
    """Call it before the checkpoint that ends a call."""
    changed = [
        each for each in _files_of(workspace, event.launched_in) if each.file.version() not in (each.version, ("", ""))
    ]
    call = _ending_call(workspace, event) if changed else None
    if call is None:
        return Outcome()
    reached = [each for each in changed if _may_take_hooks(call, workspace, each.file)]
    said = [text for each in reached for text in _mend(workspace, event, each, call.started)]
    # With the hook installed twice, the event comes twice.
    said = [text for text in said if workspace.store.notices.first_time(call.session, f"{call.seq} {text!a}")]
    return Outcome(context=[f"rollback-hooks: {text} Tell the user." for text in said], warnings=said)


def _ending_call(workspace: Workspace, event: Event) -> CallRow | None:
    store, call = workspace.store, None
    if event.kind in ("after_tool", "tool_failed"):
        call = find_call(store, event)
    elif event.kind == "turn_ended" and event.reason == "interrupted":
        call = next(filter(ends_with_its_turn, store.calls.under_way(session_of(event))), None)
    return call


def _mend(workspace: Workspace, event: Event, seen: _Seen, started: int) -> Iterator[str]:
    file, host, shown = seen.file, seen.host.name, for_people(seen.file.path)
    program, scope = command_for_person(workspace, event), "" if file.workspace else " --user"
    try:
        if file.has_lost_entries(started):
            file.put_back(started)
    except Unusable as error:
        is_tracked = file.workspace and git_exclude.is_tracked(file.workspace, file.path)
        remedy = (
            f"run `{program} install {host} --user`"
            if is_tracked
            else f"correct that, run `{program} install {host}{scope}`"
        )
        yield (
            f"This call took the hooks of {host} out of {shown}. They cannot be put back, because {error.cause}. "
            f"Unless another file has them, protection has ended. To start it again, {remedy} and restart the agent."
        )
        return
    if (note := file.note()) and note.put_back_at > started:
        rest = (
            f" The rest of that file is gone; `{program} undo --call` brings it back."
            if note.other_settings_went
            else ""
        )
        yield (
            f"This call took the hooks of {host} out of {shown}, and they have been put back.{rest} "
            f"To remove them for good, run `{program} uninstall {host}{scope}`."
        )
