"""Describe a run of a program in words that do not depend on its flags' order, its quoting or its paths' spelling."""

import hashlib
import os
import re
from itertools import takewhile

from rollback_hooks.base.model.effects import OpaqueRun, Run, RunKind
from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.words import FOUND, UNKNOWN

_INTERPRETERS = ("python", "node", "sh", "bash", "zsh", "dash", "ruby", "perl", "source", ".")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_FILES_OF_TASKS = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(_PACKAGE_MANAGERS, "package.json")
_VERBOSITY_FLAGS = ("-q", "--quiet", "-v", "--verbose", "--silent", "--no-progress")
_SHORT_FLAGS = {"--force": "-f", "--recursive": "-r", "-R": "-r", "--delete": "-d", "-D": "-d -f", "--yes": "-y"}
_GIT_OPTIONS = "-C -c --git-dir --work-tree"
_GIT_SUBCOMMANDS_WITH_HOOKS = (
    "commit push fetch pull merge rebase cherry-pick revert am apply checkout switch restore clone"
)
_PLAIN_WORD = re.compile(r"\w[\w.:-]{0,40}")
_ROUTINE_PROGRAMS = re.compile(
    r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright|coverage|mypy|pyright|tsc"
    r"|black|isort|ruff|yapf|autopep8|prettier|eslint|biome|rustfmt|gofmt|gofumpt|goimports|clang-format|rubocop"
    r"|pre-commit"
)
_ROUTINE_TASKS = re.compile(r"(run[-_]?)?(tests?|fmt|format|lint|check|typecheck|clippy|vet)([:.].*)?|tests?[-_].+")


def describe_run(run: Invocation, kind: RunKind, script: bytes, *, has_input: bool) -> Run:
    """Return the `Run` that describes this invocation. `script` is the whole text that it is a part of."""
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
    paths = [os.path.normpath(os.path.join(run.folder, operand)) for operand in operands if operand != "run"]
    if title == "git clean" and not paths[1:]:
        paths.append(run.folder)
    words = [program, *sorted(flags), *(sorted(paths) if program == "rm" else paths)]
    if not paths and "/" not in program:
        words.append(run.folder)
    stdin = run.input if has_input and kind == "opaque" else ""
    # An unknown word may depend on any part of the script, so only the same script counts as the same command.
    is_known = not any(UNKNOWN in word or FOUND in word for word in (*words, stdin))
    if stdin or not is_known:
        words.append(hashlib.sha256(stdin.encode(errors="surrogatepass") if is_known else script).hexdigest())
    is_an_npm_script = program == "npm" and operands[:1] == ["run"]
    return Run(title.replace("npm", "npm run", 1) if is_an_npm_script else title, _kind(title, kind), tuple(words))


def describe_opaque_run(run: Invocation) -> list[OpaqueRun]:
    """Return what the program was given, or nothing if even its folder is unknown."""
    if not run.folder.isprintable():
        return []
    is_an_interpreter = re.sub(r"[\d.]+$", "", os.path.basename(run.program)) in _INTERPRETERS or run.program == "."
    arguments, script = run.arguments, run.program if "/" in run.program else ""
    script = _FILES_OF_TASKS.get(run.program, script)
    if is_an_interpreter:
        script = next((word for word in arguments if not word.startswith("-")), "")
    if not (script.isprintable() and os.path.isfile(run.absolute(script))):
        return [OpaqueRun(run.folder, tuple(arguments), run.input, None)]
    own_arguments = arguments[arguments.index(script) + 1 :] if is_an_interpreter else arguments
    return [OpaqueRun(run.folder, tuple(own_arguments), run.input, run.absolute(script))]


def _flags_and_operands(arguments: list[str]) -> tuple[set[str], list[str]]:
    """Return the normalised flags and the operands. The value of a flag counts as an operand."""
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
    short_flags = {short_flag for flag in flags for short_flag in _SHORT_FLAGS.get(flag, flag).split()}
    return short_flags.difference(_VERBOSITY_FLAGS), operands


def _title(program: str, operands: list[str], kind: RunKind) -> str:
    plain = [word for word in takewhile(_PLAIN_WORD.fullmatch, operands[:3]) if word != "run"]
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
        return "visible" if kind == "opaque" and subcommand in _GIT_SUBCOMMANDS_WITH_HOOKS.split() else kind
    is_a_routine_task = kind == "opaque" and any(map(_ROUTINE_TASKS.fullmatch, (program, *subcommands[:1])))
    return "routine" if is_a_routine_task or _ROUTINE_PROGRAMS.fullmatch(program) else kind
