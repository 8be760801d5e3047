"""What git knows about a workspace's files: which it tracks, and what it ignores beyond .gitignore."""

import bisect
import codecs
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import read_if_present, stamp
from rollback_hooks.base.system.folding import fold
from rollback_hooks.base.system.paths import join
from rollback_hooks.base.system.spelling import ignores_case


class TrackedPaths:
    """The paths that git tracks, relative to the top level. The constructor runs git, and may raise GitError."""

    def __init__(self, top: Path) -> None:
        self._paths = self._keys = git.ask(top, "ls-files", "-z").split(b"\0")[:-1]
        # On such a disk git's index keeps a name's first spelling, and has it in composed form.
        self._ignores_case = ignores_case(top)
        if self._ignores_case:
            pairs = sorted((self._key(os.fsdecode(path)), path) for path in self._paths)
            self._keys, self._paths = [key for key, _ in pairs], [path for _, path in pairs]

    def _key(self, path: str) -> bytes:
        return os.fsencode(fold(path) if self._ignores_case else path)

    def has(self, path: str) -> bool:
        """Return whether this file is tracked, or anything in this folder."""
        at = bisect.bisect_left(self._keys, key := self._key(path))
        return self._keys[at : at + 1] == [key] or bool(self.below(path))

    def below(self, folder: str) -> list[bytes]:
        key = self._key(folder)
        # "0" is the character after "/".
        return self._paths[bisect.bisect_left(self._keys, key + b"/") : bisect.bisect_left(self._keys, key + b"0")]


@dataclass(frozen=True, slots=True)
class IgnoreSettings:
    excludes: bytes
    """The rules that hold in a top level before any .gitignore."""
    ignore_case: bool
    stamps: dict[str, str] = field(compare=False)
    """The stamps of the files that these settings came from."""

    def may_have_changed(self) -> bool:
        return any(stamp(path) != seen for path, seen in self.stamps.items())


def read_rules(path: str | Path) -> bytes:
    """Return an ignore file's content. Git skips one that it cannot read, and so do we."""
    with suppress(OSError):
        return (read_if_present(path) or b"").removeprefix(codecs.BOM_UTF8)
    return b""


def read_ignore_settings(top: Path) -> IgnoreSettings:
    """Return a top level's ignore settings. Where git is missing or cannot read its config, its defaults hold."""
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


SAVED_AS = "tracked_paths"
"""The store's key for the answers. Those under the key "tracked" may have come from a git that refused to answer."""


@dataclass(slots=True)
class _TopLevel:
    git_folder: str | None
    settings: IgnoreSettings
    index_stamp: str
    answers: dict[str, bool] = field(default_factory=dict)
    earlier_answers: dict[str, bool] = field(default_factory=dict)
    tracked: TrackedPaths | None = None
    refusal: str | None = None
    """What git said instead of listing the tracked paths."""


class Repositories:
    """The root and each nested repository. Git's answers about tracked paths are cached until its index changes."""

    def __init__(self, root: Path, saved: str | None) -> None:
        self._root = root
        self._known: dict[str, _TopLevel] = {}
        self._saved: dict[str, tuple[str, dict[str, bool]]] = json.loads(saved or "{}")

    def dump(self) -> str:
        return json.dumps(
            {top: (repository.index_stamp, repository.answers) for top, repository in self._known.items()}
        )

    def enter(self, top: str) -> IgnoreSettings:
        """Register a top level, and return its ignore settings."""
        git_folder = gitdir.find(self._root / top)
        fresh = _TopLevel(git_folder, read_ignore_settings(self._root / top), _index_stamp(git_folder))
        if previous := self._known.get(top):
            self._saved[top] = previous.index_stamp, previous.answers
        index_stamp, answers = self._saved.pop(top, ("", {}))
        fresh.earlier_answers = answers if index_stamp == fresh.index_stamp else {}
        self._known[top] = fresh
        return fresh.settings

    def leave(self, top: str) -> None:
        self._known.pop(top, None)

    def excludes(self) -> dict[str, str]:
        return {top: os.fsdecode(repository.settings.excludes) for top, repository in self._known.items()}

    def tops_that_ignore_case(self) -> list[str]:
        return sorted(top for top, repository in self._known.items() if repository.settings.ignore_case)

    def warnings(self) -> list[str]:
        return [
            f"Git will not say which files it tracks in {self._root / top}, so build output and dependencies are "
            f"captured too, within [capture] max_ignored_size. Mend the cause: {shorten(repository.refusal, 400)}"
            for top, repository in self._known.items()
            if repository.refusal
        ]

    def tracks(self, top: str, path: str) -> bool | None:
        """Return whether the repository at `top` tracks this file or anything in this folder, or None if git fails."""
        repository = self._known[top]
        answer = repository.answers.get(path, repository.earlier_answers.get(path))
        if answer is None:
            answer = self._look_up(top, repository, path)
        if answer is not None:
            repository.answers[path] = answer
        return answer

    def _look_up(self, top: str, repository: _TopLevel, path: str) -> bool | None:
        if not repository.index_stamp:
            return False
        if repository.tracked is None and repository.refusal is None:
            try:
                repository.tracked = TrackedPaths(self._root / top)
            except GitError as error:
                repository.refusal = str(error)
        return repository.tracked.has(path[len(top) + 1 :] if top else path) if repository.tracked else None

    def changed_paths(self) -> set[str]:
        """Return the paths that need another look, because a repository's index or ignore rules have changed."""
        changed = set()
        for top, repository in self._known.items():
            judges_anew = False
            if repository.settings.may_have_changed():
                settings = read_ignore_settings(self._root / top)
                judges_anew = settings != repository.settings or repository.refusal is not None
                repository.settings = settings
            index_stamp = _index_stamp(repository.git_folder)
            if judges_anew or (repository.refusal and index_stamp != repository.index_stamp):
                changed.add(join(top, ".gitignore"))
            elif index_stamp != repository.index_stamp:
                asked = repository.answers
                repository.index_stamp, repository.tracked = index_stamp, None
                repository.answers, repository.earlier_answers = {}, {}
                changed.update(path for path, answer in asked.items() if self.tracks(top, path) != answer)
        return changed


def _index_stamp(git_folder: str | None) -> str:
    return stamp(f"{git_folder}/index") if git_folder else ""
