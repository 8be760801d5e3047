"""Give the files that root makes in a user's folder to that user.

The process does not become that user, who may be unable to read root's Python, root's store, or what an agent that runs
as root has made in the project.
"""

import atexit
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

_CLOCK_LAG_NS = 20_000_000
_pending: dict[Path, int] = {}
"""Each folder that is to be handed over, with the time from which root has written there."""


def hand_over(name: str | Path, folder: int | None = None) -> None:
    """Give a new file the owner and the group of its folder. `name` is relative to `folder`, if that is given."""
    if os.geteuid() == 0:
        parent = os.stat(os.path.dirname(name) or ".", dir_fd=folder)
        if parent.st_uid != 0:
            # A filesystem without owners refuses, and there it does not matter.
            with suppress(PermissionError):
                os.chown(name, parent.st_uid, parent.st_gid, dir_fd=folder, follow_symlinks=False)


def make_folders(path: Path, mode: int = 0o777) -> list[Path]:
    """Make a folder and those above it, and hand them over. Return the ones that were missing, outermost first."""
    missing = _missing_folders(path)
    for folder in missing:
        folder.mkdir(mode if folder == path else 0o777, exist_ok=True)
        hand_over(folder)
    return missing


def _missing_folders(path: Path) -> list[Path]:
    missing = []
    while not os.path.exists(path):
        missing.append(path)
        path = path.parent
    return missing[::-1]


def hand_over_at_exit(folder: Path) -> None:
    """Arrange that what root writes in this folder from now on is given to the folder's owner at exit.

    Call this before git, SQLite or other code writes in the folder, which need not exist yet. A folder that belongs to
    root, such as root's own store, stays as it is.
    """
    if os.geteuid() == 0:
        missing = _missing_folders(folder := Path(os.path.realpath(folder)))
        if os.stat(missing[0].parent if missing else folder).st_uid != 0:
            _pending.setdefault(missing[0] if missing else folder, time.time_ns() - _CLOCK_LAG_NS)


@atexit.register
def hand_over_pending() -> None:
    """Hand over what root has written in those folders. A process that leaves without `exit` calls this itself."""
    while _pending:
        top, since = _pending.popitem()
        with suppress(OSError):
            _hand_over_if_new(top, None, since)
            for _, folders, files, descriptor in os.fwalk(top):
                for name in folders + files:
                    _hand_over_if_new(name, descriptor, since)


def _hand_over_if_new(name: str | Path, folder: int | None, since: int) -> None:
    with suppress(OSError):
        status = os.lstat(name, dir_fd=folder)
        # A hard link may lead to any file of root's. Only git's objects, which are read-only, rightly have several.
        is_linked = stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_mode & 0o222
        if status.st_uid == 0 and status.st_ctime_ns >= since and not is_linked and not stat.S_ISSOCK(status.st_mode):
            hand_over(name, folder)
