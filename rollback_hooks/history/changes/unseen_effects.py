"""What a call may have done beyond the changes that are known to be its own.

A call without a visible change may still have done something, such as dropping a table or removing a package.
"""

from collections.abc import Iterable

from rollback_hooks.base.strings import summarize_names
from rollback_hooks.history.changes.authorship import changes_between
from rollback_hooks.history.changes.call_intervals import intervals_of
from rollback_hooks.shell.outside_effects import IN_A_DATABASE, place_of_effect
from rollback_hooks.shell.reading import read_command
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow

_HISTORY_COMMANDS = frozenset(
    "turns diff ui undo restore redo revert rollback op init doctor list ls search checkpoint show log "  # noqa: SIM905
    "history regressions report status info pin unpin prune gc verify purge workspaces daemon release-check".split()
)
"""Our commands that only read or keep the history. The others run programs, or write files of their own."""


def may_have_unseen_effects(store: StoreTables, call: CallRow) -> bool:
    """Return False only for a call that never ran, that only used our history, or that looked while nothing changed."""
    if call.status == "denied" or _only_used_our_history(call):
        return False
    return not _only_looked(call) or bool(_changed_meanwhile(store, call))


def describe_unseen_effects(calls: Iterable[tuple[StoreTables, CallRow]]) -> list[str]:
    """Return sentences about the calls that may have unseen effects, which are given oldest first."""
    ran: list[CallRow] = []
    looked: list[str] = []
    changed: list[str] = []
    for store, call in calls:
        if not may_have_unseen_effects(store, call):
            continue
        if _only_looked(call):
            looked.append(call.title)
            changed += _changed_meanwhile(store, call)
        else:
            ran.append(call)
    # A call that owns some paths has named all that it changes here, as an edit does.
    caveat = "" if all(call.owns for call in ran) else ", which may have changed what no checkpoint holds"
    # No host reports a call that the person has declined, or the moment at which they allow one.
    is_unknown = all(call.status == "abandoned" or (call.status == "open" and call.waited) for call in ran)
    verb = "may have run" if is_unknown else "ran"
    sentences = [f"It {verb} {_summarize_unique([call.title for call in ran])}{caveat}."] if ran else []
    if looked:
        sentences.append(
            f"While it ran {_summarize_unique(looked)}, which seems only to look, {_summarize_unique(changed)} changed."
        )
    return sentences


def describe_programs(calls: Iterable[CallRow], *, has_changed_a_database: bool) -> list[str]:
    """Return sentences about the programs that may have done more than an undo takes back.

    A database client is left out if the work is known to have changed a database that is protected.
    """
    by_place: dict[str | None, list[str]] = {}
    for run in (run for call in calls for run in call.runs if run.kind == "opaque"):
        by_place.setdefault(place_of_effect(run.title), []).append(run.title)
    if has_changed_a_database:
        by_place.pop(IN_A_DATABASE, None)
    others = by_place.pop(None, [])
    outside = [f"what {_summarize_unique(titles)} did {place}" for place, titles in by_place.items()]
    sentences = [f"This does not take back {', or '.join(outside)}."] if outside else []
    if others:
        sentences.append(f"It ran {_summarize_unique(others)}, which may have done more than the files show.")
    return sentences


def _summarize_unique(names: list[str]) -> str:
    return summarize_names(list(dict.fromkeys(names)))


def _only_used_our_history(call: CallRow) -> bool:
    if call.command is None or call.other_roots or call.touches:
        return False
    effects = read_command(call.command, "/nonexistent")
    if effects.does_more_than_run_ours or not effects.runs_of_ours:
        return False
    return _HISTORY_COMMANDS.issuperset(words[0] for words in effects.runs_of_ours if words)


def _only_looked(call: CallRow) -> bool:
    # The row describes only what the call does in one root. The command also shows writes to scratch folders.
    if call.command is None or call.owns != [] or call.runs or call.other_roots or call.has_a_gap:
        return False
    return read_command(call.command, "/nonexistent").only_looks


def _changed_meanwhile(store: StoreTables, call: CallRow) -> list[str]:
    changed = []
    for start, end, _ in intervals_of(store, call, None) if call.has_changes else ():
        changed += [delta.path for delta in work_changes(changes_between(store, start, end))]
        changed += ["git's state"] if start.git and start.git != end.git else []
    return changed
