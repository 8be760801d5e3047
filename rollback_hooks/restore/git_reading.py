"""Ask git about a stored .git, whichever format its refs are in."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rollback_hooks.base import git
from rollback_hooks.restore.apply import apply
from rollback_hooks.store import Storage
from rollback_hooks.store.trees import EMPTY

STASH = "refs/stash"
_NEEDED = ("HEAD", "config", "packed-refs", "shallow", "refs", "reftable", "logs")


class GitFolder:
    """None of its hooks run, and its work tree need not exist."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._options = ("--git-dir=.", "--work-tree=.", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0")

    def run(self, *arguments: str) -> str:
        return git.run(self._path, *self._options, *arguments)

    def succeeds(self, *arguments: str) -> bool:
        return git.succeeds(self._path, *self._options, *arguments)

    def target(self, name: str) -> str | None:
        return (
            git.attempt(self._path, *self._options, "rev-parse", "--verify", "--quiet", name)[1].decode().strip()
            or None
        )

    def refs(self) -> dict[str, str]:
        """Without the stash and symbolic refs."""
        lines = self.run("for-each-ref", "--format=%(refname) %(objectname) %(symref)").splitlines()
        return {
            name: target for name, target, link in (line.split(" ") for line in lines) if not link and name != STASH
        }

    def stashes(self) -> dict[str, str]:
        """Each one's commit and message, newest first."""
        if self.target(STASH) is None:
            return {}
        lines = self.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--").split("\n")
        return dict(line.partition(" ")[::2] for line in lines if line)

    def head(self) -> str:
        """A ref's name, or a commit if it is detached."""
        return (
            self.run("symbolic-ref", "HEAD") if self.succeeds("symbolic-ref", "HEAD") else self.run("rev-parse", "HEAD")
        )


@contextmanager
def laid_out(storage: Storage, tree: bytes, live: Path) -> Iterator[GitFolder]:
    """A stored .git in a scratch folder, which finds objects in the vault and in the `live` one."""
    with tempfile.TemporaryDirectory(prefix="rollback-hooks-") as scratch:
        folder = Path(scratch).resolve()
        deltas = [delta for delta in storage.trees.diff(EMPTY, tree) if delta.path.partition("/")[0] in _NEEDED]
        apply(folder, storage, EMPTY, deltas, lambda *_: None, durable=False)
        (folder / "objects/info").mkdir(parents=True)
        borrowed = (os.fsencode(each) + b"\n" for each in (storage.vault.folder, live / "objects") if each.is_dir())
        (folder / "objects/info/alternates").write_bytes(b"".join(borrowed))
        yield GitFolder(folder)
