"""Git's object files, which never change: each is kept once, as a hard link where that is possible.

The folder has the layout of `.git/objects`, so that git can read it as an alternate. Git LFS objects lie in `lfs/`.
"""

import hashlib
import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.system.files import temporary_name
from rollback_hooks.base.system.ownership import hand_over, make_folders
from rollback_hooks.workspace.store.objects import CHUNK_SIZE, digest_of
from rollback_hooks.workspace.store.sealing import unsealed
from rollback_hooks.workspace.store.trees import Entry

NAME = re.compile(
    r"[0-9a-f]{2}/[0-9a-f]{38}(?:[0-9a-f]{24})?|pack/\w+-[0-9a-f]{40,64}\.(?:pack|idx|promisor|mtimes)|lfs/[0-9a-f]{64}"
)
_LFS_PATH = re.compile(r"(?:.*/)?lfs/objects/../../[0-9a-f]{64}", re.DOTALL)
KEPT, LEFT_OUT = stat.S_IFIFO | 0o444, stat.S_IFIFO
"""The modes of a tree entry whose content belongs here, and not among the store's objects."""


def entry_for(name: str, mode: int = KEPT) -> Entry:
    return Entry(mode, 0, digest_of(name.encode()))


def is_git_object(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISFIFO(entry.mode)


def is_of_lfs(path: str) -> bool:
    """Return whether this path in a repository is that of a Git LFS object."""
    return _LFS_PATH.fullmatch(path) is not None


def name_in(path: str) -> str:
    """Return an object file's name here, from its path in a repository."""
    folder, _, leaf = path.rpartition("/")
    name = f"{'lfs' if is_of_lfs(path) else folder.rpartition('/')[2]}/{leaf}"
    if not NAME.fullmatch(name):
        raise PreflightError("unsafe-path", f"{path!r} is not the name of a git object")
    return name


class GitObjects:
    def __init__(self, store: Path) -> None:
        self._store = store
        self.folder = store / "git"
        self._own_size: int | None = None

    def has(self, name: str) -> bool:
        return os.path.exists(f"{self.folder}/{name}")

    def keep(self, source: str, name: str, budget: int) -> bool:
        """Keep an object file, and return whether that fitted the budget.

        Raise FileNotFoundError if git has removed the file meanwhile.
        """
        target = self.folder / name
        if self.has(name) and not self._discard_if_damaged(source, name):
            return True
        for folder in (folder for folder in (self.folder, target.parent) if not folder.is_dir()):
            with unsealed(self._store, folder.parent):
                make_folders(folder, 0o700)
        with unsealed(self._store, target.parent):
            return self._link_or_copy(source, target, budget)

    def _link_or_copy(self, source: str, target: Path, budget: int) -> bool:
        try:
            os.link(source, target)
        except FileNotFoundError:
            raise
        except OSError:
            size, used = os.stat(source).st_size, self.sizes()[1] if self._own_size is None else self._own_size
            if used + size > budget:
                return False
            shutil.copyfile(source, temporary := target.with_name(temporary_name()))
            temporary.rename(target)
            self._own_size = used + size
        return True

    def _discard_if_damaged(self, source: str, name: str) -> bool:
        """Remove our copy if a check has found it damaged and the repository has another. Return whether it went."""
        mark = self._damage_marker(name)
        if not os.path.exists(mark) or os.path.samefile(source, self.folder / name):
            return False
        self.discard(name)
        with unsealed(self._store, self.folder):
            mark.unlink()
        return True

    def _damage_marker(self, name: str) -> Path:
        return self.folder / f"damaged-{name.replace('/', '-')}"

    def give_back(self, name: str, folder: int) -> None:
        """Put an object file back into a folder of `.git/objects`."""
        leaf = name.rpartition("/")[2]
        try:
            os.link(self.folder / name, leaf, dst_dir_fd=folder)
        except FileExistsError:
            pass
        except OSError:
            descriptor = os.open(
                temporary := f"tmp_obj_{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444, dir_fd=folder
            )
            with open(descriptor, "wb") as copy, open(self.folder / name, "rb") as original:
                shutil.copyfileobj(original, copy)
            hand_over(temporary, folder)
            os.rename(temporary, leaf, src_dir_fd=folder, dst_dir_fd=folder)

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        for path in self.folder.glob("*/*"):
            with suppress(FileNotFoundError):
                yield f"{path.parent.name}/{path.name}", path.stat()

    def sizes(self) -> tuple[int, int]:
        """Return the bytes that are shared with git, which cost nothing, and the bytes that only the store has."""
        found = [status for _, status in self.files()]
        self._own_size = sum(status.st_size for status in found if status.st_nlink == 1)
        return sum(status.st_size for status in found) - self._own_size, self._own_size

    def discard(self, name: str) -> None:
        with suppress(FileNotFoundError), unsealed(self._store, (self.folder / name).parent):
            (self.folder / name).unlink()
        self._own_size = None

    def check(self, name: str) -> None:
        """Check git's own checksums: a loose or LFS object's name, and the last bytes of a pack or its index."""
        if not self.has(name):
            raise PreflightError("missing-object", f"the store has no git object {name}")
        expected = name.rpartition("-")[2].partition(".")[0].removeprefix("lfs").replace("/", "")
        digest = hashlib.sha1(usedforsecurity=False) if len(expected) == 40 else hashlib.sha256()
        with open(self.folder / name, "rb") as file, suppress(zlib.error):
            if name.startswith("lfs/"):
                digest = hashlib.file_digest(file, "sha256")
            elif name.startswith("pack/"):
                left = os.fstat(file.fileno()).st_size - digest.digest_size
                while left > 0 and (chunk := file.read(min(left, CHUNK_SIZE))):
                    digest.update(chunk)
                    left -= len(chunk)
                expected = digest.hexdigest() if name.endswith(".promisor") else file.read().hex()
            else:
                inflater = zlib.decompressobj()
                while chunk := file.read(1 << 14):
                    digest.update(inflater.decompress(chunk))
        if digest.hexdigest() != expected:
            with suppress(OSError), unsealed(self._store, self.folder):
                self._damage_marker(name).touch()
            raise PreflightError("hash-mismatch", f"the stored git object {name} is damaged")
