"""The stat cache: what each folder held when it was last looked at."""

import marshal
import os
import struct
import zlib
from dataclasses import dataclass, field
from typing import Any, Final

from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.scan.policy import InheritedRules
from rollback_hooks.workspace.store import StoreTables

STAT_KEY = struct.Struct("<IqqqQ")

IGNORED = 1
"""Git ignores the file, so it counts towards the limit on such files."""
RESCUED = 2
"""It is captured only because git tracks it, which can end without the file changing."""
RACY = 4
"""It was read so soon after a change that another could hide behind the same timestamps."""
UNWATCHABLE = 8
"""It can change without an event: through another hard link, or a memory map."""
DATABASE = 16
"""It is a SQLite database. Its key ends with the stamp of its WAL or journal."""

CachedFile = tuple[bytes, bytes | None, int]
"""A file's stat key, its tree record (None until it has been read) and its traits.

It is a plain tuple, because there is one for every file, and `marshal` loads those at the speed of C.
"""
KEY: Final = 0
RECORD: Final = 1
TRAITS: Final = 2
"""The indexes into a CachedFile."""
NEEDS_A_CLOSER_LOOK = RESCUED | RACY | UNWATCHABLE | DATABASE
"""With one of these traits, a file may have changed although its stat key has not."""

ITSELF, USUAL = ".", ""
"""The keys in a folder's `access` for the folder itself, and for those of its files that have no key of their own."""


def stat_key(found: os.stat_result) -> bytes:
    return STAT_KEY.pack(found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


def tick_of(timestamp: int) -> int:
    """Return the nanoseconds within which two changes can both get this timestamp.

    A tick lasts a few milliseconds, or up to two seconds where timestamps have no fraction.
    """
    return 20_000_000 if timestamp % 1_000_000_000 else 2_100_000_000


def is_recent(found: os.stat_result, now: int) -> bool:
    """Return whether the file changed within the last tick of its timestamps."""
    tick = tick_of(found.st_ctime_ns)
    return found.st_ctime_ns > now - tick or abs(found.st_mtime_ns - now) < tick


def size_of(known: CachedFile) -> int:
    return int(STAT_KEY.unpack_from(known[KEY])[1])


@dataclass(slots=True)
class Folder:
    fingerprint: bytes = b""
    """A hash of the rules under which `files` were chosen."""
    files: dict[str, CachedFile] = field(default_factory=dict)
    tree: bytes | None = None
    subtrees: dict[str, bytes] = field(default_factory=dict)
    """The records of the folders in `tree`."""
    withheld: set[str] = field(default_factory=set)
    """Names in `files` that the limit on ignored files keeps out of `tree`."""
    access: dict[str, tuple[int, int, str, str]] = field(default_factory=dict)
    """Each value is an Access as a plain tuple, which `marshal` needs."""
    access_ctime: int = 0
    """While the folder has this ctime, its own entry in `access` is up to date."""

    # The rest is found anew by each process.
    scope: InheritedRules = field(default_factory=InheritedRules)
    closed: OmissionReason | None = None
    """Why the folder's entries were not looked at."""
    folders: dict[str, int] = field(default_factory=dict)
    omitted: dict[str, Omission] = field(default_factory=dict)
    stored_runs: set[bytes] = field(default_factory=set)


def load(store: StoreTables) -> dict[str, Folder]:
    """Return the cached folders. A row that fails its checksum is dropped, so its files are read again."""
    rows = store.stat_cache.load()
    return {os.fsdecode(path): Folder(*fields) for path, data in rows if (fields := unsealed(path, data))}


def save(store: StoreTables, folders: dict[str, Folder], paths: set[str]) -> None:
    store.stat_cache.delete(os.fsencode(path) for path in paths if path not in folders)
    store.stat_cache.put(_row(os.fsencode(path), folders[path]) for path in paths if path in folders)


def drop(store: StoreTables, paths: set[str] | None = None) -> None:
    """Stop trusting some rows of this root, or all of every root, and have each running process forget its own."""
    if paths is None:
        store.stat_cache.clear_in_all_roots()
    else:
        store.stat_cache.delete(map(os.fsencode, paths))
    store.stat_cache.clear_git_in_all_roots()
    store.database.bump("cache_epoch")


def _row(path: bytes, folder: Folder) -> tuple[bytes, bytes]:
    fields = folder.fingerprint, folder.files, folder.tree, folder.subtrees, folder.withheld
    return path, sealed(path, (*fields, folder.access, folder.access_ctime))


def sealed(name: bytes, value: Any) -> bytes:
    data = marshal.dumps(value, 4)
    return _checksum(name, data) + data


def unsealed(name: bytes, data: object) -> Any:
    return marshal.loads(data[4:]) if isinstance(data, bytes) and data[:4] == _checksum(name, data[4:]) else None


def _checksum(path: bytes, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(path)).to_bytes(4)
