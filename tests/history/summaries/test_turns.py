import re
import subprocess

import pytest

from tests.support import Agent, Project, live_database, make_repository, on_a_terminal

LINES = "".join(f"line {number}\n" for number in range(40))


@pytest.fixture
def agent(repo):
    return Agent(repo, "3f2a9c1e-first-session")


def changes(project, *arguments):
    return {each["path"]: each["change"] for each in project.json("diff", *arguments)}


def test_each_prompt_has_a_block_with_what_came_of_it(repo, agent):
    repo.write({".env": "KEY=1\n"})
    agent.prompt("add a feature")
    agent.write("feature.py", "x = 1\n")
    agent.bash("touch scrap; rm scrap; git add -A; git commit -qm 'Add the feature'")
    agent.prompt("what does it do?")
    agent.bash("cat feature.py")
    agent.prompt("tidy up")
    with agent.calling("Bash", {"command": "rm .env"}, agent_id="helper-1"):
        repo.sh("rm .env")
    tidy, question, feature = repo.json("turns")
    assert (feature["prompt"], feature["paths"], feature["undone"]) == ("add a feature", ["feature.py"], False)
    assert feature["commits"] == [repo.sh("git log -1 --format='%h %s'")]
    assert (feature["agent"], feature["session_id"]) == ("claude-code", "3f2a9c1e-first-session")
    assert (question["paths"], question["calls"]) == ([], 1)
    assert (tidy["id"], tidy["losses"], tidy["subagents"]) == (agent.turn_id, [".env"], ["helper-1"])
    blocks = repo.run("turns").stdout.split("\n\n")
    assert ["Nothing changed" in block for block in blocks] == [False, True, False]
    assert "session 3f2a9c1e" in blocks[0]
    assert "Only a checkpoint can give back: .env" in blocks[0]


def test_a_turn_goes_back_by_its_short_name_and_is_then_marked(repo, agent):
    agent.prompt("two files")
    agent.bash("echo 1 > a; echo 2 > b")
    agent.prompt("another")
    agent.write("c", "3\n")

    def marks():
        return [(each.undone, each.partly_undone) for each in repo.store.list_turns()]

    name = repo.store.list_turns()[1].name
    repo.store.undo_turn(name, only=["a"], no_fault=True)
    assert marks() == [(False, False), (False, True)]
    repo.store.undo_turn(name, no_fault=True)
    assert marks() == [(False, False), (True, False)]
    repo.store.redo()
    repo.store.redo()
    assert marks() == [(False, False), (False, False)]


def test_a_turn_whose_files_have_all_been_restored_is_undone(repo, agent):
    agent.prompt()
    agent.bash("echo bad > app.py")
    assert "is a path" in repo.run("diff", "app.py", code=2).stderr
    repo.store.restore_paths(["app.py"])
    assert repo.store.list_turns()[0].undone


def test_a_turn_whose_commit_stays_is_only_partly_undone(repo, agent):
    agent.prompt()
    agent.bash("echo bad > app.py; git commit -qam bad")
    repo.store.undo_turn(no_fault=True)
    assert repo.store.list_turns()[0].partly_undone
    repo.store.undo_turn(git=True, no_fault=True)
    assert repo.store.list_turns()[0].undone


def test_one_turn_spans_repositories_and_dotfiles(repo, agent, home, tmp_path):
    lib = make_repository(home / "lib")
    agent.prompt("everywhere")
    agent.bash(f"echo 1 > here; echo 2 > {lib.root}/app.py; echo 3 > ~/.zshrc")
    (turn,) = repo.json("turns")
    assert sorted(turn["paths"]) == sorted(["here", f"{lib.root}/app.py", f"{home}/.zshrc"])
    assert (turn["calls"], turn["roots"]) == (1, [str(lib.root)])
    said = repo.run("turns").stdout
    assert "In ~/lib:\n    modified  app.py" in said
    assert "Outside any project:\n    added  ~/.zshrc" in said
    patch = repo.run("diff", "--patch").stdout
    subprocess.run(["git", "apply", "--reverse", "--check"], cwd=repo.root, input=patch, text=True, check=True)
    agent.prompt("only here")
    agent.write("more", "")
    assert [each["prompt"] for each in lib.json("turns")] == ["everywhere"]


