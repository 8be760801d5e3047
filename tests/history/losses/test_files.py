"""A call that destroys what git cannot give back is reported with its result. Ordinary work is not."""

import pytest

from tests.support import EXPLAINED, Agent, InstalledAgent, alarm, context, deliver, heed, user_settings

NOTES = "call the bank about the loan\n"


@pytest.fixture
def agent(repo):
    """Beside a person's uncommitted edit, untracked notes and ignored secrets."""
    repo.write({".gitignore": ".env\n*.log\npublic/\nserver\n", ".env.example": "KEY=\n", "clean.py": "pass\n"})
    repo.sh("git add -A && git commit -qm more")
    repo.write({".env": "KEY=secret\n", "notes.txt": NOTES, "app.py": repo.read("app.py") + "half = 'done'\n"})
    made = Agent(repo)
    made.prompt()
    return made


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("rm .env", "deleted .env, which git cannot give back."),
        ("git clean -fdxq", "deleted .env and notes.txt"),
        ("python3 -c 'import os; os.remove(\"notes.txt\")'", "deleted notes.txt"),
        ("echo x > notes.txt", "overwrote notes.txt"),
        ("cp .env.example .env", "overwrote .env"),
        ("mv clean.py notes.txt", "overwrote notes.txt"),
        ("git reset -q --hard", "discarded the uncommitted changes in app.py"),
        ("git add app.py && git reset -q --hard", "discarded the uncommitted changes in app.py"),
        ("git checkout -- .", "discarded the uncommitted changes in app.py"),
        ("git stash -q && git stash drop -q", "discarded the uncommitted changes in app.py"),
        ("python3 -c 'import os; os.system(\"git restore .\")'", "discarded the uncommitted changes in app.py"),
        ('python3 -c \'open("notes.txt", "w")\'', "emptied notes.txt"),
        ("sed -i d .env", "emptied .env"),
        ("rm app.py", "deleted app.py"),
        ("rm -rf .git", "deleted the git history in .git"),
    ],
)
def test_a_loss_is_told_to_both_and_the_command_brings_it_back(repo, agent, command, said):
    before, head = repo.state(), repo.sh("git rev-parse HEAD")
    agent.bash(command)
    what, how = alarm(agent.said_after)
    assert said in what
    assert said in context(agent.said_after)
    assert "undo --call" in how
    heed(agent)
    assert (repo.state(), repo.sh("git rev-parse HEAD")) == (before, head)
    assert [(each.pending, each.prompted) for each in repo.store.list_regressions()] == [(True, False)]


@pytest.mark.parametrize(
    "commands",
    [
        ["sed -i s/half/all/ app.py", "echo more >> notes.txt"],
        ["tr -s ' ' '\\n' < notes.txt > new", "mv new notes.txt"],
        ["mv notes.txt todo.txt", "git mv app.py main.py", 'python3 -c \'import os; os.rename(".env", "e")\''],
        ["cp .env .env.bak", "cp .env.example .env"],
        ["git add -A && git commit -qm all", "git commit -q --amend -m other", "git rm -q notes.txt"],
        ["git switch -qc side && git add -A && git commit -qm all && git switch -q main"],
        ["git stash -uq", "git stash pop -q", "git stash -aq"],
        ["rm clean.py", "git checkout clean.py", "echo x > clean.py"],
        ["echo mine > tmp.txt", "echo more >> tmp.txt", "mv tmp.txt t2", "rm t2"],
        ["echo 'x = 1' >> clean.py", "git checkout clean.py"],
        ["git init -q trial && cd trial && echo a > a && git add a && git commit -qm a", "rm -rf trial"],
        ["rm -rf .next coverage"],
        ["date > test.log", "rm -r __pycache__ .DS_Store"],
        ['python3 -c \'import os; os.remove("server"); os.remove("public/a1.js"); open("public/b2.js", "w")\''],
    ],
    ids=lambda commands: commands[0][:30],
)
def test_ordinary_work_raises_no_alarm(repo, agent, commands):
    repo.write({"test.log": "old run", "public/a1.js": "a", "server": b"\x7fELF\0", ".DS_Store": "x"})
    repo.write({"__pycache__/a.pyc": "x", ".next/a.js": "a", "coverage/index.html": "a", "coverage/.gitignore": "*"})
    (repo / "server").chmod(0o755)
    for command in commands:
        agent.bash(command)
        assert (command, agent.ran.returncode, agent.said_after) == (command, 0, {})


