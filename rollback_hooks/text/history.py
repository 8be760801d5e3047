"""A checkpoint, differences, operations and entries."""

from collections.abc import Sequence

from rollback_hooks.base.paths import for_people
from rollback_hooks.base.strings import plural, printable, shorten
from rollback_hooks.library.results import CheckpointDetail
from rollback_hooks.records import Operation
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.snapshot.changes import Change
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.text.checkpoint_list import amount_of
from rollback_hooks.text.layout import Cell, Paint, paragraphs, plain, table, when

COLOURS = {"added": "green", "modified": "yellow", "deleted": "red"}


def format_checkpoint(detail: CheckpointDetail, paint: Paint = plain) -> str:
    c = detail.checkpoint
    facts = {
        "taken": c.created_at.astimezone().strftime("%Y-%m-%d %H:%M:%S"),
        "label": c.label,
        "source": " ".join(filter(None, (c.source, c.phase, c.tool_name))),
        "agent": c.agent and f"{c.agent}, session {c.session_id}",
        "call": c.call_id,
        "command": c.command and shorten(c.command, 200),
        "git": " at ".join(filter(None, (c.branch, c.head and c.head[:7]))),
        "changed": amount_of(c),
    }
    files: list[list[Cell]] = [
        [
            (f"{file.mode:04o}", "dim"),
            f"{file.size:>11,}",
            f"{path} -> {file.target}" if file.target else f"{path}/" if file.type == "directory" else path,
        ]
        for path, file in detail.files.items()
    ]
    return paragraphs(
        paint(c.id, "cyan"),
        table([[(name, "dim"), fact] for name, fact in facts.items() if fact], paint, indent="  "),
        paint(plural(len(files), "file"), "bold"),
        table(files, paint, indent="  "),
        format_skipped("Not captured", [each for each in detail.skipped if each.reason != "git"], paint),
    )


def format_diff_summary(changes: Sequence[Change], paint: Paint = plain) -> str:
    if not changes:
        return "No differences."
    counts = ((kind, sum(change.change == kind for change in changes)) for kind in COLOURS)
    total = ", ".join(f"{count:,} {kind}" for kind, count in counts if count)
    return paragraphs(table([[(c.change, COLOURS[c.change]), c.path] for c in changes], paint), paint(total, "dim"))


def format_op_log(operations: Sequence[Operation], paint: Paint = plain) -> str:
    if not operations:
        return "No operations."
    rows: list[list[Cell]] = [
        [
            (op.id, "cyan"),
            (when(op.created_at), "dim"),
            op.type,
            op.checkpoint_id or "",
            (shorten(" ".join(f"{key}={value}" for key, value in op.details.items() if value), 70), "dim"),
        ]
        for op in operations
    ]
    return table(rows, paint, ["ID", "WHEN", "TYPE", "CHECKPOINT", "DETAILS"])


def format_skipped(title: str, skipped: Sequence[Skipped], paint: Paint = plain) -> str:
    rows: list[list[Cell]] = [[for_people(each.path), (each.detail, "dim")] for each in skipped]
    return paragraphs(paint(f"{title}:", "yellow"), table(rows, paint, indent="  ")) if rows else ""


def format_regression(entry: Regression, paint: Paint = plain) -> str:
    head = f"{entry.number}. {'🔴' if entry.prompted else '🟢'} {paint(printable(entry.what), 'bold')}"
    if entry.pending:
        return f"{head} (pending)"
    return head + printable(f' → {entry.why} → {entry.outcome} Tests "{entry.principle}".')
