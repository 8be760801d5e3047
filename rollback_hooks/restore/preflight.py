"""Check a whole plan before its first write."""

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.strings import printable
from rollback_hooks.store.objects import Objects
from rollback_hooks.store.trees import Delta, Entry, check_entry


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
