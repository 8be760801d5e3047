"""Decide which of the calls that a rollback reverts were the mistake, and how to recognize a repeat of them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.losses.files import LostFiles
from rollback_hooks.history.losses.names import covers, name_of_commit
from rollback_hooks.history.losses.touches import TouchesByPath
from rollback_hooks.history.sessions import call_fields
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow, Loss, StoredRun
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace

Rows = list[tuple[Workspace, RestoreRow]]
"""One restore's journal row in each of its roots, beginning with the lead root."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """One call in one root, with those of its edits and losses that the restore has taken back."""

    workspace: Workspace
    restore: RestoreRow
    call: CallRow
    edits: list[Delta]
    lost_files: list[str]

    @property
    def lost_commits(self) -> list[str]:
        return list(map(name_of_commit, self.call.loss.commits)) if self.call.loss else []

    @property
    def has_lost(self) -> bool:
        return bool(self.lost_files or self.lost_commits)


class AnswerWords:
    """The words that a person or an agent has used to explain a rollback."""

    def __init__(self, *texts: str | None) -> None:
        words = [word.rstrip(".:") for text in texts for word in re.findall(r"[\w./:-]+", text or "")]
        self._words = {*words, *(split(word.rstrip("/"))[1] for word in words)}
        self._text = f" {' '.join(split(word)[1] for word in words if word != 'run')} "

    @classmethod
    def of(cls, entry: Regression) -> Self:
        """Return the entry's words. We wrote the title of a pending entry ourselves, so that does not count."""
        return cls(entry.reason) if entry.pending else cls(entry.reason, entry.what, entry.why)

    def name_file(self, path: str) -> bool:
        return split(path)[1] in self._words

    def name_run(self, run: StoredRun) -> bool:
        """Return whether the words name this run.

        They do so by its first two words, such as "git clean", or by one distinctive word, such as "db:reset".
        """
        words = [word for word in run.title.split() if word != "run"]
        return f" {' '.join(words[:2])} " in self._text or any(
            word in self._words for word in words if re.search(r"\w[.:]\w", word)
        )


def suspects_of(rows: Rows, answer: AnswerWords) -> list[Suspect]:
    """Return the reverted calls of the sessions at fault."""
    found = [suspect for workspace, row in rows for suspect in _suspects_in(workspace, row)]
    sessions = _sessions_at_fault(found, rows[0][1].details.asked_by, answer)
    return [suspect for suspect in found if suspect.call.session in sessions]


def _suspects_in(workspace: Workspace, restore: RestoreRow) -> Iterator[Suspect]:
    changed = {change["path"] for change in restore.details.changes}
    in_no_edit = {item["path"] for item in restore.details.lost} | {item["name"] for item in restore.details.databases}
    for recorded in workspace.store.calls.among(restore.details.calls):
        call, edits = recorded, []
        # A damaged checkpoint loses only this call's lesson, and must not keep the restore from ending.
        with suppress(PreflightError):
            call = _up_to_the_restore(workspace, call, restore)
            edits = [edit for edit in own_edits(workspace.store, call) if edit.path in changed]
        lost = [
            name
            for name in (call.loss.names if call.loss else ())
            if name in in_no_edit or name.endswith(".git/") or any(covers(name, edit.path) for edit in edits)
        ]
        yield Suspect(workspace, restore, call, edits, lost)


def _up_to_the_restore(workspace: Workspace, call: CallRow, restore: RestoreRow) -> CallRow:
    """Return the call as it was at the restore.

    A call that had not ended, as when its host was killed, is judged by what it had done until then.
    """
    if call.ended is not None and call.ended <= restore.at:
        return call
    so_far = replace(call, after=restore.safety, ended=restore.at - 1, loss=None)
    before, after = map(workspace.store.checkpoints.at, (so_far.before, so_far.after))
    if before is None or after is None:
        return so_far
    lost = LostFiles(workspace, so_far, own_edits(workspace.store, so_far), before, after).find()
    return replace(so_far, loss=Loss(sorted(lost), []))


def _sessions_at_fault(suspects: list[Suspect], asked_by: list[str] | None, answer: AnswerWords) -> set[SessionKey]:
    """Return the sessions that the restore was aimed at.

    By default that is the session of the first reverted call, unless the asking session, the explanation or a loss
    points to another.
    """
    sessions = {suspect.call.session for suspect in suspects}
    if len(sessions) < 2:
        return sessions
    if asked_by and (asking := SessionKey(*asked_by)) in sessions:
        return {asking}
    named = {
        suspect.call.session
        for suspect in suspects
        if _named_runs(suspect, answer) or any(answer.name_file(edit.path) for edit in suspect.edits)
    }
    candidates = [suspect for suspect in suspects if suspect.call.session in (named or sessions)]
    first = min(candidates, key=lambda suspect: suspect.call.started).call.session
    with_a_loss = {suspect.call.session for suspect in candidates if suspect.has_lost}
    if first in with_a_loss or not with_a_loss:
        return {first}
    return with_a_loss if named else set()


