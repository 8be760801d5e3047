"""Other processes: find one, wait for one, or become one that nobody waits for."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_READY = "ROLLBACK_HOOKS_READY_DESCRIPTOR"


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
    """Start this program anew as an orphan, and go on there: a host kills a slow command's whole process tree.

    This process exits once the result is closed, which tells whoever started it that the orphan is ready. A bare fork
    would be quicker, but macOS's system libraries, its file events among them, do not survive one.
    """
    if ready_here := os.environ.pop(_READY, None):
        os.set_inheritable(int(ready_here), False)
        return int(ready_here)
    waiting, ready = os.pipe()
    os.set_inheritable(ready, True)
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_READY: str(ready)}
    subprocess.Popen(command, env=environment, close_fds=False, start_new_session=True)
    os.close(ready)
    os.read(waiting, 1)
    os._exit(0)


@contextmanager
def scratch_folder(prefix: str = "rollback-hooks-") -> Iterator[str]:
    """A temporary folder that does not outlive a kill: an orphan removes it once this process has let go of a pipe."""
    waiting, holding = os.pipe()
    try:
        with tempfile.TemporaryDirectory(prefix=prefix) as folder:
            script, nowhere = 'exec 3<&0; (read -r _ <&3; [ ! -e "$0" ] || rm -rf -- "$0") &', subprocess.DEVNULL
            subprocess.run(
                ["/bin/sh", "-c", script, folder],
                stdin=waiting,
                stdout=nowhere,
                stderr=nowhere,
                cwd="/",
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            yield folder
    finally:
        os.close(waiting)
        os.close(holding)
