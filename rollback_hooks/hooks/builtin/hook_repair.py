"""Put our hooks back when an agent's call has removed them, or say that the protection has ended."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import CLOCK_TICK, write_atomically
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.sessions.commands import command_for_person
from rollback_hooks.history.sessions.tracking import ends_with_its_turn, find_call, session_of
from rollback_hooks.hooks.builtin.hook_files import (
    HookFileState,
    files_at_risk,
    files_of,
    is_replaced_by,
    may_take_hooks,
    touches_on,
    wired_files,
)
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.hosts.hook_table import HookTableHost
from rollback_hooks.hosts.settings import generated_files
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.hosts.settings.settings_file import Unusable
from rollback_hooks.library.probing import probes_of
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


@hookimpl
def before_tool(event: Event, session: InternalSession) -> Outcome | None:
    workspace, root_event = session.workspace, session.root_event
    wired = wired_files(workspace, event.launched_in)
    session.hook_files = files_at_risk(workspace, root_event.owned_paths(), wired, root_event.effects)
    if wired and root_event.is_own and root_event.effects.touches:
        return _warn_before_a_call(workspace, event, wired, root_event.effects)
    return None


@hookimpl
def after_tool(event: Event, session: InternalSession) -> Outcome | None:
    call = find_call(session.workspace.store, event)
    return _repair_after(session.workspace, event, call) if call else None


tool_failed = after_tool


@hookimpl
def turn_ended(event: Event, session: InternalSession) -> Outcome | None:
    if event.reason != "interrupted":
        return None
    call = next(filter(ends_with_its_turn, session.workspace.store.calls.under_way(session_of(event))), None)
    return _repair_after(session.workspace, event, call) if call else None


def _outcome(workspace: Workspace, event: Event, occasion: object, texts: Iterable[str]) -> Outcome:
    """Return the texts that have not been said yet. With the hook installed twice, the event comes twice."""
    said = [text for text in texts if workspace.store.notices.first_time(session_of(event), f"{occasion} {text!a}")]
    return Outcome(context=[f"rollback-hooks: {text} Tell the user." for text in said], warnings=said)


def _warn_before_a_call(workspace: Workspace, event: Event, wired: list[HookFile], effects: Effects) -> Outcome:
    """Return a warning if the hooks could not be put back in time, since the call's end may then never reach us."""
    known = files_of(workspace, event.launched_in)
    own = [seen.file for seen in known if seen.host.name == event.agent and seen.file in wired]
    if len(own) != 1:
        return Outcome()
    is_reached_by_git = any(touch.among == "tracked" for touch in touches_on(own[0], effects))
    if not (is_replaced_by(own[0], effects) or (is_reached_by_git and own[0].is_tracked())):
        return Outcome()
    text = (
        f"This call may take the hooks of {event.agent} out of {abbreviate_home(own[0].path)}, "
        "and they cannot be put back while it runs. If they stay away for more than a moment, protection ends until "
        "the agent is restarted."
    )
    if own[0].workspace:
        text += f" `{command_for_person(workspace, event)} install {event.agent} --user` needs no file in the project."
    return _outcome(workspace, event, "before", [text])


def _repair_after(workspace: Workspace, event: Event, call: CallRow) -> Outcome:
    known = files_of(workspace, event.launched_in)
    changed = [seen for seen in known if seen.file.version() not in (seen.version, ("", ""))]
    said = [text for seen in changed for text in _repair(workspace, event, seen, call)]
    if not any(seen.file.has_lost_entries(call.started) for seen in changed):
        said += _why_hooks_now_stop(workspace, event, call)
    return _outcome(workspace, event, call.seq, said)


def _repair(workspace: Workspace, event: Event, seen: HookFileState, call: CallRow) -> Iterator[str]:
    file, host, shown = seen.file, seen.host.name, abbreviate_home(seen.file.path)
    program, scope = command_for_person(workspace, event), "" if file.workspace else " --user"
    try:
        if may_take_hooks(workspace, call.owns, file) and file.has_lost_entries(call.started):
            file.put_back(call.started)
    except Unusable as error:
        remedy = (
            f"run `{program} install {host} --user`"
            if file.workspace and file.is_tracked()
            else f"correct that, run `{program} install {host}{scope}`"
        )
        yield (
            f"This call took the hooks of {host} out of {shown}. They cannot be put back, because {error.cause}. "
            f"Unless another file has them, protection has ended. To start it again, {remedy} and restart the agent."
        )
        return
    if note := file.take_news():
        _put_back_chat_files(workspace, call)
        is_this_call_s = note.put_back_at > call.started and may_take_hooks(workspace, call.owns, file)
        rest = " The rest of that file is gone." if note.other_settings_went else ""
        if rest and is_this_call_s and _is_saved(workspace, call, file):
            rest += f" `{program} undo --call` brings it back."
        yield (
            f"{'This call' if is_this_call_s else 'A command'} took the hooks of {host} out of {shown}, and they have "
            f"been put back.{rest} To remove them for good, run `{program} uninstall {host}{scope}`."
        )


def _put_back_chat_files(workspace: Workspace, call: CallRow) -> None:
    """Put back the files of /undo. A command such as `git clean -x` takes them too, just when they are needed."""
    store = workspace.store
    before = store.checkpoints.at(call.before)
    for name in (name for host in workspace.plugins.hosts().values() for name in host._chat_files):
        entry, path = store.trees.find(before.tree, name) if before else None, workspace.root / name
        if entry and entry.is_file and not os.path.lexists(path):
            with suppress(OSError):
                if generated_files.is_as_we_wrote_it(content := store.objects.read(entry.digest)):
                    write_atomically(path, content, stat.S_IMODE(entry.mode))


def _is_saved(workspace: Workspace, call: CallRow, file: HookFile) -> bool:
    """Return whether any root has the file from before this call. Each of them may be the first to put it back."""
    path = locations.real(file.path)
    for root in [workspace, *workspace.pool.with_stores(call.other_roots)]:
        store = root.store
        for row in store.calls.with_id(call.session, call.call_id, 1) if path.is_relative_to(root.root) else ():
            before = store.checkpoints.at(row.before)
            if before and store.trees.find(before.tree, str(path.relative_to(root.root))):
                return True
    return False


def _why_hooks_now_stop(workspace: Workspace, event: Event, call: CallRow) -> list[str]:
    """Return a warning if the call has turned hooks off. The host is asked only after its settings have changed."""
    host, start = workspace.plugins.hosts().get(event.agent), Path(event.launched_in or workspace.root)
    if not isinstance(host, HookTableHost) or call.owns == [] or workspace.is_loose:
        return []
    if all(_changed_at(path) < call.started - CLOCK_TICK for path in _settings_of(workspace.root, host, start)):
        return []
    probes, _ = probes_of(workspace, locations.real(start), host, "check")
    if not probes or not all(probe.obstacles for probe in probes):
        return []
    obstacles = " ".join(dict.fromkeys(obstacle for probe in probes for obstacle in probe.obstacles))
    return [
        f"This call changed the settings of {host.name} so that protection ends. {obstacles} Then restart the agent."
    ]


@lru_cache(256)
def _settings_of(root: Path, host: HookTableHost, start: Path) -> list[str]:
    return list(map(str, host.settings_files(root, start)))


def _changed_at(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_ctime_ns
    return 0
