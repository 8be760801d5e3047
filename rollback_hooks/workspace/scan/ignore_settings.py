"""What git's config says about ignoring files. Git is asked, since a setting can come by many routes."""

import codecs
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import read_if_present, stamp


@dataclass(frozen=True, slots=True)
class IgnoreSettings:
    excludes: bytes
    """The rules that hold in a top level before any .gitignore."""
    ignore_case: bool
    stamps: dict[str, str] = field(compare=False)
    """Of the files that all this came from."""

    def may_have_changed(self) -> bool:
        return any(stamp(path) != seen for path, seen in self.stamps.items())


def read_rules(path: str | Path) -> bytes:
    """An ignore file's content. Git passes over one that it cannot read, and so do we."""
    with suppress(OSError):
        return (read_if_present(path) or b"").removeprefix(codecs.BOM_UTF8)
    return b""


def read_ignore_settings(top: Path) -> IgnoreSettings:
    """Where git is missing or cannot read its config, its defaults hold."""
    git_folder = gitdir.find(top)
    # Naming the folder makes git read its config whoever owns it. Reading a config runs nothing.
    where = [f"--git-dir={git_folder}"] if git_folder else []

    def ask(*arguments: str) -> list[str]:
        return os.fsdecode(git.ask(top, *where, "config", "-z", *arguments)).split("\0")[:-1]

    excludes_file = os.path.join(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    ignore_case, origins = False, []
    with suppress(GitError):
        listed = ask("--list", "--name-only", "--show-origin")
        origins = [origin.removeprefix("file:") for origin in listed[::2] if origin.startswith("file:")]
        if "core.excludesfile" in listed[1::2]:
            (excludes_file,) = ask("--type=path", "--get", "core.excludesfile")
        if "core.ignorecase" in listed[1::2]:
            ignore_case = ask("--type=bool", "--get", "core.ignorecase") == ["true"]
    rule_files = [os.path.join(top, excludes_file)]
    if git_folder:
        rule_files.append(f"{gitdir.common(git_folder)}/info/exclude")
    stamps = {path: stamp(path) for path in (*rule_files, *(os.path.join(top, origin) for origin in set(origins)))}
    return IgnoreSettings(b"\n".join(map(read_rules, rule_files)), ignore_case, stamps)
