"""Work out which files a program such as `find` selects for certain.

Where an argument is not understood, no file counts as certain.
"""

import os
from fnmatch import fnmatchcase
from functools import cache, partial

from rollback_hooks.base.model.effects import Choice
from rollback_hooks.base.system import git
from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.options import Options

_ACTIONS = ("-delete", "-exec", "-execdir")
_ALWAYS_TRUE = ("-print", "-print0", "-depth", "-xdev", "-a", "-and", "(", ")")


def note_what_find_takes(run: Invocation, starts: list[str], tests: list[str]) -> None:
    conditions = tests[: next((index for index, test in enumerate(tests) if test in _ACTIONS), len(tests))]
    # Brackets are ignored, which is right only where they hold alternatives and nothing is negated or pruned.
    if "-prune" in conditions or ("(" in conditions and not {"!", "-not"}.isdisjoint(conditions)):
        return
    for start in starts:
        folder = run.absolute(start)
        takes = partial(_find_takes, start, folder, conditions)
        run.reader.effects.choices.append(Choice(folder, takes, is_printed=conditions == tests))


def _find_takes(start: str, folder: str, conditions: list[str], path: str) -> bool:
    """Return whether `find` selects the file, or a folder above it."""
    parts = [] if path == folder else os.path.relpath(path, folder).split("/")
    return any(
        _passes(conditions, os.path.join(start, *parts[:depth]), depth, is_folder=depth < len(parts))
        for depth in range(len(parts) + 1)
    )


def _passes(conditions: list[str], path: str, depth: int, *, is_folder: bool) -> bool:
    rest, passes, is_negated = iter(conditions), True, False
    for test in rest:
        if test in ("!", "-not"):
            is_negated = True
        elif test in ("-o", "-or"):
            if passes:
                return True
            passes = True
        elif test not in _ALWAYS_TRUE:
            holds = _holds(test, next(rest, ""), path, depth, is_folder)
            if holds is None:
                return False
            passes, is_negated = passes and holds != is_negated, False
    return passes


def _holds(test: str, value: str, path: str, depth: int, is_folder: bool) -> bool | None:
    match test:
        case "-name":
            return fnmatchcase(os.path.basename(path), value)
        case "-iname":
            return fnmatchcase(os.path.basename(path).lower(), value.lower())
        case "-path" | "-wholename":
            return fnmatchcase(path, value)
        case "-type":
            return value == ("d" if is_folder else "f")
        case "-maxdepth" if value.isdecimal():
            return depth <= int(value)
        case "-mindepth" if value.isdecimal():
            return depth >= int(value)
    return None


def note_what_clean_takes(run: Invocation, options: Options) -> None:
    enters_folders, excluded = options.has("-d") or bool(options.operands), options.values("-e --exclude")
    for folder in map(run.absolute, options.operands or ["."]):
        run.reader.effects.choices.append(Choice(folder, partial(_clean_takes, folder, enters_folders, excluded)))


def _clean_takes(folder: str, enters_folders: bool, excluded: list[str], path: str) -> bool:
    is_excluded = any(fnmatchcase(f"{path}/", f"*/{pattern.strip('/')}/*") for pattern in excluded)
    return not is_excluded and (enters_folders or os.path.dirname(path) == folder)


def note_what_ls_files_prints(run: Invocation, flags: list[str]) -> None:
    """Record the files that `git ls-files` prints.

    Git runs only when the answer is needed, and only with flags that make it read no file's content.
    """

    @cache
    def listed() -> set[str]:
        lines = git.ask_for_lines(run.folder, "-c", "core.quotepath=false", "ls-files", *flags)
        return {os.path.join(run.folder, line) for line in lines}

    run.reader.effects.choices.append(Choice(run.folder, lambda path: path in listed(), is_printed=True))


def note_what_rsync_deletes(run: Invocation, source: str, destination: str) -> None:
    origin, target = run.absolute(source), run.absolute(destination)
    if os.path.isdir(origin):
        run.reader.effects.choices.append(
            Choice(target, lambda path: not os.path.lexists(origin + path[len(target) :]))
        )
