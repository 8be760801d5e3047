"""The store's format. The file N_*.sql turns format N - 1 into format N, and a new store runs all of them.

A file that has been released is never edited. Each statement ends its last line with a semicolon.
"""

from collections.abc import Iterator
from pathlib import Path

FORMAT = 9

FENCE_FUNCTION = "upgrade_rollback_hooks_to_write"
"""An SQL function that only connections of format 2 and later define. Older code shows this name in its error."""

_TABLES_OF_FORMAT_1 = (
    "meta objects checkpoints labels turns calls operations restores own_files regressions mistakes notices mail "
    "stat_cache"
)


def statements_to_migrate(old_format: int, new_format: int = FORMAT) -> Iterator[str]:
    """Yield the statements that migrate a store.

    Run them in one transaction, so that a kill leaves the store wholly in its old format.
    """
    for number in range(old_format + 1, new_format + 1):
        (file,) = Path(__file__).parent.glob(f"{number}_*.sql")
        yield from filter(str.strip, file.read_text(encoding="utf-8").split(";\n"))
    if old_format == 1:
        yield from _fence_against_format_1()
    yield f"PRAGMA user_version = {new_format}"


def _fence_against_format_1() -> Iterator[str]:
    """Yield triggers that stop code of format 1 from writing.

    That code checks the format only when it opens a store, and its service may still have this one open.

    SQLite cannot compile a write to these tables on such a connection. Later code checks in each transaction.
    """
    for table in _TABLES_OF_FORMAT_1.split():
        for write in ("insert", "update", "delete"):
            yield (
                f"CREATE TRIGGER fence_{write}_{table} BEFORE {write} ON {table} "
                f"WHEN 0 BEGIN SELECT {FENCE_FUNCTION}(); END"
            )
