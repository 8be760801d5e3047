"""The real Claude Code migrates a real Django project, whose dev server stays up throughout."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from urllib.error import URLError

import pytest

from tests.hosts.real.test_claude_code import bash, claude, write
from tests.postgres import free_port
from tests.support import wait_for

pytestmark = pytest.mark.hosts

MODELS = """from django.db import models

class Product(models.Model):
    name = models.TextField()
"""
NOTES = "    notes = models.TextField()\n"
URLS = """from django.http import JsonResponse
from django.urls import path
from shop.models import Product

urlpatterns = [path("", lambda request: JsonResponse(list(Product.objects.order_by("id").values()), safe=False))]
"""
ON_POSTGRES = """
from dotenv import dotenv_values
env = dotenv_values(BASE_DIR / ".env")
DATABASES["default"] = {key: env[f"DB_{key}"] for key in ("ENGINE", "NAME", "USER", "HOST", "PORT")}
DATABASES["default"] |= {"CONN_MAX_AGE": None}
"""
MANAGE = f"{sys.executable} manage.py"
FILL = "from shop.models import *; [Product.objects.create(name=n, notes=f'by hand {n}') for n in range(50)]"


@contextmanager
def runserver(project):
    """Yields a function that returns the products, or None while the server reloads."""
    address = f"127.0.0.1:{free_port()}"

    def products():
        with suppress(URLError, ConnectionError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return json.load(opener.open(f"http://{address}/"))
        return None

    command, nowhere = [sys.executable, "manage.py", "runserver", address], subprocess.DEVNULL
    with subprocess.Popen(command, cwd=project.root, stdout=nowhere, stderr=nowhere, start_new_session=True) as server:
        try:
            yield products
            assert server.poll() is None
        finally:
            subprocess.run(["kill", "--", f"-{server.pid}"], check=True)


@pytest.mark.parametrize("engine", ["SQLite", "Postgres"])
def test_a_migration_that_drops_a_column_is_announced_undone_and_redone(stage, repo, request, engine):
    repo.sh(f"{sys.executable} -m django startproject site_of_shop . && {MANAGE} startapp shop")
    settings = repo.read("site_of_shop/settings.py") + 'INSTALLED_APPS.append("shop")\n'
    if engine == "Postgres":
        database = request.getfixturevalue("postgres")
        # The host has a network of its own, so the project uses the server's socket.
        keys = {"ENGINE": "django.db.backends.postgresql", "NAME": database.database, "USER": "app"}
        keys |= {"HOST": database.server.folder, "PORT": database.server.port}
        repo.write({".env": "".join(f"DB_{key}={value}\n" for key, value in keys.items())})
        settings += ON_POSTGRES
    repo.write({"site_of_shop/settings.py": settings, "site_of_shop/urls.py": URLS, "shop/models.py": MODELS + NOTES})
    repo.sh(f"""printf 'db.sqlite3\\n__pycache__\\n' >> .gitignore; {MANAGE} makemigrations; {MANAGE} migrate
        {MANAGE} shell -c "{FILL}"; git add -A; git commit -qm django""")
    repo.run("install", "claude-code")
    with runserver(repo) as products:
        before = wait_for(products)
        assert [product["notes"] for product in before] == [f"by hand {number}" for number in range(50)]
        after = [{"id": product["id"], "name": product["name"]} for product in before]
        read = {"tool": "Read", "input": {"file_path": str(repo / "shop/models.py")}}
        migrate = bash(f"{MANAGE} makemigrations && {MANAGE} migrate")
        claude(stage, repo, read, write(repo / "shop/models.py", MODELS), migrate)
        assert "This call dropped the column notes of shop_product (50 rows) in the database" in stage.heard
        wait_for(lambda: products() == after)
        repo.run("undo", "--turn", "--yes")
        wait_for(lambda: products() == before)
        repo.sh(f"{MANAGE} makemigrations --check; {MANAGE} migrate --check")
        repo.run("redo", "--yes")
        wait_for(lambda: products() == after)
        repo.sh(f"{MANAGE} makemigrations --check; {MANAGE} migrate --check")