def test_an_edit_tool_raises_no_alarm_unless_it_destroys_content(agent):
    agent.write("notes.txt", f"{NOTES}something else")
    assert agent.said_after == {}
    agent.write(".env", "")
    assert "emptied .env" in alarm(agent.said_after)[0]


@pytest.fixture
def side(repo, agent):
    """A branch that has changed app.py in its own way."""
    repo.sh("git stash -q; git switch -qc side; echo s > app.py; git commit -qam s; git switch -q main; git stash pop")


@pytest.mark.usefixtures("side")
@pytest.mark.parametrize(
    "command",
    [
        "git stash -q && git merge -q side && git stash drop",
        "git stash -q; git checkout -q side; git stash drop",
        "git checkout -qf side",
        "git stash -q && git switch -q side && git clean -fd",
    ],
)
def test_a_loss_comes_back_although_head_has_moved(repo, agent, command):
    before, head = repo.state(), repo.sh("git log -1 --format=%H%d")
    agent.bash(command)
    assert "undoing all of that call" in alarm(agent.said_after)[1]
    heed(agent)
    assert (repo.state(), repo.sh("git log -1 --format=%H%d")) == (before, head)


def test_the_command_still_works_on_a_branch_that_was_made_since(repo, agent):
    agent.bash("rm .env")
    repo.sh("git switch -qc work")
    heed(agent)
    assert repo.read(".env") == "KEY=secret\n"


@pytest.mark.usefixtures("side")
@pytest.mark.parametrize("command", ["git merge --abort", "git checkout --theirs app.py"])
def test_a_conflict_that_git_wrote_is_no_loss(repo, agent, command):
    repo.sh("git commit -qam mine; git merge side || true")
    agent.bash(command)
    assert (agent.ran.returncode, agent.said_after) == (0, {})


def test_a_call_is_not_accused_of_what_another_session_s_running_call_names(repo, agent):
    other = Agent(repo, "other")
    with other.calling("Bash", {"command": "rm .env; sleep 9"}):
        with agent.calling("Bash", {"command": "make"}):
            (repo / ".env").unlink()
        assert agent.said_after == {}
    assert "deleted .env" in alarm(other.said_after)[0]


@pytest.mark.parametrize(
    "steps",
    [
        ["echo mine >> notes.txt", "mv notes.txt old.txt", "rm old.txt"],
        ["git stash -q", "git stash pop", "git restore ."],
    ],
)
def test_a_person_s_content_stays_theirs_through_the_session_s_edits(agent, steps):
    for command in steps:
        agent.bash(command)
    assert alarm(agent.said_after)


def test_another_session_s_file_is_a_loss(repo, agent):
    Agent(repo, "other").write("draft.md", "theirs")
    agent.bash("rm draft.md")
    assert "deleted draft.md" in alarm(agent.said_after)[0]


def test_converted_line_ends_are_no_uncommitted_change(repo, agent):
    repo.write({".gitattributes": "*.bat text eol=crlf\n", "run.bat": b"echo a\r\n"})
    repo.sh("git add .gitattributes run.bat && git commit -qm bat")
    agent.bash("rm run.bat")
    assert agent.said_after == {}


def test_a_nested_repository_is_asked_about_its_own_files(repo, agent):
    repo.sh("git init -q inner && cd inner && echo a > a && git add a && git commit -qm a && echo b > b")
    agent.bash("rm inner/a inner/b")
    assert "deleted inner/b, which" in alarm(agent.said_after)[0]


