"""Find other processes, wait for a condition, detach from the parent, and clean up after a kill."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import real_path

if TYPE_CHECKING:
    import psutil  # It is imported late, as no hook needs it.

PROCESS_ERRORS = (OSError, SystemError, RuntimeError)
"""What psutil may raise besides its own errors. On macOS it raises the last two for an odd process."""
_READY_VARIABLE = "ROLLBACK_HOOKS_READY_DESCRIPTOR"


def all_processes() -> "list[psutil.Process]":
    """Return the processes, or none if a sandbox forbids listing them."""
    import psutil

    with suppress(psutil.Error, *PROCESS_ERRORS):
        return list(psutil.process_iter())
    return []


def processes_writing(path: Path) -> Iterator[int]:
    """Yield the pids of the other processes that have this file open for writing.

    A recorded pid proves nothing: in another container that shares the file, that number is some other process.
    """
    import psutil

    wanted = real_path(path)
    for process in all_processes():
        with suppress(psutil.Error, *PROCESS_ERRORS):
            if process.pid != os.getpid() and wanted in platform.files_written_by(process):
                yield process.pid


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def detach() -> int:
    """Start this program anew as an orphan, and return there a descriptor to close once the orphan is ready.

    The orphan is needed because a host kills a slow command's whole process tree. The original process exits when the
    descriptor is closed, which tells whoever started it that the orphan is ready. A bare fork would be quicker, but
    macOS's system libraries, its file events among them, do not survive one.
    """
    if inherited := os.environ.pop(_READY_VARIABLE, None):
        os.set_inheritable(int(inherited), False)
        return int(inherited)
    read_end, write_end = os.pipe()
    os.set_inheritable(write_end, True)
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_READY_VARIABLE: str(write_end)}
    subprocess.Popen(command, env=environment, close_fds=False, start_new_session=True)
    os.close(write_end)
    os.read(read_end, 1)
    os._exit(0)


@contextmanager
def scratch_folder(prefix: str = "rollback-hooks-") -> Iterator[str]:
    """Yield a temporary folder that is removed even if this process is killed.

    An orphan process removes it once this process's end of a pipe is closed.
    """
    read_end, write_end = os.pipe()
    try:
        with tempfile.TemporaryDirectory(prefix=prefix) as folder:
            script, devnull = 'exec 3<&0; (read -r _ <&3; [ ! -e "$0" ] || rm -rf -- "$0") &', subprocess.DEVNULL
            subprocess.run(
                ["/bin/sh", "-c", script, folder],
                stdin=read_end,
                stdout=devnull,
                stderr=devnull,
                cwd="/",
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            yield folder
    finally:
        os.close(read_end)
        os.close(write_end)
