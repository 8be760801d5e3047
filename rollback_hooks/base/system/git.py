"""The only place that starts git."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system.ownership import hand_over_at_exit

RESCUE_REFS = "refs/rollback-hooks"
"""The prefix of the refs with which we keep commits reachable that would otherwise be lost."""

# Git sets these inside its hooks, where they would aim our commands at some other repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
)
_ALWAYS_FALSE = "ROLLBACK_HOOKS_FALSE"
"""A variable for `--config-env`, which unlike `-c` takes a key with "=" in it."""


def _command(folder: str | Path, arguments: tuple[str, ...], *variables: str) -> list[str]:
    program = shutil.which("git")
    if program is None:
        raise GitError("This needs git, which is not on the PATH. Install git, then try again.")
    unset = [word for name in _REPOSITORY_VARIABLES for word in ("-u", name)]
    fixed = ("LC_ALL=C", f"{_ALWAYS_FALSE}=false")
    return ["/usr/bin/env", *unset, *fixed, *variables, program, "-C", os.fspath(folder), *arguments]


def _failure(arguments: tuple[str, ...], output: str) -> GitError:
    command = next((word for word in arguments if word[:1] != "-" and "=" not in word), "")
    return GitError(f"git {command} failed: {' '.join(output.split()) or 'it, or one of its hooks, gave no reason'}")


def ask(folder: str | Path, *arguments: str, given: bytes = b"") -> bytes:
    """Return the output of a read-only command. Hooks use this, because they cannot wait for GitPython's import."""
    command = _command(folder, ("--no-optional-locks", "-c", "core.fsmonitor=false", *arguments), "GIT_NO_LAZY_FETCH=1")
    result = subprocess.run(command, input=given, capture_output=True, check=False)
    if result.returncode:
        raise _failure(arguments, os.fsdecode(result.stderr))
    return result.stdout


def start(folder: str | Path, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
    """Return a running, read-only command that answers on its standard output what it reads on its standard input."""
    command = _command(folder, arguments, *(f"{name}={value}" for name, value in variables.items()))
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def ask_for_lines(folder: str | Path, *arguments: str) -> list[str]:
    """Return the lines that a read-only command prints, or none if it fails, as for a missing ref or repository."""
    try:
        return os.fsdecode(ask(folder, *arguments)).splitlines()
    except GitError:
        return []


def _hand_over_git_folder_at_exit(folder: str | Path) -> None:
    from rollback_hooks.base.system import gitdir  # That module imports this one.

    is_git_folder = os.path.isfile(f"{folder}/HEAD") and not os.path.lexists(f"{folder}/.git")
    hand_over_at_exit(Path(gitdir.common(str(folder) if is_git_folder else gitdir.find(folder) or f"{folder}/.git")))


def attempt(folder: str | Path, *arguments: str, given: bytes = b"", **variables: str) -> tuple[int, bytes, str]:
    """Run a command, and return its exit code, standard output and standard error."""
    command = _command(folder, arguments, *(f"{name}={value}" for name, value in variables.items()))
    if os.path.isdir(folder):
        _hand_over_git_folder_at_exit(folder)
    # GitPython is imported late, because its import runs git twice, and raises if git is missing.
    from git.cmd import Git

    with tempfile.TemporaryFile() as stream:
        stream.write(given)
        stream.seek(0)
        # `Repo` is not used, because it keeps child processes, and expands variables in its path.
        code, output, stderr = Git().execute(
            command,
            istream=stream,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    return code, output, stderr


def run(folder: str | Path, *arguments: str, given: bytes = b"", **variables: str) -> str:
    """Return a command's output without its last newline, or raise GitError if it fails."""
    code, output, stderr = attempt(folder, *arguments, given=given, **variables)
    if code:
        raise _failure(arguments, stderr or os.fsdecode(output))
    return os.fsdecode(output).removesuffix("\n")


def repository(folder: str | Path) -> Any:
    """Return GitPython's command interface, as in `repository(folder).log(max_count=1)`.

    Each call goes through `run`. GitPython's `Repo` objects are not used: they read git's files, and so find no branch
    in a repository with reftable.
    """
    _command(folder, ())  # If git is missing, this raises a clearer error than the import would.
    from git.cmd import Git

    class Repository(Git):
        def execute(self, command: list[str]) -> str:  # type: ignore[override]
            return run(folder, *command[1:])

    return Repository()


def succeeds(folder: str | Path, *arguments: str) -> bool:
    return attempt(folder, *arguments)[0] == 0


def without_hooks(folder: str | Path, *options: str) -> tuple[str, ...]:
    """Return `options` plus the options that disable all git hooks, both hook files and those named in settings."""
    _, output, _ = attempt(folder, *options, "config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$")
    hooks = sorted({key.removesuffix(".event") for key in os.fsdecode(output).split("\0")[:-1]})
    disabled = (f"--config-env={hook}.enabled={_ALWAYS_FALSE}" for hook in hooks)
    return (*options, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *disabled)


def names(folder: str | Path, command: str, *arguments: str) -> list[str]:
    """Return the paths that a command lists."""
    return run(folder, command, "-z", *arguments).split("\0")[:-1]


def listing(paths: Iterable[str]) -> bytes:
    """Return the paths as NUL-terminated bytes for standard input, which has no size limit as arguments do."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def find_commit(folder: str | Path, name: str) -> str | None:
    if "\0" in name:
        return None
    code, output, _ = attempt(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return None if code else output.decode().strip()


def commit_only(folder: str | Path, message: str, *paths: str) -> None:
    """Commit these paths if they have changed. Whatever else is staged stays staged."""
    literal = [f":(literal){path}" for path in paths]
    repository(folder).add("--", literal, force=True)
    if not succeeds(folder, "diff", "--cached", "--quiet", "--", *literal):
        commit(folder, message, "--only", "--", *literal)


def commit(folder: str | Path, message: str, *arguments: str) -> None:
    run(folder, "commit", "--quiet", "--file=-", *arguments, given=os.fsencode(message), **_identity(folder))


def commit_index(folder: str | Path, message: str) -> str:
    """Commit what is staged without moving any branch, and return the commit's hash."""
    options, head = without_hooks(folder), find_commit(folder, "HEAD")
    tree, parent = run(folder, *options, "write-tree"), ("-p", head) if head else ()
    return run(folder, "commit-tree", "--no-gpg-sign", *parent, tree, given=os.fsencode(message), **_identity(folder))


def _identity(folder: str | Path) -> dict[str, str]:
    """Return the variables that give git our identity if it has none, as is common on an agent's machine."""
    if succeeds(folder, "var", "GIT_COMMITTER_IDENT"):
        return {}
    ours = {"NAME": "rollback-hooks", "EMAIL": "rollback-hooks@localhost"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in ours.items()}