def test_a_worktree_inside_the_workspace_has_the_same_paths_as_in_an_undo(repo, agent):
    repo.sh("git worktree add -q inner")
    agent.prompt("work in there")
    agent.bash("echo 1 > inner/new")
    planned = [each["path"] for each in repo.json("undo", "--turn", "--dry-run")["changes"]]
    assert repo.json("turns")[0]["paths"] == planned == [str(repo / "inner/new")]


def test_sessions_are_told_apart_although_their_ids_are_alike(repo):
    for number in "12":
        agent = Agent(repo, f"agent:main:chat-{number}")
        agent.turn_id = "1"
        agent.send("UserPromptSubmit", prompt=f"task {number}")
        agent.write(number, "x")
    for turn in repo.store.list_turns():
        assert [each["prompt"] for each in repo.json("turns", "--session", turn.session_name)] == [turn.prompt]
        assert changes(repo, "--turn", turn.name) == {turn.prompt[-1]: "added"}
    assert {"…n:chat-1", "…n:chat-2"} <= set(repo.run("list").stdout.split())


def test_what_is_not_known_is_never_called_no_change(repo, agent):
    agent.prompt("pruned")
    agent.write("old", "1")
    agent.prompt("git alone")
    agent.bash("git branch idea")
    agent.prompt("stopped")
    agent.begin("Bash", {"command": "sh slow.sh"})
    repo.write({"half": "done"})
    stopped, git_alone, _ = repo.store.list_turns()
    assert (stopped.paths, stopped.notes) == (["half"], ["A call has not ended: it is running, or was stopped."])
    assert git_alone.notes == ["A call changed git's refs, index or settings."]
    repo.store.delete_checkpoint(repo.store.list_checkpoints()[-1].id)
    assert "have been pruned" in repo.store.list_turns()[-1].notes[0]
    assert "Nothing changed" not in repo.run("turns").stdout


def test_a_server_s_database_is_not_the_turn_s_work(repo, agent):
    repo.sh("echo 'dev.db*' >> .gitignore")
    with live_database(repo / "dev.db", keeps_writing=True):
        agent.prompt()
        agent.bash("sh -c 'sleep 0.2; python3 -c pass; echo x > new'")
        assert repo.store.list_turns()[0].paths == ["new"]


def test_the_diff_of_a_turn_has_its_edits_alone(repo, agent):
    repo.write({"text": LINES})
    agent.prompt("first")
    first = agent.write("text", LINES.replace("line 1\n", "agent one\n"))
    repo.write({"text": repo.read("text").replace("line 20\n", "person\n"), "mine": "x"})
    agent.write("text", repo.read("text").replace("line 38\n", "agent two\n"))
    agent.prompt("second")
    agent.bash("rm app.py")
    agent.prompt("a question")
    name = repo.store.list_turns()[-1].name
    assert changes(repo) == changes(repo, "--turn") == changes(repo, "--call") == {"app.py": "deleted"}
    assert changes(repo, "--session") == {"app.py": "deleted", "text": "modified"}
    assert "agent two" not in repo.run("diff", "--call", first, "--patch").stdout
    patch = repo.run("diff", "--turn", name, "--patch").stdout
    subprocess.run(["git", "apply", "--reverse"], cwd=repo.root, input=patch, text=True, check=True)
    assert repo.read("text") == LINES.replace("line 20\n", "person\n")


def test_without_any_turn_the_commands_say_so(repo):
    assert repo.json("turns") == []
    assert "No agent has worked here yet" in repo.run("turns").stdout
    assert "No turn has left a change here" in repo.run("diff", code=1).stderr


