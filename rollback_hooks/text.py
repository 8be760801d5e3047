"""Results as aligned text. Nothing here prints, and no name can drive a terminal."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from rollback_hooks.base.errors import Conflict
from rollback_hooks.base.strings import plural, printable, shorten, some
from rollback_hooks.library.results import CheckpointDetail, RestoreResult
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.restore.records import GitChange, RestorePlan
from rollback_hooks.snapshot.changes import Change
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store.checkpoints import Checkpoint
from rollback_hooks.store.operations import Operation

Paint = Callable[[str, str], str]
"""Gives a text a style: a colour's name, "bold" or "dim"."""
Cell = str | tuple[str, str]

_COLOURS = {"added": "green", "modified": "yellow", "deleted": "red"}
_PLANNED = {"added": "bring back", "modified": "restore", "deleted": "delete"}
_DONE = {"added": "brought back", "modified": "restored", "deleted": "deleted"}
_MOST_ROWS = 40


def plain(text: str, style: str) -> str:
    return text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table(rows: Sequence[Sequence[Cell]], paint: Paint = plain, header: Sequence[str] = (), indent: str = "") -> str:
    """A cell is a text, or a text and its style."""
    cells = [[(c, "") if isinstance(c, str) else c for c in row] for row in rows]
    cells = [[(printable(text), style) for text, style in row] for row in cells]
    cells[:0] = [[(title, "bold") for title in header]] * bool(header)
    widths = [max(_width(text) for text, _ in column) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            (paint(text, style) if style and text else text) + " " * (width - _width(text))
            for (text, style), width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join(indent + line.rstrip() for line in lines)


def format_facts(facts: Mapping[str, object], paint: Paint = plain) -> str:
    return table([[(name, "dim"), str(fact)] for name, fact in facts.items()], paint)


def when(moment: datetime) -> str:
    local = moment.astimezone()
    return local.strftime("%H:%M:%S" if local.date() == datetime.now().date() else "%Y-%m-%d %H:%M")


def _amount(checkpoint: Checkpoint) -> str:
    counts = {"+": checkpoint.added, "~": checkpoint.modified, "-": checkpoint.deleted}
    return " ".join(f"{sign}{count}" for sign, count in counts.items() if count)


def _cause(checkpoint: Checkpoint) -> str:
    said = [f'"{checkpoint.label}"'] if checkpoint.label else []
    if checkpoint.tool_name:
        own = checkpoint.paths if checkpoint.phase != "before" else []
        detail = checkpoint.command or some(own, 2)
        said.append(f"{checkpoint.phase} {checkpoint.tool_name}{f': {detail}' if detail else ''}")
    elif checkpoint.source == "safety":
        said.append("before a restore")
    elif not said and checkpoint.parent:
        said.append(some(checkpoint.paths, 2))
    marks = [f"pinned {checkpoint.pin_name or ''}".strip()] * checkpoint.pinned + ["good"] * checkpoint.good
    return " ".join([*(f"[{mark}]" for mark in marks), shorten(", ".join(said), 60)])


def format_checkpoint_list(checkpoints: Sequence[Checkpoint], paint: Paint = plain) -> str:
    if not checkpoints:
        return "No checkpoints."
    rows: list[list[Cell]] = [
        [(c.id, "cyan"), (when(c.created_at), "dim"), c.agent or c.source, (_amount(c), "yellow"), _cause(c)]
        for c in checkpoints
    ]
    return table(rows, paint, ["ID", "WHEN", "BY", "FILES", "CAUSE"])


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
        "changed": _amount(c),
    }
    files: list[list[Cell]] = [
        [
            (f"{file.mode:04o}", "dim"),
            f"{file.size:>11,}",
            f"{path} -> {file.target}" if file.target else path + "/" * (file.type == "directory"),
        ]
        for path, file in detail.files.items()
    ]
    return _paragraphs(
        paint(c.id, "cyan"),
        table([[(name, "dim"), fact] for name, fact in facts.items() if fact], paint, indent="  "),
        paint(plural(len(files), "file"), "bold"),
        table(files, paint, indent="  "),
        format_skipped("Not captured", [each for each in detail.skipped if each.reason != "git"], paint),
    )


def format_diff_summary(changes: Sequence[Change], paint: Paint = plain) -> str:
    if not changes:
        return "No differences."
    counts = ((kind, sum(change.change == kind for change in changes)) for kind in _COLOURS)
    total = ", ".join(f"{count:,} {kind}" for kind, count in counts if count)
    return _paragraphs(table([[(c.change, _COLOURS[c.change]), c.path] for c in changes], paint), paint(total, "dim"))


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
    rows: list[list[Cell]] = [[each.path, (each.detail, "dim")] for each in skipped]
    return _paragraphs(paint(f"{title}:", "yellow"), table(rows, paint, indent="  ")) if rows else ""


