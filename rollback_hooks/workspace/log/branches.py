"""What the repository's other branches have of the log, and what git needs in order to merge it."""

import os
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model import own_files
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.workspace.log.document import Document

_MOST_BRANCHES = 200


def _versions(root: Path, commits: list[str], paths: list[str]) -> set[str]:
    """Return git's object names for these files in these commits."""
    names = "".join(f"{commit}:{path}\n" for commit in commits for path in paths)
    answers = git.ask(root, "cat-file", "--batch-check=%(objectname)", given=os.fsencode(names))
    return {answer.decode() for answer in answers.splitlines() if answer.isalnum()}


def _branches(root: Path) -> list[str]:
    newest = "--sort=-committerdate", f"--count={_MOST_BRANCHES}"
    return git.ask_for_lines(root, "for-each-ref", *newest, "--format=%(objectname)", "refs/heads", "refs/remotes")


def _keys_in(root: Path, commits: list[str]) -> set[str]:
    keys: set[str] = set()
    # Git may be missing, and a committed log may be unreadable.
    with suppress(RollbackError):
        for version in _versions(root, commits, sorted(own_files.LOG_FILES)):
            document = Document(root, "", content=git.ask(root, "cat-file", "blob", version))
            keys.update(block.entry.key for block in document.blocks)
    return keys


def keys_committed_elsewhere(root: Path) -> set[str]:
    """Return the keys of the entries that another branch has, and this one lacks."""
    return _keys_in(root, _branches(root)) - _keys_in(root, ["HEAD"]) if gitdir.find(root) else set()


def is_committed_only_elsewhere(root: Path, path: str) -> bool:
    with suppress(RollbackError):
        if gitdir.find(root) and not _versions(root, ["HEAD"], [path]):
            return bool(_versions(root, _branches(root), [path]))
    return False


def lacks_merge_attribute(root: Path, log: Path) -> bool:
    answer = git.ask_for_lines(root, "check-attr", "merge", "--", str(log)) if gitdir.find(root) else []
    return any(line.endswith(": unspecified") for line in answer)


def add_merge_attribute(root: Path, log: Path) -> None:
    """Set `merge=union` for the log, so that git keeps both sides where two branches have each added an entry."""
    file = root / ".gitattributes"
    old = read_if_present(file) or b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    paths = (log_file.relative_to(root) for log_file in (log, log.with_name(own_files.ARCHIVE_NAME)))
    lines = b"".join(b"%b merge=union%b" % (bytes(path), newline) for path in paths)
    write_atomically(file, old + (newline if old and not old.endswith(b"\n") else b"") + lines)
