"""What each kind of database has to provide. Nothing outside this package knows one kind from another by its code."""

from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.workspace.databases.tables import Tables
from rollback_hooks.workspace.store.objects import Packed


class DatabaseError(RollbackError):
    """A database cannot be read or written. The message is a clause that says why, and never holds a password."""

    code = "database"


class Snapshot(Protocol):
    """A database at one moment. One that does not exist has no tables, and an empty copy."""

    version: str
    """A value that is cheap to get, and that changes with every write. It may also change without one."""

    def size(self) -> int: ...

    def tables(self, known: Tables) -> Tables:
        """Return the tables. Those in `known` need not be read again if they have the same stamp."""

    def copy(self, stored: Container[bytes]) -> Iterator[Packed]:
        """Yield the rows of an object that holds the whole database, without the chunks that are `stored`."""


class Engine(Protocol):
    """One database. Every failure is a DatabaseError."""

    name: str

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...

    def load(self, copy: Iterator[bytes], when_locked: Callable[[], None]) -> None:
        """Replace the whole database in one transaction, while its clients stay connected.

        `when_locked` is called once nobody else can write. It may take a snapshot, or raise to leave all as it is.
        """
