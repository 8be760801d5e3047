"""The store's own rules."""

import json
import re

from rollback_hooks.workspace.store import operations
from tests.support import CHECKOUT, EXPLAINED, Agent


def test_all_sql_lives_in_the_store():
    sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA) |database\.(run|rows|named_rows|value|insert|update)\b")
    package = CHECKOUT / "rollback_hooks"
    having_sql = {str(path.relative_to(package)) for path in package.rglob("*.py") if sql.search(path.read_text())}
    # The others read the user's own databases.
    allowed = ("workspace/store/", "base/system/sqlite_files.py", "workspace/databases/")
    assert [path for path in having_sql if not path.startswith(allowed)] == []


def test_a_column_that_is_added_to_each_table_changes_nothing(repo):
    repo.save()
    repo.reopen()
    with repo.database() as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table != "sqlite_sequence":
                database.execute(f"ALTER TABLE {table} ADD COLUMN later TEXT")
    repo.run("install", "gemini")
    agent = Agent(repo)
    agent.prompt()
    agent.bash("echo bad > app.py")
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == ["app.py"]
    assert repo.store.redo().changed == ["app.py"]
    assert repo.store.verify().ok


def test_operations_are_bounded_in_the_table_and_in_the_file(project, monkeypatch):
    monkeypatch.setattr(operations, "MOST_OF_EACH_TYPE", 5)
    monkeypatch.setattr(operations, "LARGEST_FILE", 1000)
    project.settings('[retention]\nmax_age = "0.001s"')
    project.store.append_op("rare")
    for number in range(40):
        project.store.append_op("common", details={"number": number})
    for content in "ab":
        project.write({"file": content})
        project.save()
    kept = project.store.list_ops()
    assert [op.details["number"] for op in kept if op.type == "common"] == [39, 38, 37, 36, 35]
    assert kept[-1].type == "rare"
    files = sorted(project.store.path.glob("ops.jsonl*"), reverse=True)
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert (len(files), lines[-1]["id"]) == (2, kept[0].id)
    assert all(file.stat().st_size < 1400 for file in files)
