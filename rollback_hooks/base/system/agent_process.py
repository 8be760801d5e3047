"""Find an agent's process from one of its hooks, and tell later whether it still lives.

psutil is imported late, since most commands need none of this.
"""

from contextlib import suppress
from pathlib import PurePath

from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.processes import PROCESS_ERRORS

_MAX_ANCESTORS = 6
_PRECISION_OF_START_TIMES = 2


def nearest_ancestor_named(program: str, pid: int) -> int | None:
    """Return the pid of the nearest process that runs `program`, from `pid` upwards.

    The hook's parent would not do, because a shell or a wrapper between the agent and its hook ends with each event.
    """
    import psutil

    with suppress(psutil.Error, *PROCESS_ERRORS):
        for _ in range(_MAX_ANCESTORS):
            process = psutil.Process(pid)
            # An interpreter and one of its options may come first.
            if any(PurePath(word).stem == program for word in process.cmdline()[:3]):
                return pid
            pid = process.ppid()
    return None


def name_of_process(pid: int) -> str:
    """Return a name for the process that can be stored. A bare pid means another process in another container."""
    return f"{pid} {platform.pid_namespace()}"


def has_lived_since(name: str | None, time_ns: int) -> bool | None:
    """Return whether the process that had this name at that time still runs, or None if we cannot tell."""
    import psutil

    pid, _, namespace = (name or "").partition(" ")
    try:
        if psutil.boot_time() > time_ns / 1e9:
            return False
        if not pid or namespace != platform.pid_namespace():
            return None
        process = psutil.Process(int(pid))
        is_the_same = process.create_time() <= time_ns / 1e9 + _PRECISION_OF_START_TIMES
        return is_the_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except (psutil.Error, *PROCESS_ERRORS):
        return None
