"""The `checkpoints` and `labels` tables."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.model.records import Checkpoint, Phase, Source
from rollback_hooks.base.strings import datetime_from_ns, storable
from rollback_hooks.base.system.gitdir import Head
from rollback_hooks.workspace.store.calls import Calls
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.ids import make_checkpoint_id, only_match
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.store.turns import SessionKey

LISTED_PATHS = 20
"""The number of changed paths that a checkpoint's row names. Finding the rest takes a diff."""
_SHORTEST_SUFFIX = 4


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a checkpoint is taken."""

    source: Source
    phase: Phase | None = None
    label: str | None = None
    session: SessionKey | None = None
    turn_id: str | None = None
    call: int | None = None
    subject: str | None = None
    """The text that the id is made from if there is no label. A mid-run checkpoint has none: its cause may change."""
    tool_name: str | None = None
    """The name of a tool that has no row in `calls`."""
    dedupe: bool = True
    """Whether the latest checkpoint will do, if it holds the same state."""


@dataclass(frozen=True, slots=True)
class CheckpointRow:
    seq: int
    root: bytes
    id: str
    at: int
    tree: bytes
    base: bytes | None
    """The previous tree in time: the last checkpoint's, or what a restore left. It is None if that was pruned."""
    notes: bytes
    git: bytes | None
    """A tree with each repository's .git."""
    parent: int | None
    """The step before this one for `undo`. After a restore, that is the checkpoint which was restored."""
    source: Source
    phase: Phase | None
    label: str | None
    agent: str | None
    session_id: str | None
    turn_id: str | None
    call: int | None
    branch: str | None
    head: str | None
    added: int
    modified: int
    deleted: int
    paths: list[str]
    pin: str | None
    """The pin's name, which may be empty. None if the checkpoint is not pinned."""
    good: bool
    committed: bool
    """Whether it was taken together with the commit `head`."""
    config_checkpoint: str | None
    """The id of the loose files' checkpoint that has the agent's config as it was at this one."""
    tool_name: str | None
    call_id: str | None
    command: str | None

    @property
    def changed(self) -> int:
        return self.added + self.modified + self.deleted

    @property
    def session(self) -> SessionKey | None:
        return None if self.agent is None or self.session_id is None else SessionKey(self.agent, self.session_id)

    def to_public(self) -> Checkpoint:
        return Checkpoint(
            id=self.id,
            created_at=datetime_from_ns(self.at),
            label=self.label,
            source=self.source,
            phase=self.phase,
            tool_name=self.tool_name,
            agent=self.agent,
            session_id=self.session_id,
            turn_id=self.turn_id,
            call_id=self.call_id,
            command=self.command,
            branch=self.branch,
            head=self.head,
            added=self.added,
            modified=self.modified,
            deleted=self.deleted,
            paths=self.paths,
            pinned=self.pin is not None,
            pin_name=self.pin or None,
            good=self.good,
            state_hash=self.tree.hex(),
            _is_first=self.parent is None,
        )


_FROM_THE_CALL = {
    "tool_name": "coalesce(calls.tool_name, c.tool_name)",
    "call_id": "calls.call_id",
    "command": "calls.command",
}
_COLUMNS = ", ".join(
    f"{_FROM_THE_CALL.get(field.name, f'c.{field.name}')} AS {field.name}" for field in fields(CheckpointRow)
)
_SELECT = f"SELECT {_COLUMNS} FROM checkpoints c LEFT JOIN calls ON calls.seq = c.call"
_LABELLED = """c.seq = (SELECT checkpoint FROM labels JOIN checkpoints ON checkpoints.seq = checkpoint
WHERE name = ? AND root = ? ORDER BY labels.seq DESC LIMIT 1)"""
_SEARCHABLE_TEXTS = """SELECT checkpoint, name FROM labels
UNION ALL SELECT coalesce(after, before), tool_name || ' ' || call_id || ' ' || coalesce(command, '') FROM calls
UNION ALL SELECT c.seq, prompt FROM checkpoints c JOIN turns USING (agent, session_id, turn_id)
WHERE prompt IS NOT NULL"""


