"""Keep a project's hooks, which name a path of this machine, away from git's commands."""

import os
import re
from pathlib import Path

from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import append_line, read_if_present, write_atomically
from rollback_hooks.base.system.locations import real
from rollback_hooks.base.system.paths import pattern_for


def _lists(file: Path, *options: str) -> bool:
    """Return whether `git ls-files` lists the file with these options.

    The file may be a link into a repository of dotfiles, and its folder may be gone.
    """
    target = real(file)
    folder = next(parent for parent in target.parents if parent.is_dir())
    return bool(git.ask_for_lines(folder, "ls-files", *options, "--", f":(literal){target}"))


def is_tracked(file: Path) -> bool:
    return _lists(file)


def is_exposed(file: Path) -> bool:
    """Return whether `git clean -fd` would delete the file, and `git add -A` would stage it."""
    return _lists(file, "--others", "--exclude-standard")


def _rule(workspace: Path, file: Path) -> tuple[Path, str] | None:
    """Return git's exclude file, and our lines in it. Worktrees share that file, so each has lines of its own."""
    git_folder, file = gitdir.find(workspace), real(file)
    if not git_folder or not file.is_relative_to(workspace):
        return None
    owner = f" in the worktree {Path(git_folder).name}" if gitdir.is_linked_worktree(workspace) else ""
    pattern = pattern_for(str(file.relative_to(workspace)))
    return Path(gitdir.common(git_folder), "info/exclude"), f"# Added by `rollback-hooks install`{owner}\n{pattern}"


def _in_any_line_ends(lines: str) -> bytes:
    return b"".join(re.escape(line) + rb"(?:\r?\n|\Z)" for line in os.fsencode(lines).splitlines())


def add(workspace: Path, file: Path) -> bool:
    """Add the file to git's exclude file, and return whether that changed anything."""
    if (rule := _rule(workspace, file)) and not re.search(_in_any_line_ends(rule[1]), read_if_present(rule[0]) or b""):
        append_line(*rule)
        return True
    return False


def remove(workspace: Path, file: Path) -> None:
    if (rule := _rule(workspace, file)) and (old := read_if_present(rule[0])):
        new = re.sub(_in_any_line_ends(rule[1]), b"", old)
        if new != old:
            write_atomically(rule[0], new)
