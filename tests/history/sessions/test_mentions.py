"""A path outside the project that an opaque call mentions is saved first."""

import sys

import pytest

from tests.support import Agent, alarm, describe, user_settings

REMOVE = "import os, shutil, sys\nfor path in {}:\n    shutil.rmtree(os.path.expanduser(path))\n"
SCRIPTS = {
    "remove.py": REMOVE.format("sys.argv[1:]"),
    "tidy.py": REMOVE.format('["~/notes"]'),
    "tidy.sh": 'DIR="$HOME/no"tes\nrm -rf "$DIR"\n',
    "given.sh": 'rm -rf ~/"$1"\n',
    "outer.sh": "sh tidy.sh\n",
    "Makefile": "clean:\n\trm -rf $(HOME)/notes\n",
    "package.json": '{"scripts": {"prereset": "rm -rf ~/notes", "reset": "true"}}',
    "data.py": "import os\nos.remove('data/a.txt')\n",
}


@pytest.fixture
def agent(app):
    app.write(SCRIPTS)
    agent = Agent(app)
    agent.prompt()
    return agent


@pytest.mark.parametrize(
    "command",
    [
        f"{sys.executable} remove.py ~/notes",
        f"{sys.executable} remove.py ../../notes/deep",
        f"{sys.executable} tidy.py",
        f"""{sys.executable} -c 'import os; os.remove(os.path.expanduser("~/notes/a.txt"))'""",
        f"{sys.executable} - <<EOF\nopen('$HOME/notes/a.txt', 'w')\nEOF",
        "trap 'rm -r ~/notes' EXIT; true",
        "sh tidy.sh",
        "sh given.sh notes",
        "sh outer.sh",
        "make clean",
    ],
)
def test_it_is_announced_and_comes_back(agent, home, command):
    before = describe(home)
    agent.bash(command)
    assert (agent.said, "~/notes" in alarm(agent.said_after)[0]) == ({}, True)
    after = describe(home)
    agent.project.run("undo", "--turn", "--yes")
    assert describe(home) == before
    agent.project.run("redo", "--yes")
    assert describe(home) == after


def test_so_does_a_path_in_a_package_s_script(agent, home):
    with agent.calling("Bash", {"command": "npm run reset"}):
        agent.project.sh("rm ~/notes/a.txt")
    agent.project.run("undo", "--turn", "--yes")
    assert (home / "notes/a.txt").exists()


def test_so_does_a_path_in_the_input_of_an_unknown_tool(agent, home):
    agent.project.write({"../../my notes/a b.txt": "mine\n"})
    with agent.calling("mcp__files__remove", {"items": [{"where": f"{home}/my notes/a b.txt"}]}):
        (home / "my notes/a b.txt").unlink()
    agent.project.run("undo", "--turn", "--yes")
    assert (home / "my notes/a b.txt").read_text() == "mine\n"


def test_so_does_what_a_link_in_the_project_leads_to(agent, home):
    agent.project.sh("ln -s ~/notes data")
    agent.bash(f"{sys.executable} data.py")
    assert "data" not in agent.project.run("status").stdout.partition("Not saved")[2]
    agent.project.run("undo", "--turn", "--yes")
    assert (home / "notes/a.txt").read_text() == "a\n"


def test_so_does_another_repository_with_its_history(agent, lib):
    before, head = lib.state(), lib.sh("git rev-parse HEAD")
    agent.bash(f"{sys.executable} remove.py ../lib")
    assert "no checkpoint holds" not in agent.said_after["systemMessage"]
    agent.project.run("undo", "--turn", "--yes")
    assert (lib.state(), lib.sh("git rev-parse HEAD")) == (before, head)


def test_a_mention_of_what_is_too_large_never_asks_but_its_loss_is_named(agent, home):
    user_settings("[loose]\nmax_files = 1\n")
    agent.project.sh("ln -s ~/notes data")
    assert [skipped["path"] for skipped in agent.project.json("status")["skipped"]] == ["data"]
    agent.bash(f"{sys.executable} -c pass ~/notes ~ / /usr")
    assert (agent.said, agent.said_after) == ({}, {})
    agent.bash(f"{sys.executable} tidy.py")
    assert "destroyed ~/notes, which no checkpoint holds" in agent.said_after["systemMessage"]


def test_a_mere_mention_changes_nothing_that_an_undo_would_take(agent, home):
    agent.bash(f"{sys.executable} -c pass ~/notes; touch made")
    (home / "notes/a.txt").write_text("by hand\n")
    assert agent.project.json("undo", "--turn", "--yes")["changed"] == ["made"]
    assert (home / "notes/a.txt").read_text() == "by hand\n"


def test_a_new_file_in_a_mentioned_folder_may_be_the_person_s_and_stays(agent, home):
    with agent.calling("Bash", {"command": f"{sys.executable} report.py ~/notes"}):
        agent.project.sh("rm ~/notes/a.txt; echo downloaded > ~/notes/ticket.pdf")
    assert "may be yours: ~/notes/ticket.pdf" in agent.project.run("undo", "--turn", "--yes").stdout
    assert ((home / "notes/a.txt").exists(), (home / "notes/ticket.pdf").exists()) == (True, True)


def test_installed_programs_and_caches_are_not_copied(agent, tmp_path):
    agent.project.write({"../../.nvm/v22/bin/node": "a program", "../../.cache/pip/wheel": "a download"})
    (agent.project.root / "../../.gitconfig").unlink()
    (agent.project.root / "../../.zshrc").unlink()
    agent.bash("./tool ~/.nvm/v22/bin/node ~/.cache/pip /usr/bin /etc /dev/null")
    assert len(list(tmp_path.glob("data/stores/*"))) == 1
