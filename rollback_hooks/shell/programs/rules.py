"""The kinds of rule that table.py is made of. Options are given as one string, separated by spaces."""

import os
from dataclasses import dataclass, field, replace
from itertools import takewhile

from rollback_hooks.base.model.effects import How, Touch
from rollback_hooks.shell.invocation import Invocation, Rule
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.words import FOUND, UNKNOWN

_MAX_MERGED_PATHS = 1000
_HARMLESS_VARIABLES = ("LANG", "LC_", "TZ", "IFS", "NO_COLOR", "COLUMNS", "TERM", "CI", "GIT_INDEX_FILE", "GH_REPO")


def looks(_: Invocation) -> None:
    """Record nothing, because the program changes no file, whatever its arguments."""


def opaque(run: Invocation) -> None:
    run.mark_as_opaque()


def passes_on_lines(run: Invocation) -> None:
    """Pass the input on as the output of a read-only filter, since paths from `find` may come out of it again."""
    if FOUND in run.input:
        run.output = run.input


def passes_on_some_lines(run: Invocation) -> None:
    """Pass the input on as the output of a filter that drops lines. No printed file is then selected for certain."""
    if FOUND in run.input:
        run.output = run.input
        choices = run.reader.effects.choices
        choices[:] = [choice._replace(takes=lambda _: False) if choice.is_printed else choice for choice in choices]


def is_harmless_variable(name: str, value: str) -> bool:
    """Return whether setting this variable leaves a read-only program read-only.

    Other variables can make it run another program, as PATH or GIT_EXTERNAL_DIFF do.
    """
    return name.startswith(_HARMLESS_VARIABLES) or (name.endswith("PAGER") and value in ("", "cat"))


@dataclass(frozen=True, slots=True)
class Looks:
    """The rule for a program that is read-only within these conditions, and opaque outside them."""

    unless: str = ""
    only_with: str = ""
    most_operands: int | None = None
    valued: str = ""
    output: str = ""
    """The options that name a file to write."""

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, f"{self.valued} {self.output}")
        for path in options.values(self.output):
            run.touch(path, "rewrite" if path in options.operands else "overwrite")
        has_hidden_output = options.may_have(self.output) and not options.has(self.output)
        has_too_many = self.most_operands is not None and len(options.operands) > self.most_operands
        lacks_option = self.only_with and not options.has(self.only_with)
        if options.may_have(self.unless) or has_hidden_output or has_too_many or lacks_option:
            run.mark_as_opaque()
        passes_on_lines(run)


@dataclass(frozen=True, slots=True)
class Changes:
    """The rule for a program that changes the files that its operands name."""

    how: How
    valued: str = ""
    keeps_content_with: str = ""

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, self.valued)
        for path in options.operands:
            run.touch(path, "edit" if options.has(self.keeps_content_with) else self.how)


@dataclass(frozen=True, slots=True)
class Outputs:
    """The rule for an opaque program that writes a file: an option's value, an operand, or one in the home folder."""

    options: str = ""
    operand: int | None = None
    in_home: str = ""

    def __call__(self, run: Invocation) -> None:
        run.mark_as_opaque()
        paths = Options(run.arguments, self.options).values(self.options)
        operands = Options(run.arguments).operands
        if self.operand is not None and operands[self.operand :]:
            paths.append(operands[self.operand])
        for path in (path for path in paths if ":" not in path and path != "-"):
            run.touch(path, "overwrite", "some" if run.is_folder(path) else "all")
        if self.in_home:
            run.touch(os.path.join(run.variables.get("HOME", UNKNOWN), self.in_home), "edit")


@dataclass(frozen=True, slots=True)
class Formats:
    """The rule for a formatter, which rewrites the files that it is given, or else those in its folder."""

    only_with: str = ""
    unless: str = ""
    valued: str = ""
    runs_project_code: bool = False

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, self.valued)
        if self.runs_project_code:
            run.mark_as_opaque()
        if (self.only_with and not options.has(self.only_with)) or options.has(self.unless):
            return
        for path in options.operands or ["."]:
            run.touch(path, "edit", "some" if run.is_folder(path) else "all")


