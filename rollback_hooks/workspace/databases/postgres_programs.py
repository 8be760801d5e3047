"""Run pg_dump and psql: the server's own, a container's, or those on the PATH."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from shutil import which
from typing import IO

from rollback_hooks.base.errors import describe
from rollback_hooks.base.strings import shorten
from rollback_hooks.workspace.databases.engine import DatabaseError

_VARIABLES = {"application_name": "PGAPPNAME"}
_PSQL = ("--no-psqlrc", "--quiet", "--no-align", "--tuples-only")
_PIECE = 1 << 20
"""With a pipe of this size, pg_dump goes on while its output is being stored."""
_DONE = b"rollback-hooks: done"
_LOCK_TIMEOUT = "20s"
_SECONDS_FOR_BLOCKERS = 2
_WITH_A_CONTAINER = "If the server runs in a container, run `rollback-hooks databases add URL --container NAME`"


class Programs:
    def __init__(self, parameters: Mapping[str, str], folder: Path | None, container: str) -> None:
        self._folder = folder
        self._container = container
        if container:
            kept = ("user", "password", "application_name")
            parameters = {"host": "127.0.0.1"} | {key: value for key, value in parameters.items() if key in kept}
        # Another user can read a process's arguments, but not its environment.
        self._variables = {_VARIABLES.get(key, f"PG{key.upper()}"): value for key, value in parameters.items() if value}

    @contextmanager
    def _running(self, database: str, program: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        """Yield the process, and raise DatabaseError with its first complaint if it fails."""
        variables = self._variables | {"PGDATABASE": database}
        inherited = {name: value for name, value in os.environ.items() if name[:2] != "PG" or name == "PGPASSFILE"}
        command = [str(self._folder / program) if self._folder else program]
        if self._container:
            runtime = "podman" if which("podman") and not which("docker") else "docker"
            command = [runtime, "exec", "-i", *(f"--env={name}" for name in variables), self._container, program]
        with tempfile.TemporaryFile() as complaints:
            try:
                process = subprocess.Popen(
                    [*command, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    env=inherited | variables,
                    cwd="/",
                    pipesize=_PIECE,
                )
            except OSError as error:
                advice = "" if self._container else f". Install Postgres's client programs. {_WITH_A_CONTAINER}"
                raise DatabaseError(f"{program} cannot be run ({describe(error)}){advice}") from None
            try:
                with suppress(BrokenPipeError), process:
                    try:
                        yield process
                    except BrokenPipeError:
                        raise
                    except BaseException:
                        process.kill()
                        raise
            finally:
                process.wait()
            if process.returncode:
                raise DatabaseError(f"{program} failed: {_first_complaint(complaints)}")

    def output_of(self, database: str, program: str, *arguments: str) -> Iterator[bytes]:
        with self._running(database, program, *arguments) as process:
            while process.stdout and (piece := process.stdout.read(_PIECE // 4)):
                yield piece

    def _text_of(self, program: str, *arguments: str) -> str:
        return b"".join(self.output_of("postgres", program, *arguments)).decode(errors="replace")

    def check(self, server_version: int) -> None:
        found = re.search(r"\d+", self._text_of("pg_dump", "--version"))
        if found and int(found[0]) < server_version:
            raise DatabaseError(
                f"pg_dump {found[0]} is older than its server. Put version {server_version} on the PATH. "
                + _WITH_A_CONTAINER
            )

    @cached_property
    def takes_a_restrict_key(self) -> bool:
        return "--restrict-key" in self._text_of("pg_dump", "--help")

    def run_script(self, database: str, script: bytes) -> None:
        with self._running(database, "psql", "--no-password", *_PSQL, "--set=ON_ERROR_STOP=1") as process:
            process.communicate(script)

    @contextmanager
    def transaction(self, database: str, while_waiting: Callable[[], None]) -> Iterator["Psql"]:
        """Yield psql inside a transaction, which is committed only if the block ends without an error.

        `while_waiting` is called from another thread every two seconds, to deal with whatever holds a lock.
        """
        has_ended = threading.Event()

        def keep_calling() -> None:
            while not has_ended.wait(_SECONDS_FOR_BLOCKERS):
                while_waiting()

        (watcher := threading.Thread(target=keep_calling, daemon=True)).start()
        try:
            with self._running(database, "psql", "--no-password", *_PSQL, "--set=ON_ERROR_STOP=1") as process:
                psql = Psql(process)
                psql.run(f"BEGIN; SET lock_timeout = '{_LOCK_TIMEOUT}'; SET client_min_messages = error;")
                yield psql
                psql.run("COMMIT;")
        finally:
            has_ended.set()
            watcher.join()


class Psql:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._input, self._output = process.stdin, process.stdout

    def run(self, statements: str) -> None:
        """Run the statements, and return once they are done. If psql has stopped, raise BrokenPipeError."""
        self._input.write(b"%b\nSELECT '%b';\n" % (statements.encode(), _DONE))
        self._input.flush()
        if _DONE + b"\n" not in self._output:
            raise BrokenPipeError

    def feed(self, script: Iterable[bytes]) -> None:
        """Run a script whose output is dropped, since nobody reads that while it is written."""
        self._input.write(b"\\o /dev/null\n")
        self._input.writelines(script)
        self._input.write(b"\n\\o\n")


def _first_complaint(complaints: IO[bytes]) -> str:
    complaints.seek(0)
    lines = complaints.read(1 << 16).decode(errors="replace").splitlines() or ["it was stopped"]
    line = next((line for line in lines if re.search("(?i)error|fatal", line)), lines[0])
    return shorten(re.split(r"(?i)(?:error|fatal): +", line)[-1], 200)
