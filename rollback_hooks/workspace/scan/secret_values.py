"""The secret values in a project's files, on disk and in every stored state."""

import json
import os
import re
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.masking import Masker, secrets_by_form
from rollback_hooks.base.system.own_descriptors import read_start
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.rebuildable import REBUILT_FOLDERS, environment_in
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Entry, decode, mode_of

LARGEST_FILE = 1 << 16
_MOST_FOLDERS_ON_DISK = 1000
_MOST_SETTINGS_FILES = 200

_SETTINGS_ENDINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".json", ".properties", ".tfvars")
_OTHER_SECRET_FILES = (".envrc", ".npmrc", ".dev.vars", ".my.cnf")
_SETTING = r"""(?x) (?<![\w.-]) (?P<name>[\w.-]{1,80}) ["']? [ \t]* (?:=|:(?!//)) [ \t]*
    (?: (?P<quote>["'`]) (?P<quoted>(?s:\\.|(?!(?P=quote)).)*) (?P=quote) | (?P<bare>[^\s{\[].*) )"""
_WITHOUT_A_NAME = r"(?m)\bpassword[ \t]+([^\s=:]\S*)(?:$|[ \t]+(?:login|machine)\b)|^[^\s:]+:(?:\d+|\*):\S*?:\S*?:(.+)"
_PUBLIC_NAME = r"(?i)(?:.*[_.-])?(?:user|username|name|db|database)"


def masker_for(root: Path | None, stores: list[StoreTables]) -> Masker:
    """Return a masker that knows the secret files below `root`, and all versions of those in the stores."""
    values = set(_values_on_disk(root) if root else ())
    for store in stores:
        # A damaged store must not keep an entry from being written.
        with suppress(RollbackError):
            values.update(_values_in_history(store))
    masker = Masker(values)
    for store in stores:
        # A checkpoint's id repeats its label, in a spelling that no value matches.
        with suppress(RollbackError):
            labelled = (row for row in store.checkpoints.of_all_roots() if row.label)
            values.update(row.id[10:-5] for row in labelled if masker.mask(row.label or "") != row.label)
    return Masker(values)


def values_in(content: bytes, *, is_a_secret_file: bool = True) -> set[str]:
    """Return the secrets in a file of settings. In a secret file, a generated value counts under any name."""
    text = content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n")
    found, public = set(secrets_by_form(text)), set(re.findall(r"://(\w+):[^\s/]+@", text))
    for setting in re.finditer(_SETTING, text):
        name, value = setting["name"], (setting["quoted"] or re.split(r"\s#", setting["bare"] or "")[0]).strip()
        is_a_word = re.fullmatch(r"[A-Za-z]{,11}", value)
        if secrets.names_a_secret(name) or (is_a_secret_file and secrets.may_name_a_secret(name) and not is_a_word):
            found |= {value, re.sub(r"\\(\W)", r"\1", value)}
        elif is_a_secret_file and secrets.looks_generated(value) and not re.search(r"\s|://", value):
            found.add(value)
        elif re.fullmatch(_PUBLIC_NAME, name):
            public.add(value)
    if is_a_secret_file:
        found.update(netrc or pgpass for netrc, pgpass in re.findall(_WITHOUT_A_NAME, text))
        found.update(filter(secrets.looks_generated, re.findall(r"(?<![\w+-])[\w+-]{8,}+(?!=[^=\s])", text)))
    # A password that is also the user's name, as is usual in development, would mask that name everywhere.
    return {form for value in found for form in (value, unquote(value), normalize("NFC", value))} - public


def _is_a_secret_file(name: str) -> bool:
    return secrets.is_named_like_a_secret(name) or name in _OTHER_SECRET_FILES


def _values_on_disk(root: Path) -> Iterator[str]:
    """Yield the values of the secret files nearest to the root, since a file may be new or never be captured."""
    folders = deque([str(root)])
    for _ in range(_MOST_FOLDERS_ON_DISK):
        if not folders:
            return
        folder, subfolders, files = next(os.walk(folders.popleft()), ("", [], []))
        environment = environment_in(folder, {*subfolders, *files})
        if environment and "" in environment.installed:
            continue
        inside = (f"{folder}/{name}" for name in subfolders if name != ".git" and name not in REBUILT_FOLDERS)
        folders.extend(path for path in inside if not os.path.islink(path))
        for path in (os.path.realpath(f"{folder}/{name}") for name in files if _is_a_secret_file(name)):
            # A .env may be a pipe that a password manager fills, and opening it would ask the person.
            with suppress(OSError):
                if os.path.isfile(path):
                    yield from values_in(read_start(path, LARGEST_FILE))


def _values_in_history(store: StoreTables) -> Iterator[str]:
    """Yield the values of each version of a secret file, and of the newest files of settings that git ignores."""
    seen: set[bytes] = set()
    room = _MOST_SETTINGS_FILES
    for checkpoint in store.checkpoints.of_all_roots():
        is_ignored = None
        for path, entry in _unseen_files(store, checkpoint.tree, seen):
            with suppress(RollbackError):
                if _is_a_secret_file(path.rpartition("/")[2]):
                    yield from values_in(store.objects.read(entry.digest))
                elif room and path.endswith(_SETTINGS_ENDINGS):
                    is_ignored = is_ignored or IgnoredIn(store, checkpoint.tree, notes_of(store, checkpoint))
                    if is_ignored(path):
                        room -= 1
                        yield from values_in(store.objects.read(entry.digest), is_a_secret_file=False)


def _may_hold_secrets(record: bytes) -> bool:
    """Return whether a tree record is that of a folder, a secret file or a file of settings."""
    name = os.fsdecode(record.partition(b"\0")[0])
    return stat.S_ISDIR(mode_of(record)) or name.endswith(_SETTINGS_ENDINGS) or _is_a_secret_file(name)


def _unseen_files(store: StoreTables, tree: bytes, seen: set[bytes]) -> Iterator[tuple[str, Entry]]:
    """Yield the files that may hold secrets, nearest to the root first. `seen` collects the records to skip."""
    folders = deque([("", tree)])
    while folders:
        folder, digest = folders.popleft()
        with suppress(RollbackError):
            records = set(store.trees.records(digest)) - seen
            seen |= records
            for name, entry in map(decode, filter(_may_hold_secrets, records)):
                if entry.is_folder:
                    folders.append((join(folder, name), entry.digest))
                elif entry.is_file and entry.size <= LARGEST_FILE:
                    yield join(folder, name), entry
