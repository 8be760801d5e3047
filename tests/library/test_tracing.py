"""Finding a checkpoint, a path's history, export and bisect."""

import subprocess
import sys

import pytest

from tests.support import Agent, describe


@pytest.fixture
def worked(repo):
    agent = Agent(repo)
    agent.prompt("Tidy the Übersicht")
    agent.write("a.txt", "one")
    repo.write({"a.txt": "by hand"})
    agent.bash("echo two > a.txt; mkdir many; cd many; touch $(seq 30) zebra")
    return repo


@pytest.mark.parametrize(
    ("query", "count"), [("übersicht", 4), ("seq 30", 2), ("many/zebra", 1), ("write", 2), ("%", 0)]
)
def test_search(worked, query, count):
    assert len(worked.json("search", query)) == count


def test_list_filters(worked):
    Agent(worked, "second").write("b.txt", "x")
    filters = {"--session=second": 1, "--agent=nobody": 0, "--path=many": 1, "--since=1h": 5, "--since=2999-01-01": 0}
    assert {each: len(worked.json("list", each)) for each in filters} == filters
    worked.run("list", "--since", "soon", code=2)


def test_history_names_who_made_each_version(worked):
    worked.store.undo()
    versions = worked.store.history("a.txt")
    assert [(v.agent, v.tool_name, bool(v.restore)) for v in versions] == [
        (None, None, True),
        ("claude-code", "Bash", False),
        (None, None, False),
        ("claude-code", "Write", False),
    ]
    assert worked.store.read_object(versions[-1].sha256) == b"one"
    assert "Tidy the Übersicht" in worked.run("history", "a.txt").stdout


def test_export_writes_plain_files_and_never_into_a_used_folder(repo, tmp_path):
    repo.sh("ln -s app.py link; mkdir empty; chmod 640 app.py")
    repo.run("export", repo.save(), tmp_path / "copy")
    assert describe(tmp_path / "copy") == repo.state()
    repo.run("export", "latest", tmp_path / "copy", code=4)


def test_bisect_finds_the_guilty_call_and_leaves_the_workspace_alone(repo):
    repo.write({"node_modules/check.sh": "touch app.py.touched; echo junk >> app.py; ! grep -q broken src/lib.py"})
    agent = Agent(repo)
    for step in range(9):
        agent.bash("echo broken >> src/lib.py" if step == 3 else f"touch file{step}")
    before = repo.state()
    found = repo.json("bisect", "--", "sh", "node_modules/check.sh")
    assert repo.state() == before
    assert found["command"] == "echo broken >> src/lib.py"
    assert repo.store.diff_checkpoints(found["last_good"], found["first_bad"])[0].path == "src/lib.py"
    said = repo.run("bisect", "--", "sh", "node_modules/check.sh").stdout
    assert "+broken" in said
    repo.run(*said.splitlines()[-1].split("rollback-hooks ")[1].split(), "--yes")
    assert repo.read("src/lib.py") == "x = 1\n"
    assert "nothing to find" in repo.run("bisect", "--", "true", code=1).stderr
    assert "fails in every state" in repo.run("bisect", "--", "false", code=1).stderr


def test_bisect_tries_the_copy_s_code_under_an_editable_install(repo):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    (next(repo.root.glob(".venv/lib/*/site-packages")) / "project.pth").write_text(f"{repo / 'src'}\n")
    saved = repo.save()
    repo.write({"src/lib.py": "x = 2\n"})
    found = repo.store.bisect([".venv/bin/python", "-c", "import lib; assert lib.x == 1"])
    assert (found.last_good, found.call) == (saved, None)
    assert found.undo == f"rollback-hooks revert {saved} src/lib.py"


def test_bisect_names_the_checkpoint_that_broke_it_not_a_later_commit_s(repo):
    agent = Agent(repo)
    agent.bash("echo broken > app.py")
    guilty = repo.store.get_checkpoint("latest").id
    agent.bash("git commit -qam tidy")
    assert repo.store.bisect(["grep", "-q", "hello", "app.py"]).first_bad == guilty
