"""Which content stays out of a report: that of ignored and secret files, wherever it was copied to."""

import re
from contextlib import suppress
from functools import cached_property

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY, Delta


class Privacy:
    """Knows which content is private. It reads the whole history, as a copy may be made long before its rollback."""

    def __init__(self, store: StoreTables) -> None:
        self._store = store
        self._private: set[bytes] = set()
        self._public: set[bytes] = set()
        tree, latest = EMPTY, None
        for latest in reversed(store.checkpoints.all()):
            with suppress(RollbackError):
                self._read(latest, store.trees.diff(tree, latest.tree))
                tree = latest.tree
        self._latest = latest

    @cached_property
    def _is_ignored_by_now(self) -> IgnoredIn | None:
        latest = self._latest
        return IgnoredIn(self._store, latest.tree, notes_of(self._store, latest)) if latest else None

    def _read(self, checkpoint: CheckpointRow, deltas: list[Delta]) -> None:
        is_ignored, ignored = IgnoredIn(self._store, checkpoint.tree, notes_of(self._store, checkpoint)), set()
        others, written_from_private_files = [], self._written_from_private_files(checkpoint)
        for path, old, new in deltas:
            if new is None or not new.is_file or not new.size:
                continue
            if secrets.is_named_like_a_secret(path):
                self._private.add(new.digest)
            elif is_ignored(path):
                ignored.add(new.digest)
            elif (old and old.digest in self._private) or path in written_from_private_files:
                self._private.add(new.digest)
            elif new.digest not in self._private:
                others.append(new.digest)
        # A build copies sources into ignored folders, which does not make them secret.
        self._public.update(others)
        self._private |= ignored - self._public

    def _written_from_private_files(self, checkpoint: CheckpointRow) -> set[str]:
        """Return the paths that the checkpoint's call changed, if its command may have read a private file."""
        store, found = self._store, set[str]()
        for call in store.calls.among([checkpoint.call]) if checkpoint.call and checkpoint.phase != "before" else ():
            before = store.checkpoints.at(call.before)
            targets = {touch.path[1:] for touch in call.touches} - {
                touch.path[1:] for touch in call.touches if touch.how == "move"
            }
            words = {
                word.removeprefix("./") for word in re.findall(r"[^\s;&|<>()'\",=]+", call.command or "")
            } - targets
            entries = (store.trees.find(before.tree, word) for word in words) if before else ()
            is_known = any(entry and entry.digest in self._private for entry in entries)
            if is_known or any(map(secrets.is_named_like_a_secret, words)):
                found.update(delta.path for delta in own_edits(store, call))
        return found

    def is_private_path(self, path: str) -> bool:
        """Return whether the path is named like a secret or is ignored now, and so may have been a secret all along."""
        try:
            is_ignored = bool(self._is_ignored_by_now and self._is_ignored_by_now(path))
        except RollbackError:
            # With the ignore rules damaged in the store, any file may be private.
            return True
        return is_ignored or secrets.is_named_like_a_secret(path)

    def why_left_out(self, delta: Delta) -> str | None:
        if secrets.is_named_like_a_secret(delta.path):
            return "it may be a secret"
        if self.is_private_path(delta.path):
            return "git ignores it"
        if any(entry and entry.digest in self._private for entry in (delta.old, delta.new)):
            return "an ignored or secret file had it"
        return None
