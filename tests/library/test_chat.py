"""/undo, /redo and a host's rewind, as a plugin sends them."""

import json
import re
import shlex

import pytest

from tests.support import Agent, context, live_database, rows_in, tries


@pytest.fixture
def agent(repo):
    made = Agent(repo)
    made.prompt("the task")
    return made


def chat(agent, typed, **fields):
    command, _, words = typed.removeprefix("/").partition(" ")
    request = {"command": command, "agent": agent.host, "session_id": agent.session, "words": words} | fields
    return json.loads(agent.project.run("chat", input=json.dumps(request)).stdout)


def dialog(agent, typed, *labels, **fields):
    """Return the last reply, after each question has been answered with the next label."""
    command, _, words = typed.partition(" ")
    for label in labels:
        words = f"{chat(agent, f'{command} {words}', can_ask=True, **fields)['question']['choices'][label]} {words}"
    reply = chat(agent, f"{command} {words}", can_ask=True, **fields)
    assert reply["question"] is None, reply
    return reply


def test_without_a_dialog_the_plan_comes_with_words_that_confirm_it(repo, agent):
    agent.write("new/file.py", "x")
    said = chat(agent, "/undo")["text"]
    assert ("delete  new/file.py" in said, "You may have" in said, (repo / "new").exists()) == (True, False, True)
    assert "Took back" in chat(agent, said.rpartition("like this: ")[2])["text"]
    assert ((repo / "new").exists(), len(repo.store.list_regressions())) == (False, 1)


@pytest.mark.parametrize(("words", "reasons"), [("all of it broke", ["all of it broke"]), ("\N{EM DASH}no-fault", [])])
def test_words_are_the_reason_unless_they_are_options(repo, agent, words, reasons):
    agent.write("new.py", "x")
    assert "does not know --al" in chat(agent, "/undo --al")["text"]
    assert chat(agent, f"/undo {words}")["op_id"]
    assert [entry.reason for entry in repo.store.list_regressions()] == reasons


@pytest.mark.parametrize(("label", "stays"), [("Keep it", True), ("Take it back too", False)])
def test_what_was_saved_during_a_program_goes_back_only_if_the_person_says_so(repo, agent, label, stays):
    agent.write("first.py", "x")
    agent.prompt("fix and test")
    agent.write("src/fix.py", "x")
    with agent.calling("Bash", {"command": "npm test"}):
        repo.write({"notes/mine.md": "mine", "src/fix.py.txt": "mine"})
    assert "Nothing has been changed yet" in chat(agent, "/undo it broke")["text"]
    dialog(agent, "/undo", label, "Yes, I changed my mind")
    assert [(repo / name).exists() for name in ("src/fix.py", "notes", "src/fix.py.txt")] == [False, stays, stays]
    assert dialog(agent, "/undo", "Yes, I changed my mind")["prompt"] == "the task"


@pytest.mark.parametrize(("label", "content"), [("Keep them", "mine"), ("Overwrite them", "print('hello')\n")])
def test_a_conflict_is_asked_about(repo, agent, label, content):
    agent.write("app.py", "theirs")
    agent.write("other.py", "x")
    repo.write({"app.py": "mine"})
    dialog(agent, "/undo", label, "Yes, it was a mistake")
    assert (repo.read("app.py"), (repo / "other.py").exists()) == (content, False)


@pytest.mark.parametrize(("label", "rows"), [("Keep them", 2), ("Discard them", 100)])
def test_later_writes_to_a_database_are_asked_about(repo, agent, label, rows):
    repo.sh("echo 'dev.db*' >> .gitignore")
    with live_database(repo / "dev.db"):
        agent.write("migration.py", "import sqlite3; sqlite3.connect('dev.db').executescript('DELETE FROM t')")
        agent.bash("python3 migration.py")
        with live_database(repo / "dev.db", rows=2):
            dialog(agent, "/undo", label, "Yes, it was a mistake")
            assert (rows_in(repo / "dev.db"), (repo / "migration.py").exists()) == (rows, False)


@pytest.mark.parametrize("answer", ["--skip-conflicts", "--force"])
def test_the_person_s_later_commit_is_never_taken_back(repo, agent, answer):
    agent.bash("echo x > theirs && git add theirs && git commit -qm theirs")
    repo.sh("echo x > mine && git add mine && git commit -qm mine")
    assert "it has moved since, and stays" in chat(agent, f"/undo {answer} --no-fault")["text"]
    assert (repo.sh("git log --format=%s -1"), (repo / "theirs").exists()) == ("mine", False)


def test_a_withdrawn_entry_asks_nothing_and_teaches_nothing(repo, agent):
    agent.bash("rm app.py")
    chat(agent, "/undo --mistake")
    assert "Withdrew entry 1" in chat(agent, "/undo --withdraw")["text"]
    assert (repo.store.list_regressions(), tries(agent, "rm app.py")) == ([], None)
    assert "No such entry is pending" in chat(agent, "/undo --withdraw 1")["text"]


@pytest.mark.parametrize("words", ["--no-fault", "--withdraw"])
def test_the_agent_cannot_speak_for_the_person(repo, agent, words):
    agent.write("one", "x")
    repo.store.undo_turn()
    agent.prompt()
    tries(agent)
    agent.write("two", "x")
    request = {"command": "undo", "agent": agent.host, "session_id": agent.session, "words": words}
    agent.bash(f"echo {shlex.quote(json.dumps(request))} | rollback-hooks chat")
    assert ((repo / "two").exists(), len(repo.store.list_regressions())) == (True, 1)


