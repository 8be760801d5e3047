"""The step of an event that looks for a loss, records it with its call, and says so."""

from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.strings import shorten
from rollback_hooks.history.lessons.agent_messages import lesson_of_the_same_loss
from rollback_hooks.history.losses.finding import Finding, find_loss
from rollback_hooks.history.sessions.commands import command_for_agent, command_for_person
from rollback_hooks.history.sessions.root_event import Visit
from rollback_hooks.history.sessions.tracking import KILLED, find_call, session_of
from rollback_hooks.hooks.builtin.alarm_messages import way_back, what_went
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from rollback_hooks.workspace.store import OpenStore
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace

_RECENT_CALLS = 10


def sound_alarm(workspace: Workspace, event: Event, visit: Visit) -> Outcome:
    outcome = Outcome()
    for call in _calls_just_ended(workspace, event):
        if finding := find_loss(workspace, call):
            # It is recorded in any case, since a rollback blames the call by it.
            with workspace.store.transaction():
                workspace.store.calls.set_loss(call.seq, finding.to_stored())
            if workspace.config.alarm and event.reason != KILLED:
                outcome.include(_tell(workspace, event, call, finding, is_here=visit.is_own and not workspace.is_loose))
    return outcome


def _calls_just_ended(workspace: Workspace, event: Event) -> list[CallRow]:
    store, session = workspace.store, session_of(event)
    if event.kind in ("after_tool", "tool_failed"):
        # With the hook installed twice, the event comes twice.
        return [call for call in _call_ended_by(store, event) if call.loss is None]
    if event.kind in ("turn_started", "turn_ended", "session_ended"):
        cut_off = [each for each in store.calls.of_session(session, _RECENT_CALLS) if each.status == "interrupted"]
        if event.reason == KILLED:
            # Nobody is there to hear of it, until the session is taken up again.
            return [each for each in cut_off if each.loss is None]
        fresh = [each for each in cut_off if store.notices.first_time(session, f"judged {each.seq}")]
        return [each for each in fresh if not _was_taken_back(store, each)]
    return []


def _call_ended_by(store: OpenStore, event: Event) -> list[CallRow]:
    if event.call_id is not None:
        return list(filter(None, [find_call(store, event)]))
    recent = store.calls.of_session(session_of(event), _RECENT_CALLS)
    alike = [each for each in recent if each.fingerprint == event.fingerprint]
    return sorted(alike, key=lambda call: call.ended or 0)[-1:]


def _was_taken_back(store: OpenStore, call: CallRow) -> bool:
    later = store.restores.between(call.ended or 0, None)
    return any(call.seq in each.details.calls and not each.redone for each in later)


def _tell(workspace: Workspace, event: Event, call: CallRow, finding: Finding, *, is_here: bool) -> Outcome:
    went = what_went(workspace, finding, is_here=is_here)
    for_person, for_agent = (
        way_back(workspace, call, finding, command(workspace, event), is_here=is_here)
        for command in (command_for_person, command_for_agent)
    )
    subject = "Your last call, which was cut off," if call.status == "interrupted" else "This call"
    if event.kind in ("after_tool", "tool_failed") and not event.carries_context:
        subject = f"An earlier call ({shorten(call.command or call.tool_name, 60)})"
    warnings = [f"{'The agent' if event.chosen_by_model else 'That'} {went}"]
    lines = [f"rollback-hooks: {subject} {went}"]
    if for_person and for_agent:
        takes_more = finding.needs_git and (finding.has_other_work or finding.has_switched or len(call.runs) > 1)
        warnings.append(f"To bring it back{', by undoing all of that call' if takes_more else ''}, run: {for_person}")
        needs_answers = workspace.config.regressions.require == "before" and for_agent.endswith("--yes")
        how = "with this, and your own answers in it" if needs_answers else "with"
        lines += ["Going back undoes all of this call, in git too."] if takes_more else []
        lines.append(f"Tell the user. If you did not mean it, go back before you do anything else, {how}:")
        lines.append(f"{for_agent} {FLAGS_TO_FILL_IN}" if needs_answers else for_agent)
    else:
        lines.append("Tell the user.")
    lines += filter(None, [lesson_of_the_same_loss(workspace, event, finding.to_stored().names)])
    return Outcome(context=["\n".join(lines)] if event.chosen_by_model else [], warnings=warnings)
