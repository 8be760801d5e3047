"""The tree of turns. It reads only the rows that are opened, a page at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import ClassVar, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from rollback_hooks.cli.browser.items import FileItem, HunkItem, Item, Key

_PAGE = 30


class More(NamedTuple):
    """The last row of a page. Moving onto it loads the next page."""

    rest: Iterator[Item]
    first: Item


Node = TreeNode[Item | More]


class TurnTree(Tree[Item | More]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "open", "Open", key_display="→"),
        Binding("left,h", "close", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("space", "pick", "Pick"),
        Binding("tab", "app.focus_next", "Diff"),
    ]

    def __init__(self) -> None:
        super().__init__("turns")
        self.show_root = False
        self.guide_depth = 2
        self._picked: set[Key] = set()

    @property
    def item(self) -> Item | None:
        """The item under the cursor."""
        found = self.cursor_node.data if self.cursor_node else None
        return found if isinstance(found, Item) else None

    @property
    def picked(self) -> list[Item]:
        return [item for _, item in self._rows(self.root) if item.key in self._picked]

    def _rows(self, node: Node) -> Iterator[tuple[Node, Item]]:
        for child in node.children:
            if isinstance(child.data, Item):
                yield child, child.data
                yield from self._rows(child)

    def show(self, items: Iterable[Item], *, keep_position: bool, opens: int) -> None:
        """Replace the rows, and expand those of the newest `opens` turns with a change that have not been shown yet."""
        rows = list(self._rows(self.root)) if keep_position else []
        opened = {item.key for node, item in rows if node.is_expanded}
        counts = {item.key: len(node.children) for node, item in rows}
        could_open = {item.key for node, item in rows if node.allow_expand}
        cursor = self.item.key if rows and self.item else ()
        self._picked &= set(counts)

        def open_again(page: list[tuple[Node, Item]]) -> None:
            for node, item in page:
                if item.key in opened and item.can_open:
                    open_again(self._add_page(node, iter(item.children()), counts.get(item.key, 0)))
                    node.expand()

        shown = len(self.root.children) if rows else 0
        self.clear()
        turns = self._add_page(self.root, iter(items), shown)
        changing = [(node, item) for node, item in turns if item.summary.may_have_an_effect][:opens]
        opened |= {item.key for _, item in changing} - could_open
        open_again(turns)
        self.root.expand()
        along = [row for row in self._rows(self.root) if cursor[: len(row[1].key)] == row[1].key]
        self._move_to(next((node for node, _ in (*reversed(along), *changing, *turns)), None))

    def move_to_file_with(self, text: str) -> None:
        files = ((node, item) for node, item in self._rows(self.root) if isinstance(item, FileItem))
        if text and (
            found := next((node for node, item in files if text.casefold() in item.file.path.casefold()), None)
        ):
            self._move_to(found)

    def _move_to(self, node: Node | None) -> None:
        # A new row gets its line only once the lines are asked for.
        _ = self.last_line
        self.move_cursor(node)

    def _add_page(self, node: Node, items: Iterator[Item], at_least: int = 0) -> list[tuple[Node, Item]]:
        page = list(islice(items, max(_PAGE, at_least - 1)))
        added = [(node.add(item.label(), item, allow_expand=item.can_open), item) for item in page]
        if first := next(items, None):
            node.add_leaf(Text("more…", "dim"), More(items, first))
        return added

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Item | More]) -> None:
        if isinstance(event.node.data, Item) and not event.node.children:
            self._add_page(event.node, iter(event.node.data.children()))

    def on_tree_node_highlighted(self, event: Tree.NodeHighlighted[Item | More]) -> None:
        node = event.node
        if isinstance(more := node.data, More) and node.parent and node in node.parent.children:
            node.remove()
            self._move_to(self._add_page(node.parent, chain([more.first], more.rest))[0][0])

    def render_label(self, node: Node, base_style: Style, style: Style) -> Text:
        label = super().render_label(node, base_style, style)
        is_picked = isinstance(node.data, Item) and node.data.key in self._picked
        return Text.assemble(("✓ ", base_style + Style(bold=True)), label) if is_picked else label

    def action_open(self) -> None:
        if (node := self.cursor_node) and node.is_expanded:
            self.action_cursor_down()
        elif node and node.allow_expand:
            node.expand()

    def action_close(self) -> None:
        if (node := self.cursor_node) and node.is_expanded:
            node.collapse()
        elif node and node.parent and not node.parent.is_root:
            self.move_cursor(node.parent)

    def action_pick(self) -> None:
        """Pick or unpick the item. A restore concerns one turn or call, so the picks in any other are dropped."""
        item = self.item
        if not isinstance(item, FileItem | HunkItem):
            self.notify("Pick files or hunks. For a whole turn or call, just press u.")
            return
        self._picked = {other.key for other in self.picked if other.summary is item.summary} ^ {item.key}
        self._draw_picks()
        self.action_cursor_down()

    def forget_picks(self) -> None:
        self._picked = set()
        self._draw_picks()

    def _draw_picks(self) -> None:
        for node, _ in self._rows(self.root):
            node.refresh()
