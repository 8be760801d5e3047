"""`python -m rollback_hooks.workspace.upkeep STORE LIMIT...`: retention, away from any hook."""

import os
import sys
from contextlib import closing
from pathlib import Path

from rollback_hooks.base.system.files import try_lock
from rollback_hooks.base.system.locations import STORE_MARKER
from rollback_hooks.base.system.processes import detach
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.upkeep.retention import Limits, enforce


def main() -> None:
    os.close(detach())
    os.nice(5)
    folder, limits = Path(sys.argv[1]), Limits(float(sys.argv[2]), *map(int, sys.argv[3:]))
    with open(folder / STORE_MARKER, "rb") as marker, closing(StoreTables(folder)) as store:
        seen = None
        # A checkpoint that comes meanwhile starts another such process, which finds the lock taken and exits.
        while try_lock(marker.fileno()) and seen != (
            latest := [root.checkpoints.latest() for root in store.of_each_root()]
        ):
            seen = latest
            enforce(store, limits)


main()
