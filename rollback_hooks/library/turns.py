"""The turns as public records, and the search among them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.history.changes.work import full_name
from rollback_hooks.history.summaries.reader import Teller, TurnStart
from rollback_hooks.history.summaries.work import Story
from rollback_hooks.library.finding import changed_paths
from rollback_hooks.workspace.scan.changes import Change


@dataclass(frozen=True, slots=True)
class Turn:
    """One prompt, and what came of it. A path outside the workspace is absolute."""

    id: str | None
    """None until the host has named the turn."""
    name: str | None
    """A short name that `undo_turn` takes."""
    prompt: str | None
    agent: str
    session_id: str
    session_name: str
    """A short name that `undo_session` takes."""
    started_at: datetime
    subagents: list[str]
    calls: int
    paths: list[str]
    changes: list[Change]
    roots: list[Path]
    """The other workspaces and worktrees in which it changed a file."""
    commits: list[str]
    """Each is a short hash and a subject."""
    losses: list[str]
    """What it destroyed that git cannot give back, and a checkpoint can."""
    not_saved: list[str]
    """What it removed or overwrote, and no checkpoint holds."""
    notes: list[str]
    undone: bool
    partly_undone: bool


def as_turn(teller: Teller, story: Story) -> Turn:
    session, others = story.work.session, (file.root for file in story.files if Path(file.path).is_absolute())
    return Turn(
        id=story.work.id,
        name=teller.name_of_turn(story),
        prompt=story.prompt,
        agent=session.agent,
        session_id=session.session_id,
        session_name=teller.name_of_session(session),
        started_at=datetime_from_ns(story.started),
        subagents=story.subagents,
        calls=len(story.calls),
        paths=[file.path for file in story.files],
        changes=[file.change for file in story.files],
        roots=list(dict.fromkeys(each.root for each in others if not each.is_loose)),
        commits=[f"{commit.hash} {commit.subject}" for commit in story.commits],
        losses=story.losses,
        not_saved=story.not_saved,
        notes=story.notes,
        undone=story.undone == "undone",
        partly_undone=story.undone == "partly undone",
    )


def list_turns(teller: Teller, session: str | None, limit: int | None) -> list[Turn]:
    found = teller.turns
    if session is not None:
        exact = [
            each for each in found if session in (each.session.session_id, full_name("session", each.session, None))
        ]
        found = exact or [each for each in found if each.session.session_id.startswith(session)]
    return [as_turn(teller, teller.story_of_turn(each)) for each in found[:limit]]


def search_turns(teller: Teller, query: str) -> list[TurnStart]:
    """Those that have `query`, in any case, in their prompt, in a command, or in a path that changed during a call."""
    wanted, found = query.casefold(), set()
    for root in teller.roots:
        found |= {
            (session, turn) for session, turn, text in root.store.turns.searchable_texts() if wanted in text.casefold()
        }
        for each in root.store.checkpoints.all():
            if each.session and each.phase != "before" and (each.session, each.turn_id) not in found:
                paths = changed_paths(root.store, each)
                if any(wanted in path_as_seen_from(teller.here.root, root.root, path).casefold() for path in paths):
                    found.add((each.session, each.turn_id))
    return [each for each in teller.turns if each.key in found]
