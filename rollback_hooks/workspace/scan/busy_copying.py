"""Copy one busy file. Run it with `python -m`, and the arguments STORE ROOT_KEY ROOT PATH LAST_DIGEST."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from rollback_hooks.base.system.paths import split
from rollback_hooks.workspace.scan.cache import IGNORED, stat_key
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.scan.read import FileReader, Unread
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.busy_copies import BusyCopy
from rollback_hooks.workspace.store.throttled_objects import ThrottledObjects

_SHORTEST_WAIT = 10
_REST_FOR_EACH_SECOND = 20
_BYTES_PER_SECOND = 120e6 / 3600


def copy(store: StoreTables, root: Path, path: str, last: bytes) -> None:
    started, epoch, objects = time.monotonic(), store.database.get("cache_epoch"), ThrottledObjects(store.database)
    store.database.put_off_upkeep()
    file = Unread(*split(path), (stat_key(os.lstat(root / path)), None, IGNORED))
    ((_, reading),) = next(FileReader(root, objects, stored_chunks=objects.chunks_of(last)).read([file]))
    wait = max(_SHORTEST_WAIT, (time.monotonic() - started) * _REST_FOR_EACH_SECOND, objects.added / _BYTES_PER_SECOND)
    done = BusyCopy(path, time.time_ns() + int(wait * 1e9))
    with store.transaction():
        store.busy_copies.put(done if isinstance(reading, Omission) else BusyCopy(path, done.next_at, epoch, *reading))


if __name__ == "__main__":
    os.nice(10)
    folder, root_key, workspace, name, digest = sys.argv[1:]
    with closing(StoreTables(Path(folder), os.fsencode(root_key))) as opened:
        copy(opened, Path(workspace), name, bytes.fromhex(digest))
