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

_LENGTHS_OF_NAMES = (8, 12, 16)
SHORTEST_START = 4
"""A shorter start of an id fits some old turn by chance, and is more likely meant as a count."""


@dataclass(frozen=True, slots=True)
class Work:
    """One call, turn or session. `id` is None for the calls of a turn that the host has not named yet."""

    unit: Unit
    session: SessionKey
    id: str | None
    calls: list[CallRow]
    """Newest first."""


def full_name(unit: Unit, session: SessionKey, its_id: str | None) -> str:
    """AGENT/SESSION/ID, which names the work even where another session uses the same id."""
    names = [each.replace("/", "%2F") for each in session]
    return "/".join(names if unit == "session" else [*names, its_id or ""])


def shortest_name(store: StoreTables, call: CallRow) -> str:
    """A name for this call that `find_work` takes."""
    namesakes = [each for each in store.calls.ids_matching("call", call.call_id) if each[1] == call.call_id]
    is_enough = len(namesakes) == 1 and not call.call_id.startswith("-")
    return call.call_id if is_enough else full_name("call", call.session, call.call_id)


def calls_not_undone(store: StoreTables, calls: list[CallRow]) -> Iterator[CallRow]:
    """Those that changed files themselves, and that no restore has taken back."""
    undone = authorship.undone_calls(store)
    return (call for call in calls if not authorship.is_undone(call, undone) and authorship.own_edits(store, call))


def starts_of(its_id: str) -> list[str]:
    """Its short names, shortest first. Some hosts begin each id with the same word, or with the time."""
    word = re.match(r"([a-z]+_)?", its_id)
    skipped = word.end() if word else 0
    return list(dict.fromkeys([*(its_id[: skipped + length] for length in _LENGTHS_OF_NAMES), its_id]))


def name_of(store: StoreTables, work: Work) -> str | None:
    """A short name that `find_work` takes for this work. None for a turn that has no id yet."""
    if work.id is None:
        return None
    for name in starts_of(work.id):
        is_unique = store.calls.ids_matching(work.unit, name) == [(work.session, work.id)]
        if is_unique and not name.startswith("-"):
            return name
    return full_name(work.unit, work.session, work.id)


def find_work(store: StoreTables, unit: Unit, name: str) -> Work:
    """`name` is an id, the start of one, a full name, or a checkpoint that the work made."""
    matches = store.calls.ids_matching(unit, name) if name else []
    for session, its_id in matches:
        if full_name(unit, session, its_id) == name:
            return work_named(store, unit, session, its_id)
    is_too_short = len(name) < SHORTEST_START
    if is_too_short:
        matches = [(session, its_id) for session, its_id in matches if its_id == name]
    if found := only_match(name, sorted({its_id for _, its_id in matches})):
        return _choose(
            store, [work_named(store, unit, session, found) for session, its_id in matches if its_id == found]
        )
    if not is_too_short and (work := _work_behind_checkpoint(store, unit, name)):
        return work
    raise NotFoundError(f"No {unit} is named {name!r}. `turns` lists the turns; a checkpoint that it made will do too.")


def _choose(store: StoreTables, namesakes: list[Work]) -> Work:
    """Several sessions may use one id. An agent that asks means its own."""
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


def work_named(store: StoreTables, unit: Unit, session: SessionKey, its_id: str | None) -> Work:
    if unit == "session":
        calls = store.calls.of_session(session)
    elif unit == "turn":
        calls = store.calls.of_turn(session, its_id)
    else:
        calls = store.calls.with_id(session, its_id or "")
    return Work(unit, session, its_id, calls)
