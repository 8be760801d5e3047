"""Whole files that `install` writes. A last line with their hash tells whether a person has edited them since."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.model.host import Site
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.hosts.settings import git_exclude

_HASH_LINE = re.compile(
    rb'(.*)\n(?:<!-- |// |"description": ")Written by `rollback-hooks install`, (\w+)(?: -->|"})?\n', re.DOTALL
)
_LAST_LINES = {".md": b"<!-- %b -->", ".js": b"// %b", ".json": b'"description": "%b"}'}


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:12].encode()


def is_as_we_wrote_it(content: bytes) -> bool:
    return (found := _HASH_LINE.fullmatch(content)) is not None and found[2] == _digest(found[1])


def belongs_to_user(path: Path) -> bool:
    content = read_if_present(path)
    return content is not None and (not is_as_we_wrote_it(content) or git_exclude.is_tracked(path))


def with_its_hash(path: Path, text: str) -> bytes:
    """Return the content of a Markdown, JavaScript or JSON file. JSON has no comments, so it gets a last key."""
    body = os.fsencode(f"{text.removesuffix('}')}," if path.suffix == ".json" else text)
    return b"%b\n%b\n" % (body, _LAST_LINES[path.suffix] % b"Written by `rollback-hooks install`, %b" % _digest(body))


def write(site: Site, path: Path, text: str) -> bool:
    """Write the file with its hash, and return whether that changed it."""
    content = with_its_hash(path, text)
    changed = read_if_present(path) != content
    if changed:
        write_atomically(path, content)
    if site.workspace:
        git_exclude.add(site.workspace, path)
    return changed


def remove(site: Site, path: Path, top: Path) -> bool:
    """Remove the file and the folders below `top` that it leaves empty, and return whether it was removed.

    A file that a person has edited stays.
    """
    if site.workspace:
        git_exclude.remove(site.workspace, path)
    if not (path.is_file() and is_as_we_wrote_it(path.read_bytes())):
        return False
    path.unlink()
    with suppress(OSError):
        for folder in path.relative_to(top).parents[:-1]:
            (top / folder).rmdir()
    return True
