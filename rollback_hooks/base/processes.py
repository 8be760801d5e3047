"""Other processes: wait for one, or become one that nobody waits for."""

import os
import time
from collections.abc import Callable


def until(condition: Callable[[], bool], seconds: float) -> bool:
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
