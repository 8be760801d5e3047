"""Revert what some calls staged in git's index, and keep what others have staged."""

import os
import re
from functools import cache
from pathlib import Path

from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.history.git.stored_repository import GitFolder
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Entry

_STAGE_LINE = re.compile(r"[^\0]*?\t([^\0]*)\0")


def revert_index(
    store: StoreTables, repository: GitFolder, changes: list[tuple[Entry | None, Entry | None]], now: Entry | None
) -> Entry | None:
    """Return the index without these changes, or None if it would stay the same.

    `changes` holds the index before and after each call, oldest first.
    """
    with scratch_folder() as scratch:
        copy = Path(scratch, "index")

        def write_copy(index: Entry | None) -> None:
            copy.unlink(missing_ok=True)
            if index:
                copy.write_bytes(store.objects.read(index.digest))

        @cache
        def staged_in(index: Entry | None) -> dict[str, str]:
            """Return each path's lines of `git ls-files --stage`. A path in conflict has several."""
            write_copy(index)
            lines: dict[str, str] = {}
            for found in _STAGE_LINE.finditer(repository.run_on_index(copy, "ls-files", "--stage", "-z")):
                lines[found[1]] = lines.get(found[1], "") + found[0]
            return lines

        present, wanted = staged_in(now), dict(staged_in(now))
        for was, became in ((staged_in(old), staged_in(new)) for old, new in reversed(changes)):
            for path in [path for path in was | became if was.get(path) != became.get(path) == wanted.get(path)]:
                wanted.pop(path, None)
                wanted |= {path: was[path]} if path in was else {}
        first = changes[0][0]
        if wanted == present:
            return None
        if first and wanted == staged_in(first):
            return first
        null_id = "0" * len(next(iter((present | wanted).values())).split()[1])
        paths = [path for path in present | wanted if present.get(path) != wanted.get(path)]
        updates = "".join(f"0 {null_id}\t{path}\0{wanted.get(path, '')}" for path in paths)
        write_copy(now)
        repository.run_on_index(copy, "update-index", "-z", "--index-info", given=os.fsencode(updates))
        content = copy.read_bytes()
    return Entry(now.mode if now else 0o100644, len(content), store.objects.put(content))
