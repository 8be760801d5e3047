"""Whether it is a loss when a call destroys what another session wrote."""

from functools import cache, cached_property

from rollback_hooks.history.losses.origins import Maker
from rollback_hooks.history.losses.touches import TouchesByPath
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.store.turns import SessionKey

SLOW_TO_MAKE = 60 * 10**9


class OtherSessionsWork:
    def __init__(self, store: StoreTables, call: CallRow) -> None:
        """`call` is the one that has destroyed something."""
        self._store = store
        self._call = call
        self._touches = TouchesByPath(call.touches)
        self._first_tree_of = cache(self._find_first_tree)

    def is_missed(self, path: str, maker: Maker, *, may_be_output: bool) -> bool:
        """Return whether what `maker` wrote to this path is a loss.

        A program may also edit sources, so what it wrote is its output only with `may_be_output`.
        """
        made = maker.call
        if maker.is_a_program and may_be_output:
            was_slow = not made.waited and (made.ended or made.started) - made.started > SLOW_TO_MAKE
            is_made_again = not {run.action for run in made.runs}.isdisjoint(run.action for run in self._call.runs)
            return was_slow and not is_made_again and not self._names(path, made)
        # An agent may tidy up after its earlier sessions, but not after one that works beside it.
        return made.started > self._start_of_session or not self._names(path, made)

    @cached_property
    def _start_of_session(self) -> int:
        starts = (at for session, _, at in self._store.turns.with_starts() if session == self._call.session)
        return min(starts, default=self._call.started)

    def _names(self, path: str, maker: CallRow) -> bool:
        """Return whether the call names the file, or a folder that held nothing before the maker's session."""
        touched = [touch.path[1:] for touch in self._touches.reaching(path) if touch.among != "git"]
        if path in touched:
            return True
        first = self._first_tree_of(maker.session)
        return first is not None and any(self._store.trees.subtree(first, name) == EMPTY for name in touched if name)

    def _find_first_tree(self, session: SessionKey) -> bytes | None:
        befores = (self._store.checkpoints.at(call.before) for call in reversed(self._store.calls.of_session(session)))
        return next((checkpoint.tree for checkpoint in befores if checkpoint), None)
