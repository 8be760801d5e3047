"""The work that `undo --since` means: a turn with the later ones of its session, or every turn since a time."""

from contextlib import suppress
from dataclasses import replace

from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.base.strings import parse_moment
from rollback_hooks.history.changes.work import work_named
from rollback_hooks.history.changes.work_across_roots import (
    RootCalls,
    TurnStart,
    calls_in_all_roots,
    find_root_calls,
    turns_around,
)
from rollback_hooks.workspace.workspace import Workspace


def turns_since(here: Workspace, turn_or_time: str) -> list[TurnStart]:
    """Return the turns that are meant, newest first. An id comes before a time, since both can be digits alone."""
    turns = turns_around(here)
    with suppress(NotFoundError, UsageError):
        work = find_root_calls(here, "turn", turn_or_time).work
        # An /undo that was sent as a prompt has an id, but is not among the turns.
        for first in (turn for turn in turns if turn.key == (work.session, work.id)):
            return [turn for turn in turns if turn.session == work.session and turn.started >= first.started]
    try:
        start = round(parse_moment(turn_or_time).timestamp() * 1e9)
    except UsageError:
        raise NotFoundError(
            f"{turn_or_time!r} is neither a turn that `rollback-hooks turns` lists, nor a time such as 10m."
        ) from None
    return [turn for turn in turns if turn.started >= start]


def calls_of_turns(here: Workspace, turns: list[TurnStart]) -> list[RootCalls]:
    """Return the calls of these turns as one piece of work in each root. It is named after the oldest turn."""
    merged: dict[Workspace, RootCalls] = {}
    for turn in turns:
        found = RootCalls(turn.root, work_named(turn.root.store, "turn", turn.session, turn.turn_id))
        for root, work in calls_in_all_roots(here, found):
            calls = [*(merged[root].work.calls if root in merged else ()), *work.calls]
            merged[root] = RootCalls(root, replace(work, calls=sorted(calls, key=lambda call: -call.seq)))
    return [
        RootCalls(root, replace(work, session=turns[-1].session, id=turns[-1].turn_id, with_later_turns=True))
        for root, work in merged.values()
        if work.calls
    ]
