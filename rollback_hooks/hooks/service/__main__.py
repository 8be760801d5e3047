"""`python -m rollback_hooks.hooks.service ROOT [STORE]`: detach, take the workspace's address, and serve."""

import gc
import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import try_lock
from rollback_hooks.base.system.ownership import hand_over_pending
from rollback_hooks.base.system.processes import detach
from rollback_hooks.hooks.service import address

_LONGEST_SOCKET_PATH = 100


def _claim(root: Path, held: ExitStack) -> bool:
    locations.private_folder("run")
    descriptor = os.open(address.lock_file(root), os.O_RDWR | os.O_CREAT, 0o600)
    held.callback(os.close, descriptor)
    # Whoever asks if a service runs holds the lock too, for an instant.
    for _ in range(5):
        if try_lock(descriptor):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, b"%d\n%b" % (os.getpid(), os.fsencode(locations.store_owner_for(root))))
            return True
        time.sleep(0.01)
    return False


def _listen(root: Path, held: ExitStack) -> socket.socket:
    pointer = address.pointer(root)
    path = pointer.with_suffix(".sock")
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        folder = tempfile.mkdtemp(prefix="rollback-hooks-", dir="/tmp")
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        path = Path(folder, "socket")
    for file in (path, pointer):
        file.unlink(missing_ok=True)
        held.callback(file.unlink, missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o600)
    listener.listen(64)
    pointer.symlink_to(path)
    return listener


def _advertise(root: Path, folder: Path, held: ExitStack) -> None:
    """Let the shim find us from another folder too, such as a linked worktree."""
    pointer = address.pointer_at(folder)

    def withdraw() -> None:
        with suppress(OSError):
            if os.readlink(pointer) == target:
                pointer.unlink()

    with suppress(OSError):
        if pointer != address.pointer(root):
            target = os.readlink(address.pointer(root))
            pointer.unlink(missing_ok=True)
            pointer.symlink_to(target)
            held.callback(withdraw)


def _run_command(request: bytes) -> bytes | None:
    # The command line's modules take memory, which a service that nobody asks for a listing can do without.
    from rollback_hooks.cli import service_commands

    return service_commands.answer(request)


def main() -> None:
    ready = detach()
    root, store = Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None
    held, leaving = ExitStack(), threading.RLock()

    def leave() -> None:
        with leaving, suppress(OSError):
            held.pop_all() if address.is_taken_over(root) else held.close()

    owner = locations.store_owner_for(root)
    if not _claim(root, held):
        return
    try:
        logging.basicConfig(filename=address.pointer(root).with_suffix(".log"), filemode="w")
        if os.environ.get("ROLLBACK_HOOKS_HOME"):
            os.environ["ROLLBACK_HOOKS_HOME"] = str(locations.data_home())  # It may be relative.
        os.chdir("/")
        from rollback_hooks.hooks.service.server import Server

        server = Server(root, store, leave, lambda folder: _advertise(owner, folder, held), _run_command)
        signal.signal(signal.SIGTERM, lambda *_: server.retire())
        listener = _listen(root, held)
        os.close(ready)
        gc.freeze()
        gc.set_threshold(20_000)
        server.serve(listener)
    except Exception:
        logging.exception("The service has stopped")
    finally:
        leave()
        hand_over_pending()
        os._exit(0)  # A worker that hangs must not keep the process alive.


main()
