"""What git knows about a workspace's files: which it tracks, and what it ignores beyond .gitignore."""

import bisect
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base import git, gitdir
from rollback_hooks.base.errors import GitError
from rollback_hooks.base.files import read_if_present, stamp
from rollback_hooks.base.paths import join

_EXCLUDES_SETTING = re.compile(rb'^\s*excludesfile\s*=\s*"?([^"#;\r\n]+)', re.IGNORECASE | re.MULTILINE)


def read_rules(path: str | Path) -> bytes:
    """An ignore file's content. Git passes over one that it cannot read, and so do we."""
    with suppress(OSError):
        return read_if_present(path) or b""
    return b""


def _user_excludes() -> Path:
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    settings = read_rules(config_home / "git/config") + b"\n" + read_rules(Path.home() / ".gitconfig")
    named = _EXCLUDES_SETTING.findall(settings)
    return Path(os.path.expanduser(os.fsdecode(named[-1].strip()))) if named else config_home / "git/ignore"


@dataclass(slots=True)
class _Repository:
    git_folder: str | None
    exclude_files: list[str]
    excludes: bytes
    exclude_stamps: list[str]
    index_stamp: str
    answers: dict[str, bool] = field(default_factory=dict)
    earlier_answers: dict[str, bool] = field(default_factory=dict)
    tracked: list[bytes] | None = None


class Repositories:
    """The root and each nested repository. Git is started only for a question that is new to its index."""

    def __init__(self, root: Path, saved: str | None) -> None:
        self._root = root
        self._known: dict[str, _Repository] = {}
        self._saved: dict[str, tuple[str, dict[str, bool]]] = json.loads(saved or "{}")
        self._user_excludes = str(_user_excludes())

    def dump(self) -> str:
        return json.dumps({top: (each.index_stamp, each.answers) for top, each in self._known.items()})

    def enter(self, top: str) -> bytes:
        """Take note of a top level, and return the ignore rules that hold there before any .gitignore."""
        git_folder = gitdir.find(self._root / top)
        files = [self._user_excludes, *([f"{gitdir.common(git_folder)}/info/exclude"] if git_folder else [])]
        stamps = list(map(stamp, files))
        fresh = _Repository(git_folder, files, b"\n".join(map(read_rules, files)), stamps, _index_stamp(git_folder))
        if previous := self._known.get(top):
            self._saved[top] = previous.index_stamp, previous.answers
        index_stamp, answers = self._saved.pop(top, ("", {}))
        fresh.earlier_answers = answers if index_stamp == fresh.index_stamp else {}
        self._known[top] = fresh
        return fresh.excludes

    def leave(self, top: str) -> None:
        self._known.pop(top, None)

    def excludes(self) -> dict[str, str]:
        return {top: os.fsdecode(each.excludes) for top, each in self._known.items()}

    def tracks(self, top: str, path: str) -> bool:
        """Whether the repository at `top` tracks this file, or anything in this folder."""
        repository = self._known[top]
        answer = repository.answers.get(path, repository.earlier_answers.get(path))
        if answer is None:
            answer = self._look_up(top, repository, path)
        repository.answers[path] = answer
        return answer

    def _look_up(self, top: str, repository: _Repository, path: str) -> bool:
        if repository.tracked is None:
            repository.tracked = []
            if repository.index_stamp:
                with suppress(GitError):  # Without a working git, nothing is known to be tracked.
                    repository.tracked = git.ask(self._root / top, "ls-files", "-z").split(b"\0")[:-1]
        wanted = os.fsencode(path[len(top) + 1 :] if top else path)
        tracked = repository.tracked
        exact, below = bisect.bisect_left(tracked, wanted), bisect.bisect_left(tracked, wanted + b"/")
        return tracked[exact : exact + 1] == [wanted] or (
            below < len(tracked) and tracked[below].startswith(wanted + b"/")
        )

    def changed_paths(self) -> set[str]:
        """The paths that need another look because a repository changed its mind about them."""
        changed = set()
        for top, repository in self._known.items():
            if repository.exclude_stamps != list(map(stamp, repository.exclude_files)):
                changed.add(join(top, ".gitignore"))
            elif repository.index_stamp != (index_stamp := _index_stamp(repository.git_folder)):
                asked = repository.answers
                repository.index_stamp, repository.tracked = index_stamp, None
                repository.answers, repository.earlier_answers = {}, {}
                changed.update(path for path, answer in asked.items() if self.tracks(top, path) != answer)
        return changed


def _index_stamp(git_folder: str | None) -> str:
    return stamp(f"{git_folder}/index") if git_folder else ""
