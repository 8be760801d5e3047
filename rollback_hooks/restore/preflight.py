"""Check a whole plan before its first write."""

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.strings import printable
from rollback_hooks.store.objects import Objects
from rollback_hooks.store.trees import Delta, Entry

_LONGEST_LINK = 4095


def preflight(objects: Objects, deltas: list[Delta]) -> None:
    """What is replaced is checked like what replaces it: a damaged safety copy would be a loss."""
    checked: set[Entry] = set()
    for path, old, new in deltas:
        try:
            if ".git" in path.split("/"):
                raise PreflightError("unsafe-path", "it lies in git's own folder")
            for entry in (old, new):
                if entry and entry not in checked:
                    check_entry(objects, entry)
                    checked.add(entry)
        except PreflightError as error:
            raise PreflightError(error.code, f"{printable(path)}: {error.detail}") from None


def check_entry(objects: Objects, entry: Entry) -> None:
    if entry.is_link:
        target = objects.read(entry.digest) if entry.size <= _LONGEST_LINK else b""
        if not target or b"\0" in target or len(target) > _LONGEST_LINK:
            raise PreflightError("invalid-symlink", "no link can have the stored target")
    elif entry.is_file:
        objects.check(entry.digest)
    elif not entry.is_folder:
        raise PreflightError("unsafe-path", "it is stored as neither a file, a link nor a folder")
