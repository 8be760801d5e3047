"""What every command shares: the common options, the workspace, and the terminal."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.model.serialize import to_json
from rollback_hooks.base.strings import printable
from rollback_hooks.base.system import locations
from rollback_hooks.cli import terminal
from rollback_hooks.library.text.layout import Paint, plain

# The engine is imported when a command first asks for it, which `list` and `--help` need not do.
if TYPE_CHECKING:
    from rollback_hooks.library.internal import InternalStore
    from rollback_hooks.workspace.workspace import Workspace

PARTLY_DONE = 3
_SECONDS_BEFORE_BAR = 0.4


def _colour(text: str, style: str) -> str:
    if style in ("bold", "dim"):
        return typer.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return typer.style(text, fg=style)


class _ProgressBar:
    """A progress bar that appears only once the work has taken long enough to notice."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._progress: Any = None
        self.has_a_terminal = sys.stderr.isatty()

    def show(self, what: str, done: int, total: int | None) -> None:
        if self._progress is None:
            if time.monotonic() - self._started < _SECONDS_BEFORE_BAR or not self.has_a_terminal:
                return
            from rich.console import Console
            from rich.progress import Progress

            self._progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._progress.add_task(what, total=None)
            self._progress.start()
        self._progress.update(0, description=what, completed=done, total=total)

    def hide(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress, self._started = None, time.monotonic()


@dataclass
class Shell:
    cwd: Path = field(default_factory=Path)
    store_folder: Path | None = None
    json: bool = False
    yes: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)
    printed: bool = False
    out: TextIO = field(default_factory=lambda: sys.stdout)
    err: TextIO = field(default_factory=lambda: sys.stderr)
    wants_colour: bool = field(default_factory=terminal.wants_colour)
    page: Callable[[str], None] = terminal.page
    _bar: _ProgressBar = field(default_factory=_ProgressBar)

    @cached_property
    def root(self) -> Path:
        from rollback_hooks.history.sessions.locate import root_of_command

        return root_of_command(self.cwd)

    @cached_property
    def store(self) -> "InternalStore":
        locations.refuse_if_too_wide(self.root)
        return self._open(self.root, self.store_folder)

    @cached_property
    def any_store(self) -> "InternalStore":
        """The workspace's store, or outside every workspace, the store of the loose files."""
        from rollback_hooks.history.sessions.locate import why_no_workspace

        return self._open(locations.LOOSE, None) if why_no_workspace(self.root, self.store_folder) else self.store

    def _open(self, root: Path, folder: Path | None) -> "InternalStore":
        from rollback_hooks.base.model import config
        from rollback_hooks.hooks.service import client
        from rollback_hooks.library.internal import InternalStore

        store = InternalStore(root, folder, config.load(root).or_raise(), progress=self._bar.show)
        store.core.pool.ask_for_state = client.ask_for_state
        self.cleanup.enter_context(store)
        self.cleanup.callback(lambda: self.warn(*store.take_warnings()))
        self.cleanup.callback(self._bar.hide)
        return store

    @property
    def workspace(self) -> "Workspace":
        return self.store.core

    def disable_progress_bar(self) -> None:
        self._bar.has_a_terminal = False

    def path(self, given: str | Path) -> Path:
        """Return the absolute form of a path argument, which is relative to --cwd, as it is for git's -C."""
        return (self.cwd / given).absolute()

    def paint_for(self, stream: TextIO) -> Paint:
        return _colour if stream.isatty() and self.wants_colour else plain

    def show(self, value: object, text: Callable[[Paint], str]) -> None:
        """Print the command's result: `value` as JSON with --json, and otherwise `text`."""
        self._bar.hide()
        self.printed = True
        if output := to_json(value, indent=2) if self.json else text(self.paint_for(self.out)):
            print(output, file=self.out)

    def tell(self, text: Callable[[Paint], str]) -> None:
        """Print a message that is not the result to standard error."""
        self._bar.hide()
        if output := text(self.paint_for(self.err)):
            print(output, file=self.err)

    def warn(self, *warnings: str) -> None:
        self.tell(
            lambda paint: "\n".join(f"{paint('warning:', 'yellow')} {printable(warning)}" for warning in warnings)
        )

    @property
    def is_run_by_a_person(self) -> bool:
        """Whether the command was typed on a terminal, outside any agent's call."""
        from rollback_hooks.history.changes.work_across_roots import with_enclosing
        from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us

        if not sys.stdin.isatty():
            return False
        return not any(calls_that_may_run_us(workspace.store) for workspace in with_enclosing(self.any_store.core))

    def ask_what_went_wrong(self) -> str:
        self._bar.hide()
        print("What went wrong? (one line, or Enter to leave it to the agent) ", end="", file=sys.stderr, flush=True)
        with suppress(KeyboardInterrupt):
            if line := sys.stdin.readline():
                return line.strip()
        raise RefusedError("Nothing was changed.")

    def ask_about_databases(self, what_is_discarded: str) -> bool:
        self.tell(lambda paint: paint(printable(what_is_discarded), "yellow"))
        return typer.confirm("Put it back all the same?", err=True)

    def confirm(self, plan: Callable[[Paint], str]) -> bool:
        if self.yes:
            return True
        self.tell(plan)
        if not sys.stdin.isatty():
            raise RefusedError("Nothing was changed. There is no terminal to ask on: add --yes to go ahead.")
        return typer.confirm("Go ahead?", err=True)
