"""Which values of a project's files are known to be secrets."""

import os

import pytest

ORDINARY = """DEBUG=true
DB_HOST=localhost
PORT=8000
DB_USER=shop
DB_PASSWORD=shop
ADMIN_PASSWORD=admin
DB_NAME=shop_development
REGION=eu-central-1
MODEL=gpt-4o-mini-2024-07-18
SITE=https://shop.example.invalid:8443/api/v1
DJANGO_SETTINGS_MODULE=config.settings.production
CHARSET=utf8mb4
SORT_KEY=created
TOKEN_LIFETIME=3600
SSH_KEY=~/.ssh/id_ed25519
JWT_ALGORITHM=HS256
CACHE=postgres://postgres:postgres@db:5432/shop
"""


def masked(project, text):
    with project.internals() as workspace:
        return workspace.masker().mask(text)


@pytest.mark.parametrize(
    ("path", "content", "secret"),
    [
        (".env", "DB_PASSWORD=sesame", "sesame"),
        (".env", "\ufeffDB_PASSWORD=sesame\r\nA=1\r\n", "sesame"),
        (".env", "DB_PASSWORD=sesame\r\n".encode("utf-16"), "sesame"),
        (".env", "export DB_PASSWORD = 'open # sesame' # the old one\n", "open # sesame"),
        (".env", 'DB_PASSWORD="open \\"sesame\\" now"\n', 'open "sesame" now'),
        (".env", "DB_PASSWORD=open sesame # the old one\n", "open sesame"),
        (".env", "EMPTY=\n# DB_PASSWORD=ses#ame\n", "ses#ame"),
        (".env", "DB_PASSWORD=Käse&Brot\n", "Käse&Brot"),
        (".env", "DB_PASSWORD=Ka\u0308se\n", "Käse"),
        (".env", "DATABASE_URL=postgres://me:ses%40me@db/shop\n", "ses@me"),
        (".env", "MAIL_KEY=abcdef-ghi\n", "abcdef-ghi"),
        (".env", "STRIPE=a8f3k2m9x7\n", "a8f3k2m9x7"),
        ("services/api/.env.local", "DB_PASS=sesame\n", "sesame"),
        (".envrc", "export API_TOKEN=sesame\n", "sesame"),
        ("secrets.json", '{"db":{"user":"me","password":"sesame"}}', "sesame"),
        ("secrets.yml", "db:\n  password: open sesame\n", "open sesame"),
        (".netrc", "machine example.invalid login me password sesame\n", "sesame"),
        (".pgpass", "db:5432:*:me:sesame\n", "sesame"),
        ("config/master.key", "0a1b2c3d4e5f6a7b\n", "0a1b2c3d4e5f6a7b"),
    ],
)
def test_a_value_is_known_however_its_file_was_saved(project, path, content, secret):
    project.write({path: content})
    assert masked(project, f"it typed {secret} there") == "it typed ••• there"


def test_ordinary_values_and_names_stay_readable(project):
    project.write({".env": ORDINARY, ".env.example": "API_TOKEN=fill-me-in\n"})
    text = ORDINARY.replace("postgres:postgres@", "").replace("=", " was ") + " postgres fill-me-in"
    assert masked(project, text) == text


def test_values_that_are_only_in_checkpoints_are_known(repo):
    for content in ("DB_PASSWORD=first-one", "DB_PASSWORD=second-one"):
        repo.write({"src/.env": content})
        repo.save()
    repo.sh("rm src/.env")
    repo.save()
    assert masked(repo, "first-one, second-one, third-one") == "•••, •••, third-one"


def test_settings_count_only_if_git_ignores_them(repo):
    repo.write({"data/local.yml": "password: sesame\nbuild: a8f3k2m9x7\n", "en.yml": "password: Passwort\n"})
    repo.save()
    assert masked(repo, "sesame a8f3k2m9x7 Passwort") == "••• a8f3k2m9x7 Passwort"


def test_a_link_is_followed_and_a_pipe_is_not_opened(project, tmp_path):
    (tmp_path / "shared").write_text("DB_PASSWORD=sesame\n")
    (project / ".env").symlink_to(tmp_path / "shared")
    os.mkfifo(project / ".env.local")
    assert masked(project, "open sesame") == "open •••"
