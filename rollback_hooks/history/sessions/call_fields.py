"""The stored fields of a new call, in a form that is comparable across hosts and sessions."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import paths
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.workspace.store.calls import CallColumns, StoredRun, encode_call


def named_paths(root: Path, event: Event) -> list[str]:
    """Return the workspace paths that an edit tool writes. A write to a link lands in its target."""
    given = [os.path.join(event.cwd, os.path.expanduser(path)) for path in event.paths]
    if root == LOOSE:
        return given
    found = (paths.relative(root, spelling) for path in given for spelling in (path, real_path(path)))
    return list(dict.fromkeys(filter(None, found)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def action_of(event: Event, named: list[str]) -> str | None:
    """Return a hash that identifies what the call does, or None if the event says too little to recognize a repeat."""
    if event.command:
        return _digest(event.command.split())
    if event.paths:
        return None if event.content is None else _digest(named, event.content, event.replaces)
    return _digest(event.tool_name, sorted(event.tool_input.items())) if event.tool_input else None


def action_of_writing(path: str, digest: bytes) -> str:
    """Return the action of giving a file this content, by whatever means."""
    return _digest(path, digest.hex())


def action_of_removing(path: str) -> str:
    return _digest("remove", path)


def runs_of(root_event: RootEvent) -> list[StoredRun]:
    """Return the programs that the call runs.

    Their paths are hashed relative to the agent's own root, so that a run is the same in every worktree.
    """
    own = str((root_event.root if root_event.is_own else root_event.others[0]).path)
    return [
        StoredRun(
            _digest(*("." + word.removeprefix(own) if paths.is_within(word, own) else word for word in run.words)),
            run.title,
            run.kind,
        )
        for run in root_event.effects.runs
    ]


def action_of_running(runs: Iterable[StoredRun]) -> str:
    """Return the action of running all of these in one call, in any order."""
    return _digest("run", sorted({run.action for run in runs}))


def columns_of_call(event: Event, root_event: RootEvent) -> CallColumns:
    """Return all that is known of the call without its store."""
    named = named_paths(root_event.root.path, event)
    return encode_call(
        call_id=root_event.new_id,
        subagent=event.subagent,
        tool_name=event.tool_name or "tool",
        command=_command_to_record(event, root_event),
        paths=named or list(event.paths),
        owns=root_event.owned_paths(),
        touches=[replace(touch, path=f"/{root_event.relative(touch.path)}") for touch in root_event.touches],
        runs=runs_of(root_event),
        other_roots=root_event.others,
        action=action_of(event, named),
        fingerprint=event.fingerprint,
        task="&" if root_event.effects.has_a_background_part and not root_event.effects.only_looks else None,
        agent_process=root_event.agent_process,
    )


def _command_to_record(event: Event, root_event: RootEvent) -> str | None:
    """Return the command as it is to be stored.

    A command that writes a loose file is replaced by a summary, because it may spell out the file's content, which must
    not get into a workspace's store.
    """
    if not event.command or root_event.root.path == LOOSE or not root_event.loose_writes:
        return event.command
    # The summary keeps our own commands, because later code looks for them in this text.
    ours = [f"rollback-hooks {words[0]} " for words in root_event.effects.runs_of_ours if words]
    return f"{'; '.join(ours)}# writes {summarize_names(list(map(abbreviate_home, root_event.loose_writes)), 3)}"
