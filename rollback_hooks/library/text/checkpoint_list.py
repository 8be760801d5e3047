"""Checkpoints, in two lines each for a terminal and in one for a pipe."""

from collections import Counter
from collections.abc import Sequence

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.library.text.layout import WIDTH, Paint, fit, plain, table, when

_SHORT_SESSION = 8
_ROW_CAUSE = 200


def amount_of(checkpoint: Checkpoint) -> str:
    counts = {"+": checkpoint.added, "~": checkpoint.modified, "-": checkpoint.deleted}
    return " ".join(f"{sign}{count}" for sign, count in counts.items() if count)


def _some_paths(checkpoint: Checkpoint) -> str:
    """Return two of the changed paths and a count of the rest, taken from the totals, as not all paths are listed."""
    shown, total = checkpoint.paths[:2], max(checkpoint.changed, len(checkpoint.paths))
    return ", ".join(map(printable, shown)) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def _cause(checkpoint: Checkpoint) -> str:
    parts, paths = [f'"{checkpoint.label}"'] if checkpoint.label else [], _some_paths(checkpoint)
    if checkpoint.tool_name and checkpoint.phase == "before":
        between = f"changed between calls: {paths}; " if paths and not checkpoint._is_first else ""
        command = f": {shorten_command(checkpoint.command, 200)}" if checkpoint.command else ""
        parts.append(f"{between}before {checkpoint.tool_name}{command}")
    elif checkpoint.tool_name:
        detail = shorten_command(checkpoint.command, 200) if checkpoint.command else paths
        what = " ".join(filter(None, (checkpoint.phase, checkpoint.tool_name)))
        parts.append(f"{what}: {detail}" if detail else what)
    elif checkpoint.source == "safety":
        parts.append("before a restore")
    elif not parts:
        parts.append("the first checkpoint" if checkpoint._is_first else paths)
    marks = [f"pinned {checkpoint.pin_name or ''}".strip()] if checkpoint.pinned else []
    if checkpoint.good:
        marks.append("good")
    return " ".join([*(f"[{mark}]" for mark in marks), ", ".join(parts)])


def _session_names(checkpoints: Sequence[Checkpoint]) -> dict[str | None, str]:
    """Return a short name for each session: the prefix that `--session` takes, or the id's end if prefixes collide."""
    ids = {checkpoint.session_id for checkpoint in checkpoints if checkpoint.session_id}
    starts = Counter(session_id[:_SHORT_SESSION] for session_id in ids)
    return {
        session_id: session_id[:_SHORT_SESSION]
        if starts[session_id[:_SHORT_SESSION]] == 1 or len(session_id) <= _SHORT_SESSION
        else f"…{session_id[-_SHORT_SESSION:]}"
        for session_id in ids
    }


def _author(checkpoint: Checkpoint, sessions: dict[str | None, str]) -> str:
    return f"{checkpoint.agent or checkpoint.source} {sessions.get(checkpoint.session_id, '')}"


def format_checkpoint_rows(checkpoints: Sequence[Checkpoint]) -> str:
    """Return one line per checkpoint, so that whatever `grep` finds is on the same line as its id."""
    sessions = _session_names(checkpoints)
    rows = [
        [
            checkpoint.id,
            when(checkpoint.created_at),
            _author(checkpoint, sessions),
            amount_of(checkpoint),
            shorten(_cause(checkpoint), _ROW_CAUSE),
        ]
        for checkpoint in checkpoints
    ]
    return table(rows) or "No checkpoints."


def format_checkpoint_list(checkpoints: Sequence[Checkpoint], paint: Paint = plain) -> str:
    lines, sessions = [], _session_names(checkpoints)
    for checkpoint in checkpoints:
        at, amount = when(checkpoint.created_at), amount_of(checkpoint)
        by = fit(_author(checkpoint, sessions), WIDTH - len(checkpoint.id + at) - 4)
        lines.append(f"{paint(checkpoint.id, 'cyan')}  {paint(at, 'dim')}  {by}")
        counted = f"{paint(amount, 'yellow')}  " if amount else ""
        lines.append(f"  {counted}{fit(_cause(checkpoint), WIDTH - len(amount) - 4)}".rstrip())
    return "\n".join(lines) or "No checkpoints."
