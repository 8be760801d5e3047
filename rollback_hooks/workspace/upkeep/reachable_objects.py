"""Which objects a store still needs."""

import stat
from collections.abc import Iterable, Iterator

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.objects import DIGEST_SIZE, parts_of
from rollback_hooks.workspace.store.trees import EMPTY, mode_of


class ReachableObjects:
    """A set of needed objects. It remembers what it has walked, so a second walk costs only what is new."""

    def __init__(self, store: StoreTables) -> None:
        self._store = store
        self._walked = {EMPTY}
        self._lists: dict[bytes, bytes] = {}
        self.objects: set[bytes] = set()
        self.broken: set[bytes] = set()
        """The folders that cannot be read, so that it is unknown which objects they need."""
        self._load_lists()

    def _load_lists(self) -> None:
        self._lists |= self._store.objects.chunk_lists()

    def add_everything(self) -> None:
        self._load_lists()
        self._store.trees.forget()
        references = self._store.references
        trees, self.broken = self.broken | references.state_trees() | references.git_trees(), set()
        self.add(trees, references.plain_objects())

    def add(self, trees: Iterable[bytes | None], contents: Iterable[bytes] = ()) -> set[bytes]:
        """Add these trees and objects, and return the objects that were not needed before."""
        found, pending = set(contents), list(filter(None, trees))
        while pending:
            tree = pending.pop()
            found.add(tree)
            if tree in self._walked:
                continue
            try:
                records = self._store.trees.records(tree)
            except PreflightError:
                self.broken.add(tree)
                continue
            self._walked.add(tree)
            found.update(record[-DIGEST_SIZE:] for record in records)
            pending.extend(record[-DIGEST_SIZE:] for record in records if stat.S_ISDIR(mode_of(record)))
        new = {part for digest in found - self.objects for part in self._with_parts(digest, depth=0)} - self.objects
        self.objects |= new
        return new

    def _with_parts(self, digest: bytes, depth: int) -> Iterator[bytes]:
        yield digest
        for part in parts_of(self._lists.get(digest, b"")) if depth < 2 else ():
            yield from self._with_parts(part, depth + 1)