def _columns_of_cause(cause: Cause) -> dict[str, object]:
    agent, session_id = cause.session or (None, None)
    return {
        "source": cause.source,
        "phase": cause.phase,
        "agent": agent,
        "session_id": session_id,
        "turn_id": cause.turn_id,
        "call": cause.call,
        "tool_name": storable(cause.tool_name),
    }


class Checkpoints:
    """The checkpoints of one root. Each list of checkpoints has the newest first."""

    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def _select(self, where: str, *values: object, limit: int = -1) -> list[CheckpointRow]:
        return self._select_in_all_roots(f"c.root = ? AND {where}", self._root, *values, limit=limit)

    def _select_in_all_roots(self, where: str, *values: object, limit: int = -1) -> list[CheckpointRow]:
        rows = self._database.named_rows(f"{_SELECT} WHERE {where} ORDER BY c.seq DESC LIMIT ?", *values, limit)
        for row in rows:
            row.update(paths=json.loads(row["paths"]), good=bool(row["good"]), committed=bool(row["committed"]))
        return [CheckpointRow(**row) for row in rows]

    def _newest(self, where: str, *values: object) -> CheckpointRow | None:
        return next(iter(self._select(where, *values, limit=1)), None)

    def all(self) -> list[CheckpointRow]:
        return self._select("1")

    def after(self, seq: int, limit: int) -> list[CheckpointRow]:
        return self._select("c.seq > ?", seq, limit=limit)

    def of_all_roots(self) -> list[CheckpointRow]:
        return self._select_in_all_roots("1")

    def roots(self) -> set[bytes]:
        return {root for (root,) in self._database.rows("SELECT DISTINCT root FROM checkpoints")}

    def matching(
        self, *, session_prefix: str | None, agent: str | None, since: datetime | None, limit: int | None
    ) -> list[CheckpointRow]:
        conditions = {
            "instr(c.session_id, ?) = 1": storable(session_prefix),
            "c.agent = ?": storable(agent),
            "c.at >= ?": since.timestamp() * 1e9 if since else None,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        return self._select(" AND ".join(given) or "1", *given.values(), limit=-1 if limit is None else limit)

    def latest(self) -> CheckpointRow | None:
        return self._newest("1")

    def last_before(self, time_ns: int) -> CheckpointRow | None:
        return self._newest("at < ?", time_ns)

    def first_after(self, seq: int, time_ns: int) -> CheckpointRow | None:
        """Return the oldest checkpoint that is later than both this checkpoint and this time."""
        sql = "SELECT min(seq) FROM checkpoints WHERE root = ? AND seq > ? AND at > ?"
        return self.at(self._database.value(sql, self._root, seq, time_ns))

    def at(self, seq: int | None) -> CheckpointRow | None:
        return next(iter(self._select_in_all_roots("c.seq = ?", seq)), None)

    def get(self, seq: int) -> CheckpointRow:
        found = self.at(seq)
        if found is None:
            raise NotFoundError("That checkpoint has been pruned. `rollback-hooks list` shows what is left.")
        return found

    def with_id(self, checkpoint_id: str | None) -> CheckpointRow | None:
        return self._newest("c.id = ?", storable(checkpoint_id))

    def with_pin(self, name: str) -> CheckpointRow | None:
        return self._newest("c.pin = ?", storable(name))

    def committed_as(self, commit: str) -> CheckpointRow | None:
        return self._newest("c.committed AND c.head = ?", commit)

    def last_config_checkpoint(self) -> str | None:
        found = self._newest("c.config_checkpoint IS NOT NULL")
        return found.config_checkpoint if found else None

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM checkpoints WHERE root = ?", self._root))

    def find(self, name: str, *, by_suffix: bool = True) -> CheckpointRow | None:
        """Return the checkpoint with this id, pin name, label (its newest use), or unique prefix or suffix of an id.

        The name `latest` means the newest. Each ^ after the name goes one checkpoint back.
        """
        stem = name.rstrip("^")
        if found := self._named(name, by_suffix):
            return found
        if stem == name or (found := self._named(stem, by_suffix)) is None:
            return None
        for _ in name[len(stem) :]:
            if (earlier := self.before(found)) is None:
                raise NotFoundError(f"There is no {name}, since {found.id} is the oldest checkpoint.")
            found = earlier
        return found

    def _named(self, name: str, by_suffix: bool) -> CheckpointRow | None:
        if not name:
            return None
        if name == "latest":
            return self.latest()
        text = storable(name)
        if found := self.with_id(name) or self.with_pin(name) or self._newest(_LABELLED, text, self._root):
            return found
        sql = "SELECT id FROM checkpoints WHERE root = ?1 AND {} ORDER BY seq DESC"
        rows = self._database.rows(sql.format("instr(id, ?2) = 1"), self._root, text)
        if not rows and by_suffix and len(name) >= _SHORTEST_SUFFIX:
            rows = self._database.rows(sql.format("substr(id, -length(?2)) = ?2"), self._root, text)
        return self.with_id(only_match(name, [checkpoint_id for (checkpoint_id,) in rows]))

    def before(self, checkpoint: CheckpointRow) -> CheckpointRow | None:
        """Return the checkpoint before this one, skipping the mid-run ones of its call, which hold unfinished work."""
        own_call = checkpoint.call if checkpoint.phase == "after" else None
        return self._newest("c.seq < ? AND NOT (c.phase IS 'during' AND c.call IS ?)", checkpoint.seq, own_call or -1)

    def previous(self, checkpoint: CheckpointRow) -> CheckpointRow | None:
        return self._newest("c.seq < ?", checkpoint.seq)

    def find_by_turn(self, name: str) -> CheckpointRow | None:
        """Return the state after the turn of this name, or with a ^ the state before it. A further ^ goes on back."""
        stem, calls = name.rstrip("^"), Calls(self._database, self._root)
        turns = calls.ids_matching("turn", stem) if stem else []
        turns = [turn for turn in turns if turn[1] == stem] or (turns if len(stem) >= _SHORTEST_SUFFIX else [])
        if not turns:
            return None
        only_match(stem, [f"{session.agent}/{session.session_id}/{turn_id}" for session, turn_id in turns])
        ran = [call for call in calls.of_turn(*turns[0]) if call.status != "denied"]
        seq = (ran[-1].before if stem != name else max(call.after or call.before or 0 for call in ran)) if ran else None
        if (found := self.at(seq)) is None:
            raise NotFoundError(f"There is no checkpoint for {name}: that turn made no call here, or has been pruned.")
        return self.find(found.id + name[len(stem) + 1 :])

    def resolve(self, name: str) -> CheckpointRow:
        found = self.find(name) or self.find_by_turn(name)
        if found is None:
            raise NotFoundError(f"No checkpoint is named {name!r}. `rollback-hooks list` shows them all.")
        return found

    def searchable_texts(self) -> list[tuple[int, str]]:
        """Return each label, call and prompt, with the checkpoint that it leads to."""
        return self._database.rows(_SEARCHABLE_TEXTS)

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
            root=self._root,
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
            **_columns_of_cause(cause),
        )

    def set_cause(self, seq: int, cause: Cause) -> None:
        self._database.update("checkpoints", seq, **_columns_of_cause(cause))

    def set_notes(self, seq: int, notes: bytes) -> None:
        self._database.update("checkpoints", seq, notes=notes)

    def set_tree(self, checkpoint: CheckpointRow, tree: bytes) -> None:
        """Give the checkpoint another tree, also as the state before the checkpoint that follows it."""
        self._database.update("checkpoints", checkpoint.seq, tree=tree)
        sql = "UPDATE checkpoints SET base = ? WHERE parent = ? AND base = ?"
        self._database.run(sql, tree, checkpoint.seq, checkpoint.tree)

    def set_pin(self, seq: int, pin: str | None) -> None:
        self._database.update("checkpoints", seq, pin=storable(pin))

    def mark_as_good(self, seq: int) -> None:
        self._database.update("checkpoints", seq, good=True)

    def mark_as_committed(self, seq: int) -> None:
        self._database.update("checkpoints", seq, committed=True)

    def set_config_checkpoint(self, seq: int, checkpoint_id: str) -> None:
        self._database.update("checkpoints", seq, config_checkpoint=checkpoint_id)

    def add_label(self, seq: int, name: str) -> None:
        self._database.insert("labels", name=storable(name), checkpoint=seq)
        self._database.update("checkpoints", seq, label=storable(name))

    def drop_git_state(self, seqs: Collection[int]) -> None:
        self._database.run_many("UPDATE checkpoints SET git = NULL WHERE seq = ?", [(seq,) for seq in seqs])
