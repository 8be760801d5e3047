"""The real Claude Code's interactive screen. After each step, the files and the model's next request must agree."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from tests.hosts.real.conftest import EXPLAIN
from tests.hosts.real.test_claude_code import bash, program, variables_for, write
from tests.screen import on_a_screen
from tests.support import wait_for

pytestmark = pytest.mark.hosts

CURSOR = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"
MOD = ".claude/skills/rollback-hooks-chat/hooks/register.js"


class Chat:
    def __init__(self, stage, screen):
        self.stage, self.screen = stage, screen

    def say(self, prompt, reply):
        """Return the conversation that the model got last, once its reply is shown."""
        self.screen.press("C-u")
        self.screen.enter(prompt)
        self.screen.wait_for(reply)
        wait_for(lambda: not self.screen.shows("esc to interrupt"))
        return json.dumps(self.stage.requests[-1]["messages"])

    def choose(self, label):
        self.screen.wait_for(label)
        # A dialog ignores keys for a moment, so that a keystroke that was meant for the prompt answers nothing.
        time.sleep(1)
        lines = self.screen.screen.splitlines()
        number = next(int(found[1]) for line in lines if label in line and (found := re.search(r"(\d)\. ", line)))
        self.screen.press(*["Down"] * (number - 1))
        wait_for(lambda: self.screen.shows(f"{CURSOR} {number}."))
        self.screen.press("Enter")

    def rewind(self, prompts_back, choice):
        self.screen.enter("/rewind")
        self.screen.wait_for("(current)")
        self.screen.press(*["Up"] * prompts_back)
        self.screen.press("Enter")
        self.choose(choice)


@contextmanager
def chat_with(stage, repo, home, *turns):
    """Yield the chat. The model answers each prompt with the next turn's calls, and then says "reply N"."""
    accepted = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"], "rejected": []}}
    accepted["projects"] = {str(repo.root): {"hasTrustDialogAccepted": True}}
    (home / ".claude.json").write_text(json.dumps(accepted))
    steps = [step for number, calls in enumerate(turns, 1) for step in (*calls, {"text": f"reply {number}"})]
    claude = [program(), "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    command, environment = stage.beside_the_model(claude, steps, variables_for(stage))
    with on_a_screen(command, repo.root, environment, (110, 50)) as screen:
        screen.wait_for("accept edits on")
        yield Chat(stage, screen)


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_undo_drops_the_turn_without_a_request_and_leaves_its_lesson(stage, repo, home, scope):
    repo.write({".env": "KEY=1\n"})
    repo.run("install", "claude-code", *scope)
    turns = [bash("touch good")], [bash("rm .env; echo wrong-edit > app.py; git commit -qam wrong")]
    with chat_with(stage, repo, home, *turns, [bash("touch early"), bash(EXPLAIN), bash("touch late")]) as chat:
        chat.say("first task", "reply 1")
        before, count = repo.state(), len(stage.requests) + 2
        chat.say("second task", "reply 2")
        chat.screen.enter("/undo it ate my key")
        chat.screen.wait_for("bring back .env")
        chat.choose("it was a mistake")
        chat.screen.wait_for("/redo reverses this")
        chat.screen.wait_for(f"{CURSOR} second task")
        assert (repo.state(), repo.sh("git log --format=%s -1"), len(stage.requests)) == (before, "first", count)
        heard = chat.say("third task", "reply 3")
    assert ["reply 1" in heard, "reply 2" in heard, "it ate my key" in heard] == [True, False, True]
    assert 'made for the prompt \\"second task\\"' in heard
    assert [(repo / name).exists() for name in ("early", "late")] == [False, True]
    assert [turn.prompt for turn in repo.store.list_turns()] == ["third task", "second task", "first task"]
    repo.run("regressions", "check")


@pytest.mark.parametrize("earlier", [[], [[]]], ids=["the only turn", "a later turn"])
def test_redo_brings_back_the_files_and_the_turn(stage, repo, home, earlier):
    repo.run("install", "claude-code")
    with chat_with(stage, repo, home, *earlier, [bash("echo blue-button > app.py")], []) as chat:
        if earlier:
            chat.say("hello", "reply 1")
        chat.say("try blue", reply := f"reply {len(earlier) + 1}")
        chat.screen.enter("/undo")
        chat.choose("I changed my mind")
        chat.screen.wait_for("/redo reverses this")
        assert (repo.read("app.py"), repo.store.list_regressions()) == ("print('hello')\n", [])
        chat.screen.press("C-u")
        chat.screen.enter("/redo")
        chat.screen.wait_for("The state before this is saved")
        heard = chat.say("go on", f"reply {len(earlier) + 2}")
    assert (repo.read("app.py"), "echo blue-button" in heard, reply in heard) == ("blue-button\n", True, True)


def test_undo_asks_before_it_takes_what_i_saved_during_the_tests(stage, repo, home):
    repo.write({"tests.sh": "touch /$0.started; until [ -e notes.md ]; do sleep 0.1; done"})
    repo.run("install", "claude-code")
    with chat_with(stage, repo, home, [write(repo / "fix.py", "x\n"), bash("sh $PWD/tests.sh")]) as chat:
        chat.screen.enter("fix it")
        wait_for((repo / "tests.sh.started").exists)
        repo.write({"notes.md": "mine\n"})
        chat.screen.wait_for("reply 1")
        chat.screen.enter("/undo")
        chat.choose("Keep it")
        chat.screen.wait_for("it was a mistake")
        time.sleep(1)
        chat.screen.press(*["Down"] * 3)
        chat.screen.enter("no, wait")
        chat.screen.wait_for("Nothing was taken back")
        assert (repo / "fix.py").exists()
        chat.screen.enter("/undo")
        chat.screen.wait_for("You may have changed notes.md")
        chat.choose("Keep it")
        chat.choose("I changed my mind")
        chat.screen.wait_for("/redo reverses this")
    assert [(repo / name).exists() for name in ("fix.py", "notes.md")] == [False, True]


@pytest.mark.parametrize("agrees", [True, False])
def test_a_rewind_offers_to_take_back_what_it_leaves(stage, repo, home, agrees):
    repo.write({".env": "KEY=1\n"})
    repo.run("install", "claude-code")
    turns = [bash("touch good")], [write(repo / "new.py", "x\n"), bash("rm .env")], [bash("touch more")], []
    with chat_with(stage, repo, home, *turns) as chat:
        for number in (1, 2, 3):
            chat.say(f"task {number}", f"reply {number}")
        chat.rewind(2, "Restore code and conversation")
        chat.choose("I changed my mind" if agrees else "No, change nothing")
        chat.screen.wait_for("Took back the turns" if agrees else "Nothing was taken back")
        wait_for(lambda: not (repo / "new.py").exists())
        heard = chat.say("task 4", "reply 4")
    assert [(repo / name).exists() for name in ("good", ".env", "more")] == [True, agrees, not agrees]
    assert ["reply 1" in heard, "reply 2" in heard] == [True, False]
    assert ("may not be as you remember them, so read them again: more, .env" in heard) != agrees
    assert [(turn.rewound, turn.undone) for turn in repo.store.list_turns()[1:3]] == [(True, agrees)] * 2


def test_a_rewind_to_before_an_undo_tells_the_model_what_is_not_as_it_remembers(stage, repo, home):
    repo.run("install", "claude-code")
    with chat_with(stage, repo, home, [bash("touch made")], [], []) as chat:
        chat.say("make it", "reply 1")
        repo.run("undo", "--turn", "--yes", "--no-fault")
        assert "A rollback took place" in chat.say("what now", "reply 2")
        chat.rewind(1, "Restore conversation")
        wait_for(lambda: repo.store.list_turns()[0].rewound)
        heard = chat.say("go on", "reply 3")
    assert ("A rollback took place" in heard, "so read them again: made." in heard) == (False, True)


def test_a_mod_that_fails_to_load_costs_no_checkpoint_and_undo_still_works(stage, repo, home):
    stage.put_on_the_path("claude", program())
    stage.run(["rollback-hooks", "install", "claude-code"], [], repo.root)
    assert "mod" not in stage.run(["rollback-hooks", "doctor"], [], repo.root).stdout.replace(str(repo.root), "")
    repo.write({MOD: "export function register( {"})
    with chat_with(stage, repo, home, [bash("rm app.py")], []) as chat:
        chat.say("tidy", "reply 1")
        assert "Took back the turn" in chat.say("/undo it took too much", "reply 2")
    assert ((repo / "app.py").exists(), [turn.prompt for turn in repo.store.list_turns()]) == (True, ["tidy"])
    assert "The mod does not load" in stage.run(["rollback-hooks", "doctor"], [], repo.root).stdout


def test_doctor_says_that_a_subfolder_gets_no_dialog(stage, repo):
    stage.put_on_the_path("claude", program())
    for scope in ([], ["--user"]):
        stage.run(["rollback-hooks", "install", "claude-code", *scope], [], repo.root)
        assert ("no dialog here" in stage.run(["rollback-hooks", "doctor"], [], repo / "src").stdout) == (not scope)
