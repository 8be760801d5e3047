"""The main screen: the turns, what each did, and the keys that search, undo and redo."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Footer, Input, Static

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.browser.items import FileItem, HunkItem, Item, TurnItem
from rollback_hooks.cli.browser.planning import PlanScreen
from rollback_hooks.cli.browser.tree import TurnTree
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.store import RestoreKeywords
from rollback_hooks.library.text.restores import format_revert_result
from rollback_hooks.library.turns import search_turns
from rollback_hooks.restore.results import RestoreResult

_POLL_SECONDS = 1
_MOST_MATCHES_OPENED = 3


class Browser(App[None]):
    TITLE = "rollback-hooks"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "TurnTree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "undo", "Undo"),
        Binding("r", "redo", "Redo"),
        Binding("slash", "search", "Search", priority=True),
        Binding("escape", "show_all", show=False),
        Binding("q", "quit", "Quit"),
    ]
    CSS = """
    TurnTree { width: 45%; max-width: 64; overflow-x: hidden; }
    TurnTree, #beside { border: round $panel-lighten-2; background: $background; scrollbar-size-vertical: 1; }
    TurnTree:focus, #beside:focus { border: round $primary; background-tint: transparent; }
    #beside { width: 1fr; padding: 0 1; }
    #search { display: none; }
    """

    def __init__(self, store: InternalStore) -> None:
        super().__init__()
        self._store = store
        self._history = store.history_reader()
        self._version: object = None
        self._query = ""
        self._tree = TurnTree()
        self._detail = Static(id="detail")
        self._detail_pane = VerticalScroll(self._detail, id="beside")
        self._search = Input(placeholder="A word of a prompt, a command or a path", id="search", compact=True)
        self._detail_key: object = None
        self._result_is_shown = False
        self.results: list[RestoreResult] = []
        """The results of the restores that were made in this browser."""

    def compose(self) -> ComposeResult:
        yield Horizontal(self._tree, self._detail_pane)
        yield self._search
        yield Footer()

    def on_mount(self) -> None:
        self._show_turns(keep_position=False)
        self.set_interval(_POLL_SECONDS, self._reload_if_changed)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "search" and self.focused is self._search:
            return False
        return len(self.screen_stack) == 1 or action not in ("undo", "redo", "search", "show_all")

    def _show_turns(self, *, keep_position: bool) -> None:
        history_reader, place = self._history, printable(abbreviate_home(self._store.workspace))
        self._version = history_reader.version()
        turns = search_turns(history_reader, self._query) if self._query else history_reader.turns
        self._tree.border_title = Text(f"Turns with {printable(self._query)}" if self._query else f"Turns in {place}")
        self._tree.border_subtitle = "Esc shows all" if self._query else ""
        items = (TurnItem(history_reader, turn) for turn in turns)
        self._tree.show(items, keep_position=keep_position, opens=_MOST_MATCHES_OPENED if self._query else 1)
        if not turns:
            self._detail.update("No turn has that." if self._query else "No agent has worked here yet.")
        elif not self._result_is_shown:
            self._show_detail()

    def _reload_if_changed(self) -> None:
        """Reload the turns if a store has changed. This takes no lock and reads no workspace file, so no hook waits."""
        if len(self.screen_stack) == 1 and self._history.version() != self._version:
            self._history = HistoryReader(self._store.core, may_scan=False)
            self._show_turns(keep_position=True)

    def on_tree_node_highlighted(self) -> None:
        if (item := self._tree.item) and item.key != self._detail_key:
            self._show_detail()

    def _show_detail(self) -> None:
        if (item := self._tree.item) is None:
            return
        try:
            self._detail.update(item.detail())
        except RollbackError as error:
            self._detail.update(Text(printable(describe(error)), "red"))
        if item.key != self._detail_key:
            self._detail_pane.scroll_home(animate=False)
        self._detail_key, self._result_is_shown = item.key, False

    def action_search(self) -> None:
        self._search.display = True
        # The focus moves at once, so that keys that are already queued do not run as commands.
        self.screen.set_focus(self._search)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._search:
            self._search_for(event.value.strip())

    def action_show_all(self) -> None:
        self._tree.forget_picks()
        self._search_for("")

    def _search_for(self, query: str) -> None:
        self._search.display, self._search.value = False, ""
        self._tree.focus()
        if query != self._query:
            self._query, self._result_is_shown = query, False
            self._show_turns(keep_position=not query)
            self._tree.move_to_file_with(query)

    def action_undo(self) -> None:
        if chosen := self._tree.picked or list(filter(None, [self._tree.item])):
            self._plan_undo(chosen)

    def _plan_undo(self, chosen: Sequence[Item]) -> None:
        files = [item.file for item in chosen if isinstance(item, FileItem | HunkItem)]
        whole = [item.file for item in chosen if isinstance(item, FileItem)]
        hunks = [item.hunk for item in chosen if isinstance(item, HunkItem) and item.file not in whole]
        only = [file.root.root / file.deltas[0].path for file in files]

        def restore(options: RestoreKeywords) -> RestoreResult:
            return self._store.undo_summarized(chosen[0].summary, hunks, **(options | RestoreKeywords(only=only)))

        choices = [*([] if only else ["git"]), "databases", "skip_conflicts", "force", "no_fault"]
        self.push_screen(PlanScreen(restore, choices, hunks), self._after_a_restore)

    def action_redo(self) -> None:
        self.push_screen(
            PlanScreen(lambda options: self._store.redo(**options), ["databases", "force"]), self._after_a_restore
        )

    def _after_a_restore(self, result: RestoreResult | None) -> None:
        if result is None:
            return
        self.results.append(result)
        self._tree.forget_picks()
        self._history = self._store.history_reader()
        self._show_turns(keep_position=True)
        self._detail.update(Text(format_revert_result(result)))
        self._result_is_shown = True
