"""The manual's examples run, and its references are whole."""

import inspect
import re
import subprocess
import sys
import sysconfig
import venv
from functools import partial

import pytest

import rollback_hooks
from tests.support import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_library_s_examples(project):
    project.write({"app.py": "x = 1\n"})
    subprocess.run([sys.executable, "-c", "\n".join(blocks("library.md", "python"))], cwd=project.root, check=True)


def test_the_library_s_reference_has_every_public_name():
    page = (CHECKOUT / "docs/library.md").read_text() + (CHECKOUT / "docs/plugins.md").read_text()
    names = [*rollback_hooks.__all__, *(name for name in vars(rollback_hooks.Store) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", page)] == []


@pytest.fixture
def tutorial(repo, tmp_path):
    """The plugin of docs/plugins.md. It gets an environment of its own, as an installed hook ignores PYTHONPATH."""
    site = tmp_path / "site"
    (site / "guard-1.dist-info").mkdir(parents=True)
    (site / "guard-1.dist-info/METADATA").write_text("Name: guard\nVersion: 1\n")
    (site / "guard-1.dist-info/entry_points.txt").write_text("[rollback_hooks]\nguard = guard\n")
    (site / "guard.py").write_text("\n".join(blocks("plugins.md", "python")))
    venv.create(tmp_path / "venv")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "ours.pth").write_text(f"{site}\nimport site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    return partial(repo.run, "-m", "rollback_hooks", program=tmp_path / "venv/bin/python")


def test_the_plugin_tutorial(repo, tutorial):
    event = '{"when": "starting", "run": "git push --force", "folder": ".", "chat": "1"}'
    assert "shared history" in tutorial("hook", "tiny", input=event).stdout
    repo.write({"app.py": "bad", "deploy.lock": ""})
    assert "deployment" in tutorial("undo", "--yes", code=4).stderr


def test_the_tutorial_s_host_is_installed_checked_kept_through_rollbacks_and_uninstalled(repo, tutorial):
    theirs = '{"hooks": {"starting": [{"shell": "their own"}]}}'
    repo.write({"tiny.json": theirs})
    saved = repo.save()
    tutorial("install", "tiny")
    installed = repo.read("tiny.json")
    assert "their own" in installed
    assert tutorial("doctor").stdout.startswith("tiny: wired")
    for damage in ("true", "rm tiny.json"):
        repo.sh(damage)
        repo.revert(saved)
        assert repo.read("tiny.json") == installed
    tutorial("uninstall", "tiny")
    assert repo.read("tiny.json") == theirs


def test_the_generic_hook_s_example(repo):
    for event in blocks("hosts/generic.md", "json"):
        assert repo.run("hook", "generic", input=event).stdout == "{}\n"
    assert repo.store.list_checkpoints()[0].agent == "my-agent"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert [name for name in re.findall(r"`(test_\w+\.py)`", text) if not any(CHECKOUT.glob(f"tests/**/{name}"))] == []


def test_the_library_s_reference_has_the_true_signatures():
    documented = dict(re.findall(r"`(\w+)\(([^`]*)\)`", (CHECKOUT / "docs/library.md").read_text()))
    for name, method in inspect.getmembers(rollback_hooks.Store, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            parameters = [
                each.replace(annotation=each.empty, default=each.empty)
                for each in list(inspect.signature(method).parameters.values())[1:]
                if each.kind != each.VAR_KEYWORD
            ]
            assert f"({documented[name.replace('__init__', 'Store')]})" == str(inspect.Signature(parameters)), name
