"""The calls that a rollback took back, with the blamed ones first."""

from dataclasses import dataclass

from rollback_hooks.base.masking import Masker
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.cli.report.timeline import Step, prompt_of, step_of
from rollback_hooks.history.changes.work import work_around
from rollback_hooks.history.changes.work_across_roots import RootCalls
from rollback_hooks.history.lessons.blame import AnswerWords, Rows, Suspect, suspects_of
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.workspace import Workspace

_MOST_CALLS = 20


@dataclass(frozen=True, slots=True)
class RevertedCall:
    step: Step
    prompt: str
    rank: int
    """The lower it is, the more speaks against the call."""
    blame: str
    """Why the call is blamed. It is empty if nothing sets the call apart."""


def reverted_calls(
    history_reader: HistoryReader, privacy: Privacy, masker: Masker, rows: Rows, entry: Regression
) -> tuple[list[RevertedCall], int]:
    """Return the restore's calls by rank and then by time, and the number of those that did not fit."""
    answer = AnswerWords.of(entry)
    judged = [(*_judge(history_reader.here, suspect, answer), suspect) for suspect in suspects_of(rows, answer)]
    # A call is a suspect in each root that recorded it.
    by_call: dict[object, tuple[int, str, Suspect]] = {}
    for rank, blame, suspect in sorted(judged, key=lambda found: (found[0], found[2].call.started)):
        by_call.setdefault((suspect.call.session, suspect.call.turn_id, suspect.call.call_id), (rank, blame, suspect))
    calls = []
    for rank, blame, suspect in list(by_call.values())[:_MOST_CALLS]:
        root = suspect.workspace
        # The suspect's row is cut off at the restore if the call was still running.
        (row,) = root.store.calls.among([suspect.call.seq])
        summary = history_reader.summary_of_calls(RootCalls(root, work_around(root.store, "call", row)))
        step = step_of(history_reader, summary.calls[-1], privacy, masker)
        calls.append(RevertedCall(step, prompt_of(summary, masker), rank, blame))
    return calls, len(by_call) - len(calls)


def _judge(here: Workspace, suspect: Suspect, answer: AnswerWords) -> tuple[int, str]:
    """Return the call's rank and why it is blamed, on the grounds on which its mistakes are remembered."""

    def shown(paths: list[str]) -> list[str]:
        return [abbreviate_home(path_as_seen_from(here.root, suspect.workspace.root, path)) for path in paths]

    if suspect.has_lost:
        files = suspect.lost_files if suspect.workspace is here else shown(suspect.lost_files)
        return 0, f"It destroyed {summarize_names([*files, *suspect.lost_commits], 3)}."
    if suspect.call.is_routine:
        return 4, ""
    if any(run.kind != "routine" and answer.name_run(run) for run in suspect.call.runs):
        return 1, "The entry names its command."
    if named := [edit.path for edit in suspect.edits if answer.name_file(edit.path)]:
        return 2, f"It changed {summarize_names(shown(named), 3)}, which the entry names."
    return (3 if suspect.edits else 4), ""
