"""The row of a call that an event begins."""

from dataclasses import replace

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import for_people
from rollback_hooks.history.sessions.actions import action_of, named_paths, runs_of
from rollback_hooks.history.sessions.root_event import Visit
from rollback_hooks.workspace.store.calls import CallColumns, encode_call


def columns_of_call(event: Event, visit: Visit) -> CallColumns:
    """Return all that is known of the call without its store."""
    named = named_paths(visit.root.path, event)
    return encode_call(
        call_id=visit.new_id,
        subagent=event.subagent,
        tool_name=event.tool_name or "tool",
        command=_command_to_record(event, visit),
        paths=named or list(event.paths),
        owns=visit.owned_paths(),
        touches=[replace(touch, path=f"/{visit.relative(touch.path)}") for touch in visit.touches],
        runs=runs_of(visit),
        other_roots=visit.others,
        action=action_of(event, named),
        fingerprint=event.fingerprint,
        task="&" if visit.effects.has_a_background_part and not visit.effects.only_looks else None,
        agent_process=visit.agent_process,
    )


def _command_to_record(event: Event, visit: Visit) -> str | None:
    """A command that writes a loose file may spell out its content, which must not get into a workspace's store."""
    if not event.command or visit.root.path == LOOSE or not visit.loose_writes:
        return event.command
    # Whether it runs one of our commands is read from this text later.
    ours = [f"rollback-hooks {words[0]} " for words in visit.effects.runs_of_ours if words]
    return f"{'; '.join(ours)}# writes {summarize_names(list(map(for_people, visit.loose_writes)), 3)}"
