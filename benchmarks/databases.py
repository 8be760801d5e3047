"""What databases add to a call that may write: Postgres at three sizes, and the working day's busy SQLite file."""

import os
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.day import dev_server
from benchmarks.measures import EMPTY_INTERPRETER, MB, Timings, judge
from benchmarks.tools import Ours, run
from rollback_hooks.workspace.background import SERVERS, copy_lock, wait_for_copies
from rollback_hooks.workspace.store import StoreTables
from tests.postgres import PostgresDatabase, running_postgres
from tests.support import PEERS

SIZES = [int(size) for size in os.environ.get("SIZES", "10 100 1000").split()]
ROUNDS = 30
SLOW_ROUNDS = 3
SECONDS_BETWEEN_CALLS = 20
BUSY_CALLS = int(os.environ.get("BUSY_CALLS", 12))
_ROWS_IN_A_MEGABYTE = 6_000


def _project(root: Path) -> Ours:
    root.mkdir()
    (root / ".gitignore").write_text(".env\ndev.*\n")
    run("git", "init", "-q", cwd=root)
    ours = Ours(root)
    ours.hook("SessionStart")
    return ours


def _call(ours: Ours, t: Timings, name: str, work=lambda: None) -> None:
    t.take(f"{name}, before", partial(ours.hook, "PreToolUse"))
    work()
    t.take(f"{name}, after", ours.hook)


def _wait_for_the_background(ours: Ours) -> None:
    time.sleep(0.5)
    with copy_lock(ours.folder, SERVERS, 120):
        wait_for_copies(ours.folder)


def _postgres(scratch: Path, database: PostgresDatabase, megabytes: int) -> None:
    t, plain, ours = Timings(), _project(scratch / f"plain-{megabytes}"), _project(scratch / f"postgres-{megabytes}")
    database.run(
        "CREATE TABLE t AS SELECT n, md5(n::text) AS a, repeat(md5(n || 'b'), 3) AS b "
        f"FROM generate_series(1, {megabytes * _ROWS_IN_A_MEGABYTE}) n"
    )
    database.run("VACUUM ANALYZE")
    (ours.root / ".env").write_text(f"DATABASE_URL={database.url}\n")
    change_a_row = partial(database.run, "UPDATE t SET a = random() WHERE ctid = (SELECT ctid FROM t LIMIT 1)")
    ours.cli("checkpoint")
    ours.hook("UserPromptSubmit")
    t.take("the first copy, in the background", partial(_wait_for_the_background, ours))
    for _ in range(ROUNDS):
        _call(plain, t, "no database")
        _call(ours, t, "unchanged")
    size = ours.used_size()
    for _ in range(SLOW_ROUNDS):
        _call(ours, t, "changed by the call", change_a_row)
        _wait_for_the_background(ours)
    growth = (ours.used_size() - size) / SLOW_ROUNDS
    for _ in range(SLOW_ROUNDS):
        change_a_row()
        _call(ours, t, "changed just before it")
        t.take("pg_dump", partial(subprocess.run, [PEERS / "pg_dump", "-f", os.devnull, database.url], check=True))
        ours.hook("PreToolUse")
        database.run("DELETE FROM t WHERE n = 7")
        ours.hook()
        _wait_for_the_background(ours)
        t.take("undo --call", partial(ours.cli, "undo", "--call", "--yes", "--no-fault"))
    with closing(StoreTables(ours.folder)) as store:
        dump = max(store.objects.size_of(row.copy or b"") for row in store.databases.all())
    on_disk = database.value("SELECT pg_table_size('t')")
    print(f"\nPostgres, a table of {on_disk / MB:,.0f} MB, whose dump has {dump / MB:,.0f} MB")
    t.print()
    added = sum(t[f"unchanged, {when}"] - t[f"no database, {when}"] for when in ("before", "after"))
    judge("what an unchanged database adds to a call / one hook", added / t["no database, before"], "x", most=1)
    judge("what one changed row adds to the store / its dump", 100 * growth / dump, "%", most=1)


def _busy_sqlite(scratch: Path) -> None:
    t, ours = Timings(), _project(scratch / "sqlite")
    with dev_server(ours.root):
        ours.cli("checkpoint")
        marks = []
        for _ in range(BUSY_CALLS + 1):
            started = time.monotonic()
            _call(ours, t, "a program that runs for a second", partial(time.sleep, 1))
            _wait_for_the_background(ours)
            marks.append((time.monotonic(), ours.used_size()))
            t.take("floor", partial(run, "/bin/sh", "-c", EMPTY_INTERPRETER, cwd=ours.root))
            time.sleep(max(started + SECONDS_BETWEEN_CALLS - time.monotonic(), 0))
    print(f"\nSQLite, 300 MB with ten updates a second, and a program every {SECONDS_BETWEEN_CALLS} seconds")
    t.print()
    (start, small), *_, (end, large) = marks
    judge("growth of the store", (large - small) / (end - start) * 3600 / MB, " MB an hour", most=200)


def databases(scratch: Path) -> None:
    with running_postgres() as server:
        for megabytes in SIZES:
            _postgres(scratch, server.new_database(), megabytes)
    if BUSY_CALLS:
        _busy_sqlite(scratch)
