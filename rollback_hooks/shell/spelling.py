"""One run of a program in words that do not depend on the order of its flags, its quoting or its paths' spelling."""

import hashlib
import os
import re
from itertools import takewhile

from rollback_hooks.base.model.effects import Run, RunKind
from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.words import FOUND, UNKNOWN

_INTERPRETERS = ("python", "node", "sh", "bash", "zsh", "dash", "ruby", "perl", "source", ".")
_ONLY_CHANGE_THE_OUTPUT = ("-q", "--quiet", "-v", "--verbose", "--silent", "--no-progress")
_SHORT_FLAGS = {"--force": "-f", "--recursive": "-r", "-R": "-r", "--delete": "-d", "-D": "-d -f", "--yes": "-y"}
_GIT_OPTIONS = "-C -c --git-dir --work-tree"
_GIT_RUNS_HOOKS = "commit push fetch pull merge rebase cherry-pick revert am apply checkout switch restore clone"
_PLAIN_WORD = re.compile(r"\w[\w.:-]{0,40}")
_ROUTINE_PROGRAMS = re.compile(
    r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright|coverage|mypy|pyright|tsc"
    r"|black|isort|ruff|yapf|autopep8|prettier|eslint|biome|rustfmt|gofmt|gofumpt|goimports|clang-format|rubocop"
    r"|pre-commit"
)
_ROUTINE_TASKS = re.compile(r"(run[-_]?)?(tests?|fmt|format|lint|check|typecheck|clippy|vet)([:.].*)?|tests?[-_].+")


def describe_run(run: Invocation, kind: RunKind, script: bytes, *, has_input: bool) -> Run:
    """`script` is the whole text that the run is a part of."""
    program = re.sub(r"^(python|pip)[\d.]+$", r"\1", os.path.basename(run.program))
    if program == "git":
        options = Options(run.arguments, _GIT_OPTIONS, stop_at_operand=True)
        for folder in options.values("-C"):
            run = run.inside(folder)
        arguments = options.operands
    else:
        arguments = run.arguments
    flags, operands = _flags_and_operands(arguments)
    if program in _INTERPRETERS and operands and ("-m" in flags or os.path.isfile(run.absolute(operands[0]))):
        first = operands.pop(0)
        program = first if arguments[0] == "-m" else run.absolute(first)
        flags -= {"-m"} if arguments[0] == "-m" else _flags_and_operands(arguments[: arguments.index(first)])[0]
    elif "/" in run.program and kind == "opaque" and "/bin/" not in run.program and "/.bin/" not in run.program:
        program = run.absolute(run.program)
    title = _title(os.path.basename(program), operands, kind)
    paths = [os.path.normpath(os.path.join(run.folder, each)) for each in operands if each != "run"]
    if title == "git clean" and not paths[1:]:
        paths.append(run.folder)
    words = [program, *sorted(flags), *(sorted(paths) if program == "rm" else paths)]
    if not paths and "/" not in program:
        words.append(run.folder)
    given = run.input if has_input and kind == "opaque" else ""
    # What is not known of the run may be anywhere in the script, so only that very script is the same command.
    is_known = not any(UNKNOWN in each or FOUND in each for each in (*words, given))
    if given or not is_known:
        words.append(hashlib.sha256(given.encode(errors="surrogatepass") if is_known else script).hexdigest())
    return Run(title, _kind(title, kind), tuple(words))


def _flags_and_operands(arguments: list[str]) -> tuple[set[str], list[str]]:
    """The value of a flag counts as an operand."""
    flags: list[str] = []
    operands: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            operands += rest
        elif argument.startswith("--"):
            name, _, value = argument.partition("=")
            flags.append(name)
            operands += [value] if value else []
        elif re.fullmatch(r"-[A-Za-z]+", argument):
            flags += (f"-{letter}" for letter in argument[1:])
        else:
            operands.append(argument)
    short = {each for flag in flags for each in _SHORT_FLAGS.get(flag, flag).split()}
    return short.difference(_ONLY_CHANGE_THE_OUTPUT), operands


def _title(program: str, operands: list[str], kind: RunKind) -> str:
    plain = [each for each in takewhile(_PLAIN_WORD.fullmatch, operands[:3]) if each != "run"]
    if program == "git":
        return " ".join(["git", *plain[: 2 if plain[:1] in (["stash"], ["worktree"]) else 1]])
    return " ".join([program[:60], *(plain[:2] if kind == "opaque" else [])])


def _kind(title: str, kind: RunKind) -> RunKind:
    program, *subcommands = title.split() or [""]
    if program == "git":
        subcommand = next(iter(subcommands), "")
        if subcommand == "stash" and kind == "visible":
            return "routine"
        # These are marked as opaque only for the hooks that they may run.
        return "visible" if kind == "opaque" and subcommand in _GIT_RUNS_HOOKS.split() else kind
    is_a_routine_task = kind == "opaque" and any(map(_ROUTINE_TASKS.fullmatch, (program, *subcommands[:1])))
    return "routine" if is_a_routine_task or _ROUTINE_PROGRAMS.fullmatch(program) else kind
