"""Check that a change to a skill comes with a higher VERSION and an entry in its CHANGELOG.md."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import git
from rollback_hooks.base.system.files import read_text

_WATCHED = ("SKILL.md", "README.md", "references", "scripts")
_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})")


@dataclass(frozen=True, slots=True)
class ReleaseCheck:
    ok: bool
    version: str
    base: str | None
    changed: list[str]
    problems: list[str]


def check(folder: Path, base: str | None) -> ReleaseCheck:
    if not git.succeeds(folder, "rev-parse", "--show-toplevel"):
        raise NotFoundError(f"{folder} is not in a git repository, so there is nothing to compare it with.")
    version, changelog = (
        read_text(path) if path.is_file() else "" for path in (folder / "VERSION", folder / "CHANGELOG.md")
    )
    version, problems = version.strip(), []
    if not (folder / "VERSION").is_file():
        problems.append(
            f"{folder / 'VERSION'} is missing. Make it, with a version such as 1.0.0, or name the skill with --path."
        )
    elif not _VERSION.fullmatch(version):
        problems.append("VERSION must hold one version, as in 1.4.0.")
    elif not _has_entry(changelog, version):
        problems.append(f"CHANGELOG.md needs a heading `## [{version}] - YYYY-MM-DD`.")
    base = base or _usual_base(folder)
    fork = _fork_point(folder, base) if base else None
    changed = _changed(folder, fork, *_WATCHED) if fork else []
    if fork and changed:
        if missing := sorted({"VERSION", "CHANGELOG.md"} - {*_changed(folder, fork, "VERSION", "CHANGELOG.md")}):
            problems.append(f"{summarize_names(changed)} changed since {base}, but {' and '.join(missing)} did not.")
        old = git.attempt(folder, "show", f"{base}:./VERSION")[1].decode(errors="replace")
        if "VERSION" not in missing and _numbers(version) <= _numbers(old):
            problems.append(f"VERSION must rise above {'.'.join(map(str, _numbers(old)))}, which {base} has.")
    return ReleaseCheck(not problems, version, base, changed, problems)


def _has_entry(changelog: str, version: str) -> bool:
    found = re.search(rf"^## \[{re.escape(version)}\] - (\d{{4}}-\d\d-\d\d)\s*$", changelog, re.MULTILINE)
    with suppress(ValueError):
        return bool(found and datetime.date.fromisoformat(found[1]))
    return False


def _numbers(text: str) -> list[int]:
    found = _VERSION.search(text)
    return list(map(int, found.groups())) if found else []


def _usual_base(folder: Path) -> str | None:
    """Return the commit to compare with when none is given.

    On main itself, comparing with main would pass whatever has been committed.
    """
    head = git.find_commit(folder, "HEAD")
    if head and git.find_commit(folder, "origin/main"):
        return "origin/main"
    if head and git.find_commit(folder, "main") not in (None, head):
        return "main"
    released = git.repository(folder).log("--", "VERSION", max_count=1, format="%h") if head else ""
    if not released or _changed(folder, released, *_WATCHED):
        return released or None
    return f"{released}~1" if git.find_commit(folder, f"{released}~1") else None


def _fork_point(folder: Path, base: str) -> str:
    commit = git.find_commit(folder, base)
    if commit is None:
        raise NotFoundError(f"There is no commit {base!r} to compare with. Name another base.")
    return git.attempt(folder, "merge-base", commit, "HEAD")[1].decode().strip() or commit


def _changed(folder: Path, since: str, *paths: str) -> list[str]:
    """Return the files among `paths` that have changed since that commit, whether committed or not."""
    tracked = git.names(folder, "diff", "--name-only", "--relative", "--no-renames", since, "--", *paths)
    return sorted({*tracked, *git.names(folder, "ls-files", "--others", "--exclude-standard", "--", *paths)})
