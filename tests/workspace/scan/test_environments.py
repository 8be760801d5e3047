"""The mark of an environment or a cache does not make a person's files beside it rebuildable."""

import venv

import pytest

from tests.support import EXPLAINED, Agent, Project, alarm, describe, question, user_settings

PACKAGE = "lib/python3.12/site-packages/package.py"
MARKS = ["pyvenv.cfg", "conda-meta/history", "CACHEDIR.TAG"]


@pytest.mark.parametrize("mark", MARKS)
def test_sources_beside_a_mark_raise_the_alarm_and_come_back(repo, mark):
    sources = {f"api/{path}": f"{path} took a week\n" for path in ("main.py", "lib/util.py", "bin/deploy")}
    repo.write({**sources, f"api/{mark}": "", "api/.gitignore": "*\n"})
    agent = Agent(repo)
    agent.prompt()
    agent.bash("rm -rf api")
    assert "api/" in alarm(agent.said_after)[0]
    repo.store.undo_turn(explanation=EXPLAINED)
    assert {path: repo.read(path) for path in sources} == sources


@pytest.mark.parametrize(
    ("folder", "files", "captured"),
    [
        ("py312", ["pyvenv.cfg", "CACHEDIR.TAG", ".lock", "bin/pip", PACKAGE], []),
        ("tools", ["conda-meta/history", "ssl/cert.pem", "lib/libz.so", PACKAGE], []),
        (".venv", ["pyvenv.cfg", "bin/pip", PACKAGE, "src/fork/a.py"], ["src/fork/a.py"]),
        ("api", ["pyvenv.cfg", "CACHEDIR.TAG", PACKAGE, "main.py"], ["CACHEDIR.TAG", "lib", "main.py"]),
        ("api", ["pyvenv.cfg", PACKAGE, "lib/util.py"], ["lib/util.py"]),
        ("api", ["conda-meta/history", PACKAGE, "main.py"], ["lib", "main.py"]),
        (".ruff_cache", ["CACHEDIR.TAG", "0.1/a"], []),
        ("target", ["CACHEDIR.TAG", "debug/a"], []),
        ("out", ["CACHEDIR.TAG", "ignored/by/git"], []),
    ],
)
def test_only_what_the_tool_made_is_left_out(repo, folder, files, captured):
    repo.write({f"{folder}/{path}": "" for path in files})
    inside = [path.removeprefix(f"{folder}/") for path in repo.files(repo.save()) if path.startswith(folder)]
    assert sorted(inside) == captured


def test_the_first_source_to_come_and_the_last_to_go_are_changes(repo):
    venv.create(repo / "api", symlinks=True)
    agent, only_the_environment = Agent(repo), describe(repo / "api")
    agent.prompt()
    agent.write("api/main.py", "the agent's\n")
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == ["api/main.py"]
    assert describe(repo / "api") == only_the_environment

    repo.write({"api/main.py": "a week of work\n"})
    agent.prompt()
    agent.bash("rm api/main.py")
    assert "api/main.py" in alarm(agent.said_after)[0]
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == ["api/main.py"]
    assert repo.read("api/main.py") == "a week of work\n"
    assert repo.store.redo().skipped == []
    assert describe(repo / "api") == only_the_environment


@pytest.mark.parametrize("mark", MARKS)
def test_outside_every_project_they_are_saved_or_asked_about(app, home, mark):
    outside = Project(home / "tool")
    outside.write({mark: "", "main.py": "a week of work\n", "src/big": "x" * 2000, PACKAGE: ""})
    agent = Agent(app)
    agent.prompt()
    agent.bash("rm -rf ~/tool")
    app.store.undo_turn(no_fault=True)
    assert outside.read("main.py") == "a week of work\n"
    assert (outside / PACKAGE).exists() == (mark == "CACHEDIR.TAG")

    outside.write({mark: ""})
    user_settings('[capture]\nmax_file_size = "1 KiB"')
    agent.begin("Bash", {"command": "rm -rf ~/tool/src"})
    assert "~/tool/src/big" in question(agent.said)


def test_bisect_tries_the_old_sources_with_the_packages_beside_them(repo):
    venv.create(repo / "api", symlinks=True)
    packages = next(repo.root.glob("api/lib/*/site-packages"))
    (packages / "installed.py").touch()
    (packages / "project.pth").write_text(f"{repo / 'api'}\n")
    repo.write({"api/main.py": "x = 1\n"})
    saved = repo.save()
    repo.write({"api/main.py": "x = 22\n"})
    found = repo.store.bisect(["api/bin/python", "-Bc", "import installed, main; assert main.x == 1"])
    assert found.last_good == saved
