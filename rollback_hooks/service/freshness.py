"""Whether a service still runs on the code, the settings and the store that it started with."""

import os
import sysconfig
from contextlib import suppress
from pathlib import Path

from rollback_hooks import config
from rollback_hooks.base.files import stamp
from rollback_hooks.store.database import FILE_NAME

_PACKAGE = Path(__file__).parent.parent


class Freshness:
    def __init__(self, root: Path) -> None:
        # Installing or removing any package, ours or a plugin, touches the folder of all of them.
        self._often = [*map(str, config.settings_files(root)), sysconfig.get_path("purelib"), __file__]
        self._seldom = list(map(str, _PACKAGE.rglob("*.py")))
        self._stamps = {path: stamp(path) for path in self._often + self._seldom}
        self._database: tuple[Path, int] | None = None

    def watch_store(self, folder: Path) -> None:
        """An open database goes on taking writes after it has been deleted, and they would be lost."""
        self._database = folder / FILE_NAME, (folder / FILE_NAME).stat().st_ino

    def holds(self, *, thoroughly: bool = False) -> bool:
        paths = self._often + self._seldom if thoroughly else self._often
        if any(stamp(path) != self._stamps[path] for path in paths):
            return False
        with suppress(OSError):
            return self._database is None or os.stat(self._database[0]).st_ino == self._database[1]
        return False
