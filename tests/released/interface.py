"""Describe the public interface of whichever release is installed, as a set of lines.

A later release may add lines, but must keep each line of an earlier one.
"""

import dataclasses
import inspect
import json
import subprocess
import sys
from pathlib import Path

import pydantic
import typer.main

import rollback_hooks
from rollback_hooks.base.model import config
from rollback_hooks.cli.app import assemble
from rollback_hooks.library import hookspecs

COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))
ANSWERS = "--what w --why y --principle p"
# Each line is a shell command, and then the arguments of a command of ours.
SESSION = f"""
git init -q; echo 1 > a; echo .env > .gitignore; echo 1 > .env; git add -A; git commit -qm one | init
: | install gemini
export GEMINI_CLI_TRUST_WORKSPACE=true | doctor
mkdir node_modules; touch node_modules/x | checkpoint first
: | run -- sh -c "echo 2 > a"
: | bisect -- grep -q 1 a
: | list
: | turns
: | restore a --dry-run
: | search a
: | show first
: | diff first
: | diff first --patch
: | history a
: | status a
: | info
echo 3 > a | undo --call
: | undo --call --force {ANSWERS}
: | redo
git commit -qam two | revert first --git
: | regressions check
: | regressions explain 2 {ANSWERS}
: | regressions add {ANSWERS} --path a
: | regressions retire 1
: | regressions list
: | regressions stats
: | report --output ../report.html
echo 1 > key.pem | checkpoint --commit
echo 4 > a | rollback first {ANSWERS} --commit
: | log
: | export first ../exported
: | pin first kept
: | unpin kept
: | verify
: | purge .env
: | prune --keep-last 1
: | gc
: | show nothing-of-that-name
: | workspaces list
: | daemon status
: | daemon stop
: | worktree create side
: | worktree list
: | worktree path side
: | worktree remove side
: | worktree cleanup
: | state init
: | state checkpoint --name one --path a
: | state list
: | state restore latest
: | release-check
: | uninstall gemini
"""


def parameters(owner, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "by name" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f"at {position}"
        name = "**" if each.kind == each.VAR_KEYWORD else each.name
        yield f"{owner} takes {name} {place}"
        if each.default is not each.empty:
            yield f"{owner} does without {name}"


def members(name, kind):
    for base in kind.__mro__[1:]:
        if base.__name__ in rollback_hooks.__all__:
            yield f"{name} is a {base.__name__}"
    if issubclass(kind, Exception):
        yield f"{name} has the code {kind.code} and exits {kind.exit_code}"
    elif issubclass(kind, pydantic.BaseModel):
        yield from (f"{name} has {field}" for field in kind.model_fields)
    elif dataclasses.is_dataclass(kind):
        # A field that is left out of the repr is private.
        yield from (f"{name} has {field.name}" for field in dataclasses.fields(kind) if field.repr)
    else:
        for member, value in vars(kind).items():
            # A plugin is given its Session, and cannot make one.
            if not member.startswith("_") or (member == "__init__" and name != "Session"):
                yield f"{name} has {member}"
                yield from parameters(f"{name}.{member}", value) if inspect.isfunction(value) else ()


def python_names():
    for name in rollback_hooks.__all__:
        value = getattr(rollback_hooks, name)
        yield f"rollback_hooks has {name}"
        if inspect.isclass(value):
            yield from members(name, value)
        elif inspect.isfunction(value):
            yield from parameters(name, value)
    for name, value in vars(hookspecs).items():
        if hasattr(value, "rollback_hooks_spec") and inspect.isfunction(value):
            yield f"there is a hook {name}"
            yield from (f"the hook {name} offers {argument}" for argument in inspect.signature(value).parameters)
    yield from (f"there is a setting {key}" for key in config.all_keys())


def flags(command, words):
    yield f"there is a command `{words}`"
    for parameter in command.params:
        yield from (f"`{words}` takes {flag}" for flag in parameter.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{words} {name}")


def fields(value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from fields(each, f"{path}[]")
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")


def json_fields(folder):
    for line in SESSION.strip().splitlines():
        before, _, arguments = line.partition(" | ")
        script = f'{before}; "$0" --json --yes {arguments}'
        done = subprocess.run(["sh", "-c", script, COMMAND], cwd=folder, input="", capture_output=True, text=True)
        yield f"`{arguments}` exits {done.returncode}"
        yield from (f"`{arguments}` gives {path}" for path in fields(json.loads(done.stdout or "null")))


def describe_interface(empty_folder):
    return {*python_names(), *flags(typer.main.get_command(assemble()), "rollback-hooks"), *json_fields(empty_folder)}
