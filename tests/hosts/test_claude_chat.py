import json
import os

from tests.support import Agent

COMMAND, SKILL = ".claude/commands/undo.md", ".claude/skills/rollback-hooks/SKILL.md"
MOD = ".claude/skills/rollback-hooks-chat"


def from_chat(project, session=None, *options):
    return project.run(
        "undo-from-chat", "claude-code", *options, env=os.environ | {"CLAUDE_CODE_SESSION_ID": session or ""}
    ).stdout


def test_the_files_come_and_go_without_a_trace_in_git(repo):
    before = repo.state(), repo.read(".git/info/exclude")
    repo.run("install", "claude-code")
    assert "undo-from-chat claude-code" in repo.read(COMMAND)
    assert "name: rollback-hooks\n" in repo.read(SKILL)
    assert json.loads(repo.read(f"{MOD}/hooks/hooks.json"))["modules"] == ["./register.js"]
    assert repo.sh("git status --porcelain .claude") == ""
    repo.run("uninstall", "claude-code")
    assert (repo.state(), repo.read(".git/info/exclude")) == before


def test_a_person_s_own_or_edited_file_stays(repo):
    repo.write({COMMAND: "mine\n"})
    assert "is yours" in repo.run("install", "claude-code").stdout
    repo.write({SKILL: (edited := repo.read(SKILL).replace("tell the user", "tell me"))})
    repo.run("install", "claude-code")
    repo.run("uninstall", "claude-code")
    assert (repo.read(COMMAND), repo.read(SKILL)) == ("mine\n", edited)


def test_a_refusal_reaches_the_chat_and_no_other_session_s_turn_is_guessed_at(repo):
    for session in ("one", "two"):
        agent = Agent(repo, session)
        agent.prompt()
        agent.write(session, "x\n")
    assert "does not say which session" in from_chat(repo)
    repo.write({"two": "edited\n"})
    assert "Conflict in two" in from_chat(repo, "two")
    assert "Took back" in from_chat(repo, "one")
    assert [(repo / name).exists() for name in ("one", "two")] == [False, True]


def test_the_words_after_undo_come_from_its_prompt_and_it_is_no_turn(repo):
    agent = Agent(repo)
    agent.prompt("try blue")
    agent.bash("echo blue >> app.py")
    for words, said in (("", "Nothing has been changed yet"), (" too `dark`", "Took back")):
        agent.prompt(f"/undo{words}")
        assert said in from_chat(repo, agent.session)
        assert "decision" not in agent.stop()
    assert [entry.reason for entry in repo.store.list_regressions()] == ["too `dark`"]
    agent.prompt("/redo")
    from_chat(repo, agent.session, "--redo")
    assert ("blue" in repo.read("app.py"), [turn.prompt for turn in repo.store.list_turns()]) == (True, ["try blue"])


def test_doctor_names_a_chat_file_that_install_would_write(repo):
    repo.run("install", "claude-code")
    assert "/undo needs" not in repo.run("doctor").stdout
    (repo / MOD / "hooks/register.js").unlink()
    assert "/undo needs" in repo.run("doctor").stdout
