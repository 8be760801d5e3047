"""The steps of an event that keep an agent's call from ending the protection in silence."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import CLOCK_TICK, write_atomically
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.sessions.commands import command_for_person
from rollback_hooks.history.sessions.tracking import ends_with_its_turn, find_call, session_of
from rollback_hooks.hooks.builtin.hook_files import Seen, files_of, is_replaced_by, may_take_hooks, touches_on
from rollback_hooks.hosts.hook_table import HookTableHost
from rollback_hooks.hosts.settings import generated_files
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.hosts.settings.settings_file import Unusable
from rollback_hooks.library.probing import probes_of
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


def _outcome(workspace: Workspace, event: Event, occasion: object, texts: Iterable[str]) -> Outcome:
    """With the hook installed twice, the event comes twice."""
    said = [text for text in texts if workspace.store.notices.first_time(session_of(event), f"{occasion} {text!a}")]
    return Outcome(context=[f"rollback-hooks: {text} Tell the user." for text in said], warnings=said)


def warn_before_a_call(workspace: Workspace, event: Event, wired: list[HookFile], effects: Effects) -> Outcome:
    """Where the hooks could not be put back in time, the end of the call may never reach us. So it is said now."""
    own = [e.file for e in files_of(workspace, event.launched_in) if e.host.name == event.agent and e.file in wired]
    if len(own) != 1:
        return Outcome()
    is_reached_by_git = any(each.among == "tracked" for each in touches_on(own[0], effects))
    if not (is_replaced_by(own[0], effects) or (is_reached_by_git and own[0].is_tracked())):
        return Outcome()
    text = (
        f"This call may take the hooks of {event.agent} out of {abbreviate_home(own[0].path)}, "
        "and they cannot be put back "
        "while it runs. If they stay away for more than a moment, protection ends until the agent is restarted."
    )
    if own[0].workspace:
        text += f" `{command_for_person(workspace, event)} install {event.agent} --user` needs no file in the project."
    return _outcome(workspace, event, "before", [text])


def mend_own_hooks(workspace: Workspace, event: Event) -> Outcome:
    """Call it before the checkpoint that ends a call."""
    call = _ending_call(workspace, event)
    if call is None:
        return Outcome()
    seen = files_of(workspace, event.launched_in)
    changed = [each for each in seen if each.file.version() not in (each.version, ("", ""))]
    said = [text for each in changed for text in _mend(workspace, event, each, call)]
    if not any(each.file.has_lost_entries(call.started) for each in changed):
        said += _why_hooks_now_stop(workspace, event, call)
    return _outcome(workspace, event, call.seq, said)


def _ending_call(workspace: Workspace, event: Event) -> CallRow | None:
    store, call = workspace.store, None
    if event.kind in ("after_tool", "tool_failed"):
        call = find_call(store, event)
    elif event.kind == "turn_ended" and event.reason == "interrupted":
        call = next(filter(ends_with_its_turn, store.calls.under_way(session_of(event))), None)
    return call


def _mend(workspace: Workspace, event: Event, seen: Seen, call: CallRow) -> Iterator[str]:
    file, host, shown = seen.file, seen.host.name, abbreviate_home(seen.file.path)
    program, scope = command_for_person(workspace, event), "" if file.workspace else " --user"
    try:
        if may_take_hooks(call, workspace, file) and file.has_lost_entries(call.started):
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
        is_this_call_s = note.put_back_at > call.started and may_take_hooks(call, workspace, file)
        rest = " The rest of that file is gone." if note.other_settings_went else ""
        if rest and is_this_call_s and _is_saved(workspace, call, file):
            rest += f" `{program} undo --call` brings it back."
        yield (
            f"{'This call' if is_this_call_s else 'A command'} took the hooks of {host} out of {shown}, and they have "
            f"been put back.{rest} To remove them for good, run `{program} uninstall {host}{scope}`."
        )


def _put_back_chat_files(workspace: Workspace, call: CallRow) -> None:
    """What took the hooks, such as `git clean -x`, takes /undo too, just when it is needed."""
    store = workspace.store
    before = store.checkpoints.at(call.before)
    for name in (name for host in workspace.plugins.hosts().values() for name in host._chat_files):
        entry, path = store.trees.find(before.tree, name) if before else None, workspace.root / name
        if entry and entry.is_file and not os.path.lexists(path):
            with suppress(OSError):
                if generated_files.is_as_we_wrote_it(content := store.objects.read(entry.digest)):
                    write_atomically(path, content, stat.S_IMODE(entry.mode))


def _is_saved(workspace: Workspace, call: CallRow, file: HookFile) -> bool:
    before, path = workspace.store.checkpoints.at(call.before), locations.real(file.path)
    if before is None or not path.is_relative_to(workspace.root):
        return False
    return workspace.store.trees.find(before.tree, str(path.relative_to(workspace.root))) is not None


def _why_hooks_now_stop(workspace: Workspace, event: Event, call: CallRow) -> list[str]:
    """A call can turn hooks off without removing ours. The host may have to be asked, but only after such a change."""
    host, start = workspace.plugins.hosts().get(event.agent), Path(event.launched_in or workspace.root)
    if not isinstance(host, HookTableHost) or call.owns == [] or workspace.is_loose:
        return []
    if all(_changed_at(path) < call.started - CLOCK_TICK for path in _settings_of(workspace.root, host, start)):
        return []
    probes, _ = probes_of(workspace, locations.real(start), host, "check")
    if not probes or not all(probe.obstacles for probe in probes):
        return []
    obstacles = " ".join(dict.fromkeys(each for probe in probes for each in probe.obstacles))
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
