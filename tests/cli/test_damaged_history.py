"""A store with a missing object still tells what happened, as far as it can."""

from tests.support import FLAGS, Agent


def test_turns_and_the_report_outlive_the_loss_of_any_one_object(repo, tmp_path):
    agent = Agent(repo)
    agent.prompt("the first task")
    agent.bash("echo private-words > out.txt; mkdir out; mv out.txt out; echo more >> app.py")
    repo.run("undo", "--turn", "--yes", *FLAGS)
    agent.prompt("the second task")
    agent.bash("rm src/lib.py")
    with repo.database() as database:
        rows = database.execute("SELECT digest, * FROM objects").fetchall()
    for digest, *row in rows:
        with repo.database() as database:
            database.execute("DELETE FROM objects WHERE digest = ?", (digest,))
        assert "the first task" in repo.run("turns").stdout
        repo.run("report", "--output", tmp_path / "report.html")
        assert "+private-words" not in (tmp_path / "report.html").read_text()
        with repo.database() as database:
            database.execute(f"INSERT OR REPLACE INTO objects VALUES ({', '.join('?' * len(row))})", row)
