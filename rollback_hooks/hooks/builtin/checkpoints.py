"""Take a checkpoint before and after each tool call, and report whatever it does not protect."""

import hashlib
from collections import defaultdict

from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history import recording
from rollback_hooks.history.sessions.call_fields import named_paths
from rollback_hooks.history.sessions.threats import threats_in_root
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.workspace.scan.notes import REASONS, Skipped
from rollback_hooks.workspace.scan.scanner import State


@hookimpl
def before_tool(event: Event, session: InternalSession) -> Decision | None:
    try:
        session.call = recording.begin_call(session.workspace, event, session.root_event)
    finally:
        session.threats = threats_in_root(session.workspace, session.root_event)
    return _warn_of_skipped(event, session)


@hookimpl
def after_tool(event: Event, session: InternalSession) -> Decision | None:
    session.call = recording.end_call(session.workspace, event, session.root_event)
    return _warn_of_skipped(event, session)


tool_failed = after_tool


def _warn_of_skipped(event: Event, session: InternalSession) -> Decision | None:
    """Return a warning about the paths that the checkpoint lacks, unless this session has had it."""
    if session.workspace.is_loose or session.call is None:
        return None
    _, state, recorded = session.call
    by_cause = defaultdict(list)
    for skipped in recorded.skipped + _named_but_not_captured(event, session, state):
        shown = skipped.path if session.root_event.is_own else abbreviate_home(session.workspace.root / skipped.path)
        by_cause[skipped.reason, skipped.detail].append(shown)
    warnings = [
        f"{summarize_names(paths, 3)} {'is' if len(paths) == 1 else 'are'} not protected ({detail})."
        for (_, detail), paths in by_cause.items()
        if session.first_time(hashlib.sha256(ascii(paths).encode()).hexdigest())
    ]
    return Decision(warning=" ".join(warnings))


def _named_but_not_captured(event: Event, session: InternalSession, state: State) -> list[Skipped]:
    reported = {problem.path for problem in state.problems}
    named = (path for path in named_paths(session.workspace.root, event) if path not in reported)
    omissions = {path: state.notes.omission(path) for path in named}
    return [
        Skipped(path, omission.reason, REASONS[omission.reason])
        for path, omission in omissions.items()
        if omission and omission.reason != "worktree"
    ]
