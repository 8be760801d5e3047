"""Format a checkpoint, differences, operations and regression entries as text."""

import textwrap
from collections.abc import Sequence

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.records import Checkpoint, Operation
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.results import CheckpointDetail
from rollback_hooks.library.text.checkpoint_list import amount_of
from rollback_hooks.library.text.folding import COLOURS, format_changes
from rollback_hooks.library.text.layout import WIDTH, Cell, Paint, fit, paragraphs, plain, table, when
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.notes import Skipped

_MOST_ROWS = 30


def _facts(checkpoint: Checkpoint, paint: Paint) -> str:
    facts = {
        "taken": checkpoint.created_at.astimezone().strftime("%Y-%m-%d %H:%M:%S"),
        "label": checkpoint.label,
        "source": " ".join(filter(None, (checkpoint.source, checkpoint.phase, checkpoint.tool_name))),
        "agent": checkpoint.agent and f"{checkpoint.agent}, session {checkpoint.session_id}",
        "call": checkpoint.call_id,
        "command": checkpoint.command and shorten_command(checkpoint.command, 200),
        "git": " at ".join(filter(None, (checkpoint.branch, checkpoint.head and checkpoint.head[:7]))),
        "changed": amount_of(checkpoint),
    }
    rows: list[list[Cell]] = [
        [("" if index else name, "dim"), line]
        for name, fact in facts.items()
        for index, line in enumerate(textwrap.wrap(fact or "", WIDTH - 11, break_on_hyphens=False))
    ]
    return paragraphs(paint(checkpoint.id, "cyan"), table(rows, paint, indent="  "))


def _not_captured(detail: CheckpointDetail, paint: Paint) -> str:
    return format_skipped("Not captured", [item for item in detail.skipped if item.reason != "git"], paint)


def format_checkpoint(detail: CheckpointDetail, paint: Paint = plain) -> str:
    files: list[list[Cell]] = [
        [
            (f"{file.mode:04o}", "dim"),
            f"{file.size:>11,}",
            f"{path} -> {file.target}" if file.target else f"{path}/" if file.type == "directory" else path,
        ]
        for path, file in detail.files.items()
    ]
    return paragraphs(
        _facts(detail.checkpoint, paint),
        paint(plural(len(files), "file"), "bold"),
        table(files, paint, indent="  "),
        _not_captured(detail, paint),
    )


def format_checkpoint_changes(detail: CheckpointDetail, changes: Sequence[Change] | None, paint: Paint) -> str:
    """Return a checkpoint's facts and changes as text. `changes` is None if no earlier state is stored."""
    if changes is None:
        what = "No earlier state is stored to compare it with."
    else:
        what = format_changes(changes, paint, _MOST_ROWS, "  ") or "No file differs from the state before."
    return paragraphs(
        _facts(detail.checkpoint, paint),
        paint("What changed", "bold") if changes else "",
        what,
        _not_captured(detail, paint),
        paint(f"It holds {plural(len(detail.files), 'file')}. --files lists them.", "dim"),
        paint(f"To go back to before it: revert {detail.checkpoint.id}^", "dim") if changes else "",
    )


def format_diff_summary(changes: Sequence[Change], paint: Paint = plain) -> str:
    return format_differences(changes, paint, None)


def format_differences(changes: Sequence[Change], paint: Paint, most: int | None = _MOST_ROWS) -> str:
    if not changes:
        return "No differences."
    counts = ((kind, sum(change.change == kind for change in changes)) for kind in COLOURS)
    total = ", ".join(f"{count:,} {kind}" for kind, count in counts if count)
    return paragraphs(format_changes(changes, paint, most), paint(total, "dim"))


def format_op_log(operations: Sequence[Operation], paint: Paint = plain) -> str:
    lines = []
    for op in operations:
        lines.append(f"{paint(op.id, 'cyan')}  {paint(when(op.created_at), 'dim')}  {fit(op.type, 40)}")
        details = [op.checkpoint_id or "", *(f"{key}={value}" for key, value in op.details.items() if value)]
        if line_of_details := fit(" ".join(details), WIDTH - 2):
            lines.append(f"  {paint(line_of_details, 'dim')}")
    return "\n".join(lines) or "No operations."


def format_skipped(title: str, skipped: Sequence[Skipped], paint: Paint = plain) -> str:
    rows: list[list[Cell]] = [[abbreviate_home(item.path), (item.detail, "dim")] for item in skipped]
    return paragraphs(paint(f"{title}:", "yellow"), table(rows, paint, indent="  ")) if rows else ""


def format_regression(entry: Regression, paint: Paint = plain) -> str:
    head = f"{entry.number}. {'🔴' if entry.prompted else '🟢'} {paint(printable(entry.what), 'bold')}"
    if entry.pending:
        return f"{head} (pending)"
    tested = f' Tests "{entry.principle}".' if entry.principle else ""
    return head + printable("".join(f" → {part}" for part in (entry.why, entry.outcome) if part) + tested)
