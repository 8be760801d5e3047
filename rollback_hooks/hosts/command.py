"""The command that a host runs for each event."""

import sys

from rollback_hooks.base import locations
from rollback_hooks.host import Site

# `python missing.py` exits 2, which blocks the agent's tool. Whatever is missing here, the exit code is 1.
_BOOTSTRAP = """import sys;sys.path.insert(0,sys.argv.pop(1))
try:from rollback_shim import main
except ImportError:import os;os.execv(sys.executable,[sys.executable,'-EPm','rollback_hooks','hook',*sys.argv[1:]])
main()"""


def hook_command(host: str, site: Site) -> list[str]:
    store = ["--store", str(site.store)] if site.store else []
    return [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, str(locations.shipped("adapters")), host, *store]