@dataclass(frozen=True, slots=True)
class CopiesFiles:
    """The rule for a program that puts its sources at its last operand, or into it if that is a folder."""

    valued: str = ""
    moves: bool = False
    merges: bool = False
    """Whether a folder is merged with one that is already there."""

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, f"-t --target-directory -S --suffix {self.valued}")
        sources, target = options.operands, options.value("-t --target-directory")
        if target is None:
            # With one operand, ln links into the current folder.
            *sources, target = sources if len(sources) > 1 else [*sources, "."]
        replaces_a_link = options.has("-n --no-dereference") and run.program == "ln"
        is_the_target_itself = options.has("-T --no-target-directory") or (
            replaces_a_link and os.path.islink(run.absolute(target))
        )
        goes_inside = not is_the_target_itself and (len(sources) > 1 or run.is_folder(target))
        if options.may_have("-b --backup --parents"):
            run.mark_as_opaque()
        for source in sources:
            name = os.path.basename(source.rstrip("/"))
            destination = os.path.join(target, name) if goes_inside else target.rstrip("/") or "/"
            if self.moves:
                run.touch(source.rstrip("/") or "/", "remove" if target.startswith("/dev/") else "move")
            is_an_edit = self.moves and _is_made_from(run, source, destination)
            keeps_old_content = run.program in ("cp", "mv") and options.has("-n --no-clobber -b --backup")
            writing = run.in_doubt() if is_an_edit or keeps_old_content else run
            if self.merges:
                merge_into(writing, source, destination)
                run.reader.safeguards.copied.append(run.absolute(source))
            else:
                writing.touch(destination, "overwrite")
            if self.moves and (origin := run.absolute(source.rstrip("/"))).isprintable():
                run.reader.moved[run.absolute(destination)] = run.reader.moved.get(origin, origin)
            if run.program == "ln":
                link = run.absolute(destination)
                base = os.path.dirname(link) if options.has("-s --symbolic") else run.folder
                run.reader.new_links[link] = os.path.normpath(os.path.join(base, source))
            elif run.is_folder(source):
                run.reader.new_folders.add(run.absolute(destination))


def _is_made_from(run: Invocation, new: str, old: str) -> bool:
    """Return whether an earlier part of the command made `new` from `old`, as in `sed ... old > new && mv new old`."""
    effects = run.reader.effects
    was_read = run.absolute(old) in run.reader.mentioned_earlier
    return was_read and Touch(run.absolute(new), "overwrite") in effects.doubtful


def merge_into(run: Invocation, source: str, destination: str) -> None:
    """Record what a copy overwrites. Copying a folder onto another overwrites only the files that both have."""
    pending, found = [(run.absolute(source), run.absolute(destination))], list[str]()
    while pending and len(found) + len(pending) <= _MAX_MERGED_PATHS:
        origin, target = pending.pop()
        if not os.path.isdir(target):
            found.append(target)
        elif os.path.isdir(origin) and os.access(origin, os.R_OK):
            pending += ((f"{origin}/{name}", os.path.join(target, name)) for name in os.listdir(origin))
        else:
            run.touch(target, "overwrite", "some")
    if pending:
        run.touch(destination, "overwrite", "some")
    else:
        for path in sorted(found):
            run.touch(path, "overwrite")
    # An earlier part of the command may fill the source, or the source may be empty.
    if not found and not pending:
        run.touch(destination, "edit", "some")


@dataclass(frozen=True, slots=True)
class Wraps:
    """The rule for a program that runs the command in its operands."""

    valued: str = ""
    skip: int = 0
    folder: str = ""
    """The options that name the folder to run in."""
    opaque_with: str = ""
    looks_with: str = ""
    prepares: bool = False
    """Whether it may first install or build something."""

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, f"{self.valued} {self.folder}", stop_at_operand=True)
        if options.has(self.looks_with):
            return
        words, inner = options.operands[self.skip :], run.inside(options.value(self.folder))
        assignments = [word.partition("=")[::2] for word in takewhile(lambda word: "=" in word, words)]
        if (
            self.prepares
            or options.may_have(self.opaque_with)
            or not all(is_harmless_variable(*assignment) for assignment in assignments)
        ):
            replace(inner, arguments=[]).mark_as_opaque()
        inner = replace(inner, variables=inner.variables | dict(assignments))
        inner.run(words[len(assignments) :])
        run.output = inner.output


@dataclass(frozen=True, slots=True)
class Subcommands:
    """The rule for a program whose first operand chooses another rule. A subcommand that is not listed is opaque."""

    looking: str = ""
    others: dict[str, Rule] = field(default_factory=dict)
    valued: str = ""
    folder: str = ""
    """The options that name the folder to work in."""
    alone: Rule = opaque

    def __call__(self, run: Invocation) -> None:
        options = Options(run.arguments, f"{self.valued} {self.folder}", stop_at_operand=True)
        name, *arguments = options.operands or [UNKNOWN]
        inner = replace(run.inside(options.value(self.folder)), arguments=arguments)
        if not options.operands:
            self.alone(inner)
        elif name not in self.looking.split():
            self.others.get(name, opaque)(inner)
        run.output = inner.output
