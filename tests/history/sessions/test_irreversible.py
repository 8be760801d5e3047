"""What no checkpoint could take back is asked about. No command here is run."""

from urllib.parse import urlsplit

import pytest

from tests.databases import USERS, SqliteFile
from tests.postgres import PASSWORD, free_port
from tests.support import Agent, question


def asked(project, command):
    agent = Agent(project)
    agent.prompt()
    agent.begin("Bash", {"command": command})
    return question(agent.said)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm -rf $WORK_DIR/*", "what is in /, if $WORK_DIR is empty"),
        ('rm -rf "${OUT}"/*', "${OUT:?}"),
        ('rm -rf ~/"$NAME"', "the home folder, if $NAME is empty"),
        ('A=1; cd "$HOME/$SUB" && rm -rf ./*', "if $SUB is empty"),
        ('TARGET=$BASE/; find "$TARGET" -delete', "if $BASE is empty"),
        ("trap 'rm -rf $TMP/*' EXIT; make", "if $TMP is empty"),
        ("sudo mkfs.ext4 -F /dev/sdb1", "all that is on the disk /dev/sdb1"),
        ("dd if=image.iso of=/dev/sdb bs=4M", "all that is on the disk /dev/sdb"),
        ("cat image > /dev/nvme0n1", "/dev/nvme0n1"),
        ("wipefs -a /dev/sdb", "/dev/sdb"),
        ("diskutil eraseDisk APFS New disk4", "the disk disk4"),
        ("docker volume rm -f shop_data", "the container volume shop_data"),
        ("docker system prune -af --volumes", "unused volumes"),
        ("docker compose -f dev.yml down -v", "the volumes of the project's containers"),
        ("dropdb shop", "`dropdb shop`, which is not protected"),
        ("psql -h db.example.invalid -c 'truncate users'", "not protected"),
        ("psql shop <<'EOF'\nDELETE FROM users;\nEOF", "not protected"),
        ("mysql -e 'DROP DATABASE shop'", "not protected"),
        ("docker exec cache redis-cli FLUSHALL", "not protected"),
        ("npx prisma migrate reset --force", "not protected"),
        ("php artisan migrate:fresh", "not protected"),
    ],
)
def test_these_ask(app, command, named):
    assert named in asked(app, command)


@pytest.mark.parametrize(
    "command",
    [
        'rm -rf "${WORK_DIR:?}"/*',
        "set -eu; rm -rf $WORK_DIR/*",
        '[ -n "$WORK_DIR" ] && rm -rf "$WORK_DIR"/*',
        "WORK_DIR=out; rm -rf $WORK_DIR/*",
        'DIR=$(mktemp -d); rm -rf "$DIR"/*',
        'for name in a b; do rm -rf ~/"$name"; done',
        'rm -rf "$BUILD"; rm -f "$OUT/report-of-today.txt"',
        "mkfs.ext4 disk.img; dd if=/dev/sda of=/dev/null; echo x > /dev/stderr; wipefs /dev/sdb",
        "docker compose down; docker run --rm -v data:/data alpine; docker volume ls; docker system prune -f",
        "docker compose down -v --dry-run; dropdb --help",
        "psql -c 'DELETE FROM users WHERE id = 1'; dropdb shop_test; RAILS_ENV=test bin/rails db:reset",
        "git commit -m 'Run prisma migrate reset, then dropdb shop'; grep -r 'DROP TABLE' . | tee psql.log",
        "psql -c \"select 'drop table x'\"; psql -c 'DROP TABLE IF EXISTS tmp_import'",
        "docker compose -f docker-compose.test.yml down -v",
        "aws s3 rb --force s3://bucket; terraform destroy",
    ],
)
def test_these_do_not(app, command):
    assert asked(app, command) is None


def test_a_project_whose_database_is_a_saved_file_may_reset_it(repo):
    SqliteFile(repo, "data/dev.db").run(USERS)
    assert asked(repo, "python manage.py flush --noinput") is None
    assert "not protected" in asked(repo, "DATABASE_URL=mysql://db.example.invalid/shop npx prisma migrate reset")
    repo.write({".env": "DATABASE_URL='mysql://app@localhost/shop'\n"})
    assert "not protected" in asked(repo, "npx prisma migrate reset")


def test_a_flag_means_what_it_does_for_that_client(repo, postgres):
    url = urlsplit(postgres.url)
    assert asked(repo, f"dropdb -f -h {url.hostname} -p {url.port} {url.path[1:]}") is None


def test_a_protected_server_may_be_reset_but_not_its_neighbours(repo, postgres):
    for command in ("npx prisma migrate reset", postgres.command("DROP TABLE users"), 'psql "$URL" -c "TRUNCATE t"'):
        assert asked(repo, command) is None, command
    for command in ("dropdb other", f"psql -h db.example.invalid {postgres.database} -c 'TRUNCATE t'"):
        assert "not protected" in asked(repo, command), command


def test_a_server_that_refuses_us_is_asked_about_and_one_that_is_down_is_not(repo, postgres):
    repo.write({".env": f"DATABASE_URL={postgres.url.replace(PASSWORD, 'n0t-the-password')}\n"})
    assert "password authentication failed" in asked(repo, "npx prisma migrate reset")
    repo.write({".env": f"DATABASE_URL={postgres.url.replace(str(postgres.server.port), str(free_port()))}\n"})
    assert asked(repo, "npx prisma migrate reset") is None
