import os

from tests.support import Agent

COMMAND, SKILL = ".claude/commands/undo.md", ".claude/skills/rollback-hooks/SKILL.md"


def from_chat(project, session=None):
    return project.run(
        "undo-from-chat", "claude-code", env=os.environ | {"CLAUDE_CODE_SESSION_ID": session or ""}
    ).stdout


def test_both_files_come_and_go_without_a_trace_in_git(repo):
    before = repo.state(), repo.read(".git/info/exclude")
    repo.run("install", "claude-code")
    assert "undo-from-chat claude-code" in repo.read(COMMAND)
    assert "name: rollback-hooks\n" in repo.read(SKILL)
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
    refusal = from_chat(repo, "two")
    assert "Conflict in two" in refusal
    assert refusal.endswith(f"undo --turn {repo.store.list_turns()[0].name}\n")
    assert "Took back" in from_chat(repo, "one")
    assert [(repo / name).exists() for name in ("one", "two")] == [False, True]
