"""Checkpoints, and the names that lead to them."""

import json
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.gitdir import Head
from rollback_hooks.base.strings import moment, storable
from rollback_hooks.store.database import Database
from rollback_hooks.store.ids import make_checkpoint_id, only_match
from rollback_hooks.store.trees import Delta

Source = Literal["manual", "hook", "watch", "safety"]
Phase = Literal["before", "during", "after"]

LISTED_PATHS = 20
"""How many of its changed paths a checkpoint's row names. The rest take a diff."""

_SELECT = """SELECT c.id, c.at, c.label, c.source, c.phase, calls.tool_name, c.agent, c.session_id, c.turn_id,
calls.call_id, calls.command, c.branch, c.head, c.added, c.modified, c.deleted, c.paths, c.pin, c.good,
c.tree, c.seq, c.base, c.notes, c.parent, c.committed, c.git, c.call
FROM checkpoints c LEFT JOIN calls ON calls.seq = c.call"""


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a checkpoint is taken."""

    source: Source
    phase: Phase | None = None
    label: str | None = None
    agent: str | None = None
    session_id: str | None = None
    turn_id: str | None = None
    call: int | None = None
    subject: str | None = None
    """What the id is named after when there is no label."""

    def columns(self) -> dict[str, object]:
        return {
            "source": self.source,
            "phase": self.phase,
            "agent": self.agent,
            "session_id": storable(self.session_id),
            "turn_id": storable(self.turn_id),
            "call": self.call,
        }


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A saved state of the workspace. The counts and `paths` compare it with the state before it."""

    id: str
    created_at: datetime
    label: str | None
    source: Source
    phase: Phase | None
    tool_name: str | None
    agent: str | None
    session_id: str | None
    turn_id: str | None
    call_id: str | None
    command: str | None
    branch: str | None
    head: str | None
    added: int
    modified: int
    deleted: int
    paths: list[str]
    pinned: bool
    pin_name: str | None
    good: bool
    state_hash: str
    seq: int = field(repr=False)
    tree: bytes = field(repr=False)
    base: bytes | None = field(repr=False)
    """The tree just before it in time: the last checkpoint's, or what a restore left. None if pruned."""
    notes: bytes = field(repr=False)
    parent: int | None = field(repr=False)
    """The step before it for `undo`. After a restore, that is the checkpoint which was restored."""
    committed: bool = field(repr=False)
    """It was taken together with the commit `head`."""
    git: bytes | None = field(repr=False)
    """A tree of each repository's .git."""
    call: int | None = field(repr=False)

    @property
    def changed(self) -> int:
        return self.added + self.modified + self.deleted


def _from_row(row: Any) -> Checkpoint:
    name, at, *plain, paths, pin, good, tree, seq, base, notes, parent, committed, git, call = row
    values: list[Any] = [name, moment(at), *plain, json.loads(paths), pin is not None, pin or None, bool(good)]
    values += tree.hex(), seq, tree, base, notes, parent, bool(committed), git, call
    return Checkpoint(*values)


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database

    def select(self, where: str = "1", *values: object, limit: int | None = None) -> list[Checkpoint]:
        """Newest first. In `where`, `c` is the checkpoint and `calls` its call."""
        sql = f"{_SELECT} WHERE {where} ORDER BY c.seq DESC LIMIT ?"
        return [_from_row(row) for row in self._database.rows(sql, *values, -1 if limit is None else limit)]

    def first(self, where: str, *values: object) -> Checkpoint | None:
        return next(iter(self.select(where, *values, limit=1)), None)

    def latest(self) -> Checkpoint | None:
        return self.first("1")

    def at(self, seq: int | None) -> Checkpoint | None:
        return self.first("c.seq = ?", seq)

    def get(self, seq: int) -> Checkpoint:
        found = self.at(seq)
        if found is None:
            raise NotFoundError("That checkpoint has been pruned. `rollback-hooks list` shows what is left.")
        return found

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM checkpoints"))

    def find(self, name: str) -> Checkpoint | None:
        """By id, `latest`, a pin's name, a label (its newest use) or a unique prefix of an id."""
        if not name:
            return None
        if name == "latest":
            return self.latest()
        text = storable(name)
        labelled = "c.seq = (SELECT checkpoint FROM labels WHERE name = ? ORDER BY seq DESC LIMIT 1)"
        for where in ("c.id = ?", "c.pin = ?", labelled):
            if found := self.first(where, text):
                return found
        rows = self._database.rows("SELECT id FROM checkpoints WHERE instr(id, ?) = 1 ORDER BY seq DESC", text)
        return self.first("c.id = ?", only_match(name, [row[0] for row in rows]))

    def resolve(self, name: str) -> Checkpoint:
        found = self.find(name)
        if found is None:
            raise NotFoundError(f"No checkpoint is named {name!r}. `rollback-hooks list` shows them all.")
        return found

    def add(
        self,
        cause: Cause,
        head: Head,
        changes: list[Delta],
        *,
        tree: bytes,
        base: bytes | None,
        notes: bytes,
        git: bytes | None,
        parent: int | None,
    ) -> int:
        while True:
            name = make_checkpoint_id(cause.label or cause.subject)
            if not self._database.value("SELECT 1 FROM checkpoints WHERE id = ?", name):
                break
        added = sum(change.old is None for change in changes)
        deleted = sum(change.new is None for change in changes)
        return self._database.insert(
            "checkpoints",
            id=name,
            at=time.time_ns(),
            tree=tree,
            base=base,
            notes=notes,
            git=git,
            parent=parent,
            branch=storable(head.branch),
            head=storable(head.commit),
            added=added,
            modified=len(changes) - added - deleted,
            deleted=deleted,
            paths=json.dumps([change.path for change in changes[:LISTED_PATHS]]),
            **cause.columns(),
        )

    def update(self, seq: int, **columns: object) -> None:
        self._database.update("checkpoints", seq, **columns)

    def label(self, seq: int, name: str) -> None:
        self._database.insert("labels", name=storable(name), checkpoint=seq)
        self.update(seq, label=storable(name))