def test_redo_asks_before_it_reverses_another_chat_s_undo(repo, agent):
    (other := Agent(repo, "other")).write("theirs", "x")
    undone = chat(other, "/undo --no-fault")
    assert "Nothing has been changed yet" in chat(agent, "/redo")["text"]
    assert (dialog(agent, "/redo", "Reverse it")["op_id"], (repo / "theirs").exists()) == (undone["op_id"], True)


def test_a_rewind_of_edits_alone_asks_nothing_and_undo_then_means_the_turn_before(repo, agent):
    agent.write("kept.py", "x")
    agent.prompt("second")
    rewind = {"call_ids": [agent.write("dropped.py", "x")]}
    assert dialog(agent, "/rewind", **rewind)["text"] == ""
    chat(agent, "/rewound", **rewind)
    assert repo.run("turns").stdout.splitlines()[0].endswith("rewound")
    assert "read them again: dropped.py." in context(agent.prompt("third"))
    assert chat(agent, "/undo --no-fault")["prompt"] == "the task"


def test_a_rewind_finds_by_its_prompt_a_turn_in_which_only_a_subagent_worked(repo, agent):
    agent.bash("touch first")
    agent.prompt("the task")
    with agent.calling("Write", {"file_path": str(repo / "second"), "content": "x"}, agent_id="helper"):
        repo.write({"second": "x"})
    dialog(agent, "/rewind", "Yes, I changed my mind", prompts=["the task"])
    assert [(repo / name).exists() for name in ("first", "second")] == [True, False]


def test_a_chat_that_went_on_as_a_new_session_still_has_its_turns(repo, agent):
    agent.write("made", "x")
    chat(agent, "/undo --no-fault")
    later, earlier = Agent(repo, "later"), {"earlier_session_ids": [agent.session]}
    assert 'Took back the undo of the turn "the task"' in chat(later, "/redo", **earlier)["text"]
    assert chat(later, "/undo --no-fault", **earlier)["prompt"] == "the task"


def test_a_file_that_is_overwritten_is_not_said_to_stay(repo, agent):
    agent.write("pay.py", "x\n")
    with agent.calling("Bash", {"command": "npm test"}):
        repo.write({"pay.py": "x\nmine\n", "todo.md": "mine"})
    said = chat(agent, "/undo --keep-uncertain --force --no-fault")["text"]
    assert (re.findall(r"(\S+) +you chose to keep it", said), (repo / "pay.py").exists()) == (["todo.md"], False)


def test_a_new_file_that_a_call_names_is_its_own_although_it_waited_for_permission(repo, agent):
    call = agent.begin("Bash", {"command": "echo 1 > new.txt"})
    agent.send("PermissionRequest", **call)
    repo.write({"new.txt": "1"})
    agent.send("PostToolUse", **call)
    assert dialog(agent, "/undo", "Yes, I changed my mind")["op_id"]


def test_a_rewind_that_cannot_be_followed_says_so(repo, agent):
    call = agent.bash("echo more >> app.py")
    repo.settings("no toml")
    assert "cannot tell what the rewind leaves" in chat(agent, "/rewind", call_ids=[call], can_ask=True)["text"]


def test_a_rewind_where_there_is_no_history_says_nothing(project, home):
    request = json.dumps({"command": "rewind", "agent": "claude-code", "session_id": "new", "prompts": ["hello"]})
    said = [json.loads(project.run("chat", input=request, cwd=cwd).stdout)["text"] for cwd in (project.root, home)]
    assert said == ["", ""]


@pytest.mark.parametrize(
    "command",
    [
        "git reset -q --hard HEAD~1",
        "git reset -q --hard",
        "grep -rl hello . --include=*.py | xargs sed -i s/hello/bye/",
        "sh destroy.sh",
        "sh install.sh",
    ],
)
def test_what_is_plainly_the_agent_s_work_is_not_asked_about(repo, agent, command):
    repo.write({"destroy.sh": "rm src/lib.py; : > .env", ".env": "KEY=1\n"})
    repo.write(
        {"install.sh": "echo 2 | tee package.json package-lock.json", "package.json": "1", "package-lock.json": "1"}
    )
    repo.sh("echo 2 >> app.py; echo 2 > two.py; git add app.py two.py; git commit -qm two; echo mine >> app.py")
    before = repo.state()
    agent.bash(command)
    assert repo.state() != before
    dialog(agent, "/undo", "Yes, I changed my mind")
    assert repo.state() == before


def test_what_the_person_keeps_is_named_in_the_result(repo, agent):
    agent.write("new.py", "x")
    with agent.calling("Bash", {"command": "pytest"}):
        repo.write({"app.py": "mine"})
    said = dialog(agent, "/undo", "Keep it", "Yes, I changed my mind")["text"]
    assert ("only in part" in said, "app.py  you chose to keep it" in said) == (True, True)


def test_keeping_everything_takes_nothing_back_and_points_to_no_other_turn(repo, agent):
    agent.write("good.py", "x")
    agent.prompt("test it")
    with agent.calling("Bash", {"command": "pytest"}):
        repo.write({"app.py": "mine"})
    said = dialog(agent, "/undo", "Keep it")["text"]
    assert said == "Nothing was taken back, since you chose to keep all that changed."


def test_the_result_repeats_a_command_that_the_person_still_has_to_run(repo, agent):
    repo.write({"package-lock.json": "1"})
    agent.write("package-lock.json", "2")
    assert "run: npm ci" in dialog(agent, "/undo", "Yes, I changed my mind")["text"]


def test_the_model_s_last_news_is_that_of_the_last_restore(repo, agent):
    agent.write("new.py", "x")
    for command in (["undo", "--turn", "--no-fault"], ["redo"], ["undo", "--turn", "--no-fault"]):
        repo.run(*command, "--yes")
    assert "A rollback took place" in context(agent.prompt()).splitlines()[-1]
