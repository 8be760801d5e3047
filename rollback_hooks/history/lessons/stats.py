"""Statistics of the regression log, for the people who review it."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.strings import plural
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.workspace.log.entry import Regression, principle_key
from rollback_hooks.workspace.workspace import Workspace

_MOST_ROWS = 10
_WINDOW = 10


@dataclass(frozen=True, slots=True)
class Month:
    month: str
    self_caught: int
    prompted: int


@dataclass(frozen=True, slots=True)
class Count:
    name: str
    count: int


@dataclass(frozen=True, slots=True)
class Stats:
    entries: int
    self_caught: int
    prompted: int
    ratio: float | None
    """The share of entries that the agent caught itself."""
    trend: str | None
    """That share in the newest entries, against as many before them: "rising", "falling" or "steady"."""
    months: list[Month]
    repeated_principles: list[Count]
    hot_paths: list[Count]
    repeats_stopped: int
    pending: list[int]
    rollbacks: int
    note: str | None


def stats(workspace: Workspace) -> Stats:
    entries = workspace.log.entries()
    caught, rollbacks = sum(not entry.prompted for entry in entries), _rollbacks(workspace)
    months, principles = defaultdict(list), defaultdict(list)
    for entry in entries:
        months[entry.date[:7]].append(entry.prompted)
        if entry.principle and not entry.pending:
            principles[principle_key(entry)].append(entry.principle)
    repeated = Counter({wordings[-1]: len(wordings) for wordings in principles.values() if len(wordings) > 1})
    hot = Counter(path for entry in entries for path in entry.paths)
    stopped = workspace.store.mistakes.total_stops() if workspace.has_store else 0
    empty = f"There were {plural(rollbacks, 'rollback')}, but the log is empty. Nothing is being learnt from them."
    return Stats(
        len(entries),
        caught,
        len(entries) - caught,
        caught / len(entries) if entries else None,
        _trend(entries),
        [Month(month, flags.count(False), flags.count(True)) for month, flags in sorted(months.items()) if month],
        [Count(*pair) for pair in repeated.most_common(_MOST_ROWS)],
        [Count(*pair) for pair in hot.most_common(_MOST_ROWS)],
        stopped,
        [entry.number for entry in entries if entry.pending],
        rollbacks,
        workspace.log.unread_text() or (empty if rollbacks and not entries else None),
    )


def _trend(entries: list[Regression]) -> str | None:
    size = min(_WINDOW, len(entries) // 2)
    if size < 2:
        return None
    before, lately = (
        sum(not entry.prompted for entry in part) for part in (entries[-2 * size : -size], entries[-size:])
    )
    return "rising" if lately > before else "falling" if lately < before else "steady"


def _rollbacks(workspace: Workspace) -> int:
    """Return the number of rollbacks in the store or in git's log, whichever is larger."""
    operations = workspace.store.operations.of_type("checkpoint.restored") if workspace.has_store else []
    faults = [op for op in operations if op.details.get("changed") and not op.details.get("no_fault")]
    count = sum(-1 if op.details.get("kind") == "redo" else 1 for op in faults)
    if gitdir.head(workspace.root).commit:
        with suppress(GitError):
            found = git.ask(workspace.root, "log", "-n5000", "--format=%s").splitlines()
            count = max(count, sum(subject.startswith(b"rollback: ") for subject in found))
    return max(count, 0)
