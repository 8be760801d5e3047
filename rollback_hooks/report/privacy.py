"""Which content stays out of a report: that of ignored and secret files, wherever it was copied to."""

import re
from contextlib import suppress

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.sessions.authorship import author_of
from rollback_hooks.snapshot.changes import notes_of
from rollback_hooks.snapshot.ignored import IgnoredIn
from rollback_hooks.store import OpenStore
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.trees import EMPTY, Delta

SECRET_NAME = r"[\w.-]{0,40}(?:key|token|secret|passw(?:or)?d|pwd|credential)[\w.-]{0,40}"
_SETTING = re.compile(r"""([\w.-]{1,80})["']?\s*[=:]\s*["']?([^\s"',]{6,200})""")
_LARGEST_SECRET_FILE = 1 << 16


class Privacy:
    """It reads the root's whole history once, since a copy may be made long before its rollback."""

    def __init__(self, store: OpenStore) -> None:
        self._store = store
        self._private: set[bytes] = set()
        self._public: set[bytes] = set()
        self.values: set[str] = set()
        """What stood after a name in a secret file, and may be a secret itself."""
        tree, latest = EMPTY, None
        for latest in reversed(store.checkpoints.all()):
            with suppress(RollbackError):
                self._read(latest, store.trees.diff(tree, latest.tree))
                tree = latest.tree
        self._is_ignored_by_now = IgnoredIn(store, latest.tree, notes_of(store, latest)) if latest else None

    def _read(self, checkpoint: CheckpointRow, deltas: list[Delta]) -> None:
        is_ignored, ignored = IgnoredIn(self._store, checkpoint.tree, notes_of(self._store, checkpoint)), set()
        others = []
        for path, old, new in deltas:
            if new is None or not new.is_file or not new.size:
                continue
            if secrets.is_named_like_a_secret(path):
                self._private.add(new.digest)
                self._note_values(self._store.objects.read(new.digest) if new.size <= _LARGEST_SECRET_FILE else b"")
            elif is_ignored(path):
                ignored.add(new.digest)
            elif (old and old.digest in self._private) or self._comes_from_a_secret_file(checkpoint, path):
                self._private.add(new.digest)
            elif new.digest not in self._private:
                others.append(new.digest)
        # A build copies sources into ignored folders. That makes no secret of them.
        self._public.update(others)
        self._private |= ignored - self._public

    def _comes_from_a_secret_file(self, checkpoint: CheckpointRow, path: str) -> bool:
        """As in `cut -d= -f2 .env > values`. The source may lie in another root."""
        words = re.findall(r"[^\s;&|<>()'\"]+", checkpoint.command or "")
        if not any(map(secrets.is_named_like_a_secret, words)):
            return False
        call = author_of(self._store, checkpoint, path)
        return call is not None and any(each.may_reach(f"/{path}") for each in call.touches if each.among == "all")

    def _note_values(self, content: bytes) -> None:
        for name, value in _SETTING.findall(content.decode(errors="replace")):
            if re.fullmatch(SECRET_NAME, name, re.IGNORECASE) or (len(value) >= 12 and not value.isalpha()):
                self.values.add(value)

    def is_private_path(self, path: str) -> bool:
        """A file that git ignores by now may have been a secret all along."""
        return secrets.is_named_like_a_secret(path) or bool(self._is_ignored_by_now and self._is_ignored_by_now(path))

    def why_left_out(self, delta: Delta) -> str | None:
        if secrets.is_named_like_a_secret(delta.path):
            return "it may be a secret"
        if self.is_private_path(delta.path):
            return "git ignores it"
        if any(entry and entry.digest in self._private for entry in (delta.old, delta.new)):
            return "an ignored or secret file had it"
        return None