@pytest.mark.parametrize("command", [("turns",), ("restore", "app.py")])
def test_a_moved_project_is_told_how_to_get_its_history(repo, agent, command):
    agent.prompt("before the move")
    agent.write("app.py", "new")
    with Project(repo.root.rename(repo.root.with_name("new name"))) as moved:
        said = moved.run(*command, code=None)
        moved.follow(said.stdout + said.stderr)
        assert [each.prompt for each in moved.store.list_turns()] == ["before the move"]


def test_a_conflict_names_its_turn(repo, agent):
    agent.prompt("rewrite it")
    agent.write("app.py", "theirs")
    repo.write({"app.py": "mine"})
    assert '"rewrite it"' in repo.run("undo", "--turn", "--yes", code=4).stderr


def test_a_short_name_outlasts_the_next_turn_where_ids_start_with_a_word_and_the_time(repo, agent):
    agent.send("UserPromptSubmit", prompt="first", prompt_id="msg_2b7b01c4f001abcdef")
    agent.write("first", "")
    (first,) = repo.store.list_turns()
    agent.send("UserPromptSubmit", prompt="second", prompt_id="msg_2b7b05e2a001uvwxyz")
    assert changes(repo, "--turn", first.name) == {"first": "added"}


def test_output_fits_80_columns_and_counts_truly(repo, agent):
    agent.prompt("a long prompt, 很长的提示 " * 30)
    agent.bash(f"mkdir -p src/gen; for n in $(seq 200); do echo $n > src/gen/$n; done; echo x > app.py # {'y' * 200}")
    assert "200 files in src/gen/" in repo.run("turns").stdout
    assert "200 files in src/gen/" in repo.run("undo", "--turn", code=4).stderr
    assert len(repo.run("undo", "--turn", "--dry-run").stdout.splitlines()) > 200
    for command in (["turns"], ["list"], ["log"], ["history", "app.py"], ["search", "seq"]):
        lines = re.sub(r"\x1b\[[0-9;]*m", "", on_a_terminal(repo, *command)[1]).splitlines()
        assert max(len(line.encode("gbk")) for line in lines if "…" not in line or line.isascii()) <= 80, command
        assert max(map(len, lines)) <= 80, command
    repo.sh("rm -r src/gen")
    repo.save()
    assert "and 198 more" in repo.run("list").stdout


@pytest.mark.parametrize("command", [["list"], ["search", "touch"]])
def test_a_pipe_gets_each_checkpoint_on_one_line_that_starts_with_its_id(repo, agent, command):
    agent.prompt("make two files")
    agent.bash("touch first\ntouch second")
    agent.bash("touch third")
    lines = repo.run(*command).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [each["id"] for each in repo.json(*command)]
    (found,) = (line for line in lines if "after Bash: touch first touch second" in line)
    assert "claude-code 3f2a9c1e" in found
    repo.run("undo", "--call", found.split()[0], "--yes")
    assert [(repo.root / name).exists() for name in ("first", "second", "third")] == [False, False, True]


def test_a_terminal_gets_what_changed_first_and_a_long_patch_in_the_pager(repo, agent, monkeypatch):
    agent.prompt("write it")
    agent.write("text", LINES + "\x1b[2J\n")
    shown = on_a_terminal(repo, "show", "latest")[1]
    assert ("text" in shown, "app.py" in shown, "--files lists them" in shown) == (True, False, True)
    assert "app.py" in on_a_terminal(repo, "show", "latest", "--files")[1]
    monkeypatch.setenv("PAGER", "cat > ../paged")
    assert on_a_terminal(repo, "diff") == (0, "")
    paged = repo.read("../paged")
    assert 'The turn "write it"' in paged
    assert "\x1b[32m+line 39" in paged
    assert "\x1b[2J" not in paged
