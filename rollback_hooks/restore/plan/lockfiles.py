"""Installed packages are in no checkpoint, so a restored lockfile needs a command before the project runs again."""

import shlex
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home, split
from rollback_hooks.restore.advice import is_current_folder
from rollback_hooks.workspace.store.trees import Delta

_INSTALL_COMMANDS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install",
    "bun.lock*": "bun install --frozen-lockfile",
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "pipenv sync",
    "requirements*.txt": "pip install -r {name}",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "mix.lock": "mix deps.get",
    "Podfile.lock": "pod install",
}
"""Cargo and Go are not listed, because their next build follows the lockfile by itself."""
_MANIFESTS = ("package.json", "pyproject.toml", "Pipfile", "Gemfile", "composer.json")
_MOST_LOCKFILES = 3


def written_by_a_package_manager(paths: Collection[str]) -> set[str]:
    """Return the lockfiles among these changed paths, and the manifests that have changed beside them."""
    lockfiles = {path for path in paths if any(fnmatchcase(split(path)[1], known) for known in _INSTALL_COMMANDS)}
    folders = {split(path)[0] for path in lockfiles}
    return lockfiles | {path for path in paths if split(path)[0] in folders and split(path)[1] in _MANIFESTS}


def advice_on_lockfiles(root: Path, deltas: list[Delta]) -> list[str]:
    """Return a note for each lockfile that these deltas write, with the command that installs from it."""
    notes = []
    for path, _, new in deltas:
        folder, name = split(path)
        command = next((command for known, command in _INSTALL_COMMANDS.items() if fnmatchcase(name, known)), None)
        if command and new and new.is_file:
            notes.append(
                f"The installed packages may not fit {abbreviate_home(f'/{path}') if root == LOOSE else path} "
                f"any more. To install from it, run: {_go_to(root / folder)}{command.format(name=shlex.quote(name))}"
            )
    return notes[:_MOST_LOCKFILES]


def _go_to(folder: Path) -> str:
    return "" if is_current_folder(folder) else f"cd {shlex.quote(str(folder))} && "
