import compileall
import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from rollback_hooks.hooks.service import client
from tests.caseless import caseless_folder
from tests.command_server import READ_AT_START_UP, CommandServer
from tests.databases import USERS, SqliteFile
from tests.postgres import running_postgres
from tests.support import Project, live_database, make_repository, peer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
NOT_RUN = """Not run here:
  make test-git      git's cases again, on the newest git with each format of refs
  make test-hosts    the real agents
  make test-install  the installation from a wheel and from git
  make soak          a fault at every write, where this run has tried a sample; more kills and working days"""
AGENTS = ("claude", "codex", "gemini", "openclaw", "aider", "copilot", "opencode", "cursor", "cursor-agent", "code")


def pytest_configure(config):
    """As pip does on install. Under PYTHONDONTWRITEBYTECODE, each command in a test would compile the package."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(config.rootpath / "rollback_hooks", quiet=1)


def pytest_terminal_summary(terminalreporter, config):
    """`-rs` has listed each skipped test with its reason. This names what a plain run does not even select."""
    if "not hosts" in config.option.markexpr and config.args_source != config.ArgsSource.ARGS:
        terminalreporter.write_line(NOT_RUN)


def _link_all_but_agents(folder, into):
    into.mkdir()
    for program in os.listdir(folder):
        if program not in AGENTS:
            (into / program).symlink_to(os.path.join(folder, program))
    return str(into)


@pytest.fixture(scope="session")
def path_without_agents(tmp_path_factory):
    """`install` and `doctor` run the agents that they find, and must not find the developer's own."""
    folders = os.environ["PATH"].split(os.pathsep)
    for at, folder in enumerate(folders):
        if any(shutil.which(agent, path=folder) for agent in AGENTS):
            folders[at] = _link_all_but_agents(folder, tmp_path_factory.mktemp("path") / "bin")
    return os.pathsep.join(folders)


@pytest.fixture(scope="session", autouse=True)
def command_server(tmp_path_factory):
    """Each command replaces this environment with its test's."""
    variables = {name: value for name, value in os.environ.items() if name.startswith((*READ_AT_START_UP, "PATH"))}
    with closing(CommandServer(variables | {"HOME": str(tmp_path_factory.mktemp("home"))})) as Project.command_server:
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, path_without_agents):
    """Hooks and restores are live tools: no test sees the real home, or the agent that may be running it."""
    for name in list(os.environ):
        if name.startswith(
            (
                "CLAUDE",
                "ANTHROPIC",
                "CODEX",
                "COPILOT",
                "CURSOR",
                "OPENCODE",
                "GEMINI",
                "OPENCLAW",
                "CLAWBACK",
                "GIT_",
                "PG",
                "XDG_",
                "ROLLBACK",
            )
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", path_without_agents)
    folder = tmp_path / "home"
    folder.mkdir()
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("ROLLBACK_HOOKS_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("ROLLBACK_HOOKS_DAEMON", "0")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def current_git(tmp_path, monkeypatch):
    """The newest git, which `make peers` installs, in place of the machine's own."""
    (folder := tmp_path / "current git").mkdir()
    (folder / "git").symlink_to(peer("git"))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture(
    params=["the machine's git", *(pytest.param(refs, marks=pytest.mark.newest_git) for refs in ("files", "reftable"))]
)
def any_git(request, monkeypatch):
    """The machine's own git, and the newest with each format of refs. Ask for it before `repo`."""
    if request.param != "the machine's git":
        request.getfixturevalue("current_git")
        monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", request.param)


@pytest.fixture
def disk(tmp_path):
    """The folder that holds `project`. A module overrides this to put it on another kind of disk."""
    return tmp_path


@pytest.fixture
def caseless(tmp_path):
    with caseless_folder(tmp_path / "disk") as folder:
        yield folder


@pytest.fixture
def project(disk):
    """A folder without git."""
    with Project(disk / "project") as made:
        yield made


@pytest.fixture
def repo(project):
    project.write({"app.py": "print('hello')\n", "src/lib.py": "x = 1\n", ".gitignore": ".env\ndata/\nout/\n"})
    project.sh("git init -q && git add -A && git commit -qm first")
    return project


@pytest.fixture
def app(home):
    """A repository in the home folder, which has a sibling and some dotfiles."""
    Project(home).write({".zshrc": "precious\n", "notes/a.txt": "a\n", "notes/deep/b.txt": "b\n"})
    with make_repository(home / "code/app") as made:
        yield made


@pytest.fixture
def lib(app):
    with make_repository(app.root.parent / "lib") as made:
        yield made


@pytest.fixture(params=["inside", "beside"])
def worktree(request, repo):
    """A linked worktree of `repo` on the branch "feature", inside the main checkout or beside it."""
    path = repo / ".claude/worktrees/feature" if request.param == "inside" else repo.root.parent / "feature"
    repo.sh(f"echo /.claude/worktrees >> .git/info/exclude && git worktree add -q {path} -b feature")
    with Project(path) as made:
        yield made


@pytest.fixture(params=["with git", "without git"])
def either(request, repo):
    if request.param == "without git":
        repo.sh("rm -rf .git")
    return repo


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, repo):
    """A new database, which the .env of `repo` names. Its owner may make databases, and is no superuser."""
    database = postgres_server.new_database()
    repo.write({".env": f"DATABASE_URL={database.url}\n"})
    return database


@pytest.fixture(params=["closed SQLite", "open SQLite", "Postgres"])
def database(request, repo):
    """The development database of `repo`, with 50 users who have notes, and an empty table of sessions."""
    with ExitStack() as stack:
        found = request.getfixturevalue("postgres") if request.param == "Postgres" else SqliteFile(repo, "data/dev.db")
        if request.param == "open SQLite":
            stack.enter_context(live_database(repo / found.name))
        found.run(USERS)
        yield found


@pytest.fixture
def service(monkeypatch):
    """Lets hooks start services, and stops them afterwards."""
    monkeypatch.delenv("ROLLBACK_HOOKS_DAEMON")
    yield
    for root in client.all_served():
        client.stop(root)
