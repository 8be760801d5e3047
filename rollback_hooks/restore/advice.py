"""Commands that a restore's result advises."""

import shlex
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system import gitdir, locations, own_command
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.workspace import Workspace

_BEFORE_A_COMMAND = " run: "


def our_command(workspace: Workspace) -> list[str]:
    """Return the first words of a command that reaches this workspace from the current folder."""
    folder = Path.home() if workspace.is_loose else workspace.root
    with suppress(OSError):
        folder = Path() if locations.find_root(Path()) == folder else folder
    return [
        *own_command.in_this_shell(),
        *workspace.store_option,
        *(["--cwd", str(folder)] if folder.parts else []),
    ]


def revert_command(root: Path, store: StoreTables, target: CheckpointRow | str, *paths: str) -> str:
    """Return the command that makes files or folders wholly as they were. `target` may also be a git commit."""
    words = own_command.in_this_shell()
    if root == locations.LOOSE and not isinstance(target, str):
        return shlex.join([*words, "revert", target.id, *(f"/{path}" for path in paths)])
    if store.folder != locations.real(locations.store_for(root)):
        words += "--store", str(store.folder)
    if isinstance(target, str):
        return shlex.join([*words, "revert", target])
    if all(Path(path).parts for path in paths) and is_current_folder(root):
        shown = [f"./{path}" if path.startswith("-") else path for path in paths]
    else:
        words += "--cwd", str(root)
        shown = [f"./{path}" for path in paths]
    words += "revert", target.id, *shown, "--clean"
    if target.branch and gitdir.head(root).branch not in (None, target.branch):
        words.append("--force")
    return shlex.join(words)


def is_current_folder(root: Path) -> bool:
    try:
        return root.samefile(".")
    except OSError:
        return False


def ends_with_a_command(sentence: str) -> bool:
    return _BEFORE_A_COMMAND in sentence


def join_with_commands_last(sentences: list[str]) -> str:
    """Return one message that ends with the last command among the sentences, where it is easiest to copy."""
    *earlier, last = sorted(sentences, key=ends_with_a_command)
    return " ".join([*map(_with_its_command_quoted, earlier), last])


def _with_its_command_quoted(sentence: str) -> str:
    words, separator, command = sentence.rpartition(_BEFORE_A_COMMAND)
    return f"{words} run `{command}`." if separator else sentence
