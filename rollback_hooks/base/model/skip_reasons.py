"""The codes that say why a path was left out. They are stored and printed as JSON, so none may be renamed."""

from typing import Literal

OmissionReason = Literal[
    "too-large",
    "ignored-limit",
    "over-budget",
    "unreadable",
    "changing",
    "excluded",
    "rebuildable",
    "agent-data",
    "worktree",
    "root",
    "left-alone",
    "store",
    "git",
    "sidecar",
    "purged",
    "given-up",
    "damaged",
    "no-room",
    "special",
    "watched",
    "in-cloud",
]
"""Why a checkpoint does not hold a path. `REASONS` in workspace/scan/notes.py has the words for each code."""

SkipReason = Literal[
    OmissionReason,
    "blocked",
    "busy",
    "changed",
    "conflict",
    "database",
    "earlier-restore",
    "git-limit",
    "in-use",
    "later-writes",
    "moved",
    "moved-in-between",
    "narrowed",
    "no-history",
    "not-committed",
    "not-saved",
    "other-agent",
    "pruned",
    "repository",
    "secret",
    "sparse",
    "unknown-author",
    "unrecorded",
    "unwritable",
    "wiring",
]
"""Why a path was not captured, restored or committed."""
