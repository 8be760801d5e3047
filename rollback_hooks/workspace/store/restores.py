"""The `restores` table, which is the journal, and the cursor from which `undo` starts."""

import json
import time
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NotRequired, TypedDict

from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.model.skip_reasons import SkipReason
from rollback_hooks.workspace.store.database import Database, columns_of

Stage = Literal["writing", "written", "logged", "done"]
"""The files are being written; they are written; the log has its entry; the plugins have heard of it."""


class StoredChange(TypedDict):
    path: str
    change: Literal["added", "deleted", "modified"]
    ignored: bool
    uncertain: NotRequired[bool]


class StoredSkip(TypedDict):
    path: str
    reason: SkipReason
    detail: str


class StoredGitChange(TypedDict):
    repository: str
    name: str
    old: str | None
    new: str | None
    message: str | None


class StoredDatabase(TypedDict):
    name: str
    tables: list[dict[str, Any]]
    discarded: list[dict[str, Any]]
    calls: list[int]
    is_agreed: bool
    """Whether it goes back over any later writes."""


class Origin(TypedDict):
    """The turn in which some work began. Its prompt is looked up, so that a purge need not rewrite the journal."""

    agent: str
    session_id: str
    turn_id: str | None
    started: int


class StoredExplanation(TypedDict):
    what: str
    why: str
    principle: str
    prompted: bool


@dataclass(frozen=True, slots=True)
class RestoreDetails:
    """The JSON in a restore's `details`. A field that is added later needs a default."""

    target: str
    checkpoint: str | None
    subject: str | None
    calls: list[int]
    whole_calls: bool
    """Whether all the work of `calls` has gone back."""
    reverses: int | None
    """The restore that this one takes back."""
    changes: list[StoredChange]
    kept: list[str]
    skipped: list[StoredSkip]
    warnings: list[str]
    git: list[StoredGitChange]
    explanation: StoredExplanation | None
    named: list[str] = field(default_factory=list)
    """The paths that were asked for by name."""
    together: list[list[str]] = field(default_factory=list)
    """For a restore of several roots, each root and its store, in the order of writing. Each has a row like this."""
    lead: list[str] | None = None
    """The lead root, if this row is of another. The lead's row is written last, and is the commit marker."""
    origin: Origin | None = None
    lost: list[StoredSkip] = field(default_factory=list)
    makes_root: bool = False
    """Whether the root's folder was gone."""
    asked_by: list[str] | None = None
    """The agent and session that ran this restore. None for a person."""
    reason: str | None = None
    no_fault: bool = False
    is_a_part: bool = False
    """Whether only some files or hunks of the work were asked for."""
    is_of_latest_changes: bool = False
    at_fault: list[int] | None = None
    """Those of `calls` that belong to the sessions at fault. It is set when the restore is logged."""
    databases: list[StoredDatabase] = field(default_factory=list)

    @property
    def blamed_calls(self) -> list[int]:
        return self.calls if self.at_fault is None else self.at_fault


@dataclass(frozen=True, slots=True)
class RestoreRow:
    """A restore in the journal. Its trees say all that the restore writes, so any process can finish it."""

    seq: int
    op_id: str
    at: int
    kind: str
    stage: Stage
    safety: int
    before: bytes
    after: bytes
    place_before: int | None
    place_after: int | None
    redone: bool
    regression: str | None
    """The key of its entry in the regression log."""
    git_before: bytes | None
    git_after: bytes | None
    """With --git, the repositories' files as they were and as they are to be."""
    details: RestoreDetails


@dataclass(frozen=True, slots=True)
class UndoCursor:
    checkpoint: int | None
    """The checkpoint from which `undo` starts."""
    tree: bytes | None
    """The workspace as we last knew it."""


def _decode(row: dict[str, Any]) -> RestoreRow:
    stored = json.loads(row["details"])
    details = RestoreDetails(
        **{field.name: stored[field.name] for field in fields(RestoreDetails) if field.name in stored}
    )
    row.update(details=details, redone=bool(row["redone"]))
    return RestoreRow(**row)


_SELECT = f"SELECT {columns_of(RestoreRow)} FROM restores"


