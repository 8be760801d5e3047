"""What the masker hides, and what it leaves readable."""

import re

import pytest

from rollback_hooks.base.masking import MASK, Masker

# What stands between « and » is the secret.
SECRETS = [
    "psql postgres://admin:«sesame»@db.example.invalid/prod",
    "redis://:«p@ss:w0rd»@cache:6379/0 and amqp://me:«a/b+c=»@queue",
    "git clone https://«0a1b2c3d4e5f6a7b8c9d0e1f2a3b»@example.invalid/a.git",
    "curl 'https://example.invalid/?page=2&access_token=«sesame»&sort=name'",
    "never use DB_PASSWORD=«sesame», even in tests",
    "export PGPASSWORD='«open sesame»'; TOKEN=«sesame» make",
    'sh -c "MYSQL_PWD=«sesame» mysql" && docker run --env=API_KEY=«sesame» app',
    "SECRET_KEY_BASE=«sesame» MAIL_KEY=«abcdef123456» DB_PASSWORD=«$ecret-9!» DB_PASS=«my_secret»",
    "login --password «sesame» --api-key=«sesame» --verbose",
    "mysql -u root -p«sesame» shop; sshpass -p «sesame» ssh -p 22 host; redis-cli -a «sesame»",
    "curl -s -u me:«sesame» -H 'Authorization: Bearer «sesame»' -H 'X-Api-Key: «a1b2c3»' host",
    '{"user": "me", "clientSecret": "«sesame»", "port": 80}',
    'curl -d "{\\"password\\": \\"«sesame»\\"}"',
    "  password: «sesame»",
    "config['api_key'] = '«sesame»'",
    "host=db password=«sesame» dbname=shop",
    "my password is «swordfish». The password «Tr0ub4dor» is old.",
    "ALTER USER me WITH PASSWORD '«sesame»';",
    "aws configure set aws_secret_access_key «wJalr7Utn/K7MDENG»",
    f"it printed «ghp_{'a1B2' * 9}» and «eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2lnbmF0dXJl».",
    "wrote «-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----» to a file",
]
READABLE = [
    "python migrate.py 2>&1 | tee x.log",
    "grep -n monkey: app.py | sort --key 2; mkdir -p made; docker run -u 1000:1000 -p 80:80 task-queue",
    'DB_PASSWORD=$DB_PASSWORD API_KEY="${KEY}" TOKEN=$(cat token) mysql -p"$PW" postgres://me:$PW@db',
    "PASSWORD_FILE=/run/secrets/db MAX_TOKENS=4096 TOKEN_URL=https://example.invalid USE_SECRET=true",
    "git clone ssh://git@example.invalid:22/a.git; curl http://localhost:8000/users/me@example.invalid",
    "docker login --password-stdin -u me; grep -r 'password=' src | grep 'TOKEN=' -c",
    "the password is wrong. The password is in .env; wrong password: it was rotated. Use basic auth.",
    "it overwrote the password hash, and the bearer token is sent too late",
    "connect(password=password, api_key=settings.API_KEY, key=len, secret=pw)",
    "password = os.environ['DB_PASSWORD']",
    "token = lexer.next()",
    "last_token = previous",
    'return {"nextToken": cursor}',
    "    password: str",
    "if password == other: key = 'name'",
    "--- PASS: TestParse2Files (0.01s)",
    "git reset --hard 0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6a7b8c9d",
]


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_and_nothing_beside_it(marked):
    expected = re.sub("(?s)«.*?»", MASK, marked)
    assert Masker().mask(re.sub("[«»]", "", marked)) == expected
    assert Masker().mask(expected) == expected


@pytest.mark.parametrize("text", READABLE)
def test_all_else_stays_readable(text):
    assert Masker().mask(text) == text


@pytest.mark.parametrize("spelling", ["p$ss <w*rd", r"p\$ss\ \<w\*rd", "p%24ss%20%3cw%2Ard", "p$ss\n  &lt;w\\*rd"])
def test_a_known_value_is_masked_however_it_is_escaped(spelling):
    assert Masker(["p$ss <w*rd"]).mask(f"typed {spelling} twice") == "typed ••• twice"


def test_a_value_that_is_a_word_is_not_masked_inside_another():
    assert Masker(["horse", "123456"]).mask("horse, horsepower, 123456, 01234567") == "•••, horsepower, •••, 01234567"


def test_values_that_overlap_leave_no_part():
    assert Masker(["one-two-3", "two-3-four"]).mask("a one-two-3-four b") == "a ••• b"