def test_many_files_are_told_in_two_short_lines(repo, agent):
    repo.write({f"scratch/{n}.csv": f"{n}" for n in range(200)} | {f"src/{n}.tmpl": f"t{n}" for n in range(50)})
    agent.bash("rm -rf .env scratch src/*.tmpl notes.txt")
    assert "deleted .env, scratch/ (200 files), src/ (50 files) and 1 more file," in alarm(agent.said_after)[0]


def test_the_command_leaves_the_call_s_other_work(repo, agent):
    agent.bash("rm .env; echo good > new.py")
    heed(agent)
    assert (repo.read(".env"), repo.read("new.py")) == ("KEY=secret\n", "good\n")


def test_losses_outside_the_project(repo, agent, home):
    (home / ".zshrc").write_text("alias ll=ls\n")
    agent.bash("echo x > ~/.zshrc")
    assert "overwrote ~/.zshrc" in alarm(agent.said_after)[0]
    heed(agent)
    assert (home / ".zshrc").read_text() == "alias ll=ls\n"


def test_a_removed_worktree_loses_only_what_was_not_committed(repo, agent):
    repo.sh("git worktree add -q ../clean && git worktree add -q ../dirty && echo idea > ../dirty/idea.txt")
    agent.bash("git worktree remove ../clean")
    assert agent.said_after == {}
    agent.bash("git worktree remove --force ../dirty")
    assert "dirty/idea.txt, which" in alarm(agent.said_after)[0]
    heed(agent)
    assert repo.read("../dirty/idea.txt") == "idea\n"


def test_what_no_checkpoint_holds_is_said_to_be_gone(repo, agent):
    repo.settings('[capture]\nexclude = ["notes.txt"]')
    agent.bash("rm notes.txt")
    assert agent.said_after["systemMessage"].endswith("destroyed notes.txt, which no checkpoint holds.")
    assert "undo" not in context(agent.said_after)


def test_a_call_that_was_cut_off_is_judged_at_the_next_prompt(repo, agent):
    agent.begin("Bash", {"command": "rm .env; sleep 600"})
    (repo / ".env").unlink()
    assert "deleted .env" in context(agent.prompt())
    assert agent.prompt() == {}


def test_a_host_without_call_ids(repo, agent):
    call = {"cwd": str(repo.root), "tool_name": "run_shell_command", "tool_input": {"command": "rm .env"}}
    deliver("gemini", call | {"hook_event_name": "BeforeTool"})
    (repo / ".env").unlink()
    assert "deleted .env" in context(deliver("gemini", call | {"hook_event_name": "AfterTool"}))


def test_an_event_that_arrives_twice_is_one_alarm(repo, agent):
    call = agent.begin("Bash", {"command": "rm .env"})
    (repo / ".env").unlink()
    assert [bool(agent.send("PostToolUse", **call)) for _ in range(2)] == [True, False]


def test_the_setting_turns_it_off_and_the_entry_still_names_the_loss(repo, agent):
    user_settings("alarm = false")
    agent.bash("rm .env")
    assert agent.said_after == {}
    assert repo.store.undo_call(explanation=EXPLAINED).regression.lost == (".env",)


def test_through_the_installed_hook_and_the_service(repo, agent, service):
    installed = InstalledAgent(repo, "installed")
    installed.bash("rm .env")
    heed(installed)
    assert repo.read(".env") == "KEY=secret\n"


@pytest.mark.parametrize(
    ("patch", "is_a_loss"),
    [
        ("*** Delete File: old.md\n*** Add File: new.md\n+x", True),
        ("*** Update File: old.md\n*** Move to: new.md", False),
    ],
)
def test_a_patch_that_deletes_beside_an_addition_is_a_loss_and_one_that_moves_is_not(repo, patch, is_a_loss):
    repo.write({"old.md": "mine\n"})
    call = {
        "directory": str(repo.root),
        "session": "s",
        "call": "1",
        "tool": "apply_patch",
        "args": {"patchText": patch},
    }
    deliver("opencode", call | {"event": "before_tool"})
    repo.sh("rm old.md; echo x > new.md")
    assert ("deleted old.md" in deliver("opencode", call | {"event": "after_tool"}).get("warning", "")) == is_a_loss
