"""Postgres is found as people configure it."""

import random

import pytest

from rollback_hooks.workspace.databases.addresses import addresses_in, parse_url
from rollback_hooks.workspace.databases.postgres_dumps import chunks_by_content
from rollback_hooks.workspace.store.objects import CHUNK_SIZE

SHOP = "localhost", 5432, "shop", "app", "p@ss#1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DATABASE_URL=postgres://app:p%40ss%231@localhost/shop", SHOP),
        ('export DATABASE_URL="postgresql+psycopg://app:p@ss#1@localhost:5432/shop?schema=public" # dev', SHOP),
        ("\ufeffDATABASE_URL='postgis://app:p@ss#1@localhost/shop'\r\nOTHER=1\r\n", SHOP),
        ("U=app\nP='p@ss#1'\nDATABASE_URL=postgres://${U}:${P}@localhost/shop", SHOP),
        ("URL=jdbc:postgresql://localhost:5432/shop?user=app&password=p%40ss%231", SHOP),
        ("PGHOST=localhost\nPGDATABASE=shop\nPGUSER=app\nPGPASSWORD='p@ss#1'", SHOP),
        ("DB_CONNECTION=pgsql\nDB_DATABASE=shop\nDB_USERNAME=app\nDB_PASSWORD='p@ss#1'", SHOP),
        ("DB_NAME=shop\nDB_USER=app\nDB_PASS='p@ss#1'\nDB_PORT=5432", SHOP),
        ("POSTGRES_DB=shop\nPOSTGRES_USER=app\nPOSTGRES_PASSWORD='p@ss#1'", SHOP),
        ("DATABASE_URL=postgresql://u@/shop?host=/run/pg", ("/run/pg", 5432, "shop", "u", "")),
        ("DATABASE_URL=postgresql://%2Frun%2FPg:5433/shop", ("/run/Pg", 5433, "shop", "", "")),
        ("DATABASE_URL=postgres://[::1]:5433/shop", ("::1", 5433, "shop", "", "")),
    ],
)
def test_each_spelling(text, expected):
    (found,) = addresses_in(text.encode())
    assert (found.host, found.port, found.database, found.user, found.password) == expected
    assert parse_url(found.url).name == found.name
    assert "p@ss" not in found.url + repr(found)


@pytest.mark.parametrize(
    "text",
    [
        "DATABASE_URL=mysql://app@localhost/shop",
        "DB_CONNECTION=mysql\nDB_DATABASE=shop",
        "TEST_DATABASE_URL=postgres://localhost/shop_test\nSHADOW_DATABASE_URL=postgres://localhost/shadow",
        "# DATABASE_URL=postgres://localhost/shop",
        "DATABASE_URL=postgres://localhost:port/shop",
        "DATABASE_URL=postgres://localhost,elsewhere/shop",
        "DATABASE_URL=$(echo postgres://localhost/shop)",
        "\0\xff not a settings file",
    ],
)
def test_what_names_no_development_database(text):
    assert addresses_in(text.encode()) == ()


@pytest.mark.parametrize("seed", range(5))
def test_a_dump_s_chunks_hold_all_of_it_and_a_new_row_changes_few(seed):
    chance = random.Random(seed)
    lines = [chance.randbytes(chance.choice([0, 20, 60])).hex().encode() + b"\n" for _ in range(30_000)]
    lines += [b"same\n" * 300_000, b"x" * (CHUNK_SIZE + 5) + b"\n", b"no end"]

    def chunks():
        dump = b"".join(lines)
        found = list(chunks_by_content(dump[start : start + 100_000] for start in range(0, len(dump), 100_000)))
        assert b"".join(found) == dump
        assert max(map(len, found)) <= CHUNK_SIZE
        return set(found)

    before = chunks()
    lines.insert(chance.randrange(20_000), b"a new row\n")
    assert len(chunks() - before) <= 2
