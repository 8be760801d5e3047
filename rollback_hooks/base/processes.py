"""Other processes: find one, wait for one, or become one that nobody waits for."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path


def processes_writing(path: Path) -> Iterator[int]:
    """The pids that have a file open for writing.

    A recorded pid proves nothing: in another container that shares the file, that number is some other process.
    """
    import psutil  # This is imported late, as no hook needs it.

    wanted = os.path.realpath(path)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            files = process.open_files() if process.pid != os.getpid() else []
            if any(file.path == wanted and getattr(file, "mode", "w") != "r" for file in files):
                yield process.pid


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < give_up:
        time.sleep(0.01)
    return met


def detach() -> int:
    """A host kills a slow command's whole process tree; only an orphan is safe.

    The parent exits once the result is closed, which tells whoever started it that the child is ready.
    """
    waiting, ready = os.pipe()
    if os.fork():
        os.close(ready)
        os.read(waiting, 1)
        os._exit(0)
    os.close(waiting)
    os.setsid()
    return ready