def restores_of_each_root(database: Database) -> list["Restores"]:
    roots = database.rows("SELECT DISTINCT root FROM checkpoints")
    return [Restores(database, root) for (root,) in roots]


class Restores:
    """The restores of one root. Each list of restores has the newest first."""

    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def _select(self, where: str, *values: object, limit: int = -1) -> list[RestoreRow]:
        rows = self._database.named_rows(
            f"{_SELECT} WHERE root = ? AND {where} ORDER BY seq DESC LIMIT ?", self._root, *values, limit
        )
        return list(map(_decode, rows))

    def _newest(self, where: str, *values: object) -> RestoreRow | None:
        return next(iter(self._select(where, *values, limit=1)), None)

    def all(self) -> list[RestoreRow]:
        return self._select("1")

    def at(self, seq: int | None) -> RestoreRow | None:
        return self._newest("seq = ?", seq)

    def get(self, seq: int) -> RestoreRow:
        """Return a row that must exist. The caller holds the lock."""
        (row,) = self._select("seq = ?", seq)
        return row

    def with_op_id(self, op_id: str) -> RestoreRow | None:
        return self._newest("op_id = ?", op_id)

    def between(self, start: int, end: int | None) -> list[RestoreRow]:
        return self._select("at BETWEEN ? AND ?", start, end or time.time_ns())

    def not_reversed(self, limit: int = -1) -> list[RestoreRow]:
        return self._select("NOT redone", limit=limit)

    def next_to_redo(self) -> RestoreRow | None:
        did_something = "before != after OR place_after != place_before OR git_after IS NOT NULL"
        did_something += " OR json_array_length(details, '$.together') OR json_array_length(details, '$.databases')"
        return self._newest(f"kind != 'redo' AND NOT redone AND ({did_something})")

    def with_entry(self, key: str) -> list[RestoreRow]:
        return self._select("regression = ?", key)

    def previous_with_an_entry(self, seq: int) -> RestoreRow | None:
        return self._newest("seq < ? AND regression IS NOT NULL", seq)

    def unfinished(self) -> list[RestoreRow]:
        return self._select("stage != 'done'")

    def begin(
        self,
        kind: str,
        *,
        op_id: str,
        safety: int,
        before: bytes,
        after: bytes,
        git_before: bytes | None,
        git_after: bytes | None,
        place_after: int | None,
        details: RestoreDetails,
    ) -> int:
        return self._database.insert(
            "restores",
            root=self._root,
            op_id=op_id,
            at=time.time_ns(),
            kind=kind,
            stage="writing",
            safety=safety,
            before=before,
            after=after,
            git_before=git_before,
            git_after=git_after,
            place_before=self.undo_cursor().checkpoint,
            place_after=place_after,
            details=json.dumps(fields_of(details)),
        )

    def mark_as_written(self, seq: int, after: bytes, place_after: int | None, details: RestoreDetails) -> None:
        """Record what was really written, which may be less than what was planned."""
        text = json.dumps(fields_of(details))
        self._database.update("restores", seq, stage="written", after=after, place_after=place_after, details=text)

    def set_details(self, seq: int, details: RestoreDetails) -> None:
        self._database.update("restores", seq, details=json.dumps(fields_of(details)))

    def delete(self, seq: int) -> None:
        self._database.run("DELETE FROM restores WHERE seq = ?", seq)

    def set_stage(self, seq: int, stage: Stage) -> None:
        self._database.update("restores", seq, stage=stage)

    def set_entry(self, seq: int, key: str) -> None:
        self._database.update("restores", seq, regression=key)

    def mark_as_reversed(self, seq: int) -> None:
        self._database.update("restores", seq, redone=True)

    def undo_cursor(self) -> UndoCursor:
        text = self._database.get("place", self._root)
        if text is None:
            return UndoCursor(None, None)
        checkpoint, tree = json.loads(text)
        return UndoCursor(checkpoint, tree and bytes.fromhex(tree))

    def move_to(self, place: UndoCursor) -> None:
        self._database.set("place", json.dumps([place.checkpoint, place.tree and place.tree.hex()]), self._root)
