"""The turns and their calls, as the report shows them."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from rollback_hooks.base.masking import Masker
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.own_command import NAME
from rollback_hooks.base.system.paths import for_people
from rollback_hooks.cli.report.commands import shown_command
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.history.changes.work import shortest_name
from rollback_hooks.history.summaries.calls import CallStory
from rollback_hooks.history.summaries.reader import Teller
from rollback_hooks.history.summaries.work import Story, how_far_undone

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
    """Each is the kind of change and the path."""
    remarks: list[str]
    undone: str | None
    way_back: str | None


@dataclass(frozen=True, slots=True)
class Turn:
    at: datetime
    agent: str
    session: str
    prompt: str
    steps: list[Step]
    calls_left_out: int
    undone: str | None
    way_back: str | None


def _cut(text: str) -> str:
    more = len(text) - _LONGEST_TEXT
    return text if more <= 0 else f"{text[:_LONGEST_TEXT]}… ({more:,} more characters)"


def _undo_command(teller: Teller, unit: str, name: str | None) -> str | None:
    return shlex.join([NAME, *teller.here.store_option, "undo", f"--{unit}", name]) if name else None


def prompt_of(story: Story, masker: Masker) -> str:
    return _cut(masker.mask(story.prompt or ""))


def step_of(teller: Teller, call: CallStory, privacy: Privacy, masker: Masker) -> Step:
    remarks = [f"It {note}." for note in call.notes]
    remarks += (f"It committed {each.hash} {each.subject}" for each in call.commits)
    lists = {
        "Only a checkpoint can give back": call.losses,
        "Gone, and in no checkpoint": call.not_saved,
        "Something else also writes to": call.busy,
    }
    remarks += (f"{title}: {', '.join(map(for_people, names))}" for title, names in lists.items() if names)
    undone, first = how_far_undone(call.parts), call.parts[0]
    changed_git = any(part.changed_git for part in call.parts)
    can_go_back = (call.files or changed_git) and undone != "undone"
    way_back = _undo_command(teller, "call", shortest_name(first.root.store, first.row)) if can_go_back else None
    return Step(
        anchor=f"call-{call.row.started}",
        at=datetime_from_ns(call.row.started),
        tool_name=call.row.tool_name,
        subagent=call.row.subagent,
        command=_cut(shown_command(call, privacy, masker)),
        files=[(file.change.change, for_people(file.path)) for file in call.files],
        remarks=remarks + (["It changed nothing."] if call.changed_nothing else []),
        undone=undone,
        way_back=f"{way_back} --git" if way_back and changed_git else way_back,
    )


def newest_turns(teller: Teller, privacy: Privacy, masker: Masker) -> list[Turn]:
    """Newest first, up to MOST_TURNS and MOST_CALLS."""
    found, room = [], MOST_CALLS
    for start in teller.turns[:MOST_TURNS]:
        if room == 0:
            break
        story = teller.story_of_turn(start)
        shown = story.calls[-room:]
        room -= len(shown)
        steps = [step_of(teller, call, privacy, masker) for call in shown]
        can_go_back = any(step.way_back for step in steps)
        way_back = _undo_command(teller, "turn", teller.name_of_turn(story)) if can_go_back else None
        needs_git = any((step.way_back or "").endswith(" --git") for step in steps)
        found.append(
            Turn(
                at=datetime_from_ns(story.started),
                agent=start.session.agent,
                session=teller.name_of_session(start.session),
                prompt=prompt_of(story, masker),
                steps=steps,
                calls_left_out=len(story.calls) - len(shown),
                undone=story.undone,
                way_back=f"{way_back} --git" if way_back and needs_git else way_back,
            )
        )
    return found
