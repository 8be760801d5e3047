"""Tell a program's output, which the program makes again, from what a person would miss."""

import re
import stat

from rollback_hooks.base.secrets import is_named_like_a_secret
from rollback_hooks.history.losses.origins import ContentOrigin
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Entry

_NEVER_MISSED = re.compile(
    r"""(^|/)(__pycache__|node_modules|htmlcov|\.(tox|nox|gradle|turbo|venv|next|nuxt|svelte-kit)
    | [._][^/]*cache[^/]*|[^/]+\.egg-info)/
    | (^|/)(\.DS_Store|Thumbs\.db|\.coverage(\.[^/]*)?|\.eslintcache)$ | \.(pyc|o|class|pid|tsbuildinfo|sw[op])$""",
    re.VERBOSE,
)
_REWRITTEN_BY_EACH_RUN = re.compile(
    r"\.(log|out|tmp|map)(\.\d+)?$|(^|/)(junit[^/]*\.xml|coverage\.xml|lcov\.info|coverage/.*)$"
)
_LARGEST_TEXT = 1 << 20


def is_never_missed(path: str) -> bool:
    return _NEVER_MISSED.search(path) is not None


def is_a_report_of_tests(path: str) -> bool:
    """Return whether the path is in a folder of test reports. Unless git ignores it, it may be a package instead."""
    return not {"coverage", "test-results", "playwright-report"}.isdisjoint(path.split("/")[:-1])


def has_conflict_markers(objects: Objects, entry: Entry) -> bool:
    text = b"\n" + next(objects.stream(entry.digest))[:_LARGEST_TEXT]
    return all(mark in text for mark in (b"\n<<<<<<< ", b"\n=======", b"\n>>>>>>> "))


def is_output(objects: Objects, origin: ContentOrigin, *, is_ignored: bool) -> bool:
    path, entry, maker = origin
    if is_named_like_a_secret(path):
        return False
    is_compiled = entry.is_file and entry.mode & stat.S_IXUSR and b"\0" in next(objects.stream(entry.digest))[:100]
    was_left_by_a_program = maker and maker.owns is None and is_ignored
    return bool(_REWRITTEN_BY_EACH_RUN.search(path) or is_compiled or was_left_by_a_program)


def keeps_most_of(objects: Objects, old: Entry, new: bytes) -> bool:
    """Return whether `new` is an edit of the old content. Words are compared, since a formatter changes every line."""
    words = set(re.findall(rb"\w+", next(objects.stream(old.digest))[:_LARGEST_TEXT]))
    return 2 * len(words.intersection(re.findall(rb"\w+", new[:_LARGEST_TEXT]))) > len(words)
