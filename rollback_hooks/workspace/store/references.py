"""Every column that refers to an object. A new one has to be listed here, or `gc` deletes what it needs."""

from collections.abc import Collection, Iterable, Mapping

from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.restores import UndoCursor, restores_of_each_root

_STATE_TREES = (("checkpoints", "tree"), ("checkpoints", "base"), ("restores", "before"), ("restores", "after"))
_GIT_TREES = (("checkpoints", "git"), ("restores", "git_before"), ("restores", "git_after"))
_OF_DATABASES = (
    *(("seen_databases", column) for column in ("tables", "copy")),
    *(("database_changes", column) for column in ("before", "copy", "after", "target")),
)
_PLAIN_OBJECTS = (
    ("checkpoints", "notes"),
    ("calls", "notes_before"),
    ("calls", "home"),
    ("own_files", "digest"),
    *_OF_DATABASES,
)


class References:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _digests_in(self, columns: Iterable[tuple[str, str]]) -> set[bytes]:
        sql = " UNION ".join(f"SELECT {column} FROM {table}" for table, column in columns)
        return {digest for (digest,) in self._database.rows(sql) if digest}

    def state_trees(self) -> set[bytes]:
        """Return every state, of any root, that something refers to."""
        present = (restores.undo_cursor().tree for restores in restores_of_each_root(self._database))
        return self._digests_in(_STATE_TREES).union(filter(None, present))

    def git_trees(self) -> set[bytes]:
        return self._digests_in(_GIT_TREES)

    def plain_objects(self) -> set[bytes]:
        """Return the objects that a row needs directly, and not through a tree."""
        return self._digests_in(_PLAIN_OBJECTS)

    def replace_state_trees(self, replacements: Mapping[bytes, bytes]) -> None:
        for table, column in _STATE_TREES:
            rows = self._database.rows(f"SELECT {column}, seq FROM {table}")
            changes = [(replacements[tree], seq) for tree, seq in rows if tree in replacements]
            self._database.run_many(f"UPDATE {table} SET {column} = ? WHERE seq = ?", changes)
        for restores in restores_of_each_root(self._database):
            if (place := restores.undo_cursor()).tree in replacements:
                restores.move_to(UndoCursor(place.checkpoint, replacements[place.tree or b""]))

    def forget(self, unreadable: Collection[bytes]) -> None:
        """Clear every reference to these objects, except a checkpoint's own."""
        digests = [(digest,) for digest in unreadable]
        for table, column in (("checkpoints", "base"), ("calls", "notes_before"), ("calls", "home")):
            self._database.run_many(f"UPDATE {table} SET {column} = NULL WHERE {column} = ?", digests)
        for table, column in (("own_files", "digest"), *_OF_DATABASES):
            self._database.run_many(f"DELETE FROM {table} WHERE {column} = ?", digests)
        self._database.run_many("DELETE FROM restores WHERE ? IN (before, after, git_before, git_after)", digests)
        self._database.run("DELETE FROM restores WHERE safety NOT IN (SELECT seq FROM checkpoints)")
        for restores in restores_of_each_root(self._database):
            place = restores.undo_cursor()
            is_there = self._database.value("SELECT 1 FROM checkpoints WHERE seq = ?", place.checkpoint)
            if place.tree in unreadable or not is_there:
                restores.move_to(UndoCursor(place.checkpoint if is_there else None, None))

    def drop_git_trees(self) -> None:
        for table, column in _GIT_TREES:
            self._database.run(f"UPDATE {table} SET {column} = NULL")
