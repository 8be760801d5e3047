"""The files in the home folder that people would miss. Each is a glob, and a folder stands for all that is in it."""

import os
from collections.abc import Iterable
from functools import lru_cache
from glob import escape
from pathlib import Path
from typing import Literal, NamedTuple

from rollback_hooks.base.model.config import Config


class HomeFiles(NamedTuple):
    pattern: str
    how: Literal["save", "watch"]
    is_rewritten: bool = False
    """Whether its own program often writes it, so that only its destruction counts."""


_SETTINGS = """.profile .bashrc .bash_profile .bash_login .bash_aliases .bash_logout .zshrc .zshenv .zprofile .zlogin
.aliases .inputrc .config/fish/config.fish .config/fish/conf.d .config/fish/functions .gitconfig .gitignore_global
.gitignore .config/git/config .config/git/ignore .config/git/attributes .vimrc .tmux.conf"""
_KEYS = """.ssh .aws/credentials .gnupg/private-keys-v1.d .netrc .pgpass .pypirc .password-store
.cargo/credentials.toml .gem/credentials"""
_TOKENS = """.ssh/known_hosts* .ssh/config .aws/config .git-credentials .config/git/credentials .npmrc .kube/config
.docker/config.json .config/gh/hosts.yml .config/gcloud/*.json .config/gcloud/credentials.db"""
_NEVER_COPIED = ".aws .gnupg .kube .azure .config/gcloud .local/share/keyrings Library/Keychains"
"""The folders that hold more secrets than the ones that are looked at."""


def inside(folder: Path, names: str, how: Literal["save", "watch"], *, is_rewritten: bool = False) -> list[HomeFiles]:
    """Return the entries for some globs in a folder, which are separated by spaces."""
    return list(_inside(str(folder), names, how, is_rewritten))


@lru_cache(256)
def _inside(folder: str, names: str, how: Literal["save", "watch"], is_rewritten: bool) -> list[HomeFiles]:
    return [HomeFiles(os.path.normpath(f"{escape(folder)}/{name}"), how, is_rewritten) for name in names.split()]


def all_home_files(settings: Config, of_agents: Iterable[HomeFiles]) -> list[HomeFiles]:
    """Return the whole list. Where two entries cover one file, the later one decides."""
    home = Path.home()
    return [
        *inside(home, _SETTINGS, "save"),
        *of_agents,
        *(HomeFiles(os.path.join(home, os.path.expanduser(pattern)), "save") for pattern in settings.home.save),
        *inside(home, _KEYS, "watch"),
        *inside(home, _TOKENS, "watch", is_rewritten=True),
        *(HomeFiles(os.path.join(home, os.path.expanduser(pattern)), "watch") for pattern in settings.home.watch),
    ]


def secret_patterns(files: Iterable[HomeFiles]) -> list[str]:
    """Return the globs of what must not be copied unasked, since a host may forbid its agent to read it."""
    return [entry.pattern for entry in (*files, *inside(Path.home(), _NEVER_COPIED, "watch")) if entry.how == "watch"]
