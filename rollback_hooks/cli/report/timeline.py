"""The turns and their calls, as the report shows them."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model.databases import describe_tables
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.own_command import NAME
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.report.commands import shown_command
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.history.changes.work import shortest_name
from rollback_hooks.history.summaries.calls import CallSummary
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.history.summaries.work import WorkSummary, how_far_undone

MOST_CALLS = 500
MOST_TURNS = 200
_LONGEST_TEXT = 2000


@dataclass(frozen=True, slots=True)
class Step:
    anchor: str
    at: datetime
    tool_name: str
    subagent: str | None
    command: str
    files: list[tuple[str, str]]
    """Pairs of the kind of change and the path."""
    remarks: list[str]
    undone: str | None
    way_back: str | None


@dataclass(frozen=True, slots=True)
class TimelineTurn:
    anchor: str
    at: datetime
    agent: str
    session: str
    prompt: str
    steps: list[Step]
    calls_left_out: int
    undone: str | None
    way_back: str | None


def _truncate(text: str) -> str:
    more = len(text) - _LONGEST_TEXT
    return text if more <= 0 else f"{text[:_LONGEST_TEXT]}… ({more:,} more characters)"


def _undo_command(history_reader: HistoryReader, unit: str, name: str | None) -> str | None:
    return shlex.join([NAME, *history_reader.here.store_option, "undo", f"--{unit}", name]) if name else None


def prompt_of(summary: WorkSummary, masker: Masker) -> str:
    return _truncate(masker.mask(summary.prompt or ""))


def step_of(history_reader: HistoryReader, call: CallSummary, privacy: Privacy, masker: Masker) -> Step:
    remarks = [f"It {note}." for note in call.notes]
    remarks += (f"It committed {commit.hash} {commit.subject}" for commit in call.commits)
    remarks += (
        f"In the database {abbreviate_home(database.name)}: {describe_tables(database.tables, 20)}."
        for database in call.databases
    )
    lists = {
        "Only a checkpoint can give back": call.losses,
        "Destroyed, and in no checkpoint": call.not_saved,
        "Something else also writes to": call.busy,
    }
    remarks += (f"{title}: {', '.join(map(abbreviate_home, names))}" for title, names in lists.items() if names)
    undone, first = how_far_undone(call.parts), call.parts[0]
    changed_git = any(part.changed_git for part in call.parts)
    can_go_back = (call.files or call.databases or changed_git) and undone != "undone"
    way_back = (
        _undo_command(history_reader, "call", shortest_name(first.root.store, first.row)) if can_go_back else None
    )
    # An edit tool has no command, and a denied or pruned one has no changes that would say which file it meant.
    named = "" if call.row.command or call.files else ", ".join(map(abbreviate_home, call.subject.split(", ")))
    return Step(
        anchor=f"call-{call.row.started}",
        at=datetime_from_ns(call.row.started),
        tool_name=call.row.tool_name,
        subagent=call.row.subagent,
        command=_truncate(named or shown_command(call, privacy, masker)),
        files=[(file.change.change, abbreviate_home(file.path)) for file in call.files],
        remarks=remarks + (["It changed nothing."] if call.changed_nothing else []),
        undone=undone,
        way_back=f"{way_back} --git" if way_back and changed_git else way_back,
    )


def newest_turns(history_reader: HistoryReader, privacy: Privacy, masker: Masker) -> list[TimelineTurn]:
    """Return the newest turns, newest first, up to MOST_TURNS turns and MOST_CALLS calls."""
    found, room = [], MOST_CALLS
    for start in history_reader.turns[:MOST_TURNS]:
        if room == 0:
            break
        summary = history_reader.summary_of_turn(start)
        shown = summary.calls[-room:]
        room -= len(shown)
        steps = [step_of(history_reader, call, privacy, masker) for call in shown]
        can_go_back = any(step.way_back for step in steps)
        way_back = _undo_command(history_reader, "turn", history_reader.name_of_turn(summary)) if can_go_back else None
        needs_git = any((step.way_back or "").endswith(" --git") for step in steps)
        found.append(
            TimelineTurn(
                anchor=f"turn-{summary.started}",
                at=datetime_from_ns(summary.started),
                agent=start.session.agent,
                session=history_reader.name_of_session(start.session),
                prompt=prompt_of(summary, masker),
                steps=steps,
                calls_left_out=len(summary.calls) - len(shown),
                undone=summary.undone,
                way_back=f"{way_back} --git" if way_back and needs_git else way_back,
            )
        )
    return found
