"""The turns as public records, and the search among them."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from rollback_hooks.base.model.databases import DatabaseChange
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.locations import path_as_seen_from
from rollback_hooks.history.changes.work import full_name
from rollback_hooks.history.changes.work_across_roots import TurnStart
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.history.summaries.work import WorkSummary
from rollback_hooks.library.finding import changed_paths
from rollback_hooks.workspace.scan.changes import Change


@dataclass(frozen=True, slots=True)
class Turn:
    """One prompt, and what came of it. A path outside the workspace is absolute."""

    id: str | None
    """The turn's id, or None until the host has named the turn."""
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
    """The commits that it made, each as a short hash and a subject."""
    losses: list[str]
    """What it destroyed that git cannot give back, and a checkpoint can."""
    not_saved: list[str]
    """What it removed or overwrote, and no checkpoint holds."""
    notes: list[str]
    undone: bool
    partly_undone: bool
    databases: list[DatabaseChange] = field(default_factory=list)
    rewound: bool = False
    """Whether the host's own rewind has dropped it from the conversation. Its changes may still be there."""


def as_turn(history_reader: HistoryReader, summary: WorkSummary) -> Turn:
    session, others = summary.work.session, (file.root for file in summary.files if Path(file.path).is_absolute())
    return Turn(
        id=summary.work.id,
        name=history_reader.name_of_turn(summary),
        prompt=summary.prompt,
        agent=session.agent,
        session_id=session.session_id,
        session_name=history_reader.name_of_session(session),
        started_at=datetime_from_ns(summary.started),
        subagents=summary.subagents,
        calls=len(summary.calls),
        paths=[file.path for file in summary.files],
        changes=[file.change for file in summary.files],
        roots=list(dict.fromkeys(workspace.root for workspace in others if not workspace.is_loose)),
        commits=[f"{commit.hash} {commit.subject}" for commit in summary.commits],
        losses=summary.losses,
        not_saved=summary.not_saved,
        notes=summary.notes,
        undone=summary.undone == "undone",
        partly_undone=summary.undone == "partly undone",
        databases=summary.databases,
        rewound=any(root.store.turns.is_rewound(session, summary.work.id) for root in history_reader.roots),
    )


def list_turns(history_reader: HistoryReader, session: str | None, limit: int | None) -> list[Turn]:
    found = history_reader.turns
    if session is not None:
        exact = [
            turn for turn in found if session in (turn.session.session_id, full_name("session", turn.session, None))
        ]
        found = exact or [turn for turn in found if turn.session.session_id.startswith(session)]
    return [as_turn(history_reader, history_reader.summary_of_turn(turn)) for turn in found[:limit]]


def search_turns(history_reader: HistoryReader, query: str) -> list[TurnStart]:
    """Return the turns that have `query`, in any case, in their prompt, a command, or a path that a call changed."""
    wanted, found = query.casefold(), set()
    for root in history_reader.roots:
        found |= {
            (session, turn) for session, turn, text in root.store.turns.searchable_texts() if wanted in text.casefold()
        }
        for checkpoint in root.store.checkpoints.all():
            if (
                checkpoint.session
                and checkpoint.phase != "before"
                and (checkpoint.session, checkpoint.turn_id) not in found
            ):
                paths = changed_paths(root.store, checkpoint)
                if any(
                    wanted in path_as_seen_from(history_reader.here.root, root.root, path).casefold() for path in paths
                ):
                    found.add((checkpoint.session, checkpoint.turn_id))
    return [turn for turn in history_reader.turns if turn.key in found]
