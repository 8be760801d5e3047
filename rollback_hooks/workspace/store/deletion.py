"""Delete rows from history, and keep the rows that refer to them true. Call each method in a transaction."""

import json
from collections.abc import Callable, Collection

from rollback_hooks.workspace.store.calls import UNDER_WAY
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.restores import Restores, UndoCursor, restores_of_each_root

_SAFETY_CHECKPOINTS = 3
_PROTECTED = f"""SELECT seq FROM checkpoints WHERE pin IS NOT NULL
UNION SELECT before FROM calls WHERE {UNDER_WAY} AND started > ?1
UNION SELECT max(seq) FROM checkpoints WHERE root = ?2
UNION SELECT max(seq) FROM checkpoints WHERE root = ?2 AND good
UNION SELECT safety FROM (SELECT DISTINCT safety FROM restores WHERE root = ?2 ORDER BY seq DESC LIMIT ?3)"""
_LAST_USE = """SELECT max(at) FROM (SELECT at FROM checkpoints UNION ALL SELECT at FROM restores
UNION ALL SELECT started FROM calls UNION ALL SELECT started FROM turns)"""
_AMONG = "IN (SELECT value FROM json_each(?))"


class Deletion:
    def __init__(self, database: Database, restores: Restores, root: bytes) -> None:
        self._database = database
        self._root = root
        self._restores = restores

    def protected_checkpoints(self, calls_started_after: int) -> set[int]:
        """Return the checkpoints that pruning must keep.

        They are the pinned ones, the latest, the last good one, the newest safety checkpoints, those of calls under
        way, and the one from which `undo` starts.
        """
        seqs = [seq for (seq,) in self._database.rows(_PROTECTED, calls_started_after, self._root, _SAFETY_CHECKPOINTS)]
        return set(filter(None, [*seqs, self._restores.undo_cursor().checkpoint]))

    def last_use(self) -> float:
        """Return when any root of the store last had a checkpoint, restore, call or turn, in seconds."""
        return int(self._database.value(_LAST_USE) or 0) / 1e9

    def delete_checkpoints(self, checkpoints: Collection[int]) -> None:
        database, seqs = self._database, json.dumps(list(checkpoints))
        # This maps each deleted checkpoint to the nearest step before it that stays.
        survivors = dict(database.rows(f"SELECT seq, parent FROM checkpoints WHERE seq {_AMONG} ORDER BY seq", seqs))
        for seq, parent in survivors.items():
            survivors[seq] = survivors.get(parent, parent)
        children = database.rows(f"SELECT seq, parent FROM checkpoints WHERE parent {_AMONG}", seqs)
        database.run_many(
            "UPDATE checkpoints SET parent = ?, base = NULL WHERE seq = ?",
            [(survivors[parent], child) for child, parent in children],
        )
        for restores in restores_of_each_root(database):
            if (place := restores.undo_cursor()).checkpoint in survivors:
                restores.move_to(UndoCursor(survivors[place.checkpoint], None))
        # Without its restore, what a call undid would count as its own work.
        database.run(
            f"""UPDATE calls SET before = 0 WHERE seq IN (SELECT calls.seq FROM restores JOIN calls
            ON calls.root = restores.root AND at BETWEEN started AND ended WHERE safety {_AMONG})""",
            seqs,
        )
        database.run(f"DELETE FROM restores WHERE safety {_AMONG}", seqs)
        moves = [(new, old) for old, new in survivors.items()]
        for column in ("place_before", "place_after"):
            database.run_many(f"UPDATE restores SET {column} = ? WHERE {column} = ?", moves)
        for table in ("labels", "database_changes"):
            database.run(f"DELETE FROM {table} WHERE checkpoint {_AMONG}", seqs)
        database.run(f"DELETE FROM checkpoints WHERE seq {_AMONG}", seqs)

    def delete_session_records(self, older_than: int) -> None:
        """Delete old calls, turns, notices and mail. A call or turn stays as long as a checkpoint refers to it."""
        for table, key, reference in (("calls", "seq", "call"), ("turns", "turn_id", "turn_id")):
            in_use = f"SELECT {reference} FROM checkpoints WHERE {reference} IS NOT NULL"
            self._database.run(f"DELETE FROM {table} WHERE started < ? AND {key} NOT IN ({in_use})", older_than)
        for table in ("notices", "mail", "seen_databases"):
            self._database.run(f"DELETE FROM {table} WHERE at < ?", older_than)

    def delete_all_but_log_entries(self) -> None:
        """Delete the rows of a worktree whose checkpoints are gone. Its log entries still hold for the repository."""
        for table in ("calls", "turns", "own_files", "operations", "busy_copies"):
            self._database.run(f"DELETE FROM {table} WHERE root = ?", self._root)
        self._database.run("DELETE FROM meta WHERE key LIKE ?", f"% {self._root.hex()}")

    def hand_over_to(self, root: bytes) -> None:
        """Give a moved worktree's rows the key of its new place."""
        for table in ("checkpoints", "turns", "calls", "restores", "operations", "own_files", "regressions"):
            self._database.run(f"UPDATE OR REPLACE {table} SET root = ? WHERE root = ?", root, self._root)
        Restores(self._database, root).move_to(self._restores.undo_cursor())

    def erase_quotations(self, quotes_a_secret: Callable[[str], bool]) -> None:
        """Blank the commands and prompts that quote a secret, and drop all mail."""
        for table, column in (("calls", "command"), ("turns", "prompt")):
            texts = self._database.rows(f"SELECT seq, {column} FROM {table} WHERE {column} IS NOT NULL")
            quoting = [(seq,) for seq, text in texts if quotes_a_secret(text)]
            self._database.run_many(f"UPDATE {table} SET {column} = '(purged)' WHERE seq = ?", quoting)
        self._database.run("UPDATE calls SET runs = '[]' WHERE command = '(purged)'")
        self._database.run("DELETE FROM mail")
