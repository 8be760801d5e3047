"""The manifest of a state checkpoint: `key=value` lines, `---`, then `kind TAB path TAB items/NNN` for each item."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RollbackError
from rollback_hooks.base.strings import summarize_names

MANIFEST_ONLY = "manifest-only"
_ITEM = re.compile(r"(file|dir|symlink)\t(/[^\t\0]+)\t(items/[0-9]+)")


@dataclass(frozen=True, slots=True)
class ManifestItem:
    kind: str
    path: Path
    stored_as: str


@dataclass(frozen=True, slots=True)
class Manifest:
    id: str
    created_at: str
    name: str
    mode: str
    items: list[ManifestItem]
    config_items: tuple[str, ...] = ()
    """The stored names of OpenClaw's config and its includes."""

    @property
    def snapshot(self) -> str:
        """Return the archive's relative path. It is never read from the manifest's file, which could name any path."""
        return "" if self.mode == MANIFEST_ONLY else f"snapshots/{self.id}.tar.gz"


def as_lines(**fields: object) -> str:
    return "".join(f"{key}={value}\n" for key, value in fields.items())


def render(manifest: Manifest) -> str:
    head = as_lines(
        checkpoint_id=manifest.id,
        created_at=manifest.created_at,
        name=manifest.name,
        mode=manifest.mode,
        snapshot_rel=manifest.snapshot,
        item_count=len(manifest.items),
    )
    head += as_lines(config_items=" ".join(manifest.config_items)) if manifest.config_items else ""
    return head + "---\n" + "".join(f"{item.kind}\t{item.path}\t{item.stored_as}\n" for item in manifest.items)


def parse(name: str, text: str) -> Manifest:
    head, _, body = text.partition("\n---\n")
    fields = dict(line.partition("=")[::2] for line in head.split("\n"))
    found = [_ITEM.fullmatch(line) for line in body.split("\n") if line]
    items = [
        ManifestItem(match[1], Path(match[2]), match[3])
        for match in found
        if match and ".." not in Path(match[2]).parts
    ]
    if len(items) != len(found) or fields.get("item_count", "").strip() != str(len(items)):
        raise RollbackError(f"The manifest of {name} is damaged. `git log` in the ops-state folder has its history.")
    config = tuple(fields.get("config_items", "").split())
    return Manifest(name, fields.get("created_at", ""), fields.get("name", ""), fields.get("mode", ""), items, config)


def only(manifest: Manifest, names: list[str]) -> Manifest:
    """Return the manifest with only the named items.

    A name is an item's number, its path or the end of that, or "config".
    """
    chosen: set[ManifestItem] = set()
    for name in names:
        numbered = f"items/{name.removeprefix('items/'):0>3}"
        found = {
            item
            for item in manifest.items
            if item.stored_as == numbered
            or f"{item.path}/".endswith(f"/{name.strip('/')}/")
            or (name == "config" and item.stored_as in manifest.config_items)
        }
        if not found or (len(found) > 1 and name != "config"):
            known = summarize_names([f"{item.stored_as} ({item.path})" for item in manifest.items], 10)
            raise NotFoundError(f"{name!r} is not one item of {manifest.id}. Name one of these: {known}.")
        chosen |= found
    return replace(manifest, items=[item for item in manifest.items if item in chosen])
