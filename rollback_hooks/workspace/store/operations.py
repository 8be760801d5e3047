"""The audit trail: the `operations` table to query, and ops.jsonl for other programs to follow."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.model.records import Operation
from rollback_hooks.base.model.serialize import to_json
from rollback_hooks.base.strings import datetime_from_ns, storable
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.ids import make_operation_id, only_match
from rollback_hooks.workspace.store.sealing import unsealed

MOST_OF_EACH_TYPE = 10_000
LARGEST_FILE = 8 << 20

_DELETE_THE_OLDEST = """DELETE FROM operations WHERE seq IN (SELECT seq FROM
(SELECT seq, row_number() OVER (PARTITION BY type ORDER BY seq DESC) AS age FROM operations) WHERE age > ?)"""


class Operations:
    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def append(
        self,
        kind: str,
        checkpoint_id: str | None = None,
        details: Mapping[str, object] | None = None,
        *,
        op_id: str | None = None,
    ) -> Operation:
        op_id, at, text = op_id or make_operation_id(), time.time_ns(), to_json(details or {})
        operation = Operation(op_id, kind, datetime_from_ns(at), checkpoint_id, json.loads(text))
        self._database.insert(
            "operations", root=self._root, id=op_id, type=kind, at=at, checkpoint_id=checkpoint_id, details=text
        )
        self._database.after_commit(lambda: self._write_line(operation))
        return operation

    def _write_line(self, operation: Operation) -> None:
        # The table has it already, so a full disk here must not make a finished operation look failed.
        with suppress(OSError):
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
            path = self._database.folder / "ops.jsonl"
            if not path.exists() or path.stat().st_size > LARGEST_FILE:
                with unsealed(self._database.folder):
                    with suppress(FileNotFoundError):
                        path.replace(path.with_name("ops.jsonl.1"))
                    path.touch(0o600)
            descriptor = os.open(path, flags, 0o600)
            try:
                size = os.fstat(descriptor).st_size
                is_torn = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
                os.write(descriptor, (b"\n" if is_torn else b"") + to_json(operation).encode() + b"\n")
            finally:
                os.close(descriptor)

    def delete_the_oldest(self) -> None:
        """Delete the oldest operations of each type by itself, so that many checkpoints do not push out restores."""
        self._database.run(_DELETE_THE_OLDEST, MOST_OF_EACH_TYPE)

    def newest(self, limit: int | None) -> list[Operation]:
        return self._select("1", limit=limit)

    def of_type(self, kind: str) -> list[Operation]:
        return self._select("type = ?", kind)

    def _select(self, where: str, *values: object, limit: int | None = None) -> list[Operation]:
        sql = (
            f"SELECT id, type, at, checkpoint_id, details FROM operations WHERE root = ? AND {where} ORDER BY seq DESC"
        )
        rows = self._database.rows(f"{sql} LIMIT ?", self._root, *values, -1 if limit is None else limit)
        return [
            Operation(op_id, kind, datetime_from_ns(at), checkpoint_id, json.loads(details))
            for op_id, kind, at, checkpoint_id, details in rows
        ]

    def resolve(self, prefix: str) -> Operation:
        found = {op.id: op for op in self._select("instr(id, ?) = 1", storable(prefix))} if prefix else {}
        op_id = only_match(prefix, list(found))
        if op_id is None:
            raise NotFoundError(f"No operation is named {prefix!r}. `rollback-hooks log` shows them all.")
        return found[op_id]
