"""Checkpoints, one to a row."""

from collections.abc import Sequence

from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.records import Checkpoint
from rollback_hooks.text.layout import Cell, Paint, plain, table, when


def amount_of(checkpoint: Checkpoint) -> str:
    counts = {"+": checkpoint.added, "~": checkpoint.modified, "-": checkpoint.deleted}
    return " ".join(f"{sign}{count}" for sign, count in counts.items() if count)


def _cause(checkpoint: Checkpoint) -> str:
    said, paths = [f'"{checkpoint.label}"'] if checkpoint.label else [], summarize_names(checkpoint.paths, 2)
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
    return " ".join([*(f"[{mark}]" for mark in marks), shorten(", ".join(said), 70)])


def format_checkpoint_list(checkpoints: Sequence[Checkpoint], paint: Paint = plain) -> str:
    if not checkpoints:
        return "No checkpoints."
    rows: list[list[Cell]] = [
        [(c.id, "cyan"), (when(c.created_at), "dim"), c.agent or c.source, (amount_of(c), "yellow"), _cause(c)]
        for c in checkpoints
    ]
    return table(rows, paint, ["ID", "WHEN", "BY", "FILES", "CAUSE"])
