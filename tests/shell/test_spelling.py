"""What makes two commands the same, and which files a command takes for certain."""

import pytest

from rollback_hooks.shell.reading import read_command


@pytest.fixture
def read(project):
    project.write({"tools/wipe.sh": "", "wipe.py": "", ".env": "", "data/a.csv": ""})
    return lambda command: read_command(command.replace("ROOT", str(project.root)), str(project.root))


@pytest.mark.parametrize(
    "spellings",
    [
        "git clean -fdx; git clean -x -d --force; git clean -xdfq . 2>&1 | tail; sudo git -C ROOT clean '-fdx'",
        "rm -rf .env data; rm -fR ./data/ ROOT/.env; sh -c 'rm --recursive -f -- .env data'; /bin/rm -rfv data .env",
        "./tools/wipe.sh all; bash tools/wipe.sh all; nice sh -e ROOT/tools/wipe.sh all; env A=1 tools/wipe.sh all",
        "python wipe.py --all -y; .venv/bin/python3.12 ./wipe.py -y --all; uv run python -u wipe.py --all --yes",
        "npm run db:reset; npm run --silent 'db:reset' >/dev/null",
        "git branch -D old; git branch --delete --force old",
    ],
)
def test_respellings_have_the_same_words(read, spellings):
    found = {tuple(run.words for run in read(each).runs) for each in spellings.split("; ")}
    assert [len(runs) for runs in found] == [1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("git clean -fdx", "git clean -fdx -e .env"),
        ("git clean -fdx", "cd data && git clean -fdx"),
        ("make", "cd tools && make"),
        ("mv a b", "mv b a"),
        ("psql <<E\nDROP TABLE t\nE", "psql <<E\nSELECT 1\nE"),
        ("psql < drop.sql", "psql < select.sql"),
        ("cat drop.sql | psql", "cat select.sql | psql"),
        ('rm "$(ls | head -1)"', 'rm "$(mktemp -u | sort)"'),
    ],
)
def test_other_commands_have_other_words(read, one, other):
    assert read(one).runs[-1].words != read(other).runs[-1].words


@pytest.mark.parametrize(
    ("kind", "commands"),
    [
        ("routine", "pytest -x; python -m pytest; npm test; npm run test:unit; black .; cargo fmt; git stash -u"),
        ("visible", "rm test; git clean -fd; git commit -am x; git push; git reset --hard; git branch -d x"),
        ("drops commits", "git push -f; git push origin +main; git stash drop; git reset --hard HEAD~; git tag -d v1"),
        ("opaque", "make clean; python wipe.py; npm run db:reset; git filter-branch"),
    ],
)
def test_kinds(read, kind, commands):
    assert {each: read(each).runs[0].kind for each in commands.split("; ")} == dict.fromkeys(commands.split("; "), kind)


@pytest.mark.parametrize(
    ("command", "is_sure"),
    [
        ("rm -rf data", True),
        ("find . -name '*.csv' -delete", True),
        ("find . -type f -iname 'A.*' | xargs rm", True),
        ("find . -maxdepth 1 -name data -exec rm -r {} +", True),
        (r"find . \( -name '*.txt' -o -name '*.csv' \) -delete", True),
        ("git clean -fdx -e .env", True),
        ("git clean -fdx -e data", False),
        ("git clean -fx", False),
        ("git clean -fdx --exclude='*.csv'", False),
        ("find . -type d -empty -delete", False),
        ("find . -maxdepth 1 -type f -delete", False),
        ("find . -type f ! -path './data/*' -delete", False),
        ("find . -mtime +30 -delete", False),
        ("grep -rl TODO . | xargs rm", False),
        ('rm "./$name"', False),
    ],
)
def test_what_is_taken_for_certain(project, read, command, is_sure):
    effects = read(command)
    assert any(effects.surely_reaches(each, str(project / "data/a.csv")) for each in effects.touches) == is_sure
