"""Take the stamps of the listed files in the home folder, and of the entries at its top. No content is read here."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from glob import glob
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.model.home_files import HomeFiles
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.workspace.scan.rebuildable import REBUILT_FOLDERS

_MOST_FILES = 1500
_MOST_IN_ONE_FOLDER = 500
_LARGEST_FILE = 1 << 20
_SAMPLE = 5
_GLOB = re.compile(r"[*?[]")
_COMES_AND_GOES = re.compile(
    r"\.(?:cache|npm|zcompdump.*|DS_Store|Trash|nfs.*|sudo_as_admin_successful)|.*[._-](?:lock|te?mp|bak|backup|sw.|pid|new)\b.*"
    r"|nohup\.out|core",
    re.IGNORECASE,
)


class Stamp(NamedTuple):
    size: int
    """For an entry whose content is not looked at, this is 1 if it holds anything."""
    inode: int
    version: str | None = None
    """It changes with the file."""
    is_rewritten: bool = True
    names: str = ""
    """A few of the names in a folder, separated by slashes."""

    def is_lost_in(self, now: "Stamp | None") -> bool:
        """Return whether the change counts. Where its own program rewrites a file, most of it must be gone."""
        if self.is_rewritten:
            return 2 * (now.size if now else 0) < self.size
        return now is None or now.version != self.version


@dataclass(slots=True)
class HomeStamps:
    """The home folder at one moment. All paths are absolute, and have no link among their folders."""

    files: list[HomeFiles]
    tops: list[str]
    """The folders whose entries are watched, and the single entries that are."""
    saved: dict[str, Stamp] = field(default_factory=dict)
    watched: dict[str, Stamp] = field(default_factory=dict)
    copy: str = ""
    """The checkpoint of loose files that holds `saved`."""

    def encode(self) -> bytes:
        return json.dumps([self.files, self.tops, self.saved, self.watched, self.copy]).encode()

    @classmethod
    def decode(cls, content: bytes) -> "HomeStamps":
        files, tops, *stamps, copy = json.loads(content)
        saved, watched = ({path: Stamp(*stamp) for path, stamp in table.items()} for table in stamps)
        return cls([HomeFiles(*entry) for entry in files], tops, saved, watched, copy)


def take_stamps(files: list[HomeFiles], tops: list[str], own_root: Path) -> HomeStamps:
    """Return the stamps. `tops` that end in a slash are listed. What lies in the agent's own root is left out."""
    found, own = HomeStamps(files, tops), os.path.join(own_root, "") if own_root != locations.LOOSE else "\0"
    for top in tops:
        with suppress(OSError):
            paths = [top + name for name in islice(os.listdir(top), _MOST_FILES)] if top.endswith("/") else [top]
            wanted = (path for path in paths if not _COMES_AND_GOES.fullmatch(os.path.basename(path)))
            found.watched |= {
                path: stamp for path in wanted if not own.startswith(f"{path}/") and (stamp := _outline(path))
            }
    # Most of the list is about programs that are not installed.
    is_there = cache(os.path.isdir)
    for entry in (entry for entry in files if is_there(_folder_above_any_glob(entry.pattern))):
        for top in (top for top in _existing(entry.pattern) if not f"{top}/".startswith(own)):
            _add(found, entry, top)
    return found


@lru_cache(1024)
def _folder_above_any_glob(pattern: str) -> str:
    return os.path.dirname(_GLOB.split(pattern)[0])


def _existing(pattern: str) -> Iterator[str]:
    """Yield what the glob matches. A link comes with its target, since dotfiles often lie in a folder of their own."""
    is_plain = not _GLOB.search(pattern)
    for path in filter(os.path.lexists, [pattern]) if is_plain else sorted(glob(pattern, include_hidden=True)):
        folder, name = os.path.split(path.rstrip("/"))
        yield (path := os.path.join(real_path(folder), name))
        if os.path.islink(path) and os.path.exists(path):
            yield real_path(path)


def _add(found: HomeStamps, entry: HomeFiles, top: str) -> None:
    files = dict(islice(_files_below(top), _MOST_IN_ONE_FOLDER + 1))
    if len(files) > min(_MOST_IN_ONE_FOLDER, _MOST_FILES - len(found.saved)):
        files, entry = {top: os.lstat(top)}, entry._replace(how="watch")
    for path, status in files.items():
        is_saved = entry.how == "save" and not stat.S_ISDIR(status.st_mode) and status.st_size <= _LARGEST_FILE
        version = f"{status.st_size} {status.st_mtime_ns} {status.st_ino}" + (f" {status.st_ctime_ns}" * is_saved)
        is_only_outlined = stat.S_ISDIR(status.st_mode) or (entry.how == "save" and not is_saved)
        stamp = (
            _outline(path) if is_only_outlined else Stamp(status.st_size, status.st_ino, version, entry.is_rewritten)
        )
        (found.watched if is_saved else found.saved).pop(path, None)
        (found.saved if is_saved else found.watched).update({path: stamp} if stamp else {})


def _files_below(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files and links. A repository, or a .git, is yielded as one folder."""
    pending = [top]
    while pending:
        with suppress(OSError):
            status = os.lstat(path := pending.pop())
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield path, status
            elif stat.S_ISDIR(status.st_mode) and os.path.basename(path) not in REBUILT_FOLDERS:
                names = os.listdir(path)
                if path.endswith("/.git") or (".git" in names and path != top) or locations.STORE_MARKER in names:
                    yield path, status
                else:
                    pending += (f"{path}/{name}" for name in names)


def _outline(path: str) -> Stamp | None:
    """Return a stamp that tells only whether the entry is gone, emptied, or cut to under half."""
    with suppress(OSError):
        status = os.lstat(path)
        is_hidden = os.path.basename(path).startswith(".")
        if stat.S_ISREG(status.st_mode):
            # Programs rewrite their hidden files all the time, as a shell does its history.
            return Stamp(1, 0) if is_hidden else Stamp(status.st_size, status.st_ino)
        if stat.S_ISDIR(status.st_mode):
            names = None if is_hidden or platform.ASKS_BEFORE_LISTING else _a_few_names_in(path)
            return Stamp(0 if names == "" else 1, status.st_ino, names=names or "")
    return None


def _a_few_names_in(folder: str) -> str | None:
    with suppress(PermissionError), os.scandir(folder) as entries:
        return "/".join(entry.name for entry in islice(entries, _SAMPLE))
    return None


def has_moved_into_a_folder(path: str, stamp: Stamp, now: HomeStamps) -> bool:
    """Return whether an entry that is gone now lies in one of the watched folders, as after `mv todo.txt Documents`."""
    for folder in (folder for folder, outline in now.watched.items() if outline.names):
        with suppress(OSError):
            if os.lstat(f"{folder}/{os.path.basename(path)}").st_ino == stamp.inode:
                return True
    return False


def folders_from_home_to(own_root: Path) -> list[str]:
    """Return the home folder and the folders between it and the agent's own root, each with a slash at its end."""
    home = real_path(Path.home())
    between = [str(folder) for folder in own_root.parents if is_within(str(folder), home)]
    return [f"{folder}/" for folder in dict.fromkeys([home, *between]) if folder != "/"]