def mistakes_of(suspects: list[Suspect], answer: AnswerWords, lead: StoreTables) -> set[str]:
    """Return the actions to remember as mistakes."""
    kept, found = _KeptWork(), set[str]()
    for suspect in suspects:
        found.update(_actions_that_lost(suspect, kept) if suspect.has_lost else ())
        found.update(_action_per_run(kept.without(suspect, _named_runs(suspect, answer))))
        found.update(
            _actions_that_changed(suspect, [edit for edit in suspect.edits if answer.name_file(edit.path)], kept, lead)
        )
    if found or any(suspect.has_lost for suspect in suspects):
        return found
    return {action for suspect in suspects for action in _actions_that_changed(suspect, suspect.edits, kept, lead)}


class _KeptWork:
    def __init__(self) -> None:
        self._history_of = cache(RootHistory)

    def without(self, suspect: Suspect, runs: Iterable[StoredRun]) -> list[StoredRun]:
        """Return these runs, without the routine ones and those that are also part of work that was kept."""
        store, history = suspect.workspace.store, self._history_of(suspect.workspace)
        taken_back = history.undone.keys() | history.partly_undone.keys()
        return [
            run
            for run in runs
            if run.kind != "routine"
            and not run.title.startswith("git stash")
            and not any(call.seq not in taken_back and call.ended for call in store.calls.with_run(run.action))
        ]


def _action_per_run(runs: Iterable[StoredRun]) -> list[str]:
    return [call_fields.action_of_running([run]) for run in runs]


def _named_runs(suspect: Suspect, answer: AnswerWords) -> list[StoredRun]:
    return [run for run in suspect.call.runs if run.kind != "routine" and answer.name_run(run)]


def _runs_that_reach(call: CallRow, paths: Iterable[str], hows: tuple[str, ...]) -> list[StoredRun]:
    touches = TouchesByPath([touch for touch in call.touches if touch.how in hows and touch.among != "git"])
    numbers = {touch.run for path in paths for touch in touches.reaching(path)}
    return [run for number, run in enumerate(call.runs) if number in numbers]


def _actions_that_lost(suspect: Suspect, kept: _KeptWork) -> list[str]:
    call = suspect.call
    if not call.command:
        return list(filter(None, [call.action]))
    names = suspect.lost_files
    paths = [edit.path for edit in suspect.edits if any(covers(name, edit.path) for name in names)]
    paths += (name.rstrip("/") for name in names)
    runs = _runs_that_reach(call, paths, ("remove", "overwrite"))
    runs += [run for run in call.runs if run.kind == "drops commits" and suspect.lost_commits]
    destroying = TouchesByPath([touch for touch in call.touches if touch.destroys])
    if runs or any(map(destroying.reaching, paths)):
        return _action_per_run(kept.without(suspect, runs))
    # Any one of its opaque programs may have done it, so only all of them together are a repeat.
    opaque = kept.without(suspect, (run for run in call.runs if run.kind == "opaque"))
    return [call_fields.action_of_running(opaque)] if opaque else []


def _actions_that_changed(suspect: Suspect, edits: list[Delta], kept: _KeptWork, lead: StoreTables) -> Iterator[str]:
    """Yield the actions of writing these edits' content, and those of the call if it plainly says what it changes."""
    call, store, paths = suspect.call, suspect.workspace.store, [edit.path for edit in edits]
    if not edits or (
        call.runs and all(run.kind == "routine" or run.title.startswith("git stash") for run in call.runs)
    ):
        return
    if call.action and (not call.command or (not call.runs and call.owns is not None)):
        yield call.action
    destroying = _runs_that_reach(call, paths, ("remove", "overwrite", "rewrite", "move"))
    runs = kept.without(suspect, [run for run in destroying if run.kind != "opaque"])
    yield from _action_per_run(runs)
    if store.folder != lead.folder:
        return
    removed = {touch.path[1:] for touch in call.touches if touch.how == "remove" and touch.among == "all"}
    for path, _, new in edits:
        restored = store.trees.find(suspect.restore.after, path)
        if new and new.is_file and new.size and not (restored and restored.digest == new.digest):
            yield call_fields.action_of_writing(path, new.digest)
        elif new is None and runs and not suspect.has_lost:
            yield from (call_fields.action_of_removing(name) for name in (path, *parents(path)) if name in removed)