def format_regression(entry: Regression, paint: Paint = plain) -> str:
    head = f"{entry.number}. {'🔴' if entry.prompted else '🟢'} {paint(printable(entry.what), 'bold')}"
    if entry.pending:
        return f"{head} (pending)"
    return head + printable(f' → {entry.why} → {entry.outcome} Tests "{entry.principle}".')


def format_plan(plan: RestorePlan | RestoreResult, paint: Paint = plain, *, most: int | None = _MOST_ROWS) -> str:
    if not (plan.changes or plan.git or plan.conflicts):
        return _paragraphs(_nothing(plan), _remarks(plan, paint))
    action = f"Taking back {printable(plan.subject)}" if plan.subject else f"Going back to {paint(plan.target, 'cyan')}"
    title = f"{action} would:" if plan.changes or plan.git else ""
    return _paragraphs(title, _changes(plan.changes, _PLANNED, paint, most), _remarks(plan, paint))


def _nothing(plan: RestorePlan | RestoreResult) -> str:
    if plan.subject or not plan.target:
        return f"There is nothing to undo{f' in {printable(plan.subject)}' if plan.subject else ''}."
    return f"Nothing to change: the files are as in {plan.target}."


def format_revert_result(result: RestoreResult, paint: Paint = plain) -> str:
    if result.dry_run:
        return format_plan(result, paint, most=None)
    done = f"Took back {printable(result.subject)}" if result.subject else f"Back at {paint(result.target, 'cyan')}"
    return _paragraphs(
        f"{done}, but only in part:"
        if result.skipped
        else f"{done}:"
        if result.changes or result.git
        else _nothing(result),
        _changes(result.changes, _DONE, paint, _MOST_ROWS),
        _remarks(result, paint),
        _way_back(result, paint),
        format_skipped("Left out of the commit", result.left_out, paint),
        f"Committed as {result.commit}." if result.commit else "",
        f"Logged: {format_regression(result.regression, paint)}" if result.regression else "",
    )


def _way_back(result: RestoreResult, paint: Paint) -> str:
    if not (result.changes or result.git) or not result.safety_checkpoint:
        return ""
    redo = "; `rollback-hooks redo` returns to it" * (result.kind != "redo")
    return f"The state before this is saved as {paint(result.safety_checkpoint, 'cyan')}{redo}."


def _changes(changes: Sequence[Change], verbs: dict[str, str], paint: Paint, most: int | None) -> str:
    def part(chosen: list[Change]) -> str:
        rows: list[list[Cell]] = [[(verbs[c.change], _COLOURS[c.change]), c.path] for c in chosen[:most]]
        more = f"  and {len(chosen) - len(rows):,} more" * (len(chosen) > len(rows))
        return _paragraphs(table(rows, paint, indent="  "), more)

    ignored = [change for change in changes if change.ignored]
    others = [change for change in changes if not change.ignored]
    return _paragraphs(part(others), "Files that git ignores:" * bool(ignored), part(ignored))


def _git_change(change: GitChange) -> str:
    old, new = (each and (each if each.startswith("refs/") else each[:7]) for each in (change.old, change.new))
    return f"{old or 'none'} → {new or 'none'}" if old or new else "as it was"


def _remarks(plan: RestorePlan | RestoreResult, paint: Paint) -> str:
    kept = f"Kept, as new files that git ignores (--clean deletes them): {some(plan.kept)}" * bool(plan.kept)
    return _paragraphs(
        "In git:" * bool(plan.git),
        table([[each.repository, each.name, _git_change(each)] for each in plan.git], paint, indent="  "),
        kept,
        format_skipped("Not restored", plan.skipped, paint),
        format_conflicts(plan.conflicts, paint),
        *(paint(f"Note: {printable(warning)}", "yellow") for warning in plan.warnings),
    )


def format_conflicts(conflicts: Sequence[Conflict], paint: Paint = plain) -> str:
    return _paragraphs(
        *(
            _paragraphs(f"{paint('Conflict', 'red')} in {printable(c.path)}: {c.reason}", printable(c.detail, "\n\t"))
            for c in conflicts
        )
    )


def _paragraphs(*parts: str) -> str:
    return "\n".join(filter(None, parts))
