"""Checkpoints, in two lines each for a terminal and in one for a pipe."""

from collections import Counter
from collections.abc import Sequence

from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.library.text.layout import WIDTH, Paint, fit, plain, table, when

_SHORT_SESSION = 8
_ROW_CAUSE = 200


def amount_of(checkpoint: Checkpoint) -> str:
    counts = {"+": checkpoint.added, "~": checkpoint.modified, "-": checkpoint.deleted}
    return " ".join(f"{sign}{count}" for sign, count in counts.items() if count)


def _some_paths(checkpoint: Checkpoint) -> str:
    """A checkpoint lists only its first few paths, so the rest is counted from its totals."""
    shown, total = checkpoint.paths[:2], max(checkpoint.changed, len(checkpoint.paths))
    return ", ".join(map(printable, shown)) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def _cause(checkpoint: Checkpoint) -> str:
    said, paths = [f'"{checkpoint.label}"'] if checkpoint.label else [], _some_paths(checkpoint)
    if checkpoint.tool_name and checkpoint.phase == "before":
        between = f"changed between calls: {paths}; " if paths and not checkpoint._is_first else ""
        command = f": {checkpoint.command}" if checkpoint.command else ""
        said.append(f"{between}before {checkpoint.tool_name}{command}")
    elif checkpoint.tool_name:
        detail = checkpoint.command or paths
        what = " ".join(filter(None, (checkpoint.phase, checkpoint.tool_name)))
        said.append(f"{what}: {detail}" if detail else what)
    elif checkpoint.source == "safety":
        said.append("before a restore")
    elif not said:
        said.append("the first checkpoint" if checkpoint._is_first else paths)
    marks = [f"pinned {checkpoint.pin_name or ''}".strip()] if checkpoint.pinned else []
    if checkpoint.good:
        marks.append("good")
    return " ".join([*(f"[{mark}]" for mark in marks), ", ".join(said)])


def _session_names(checkpoints: Sequence[Checkpoint]) -> dict[str | None, str]:
    """The start of each id, which `--session` takes. Where two ids start alike, their ends tell them apart."""
    ids = {each.session_id for each in checkpoints if each.session_id}
    starts = Counter(each[:_SHORT_SESSION] for each in ids)
    return {
        each: each[:_SHORT_SESSION]
        if starts[each[:_SHORT_SESSION]] == 1 or len(each) <= _SHORT_SESSION
        else f"…{each[-_SHORT_SESSION:]}"
        for each in ids
    }


def _author(checkpoint: Checkpoint, sessions: dict[str | None, str]) -> str:
    return f"{checkpoint.agent or checkpoint.source} {sessions.get(checkpoint.session_id, '')}"


def format_checkpoint_rows(checkpoints: Sequence[Checkpoint]) -> str:
    """Whatever `grep` finds here stands on one line with its id."""
    sessions = _session_names(checkpoints)
    rows = [
        [each.id, when(each.created_at), _author(each, sessions), amount_of(each), shorten(_cause(each), _ROW_CAUSE)]
        for each in checkpoints
    ]
    return table(rows) or "No checkpoints."


def format_checkpoint_list(checkpoints: Sequence[Checkpoint], paint: Paint = plain) -> str:
    lines, sessions = [], _session_names(checkpoints)
    for each in checkpoints:
        at, amount = when(each.created_at), amount_of(each)
        by = fit(_author(each, sessions), WIDTH - len(each.id + at) - 4)
        lines.append(f"{paint(each.id, 'cyan')}  {paint(at, 'dim')}  {by}")
        counted = f"{paint(amount, 'yellow')}  " if amount else ""
        lines.append(f"  {counted}{fit(_cause(each), WIDTH - len(amount) - 4)}".rstrip())
    return "\n".join(lines) or "No checkpoints."
