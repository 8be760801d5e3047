"""Find the call, turn or session that a person or an agent means."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rollback_hooks.base.errors import AmbiguousIdError, NotFoundError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.history.changes import authorship
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow, Unit
from rollback_hooks.workspace.store.ids import only_match
from rollback_hooks.workspace.store.turns import SessionKey

_PREFIX_LENGTHS = (8, 12, 16)
SHORTEST_START = 4
"""The length of the shortest id prefix. A shorter one matches some old turn by chance, and is more likely a count."""


@dataclass(frozen=True, slots=True)
class Work:
    """One call, turn or session. `id` is None for the calls of a turn that the host has not named yet."""

    unit: Unit
    session: SessionKey
    id: str | None
    calls: list[CallRow]
    """The calls, newest first."""
    with_later_turns: bool = False
    """Whether the calls also include those of later turns, as for `undo --since`."""


def full_name(unit: Unit, session: SessionKey, work_id: str | None) -> str:
    """Return AGENT/SESSION/ID, which names the work even where another session uses the same id."""
    names = [part.replace("/", "%2F") for part in session]
    return "/".join(names if unit == "session" else [*names, work_id or ""])


def shortest_name(store: StoreTables, call: CallRow) -> str:
    """Return a name for this call that `find_work` accepts."""
    namesakes = [match for match in store.calls.ids_matching("call", call.call_id) if match[1] == call.call_id]
    is_enough = len(namesakes) == 1 and not call.call_id.startswith("-")
    return call.call_id if is_enough else full_name("call", call.session, call.call_id)


def calls_not_undone(store: StoreTables, calls: list[CallRow]) -> Iterator[CallRow]:
    """Return the calls that changed files themselves, and that no restore has taken back."""
    undone = authorship.undone_calls(store)
    return (call for call in calls if not authorship.is_undone(call, undone) and authorship.own_edits(store, call))


def starts_of(work_id: str) -> list[str]:
    """Return the prefixes that may serve as short names of an id, shortest first.

    Some hosts begin every id with the same word, or with the time.
    """
    word = re.match(r"([a-z]+_)?", work_id)
    skipped = word.end() if word else 0
    return list(dict.fromkeys([*(work_id[: skipped + length] for length in _PREFIX_LENGTHS), work_id]))


def name_of(store: StoreTables, work: Work) -> str | None:
    """Return a short name that `find_work` accepts for this work, or None for a turn that has no id yet."""
    if work.id is None:
        return None
    for name in starts_of(work.id):
        is_unique = store.calls.ids_matching(work.unit, name) == [(work.session, work.id)]
        if is_unique and not name.startswith("-"):
            return name
    return full_name(work.unit, work.session, work.id)


def find_work(store: StoreTables, unit: Unit, name: str) -> Work:
    """Return the work that `name` means: an id, an id prefix, a full name, or a checkpoint that the work made."""
    matches = store.calls.ids_matching(unit, name) if name else []
    for session, work_id in matches:
        if full_name(unit, session, work_id) == name:
            return work_named(store, unit, session, work_id)
    is_too_short = len(name) < SHORTEST_START
    if is_too_short:
        matches = [(session, work_id) for session, work_id in matches if work_id == name]
    if found := only_match(name, sorted({work_id for _, work_id in matches})):
        return _choose(
            store, [work_named(store, unit, session, found) for session, work_id in matches if work_id == found]
        )
    if not is_too_short and (work := _work_behind_checkpoint(store, unit, name)):
        return work
    raise NotFoundError(f"No {unit} is named {name!r}. `turns` lists the turns; a checkpoint that it made will do too.")


def _choose(store: StoreTables, namesakes: list[Work]) -> Work:
    """Return the work that is meant when several sessions use one id. An agent that asks means its own."""
    callers = {call.session for call in calls_that_may_run_us(store)}
    own = [work for work in namesakes if work.session in callers]
    candidates = own or [work for work in namesakes if any(call.has_changes for call in work.calls)] or namesakes[:1]
    if len(candidates) > 1:
        names = summarize_names([full_name(work.unit, work.session, work.id) for work in candidates])
        raise AmbiguousIdError(f"Several sessions use the id {candidates[0].id!r}. Give one of these: {names}.")
    return candidates[0]


def _work_behind_checkpoint(store: StoreTables, unit: Unit, name: str) -> Work | None:
    checkpoint = store.checkpoints.find(name)
    if checkpoint is None or (session := checkpoint.session) is None:
        return None
    if checkpoint.call is not None and (calls := store.calls.among([checkpoint.call])):
        return work_around(store, unit, calls[0])
    if unit == "session":
        return work_named(store, unit, session, session.session_id)
    return work_named(store, unit, session, checkpoint.turn_id) if unit == "turn" and checkpoint.turn_id else None


def work_around(store: StoreTables, unit: Unit, call: CallRow) -> Work:
    if unit == "call":
        return Work(unit, call.session, call.call_id, [call])
    return work_named(store, unit, call.session, call.turn_id if unit == "turn" else call.session_id)


def work_named(store: StoreTables, unit: Unit, session: SessionKey, work_id: str | None) -> Work:
    if unit == "session":
        calls = store.calls.of_session(session)
    elif unit == "turn":
        calls = store.calls.of_turn(session, work_id)
    else:
        calls = store.calls.with_id(session, work_id or "")
    return Work(unit, session, work_id, calls)
