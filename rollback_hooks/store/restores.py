"""The journal of restores, and the place in history that the workspace has reached."""

import json
import time
from dataclasses import dataclass
from typing import Any, Literal

from rollback_hooks.base.serialize import to_json
from rollback_hooks.store.database import Database
from rollback_hooks.store.ids import make_operation_id

Stage = Literal["writing", "written", "done"]
"""The files are being written; they are, but the handlers have not heard of it; all is done."""


@dataclass(frozen=True, slots=True)
class Restore:
    """Its two trees say all that it does, so any process can finish it."""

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
    git_before: bytes | None
    git_after: bytes | None
    """With --git: the repositories' files, as they were and as they are to be."""
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Place:
    checkpoint: int | None
    """Where `undo` starts from."""
    tree: bytes | None
    """The workspace as we last knew it."""


class Restores:
    def __init__(self, database: Database) -> None:
        self._database = database

    def select(self, where: str = "1", *values: object, limit: int = -1) -> list[Restore]:
        """Newest first."""
        sql = f"SELECT * FROM restores WHERE {where} ORDER BY seq DESC LIMIT ?"
        return [Restore(*(*row[:-1], json.loads(row[-1]))) for row in self._database.rows(sql, *values, limit)]

    def first(self, where: str, *values: object) -> Restore | None:
        return next(iter(self.select(where, *values, limit=1)), None)

    def unfinished(self) -> Restore | None:
        return self.first("stage != 'done'")

    def begin(
        self, kind: str, safety: int, before: bytes, after: bytes, place_after: int | None, details: object
    ) -> Restore:
        seq = self._database.insert(
            "restores",
            op_id=make_operation_id(),
            at=time.time_ns(),
            kind=kind,
            stage="writing",
            safety=safety,
            before=before,
            after=after,
            place_before=self.place().checkpoint,
            place_after=place_after,
            details=to_json(details),
        )
        return self.select("seq = ?", seq)[0]

    def update(self, seq: int, **columns: object) -> None:
        self._database.update("restores", seq, **columns)

    def place(self) -> Place:
        text = self._database.get("place")
        if text is None:
            return Place(None, None)
        checkpoint, tree = json.loads(text)
        return Place(checkpoint, tree and bytes.fromhex(tree))

    def move_to(self, place: Place) -> None:
        self._database.set("place", json.dumps([place.checkpoint, place.tree and place.tree.hex()]))
