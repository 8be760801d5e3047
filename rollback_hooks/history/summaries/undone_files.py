"""Which files and hunks of some work the restores have taken back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Literal

from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.summaries.calls import CallInRoot
from rollback_hooks.workspace.scan.patch import hunks, separate_hunks, texts_of
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta, Entry, is_same_entry

HowFar = Literal["undone", "partly undone"] | None

_NEAR = 3
"""Two diffs may place one change a few lines apart where lines repeat. Two hunks are more than twice this apart."""


class UndoneFiles:
    """What is undone of these calls' files in one root.

    The journal names a restore's calls but not its hunks, so those are found in the versions before and after it.
    """

    def __init__(self, history: RootHistory, parts: list[CallInRoot]) -> None:
        self._history = history
        self._store = history.store
        self._parts = parts
        self._changed_lines = cache(self._read_changed_lines)

    @cached_property
    def _restores(self) -> list[RestoreRow]:
        trees = {tree for part in self._parts for tree in self._history.partly_undone.get(part.row.seq, ())}
        return [restore for restore in self._store.restores.not_reversed() if restore.after in trees] if trees else []

    def of_file(self, deltas: Sequence[Delta]) -> HowFar:
        """Return how far these changes of one file are undone."""
        if not any(self._restores_of(deltas[0].path)):
            return None
        states = {self.of_hunk(delta, hunk) for delta in deltas for hunk in self._hunks_of(delta) or [None]}
        return states.pop() if len(states) == 1 else "partly undone"

    def of_hunk(self, delta: Delta, hunk: bytes | None) -> HowFar:
        """Return how far one of the delta's `separate_hunks` is undone, or with None, a delta that has no hunks."""
        found: HowFar = None
        for restore, change in self._restores_of(delta.path):
            state = self._effect_of(change, delta, hunk)
            if state == "undone":
                return state
            # A restore of all the file's authors may go back further than this delta, or around a later edit.
            has_all_authors = self._authors_of(delta.path) <= set(restore.details.calls)
            if has_all_authors and (state or self._reaches_its_target(restore, change)):
                return "undone"
            found = found or state
        return found

    def _restores_of(self, path: str) -> Iterator[tuple[RestoreRow, Delta]]:
        """Yield each restore of these calls that changed the path, with that change."""
        for restore in self._restores:
            before, after = (self._store.trees.find(tree, path) for tree in (restore.before, restore.after))
            if not is_same_entry(before, after):
                yield restore, Delta(path, before, after)

    def _authors_of(self, path: str) -> set[int]:
        return {part.row.seq for part in self._parts if any(edit.delta.path == path for edit in part.edits)}

    def _reaches_its_target(self, restore: RestoreRow, change: Delta) -> bool:
        target = self._store.checkpoints.with_id(restore.details.checkpoint)
        return target is not None and is_same_entry(self._store.trees.find(target.tree, change.path), change.new)

    def _effect_of(self, change: Delta, delta: Delta, hunk: bytes | None) -> HowFar:
        """Return how much of the hunk is gone through a restore's change of its file."""
        if is_same_entry(change.new, delta.old):
            return "undone"
        versions = [self._changed_lines(delta.old, version) for version in (change.old, change.new)] if hunk else []
        if not hunk or versions[0] is None or versions[1] is None:
            return "partly undone"
        placed = list(_placed_lines([hunk]))
        near, own = range(placed[0][0] - _NEAR, placed[-1][0] + _NEAR + 1), Counter(line for _, line in placed)
        before, after = (Counter(line for place, line in lines or () if place in near) for lines in versions)
        if after and (before == after or own <= after):
            return None
        return "partly undone" if own & after else "undone"

    def _hunks_of(self, delta: Delta) -> Sequence[bytes | None]:
        texts = texts_of(self._store.objects, delta.old, delta.new)
        return separate_hunks(*texts) if texts else []

    def _read_changed_lines(self, old: Entry | None, new: Entry | None) -> list[tuple[int, bytes]] | None:
        texts = texts_of(self._store.objects, old, new)
        return list(_placed_lines(hunks(*texts))) if texts else None


def _placed_lines(patch: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each added or removed line with its sign, after its line number in the old version."""
    place = 0
    for line in b"".join(patch).split(b"\n"):
        if line.startswith(b"@@"):
            place = int(line.split()[1][1:].partition(b",")[0])
        elif line.startswith((b"+", b"-")):
            yield place, line
        place += line.startswith((b" ", b"-"))
