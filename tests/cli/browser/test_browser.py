import asyncio
import re
import subprocess
import sys

import pytest

from rollback_hooks.base.model import config
from rollback_hooks.cli.browser.app import Browser
from rollback_hooks.cli.browser.tree import TurnTree
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.library.internal import InternalStore
from tests.support import Agent, Terminal

LINES = "".join(f"line {number}\n" for number in range(1, 41))
EDITED = LINES.replace("line 3\n", "good\n").replace("line 20\n", "bad\n").replace("line 38\n", "worse\n")


class Person:
    def __init__(self, pilot):
        self.pilot = pilot

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause()

    @property
    def sees(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    @property
    def row(self):
        return self.pilot.app.query_one(TurnTree).cursor_node.label.plain

    @property
    def marked(self):
        """The rows on the screen that are marked as undone, without the tree's lines and a turn's time."""
        return [row.strip() for row in re.findall(r"[↩½] [^│]*", self.sees)]

    async def waits_for(self, text):
        """A message that names the scratch folder is wrapped wherever that name's length puts it."""
        async with asyncio.timeout(30):
            while text not in " ".join(self.sees.split()):
                await self.pilot.pause(0.05)


def browse(project, script):
    async def run():
        with InternalStore(project.root, None, config.load(project.root)) as store:
            async with Browser(store).run_test(size=(80, 24)) as pilot:
                await pilot.pause()
                await script(Person(pilot))

    asyncio.run(run())


@pytest.fixture
def agent(repo):
    repo.write({"text": LINES, "notes.md": "mine\n"})
    agent = Agent(repo)
    agent.prompt("tidy up")
    agent.bash("rm notes.md; echo 1 > tidy")
    for number in range(4):
        agent.prompt(f"step {number}")
        agent.write(f"step{number}", "x\n")
    agent.prompt("edit [bold]it[/] \x1b[2J")
    agent.write("text", EDITED)
    return agent


def test_it_opens_on_the_last_turn_with_its_diff_and_its_keys(repo, agent):
    async def script(person):
        for text in ("edit [bold]it[/] \\x1b[2J", "~ text", "Write text", "tidy up", "-line 3", "+good"):
            assert text in person.sees
        assert {"Open", "Pick", "Undo", "Redo", "Search", "Quit"} <= set(person.sees.splitlines()[-1].split())

    browse(repo, script)


def test_a_file_that_was_deleted_five_turns_ago_comes_back_with_its_reason(repo, agent):
    async def script(person):
        await person.press("slash", *"notes", "enter")
        assert "step 1" not in person.sees
        await person.press("u")
        assert "bring back  notes.md" in person.sees
        assert not (repo / "notes.md").exists()
        await person.press(*"quite wrong", "enter")
        assert "brought back" in person.sees
        assert "Took back a part of" in person.sees
        assert (repo.read("notes.md"), repo.read("tidy")) == ("mine\n", "1\n")
        await person.press("escape")
        assert "step 1" in person.sees
        assert "½ tidy up" in person.sees

    browse(repo, script)
    assert [(each.reason, each.paths) for each in repo.store.list_regressions()] == [("quite wrong", ("notes.md",))]


def test_picked_hunks_go_back_around_a_later_edit_and_redo_returns_them(repo, agent):
    repo.write({"text": (later := EDITED.replace("line 10\n", "mine\n"))})

    async def script(person):
        await person.press("down", "right", "down", "down")
        assert person.row == "20: line 20"
        await person.press("space", "space")
        assert person.sees.count("✓") == 2
        await person.press("u")
        assert ("+bad" in person.sees, "+good" in person.sees) == (True, False)
        await person.press("enter")
        assert repo.read("text") == LINES.replace("line 3\n", "good\n").replace("line 10\n", "mine\n")
        await person.press("r", "enter")
        assert repo.read("text") == later

    browse(repo, script)


def test_an_undone_hunk_is_marked_until_it_is_redone(repo):
    repo.write({"text": LINES})
    agent = Agent(repo)
    agent.prompt("edit")
    agent.write("text", twins := LINES.replace("line 3\n", "line 3\nnew\n").replace("line 20\n", "line 20\nnew\n"))
    repo.write({"text": f"mine\n{twins}".replace("line 23\n", "mine\n")})

    async def script(person):
        await person.press("down", "right", "down", "down", "u", "enter")
        assert person.marked == (one := ["½ edit", "½ ~ text", "↩ 22: new", "½ Write text"])
        await person.press("up", "u", "enter")
        assert person.marked == ["↩ edit", "↩ ~ text", "↩ 4: new", "↩ 22: new", "↩ Write text"]
        await person.press("r", "enter", "down")
        assert (person.marked, "modified text (undone)" in person.sees) == (one, True)
        await person.press("r", "enter")
        assert person.marked == []

    browse(repo, script)


@pytest.mark.parametrize(
    ("path", "row"), [("text", "↩ ~ text"), ("made", "↩ + made"), ("app.py", "↩ - app.py"), ("binary", "↩ ~ binary")]
)
def test_a_file_that_is_undone_on_the_command_line_is_marked_until_it_is_redone(repo, path, row):
    repo.write({"text": LINES, "binary": b"\0"})
    agent = Agent(repo)
    agent.prompt("edit")
    agent.bash("sh -c 'echo more | tee -a text binary made; rm app.py'")
    repo.write({"text": f"mine\n{LINES}more\n"})

    async def script(person):
        repo.run("undo", "--turn", agent.turn_id, "--only", path, "--yes", "--no-fault")
        await person.waits_for("½ edit")
        assert person.marked[1:-1] == [row]
        repo.run("redo", "--yes")
        await person.waits_for(person.row.replace("½ ", ""))
        assert person.marked == []

    browse(repo, script)


def test_the_marks_follow_calls_that_changed_the_same_lines(repo):
    repo.write({"text": LINES})
    agent = Agent(repo)
    agent.prompt("edit")
    agent.write("text", EDITED)
    second = agent.write("text", EDITED.replace("bad", "better").replace("worse", "line 38").replace("line 30", "odd"))
    agent.write("other", "1\n")
    repo.run("undo", "--call", second, "--yes", "--no-fault")

    async def script(person):
        await person.press("down", "down", "right")
        assert person.marked == ["½ edit", "½ ~ text", "½ 20: line 20", "↩ 30: line 30", "↩ Write text"]
        await person.press("r", "enter", "u", "enter")
        assert repo.read("text") == LINES
        hunks = ["↩ 3: line 3", "↩ 20: line 20", "↩ 30: line 30"]
        assert person.marked == ["½ edit", "↩ ~ text", *hunks, "↩ Write text", "↩ Write text"]

    browse(repo, script)


def test_a_file_that_an_undo_skipped_is_not_marked(repo, agent):
    agent.write("more", "1\n")
    repo.write({"text": EDITED.replace("bad", "mine")})
    repo.run("undo", "--turn", "--skip-conflicts", "--yes", "--no-fault", code=3)

    async def script(person):
        assert [row for row in person.marked if row.startswith("↩")] == ["↩ + more", "↩ Write more"]

    browse(repo, script)


def test_a_call_goes_back_as_a_change_of_mind(repo, agent):
    async def script(person):
        await person.press("down", "down", "u")
        await person.pilot.click("#no_fault")
        await person.press("enter")
        assert "↩ edit" in person.sees

    browse(repo, script)
    assert (repo.read("text"), repo.store.list_regressions()) == (LINES, [])


def test_a_conflict_or_a_changed_plan_changes_nothing(repo, agent):
    agent.write("more", "1\n")

    async def script(person):
        await person.press("u")
        agent.write("yet more", "2\n")
        await person.press("enter")
        assert "the plan has changed meanwhile" in person.sees
        assert "yet more" in person.sees
        repo.write({"text": EDITED.replace("bad", "mine")})
        await person.press("enter")
        assert "Conflict in text" in person.sees
        assert (repo / "more").exists()
        await person.pilot.click("#skip_conflicts")
        await person.press("enter")
        assert "Not restored:" in person.sees

    browse(repo, script)
    assert ("mine" in repo.read("text"), (repo / "more").exists()) == (True, False)


def test_it_follows_an_agent_without_moving_the_cursor_or_dropping_picks(repo, agent):
    async def script(person):
        await person.press("down", "right", "down", "space")
        row = person.row
        agent.prompt("a later task")
        agent.bash("touch later")
        await person.waits_for("Bash touch later")
        assert (person.row, person.sees.count("✓")) == (row, 1)

    browse(repo, script)


def test_it_starts_before_any_agent_has_and_then_follows(repo):
    async def script(person):
        assert "No agent has worked here yet" in person.sees
        await person.press("u", "space", "right", "left", "r")
        await person.waits_for("no checkpoints yet")
        await person.press("escape")
        Agent(repo).prompt("the first task")
        await person.waits_for("the first task")

    browse(repo, script)


def test_only_a_page_of_turns_is_read_until_the_cursor_gets_there(repo, monkeypatch):
    agent, told, tell = Agent(repo), [], HistoryReader.summary_of_turn
    for number in range(70):
        agent.prompt(f"task {number}")
    monkeypatch.setattr(
        HistoryReader, "summary_of_turn", lambda history_reader, turn: told.append(turn) or tell(history_reader, turn)
    )

    async def script(person):
        assert len(told) == 31
        await person.press("end")
        assert person.row.endswith("task 39")
        await person.press("end", "end")
        assert person.row.endswith("task 0")

    browse(repo, script)


def test_in_a_real_terminal(repo, agent):
    with Terminal(repo, "ui") as terminal:
        terminal.wait_for("Quit")
        terminal.type("u")
        terminal.wait_for("The plan")
        terminal.type("\r")
        terminal.wait_for("Took back")
        terminal.type("q")
        code, output = terminal.finish()
    assert (code, repo.read("text")) == (0, LINES)
    assert "restored" in output.rpartition("\x1b[?1049l")[2]


def test_keys_that_arrive_together_with_the_slash_are_searched_for(repo, agent):
    with Terminal(repo, "ui") as terminal:
        terminal.wait_for("Quit")
        terminal.type("/quur/x\r")
        terminal.wait_for("Turns with quur/x")
        terminal.type("q")
        code, output = terminal.finish()
    assert (code, "The plan" in output) == (0, False)


def test_it_starts_on_the_last_turn_that_changed_something(repo, agent):
    agent.prompt("only a question")
    agent.bash("ls")

    async def script(person):
        assert "edit" in person.row

    browse(repo, script)


def test_without_a_terminal_it_points_to_turns_and_nothing_else_imports_textual(repo):
    assert "`rollback-hooks turns`" in repo.run("ui", code=2).stderr
    script = "import sys, rollback_hooks.library.api, rollback_hooks.cli.app as a; a.assemble();"
    script += "print('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
