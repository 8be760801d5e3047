"""Which files nobody would miss, because a tool or the desktop makes them again."""

import re

_DESKTOP_FILE = re.compile(r"(^|/)(\.DS_Store|\._[^/]+|\.directory|[Tt]humbs\.db|[Dd]esktop\.ini)$")
_ALWAYS = re.compile(
    r"""(^|/)(__pycache__|node_modules|htmlcov|\.(tox|nox|gradle|turbo|venv|next|nuxt|svelte-kit)|[^/]+\.egg-info)/
    | (^|/)(\.coverage(\.[^/]*)?|\.eslintcache)$ | \.(pyc|o|class|pid|tsbuildinfo|sw[op])$
    | \.timestamp-\d{13}-\w+\.[cm]?js$""",
    re.VERBOSE,
)
_IF_IGNORED = re.compile(r"(^|/)([._][^/]*cache[^/]*|coverage|test-results|playwright-report)/")
"""Unless git ignores it, a folder with such a name may be a package of the project."""
_INSTALLED_OR_BUILT = re.compile(r"(^|/)(node_modules|\.(venv|next|nuxt|svelte-kit)|[^/]+\.egg-info)(/|$)")


def is_a_desktop_file(path: str) -> bool:
    """Return whether a file manager keeps this file, and rewrites it whenever a person looks at its folder."""
    return _DESKTOP_FILE.search(path) is not None


def is_disposable(path: str, *, is_ignored: bool) -> bool:
    """Return whether the file's content is of no value, whoever wrote it."""
    return is_a_desktop_file(path) or bool(_ALWAYS.search(path) or (is_ignored and _IF_IGNORED.search(path)))


def comes_back_by_itself(path: str) -> bool:
    """Return whether a rebuildable file or folder is a cache. Packages and builds need a command to come back."""
    is_cached = is_disposable(path, is_ignored=True) or is_disposable(f"{path}/", is_ignored=True)
    return is_cached and (not _INSTALLED_OR_BUILT.search(path) or _IF_IGNORED.search(f"{path}/") is not None)
