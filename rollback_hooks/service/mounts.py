"""Whether a watcher can be known to report every change below a folder."""

import os
import re
from pathlib import Path

from rollback_hooks.base.files import read_if_present

_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})


def reports_everything(root: Path) -> bool:
    """Only inotify does, and only on local disks: it never hears of another machine's writes."""
    kinds: dict[Path, str] = {}
    for line in (read_if_present("/proc/self/mounts") or b"").splitlines():
        _, point, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), point)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    own = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), None)
    return {own, *(kind for point, kind in kinds.items() if point.is_relative_to(root))} <= _LOCAL
