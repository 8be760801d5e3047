import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from rollback_hooks import Explanation
from tests.support import Agent

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></script><script>document.title='owned'</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def report(repo):
    repo.write({".env": "KEY=old-secret\n"})
    agent = Agent(repo)
    agent.prompt(HOSTILE)
    agent.write("app.py", f"{HOSTILE} {'wide ' * 200}\n")
    agent.bash("echo KEY=new-secret > .env")
    repo.write({os.fsdecode(b"\xff.txt"): b"\xfe"})
    repo.store.undo(3, explanation=Explanation(HOSTILE, "a" * 300, "escape it"))
    repo.store.add_regression(Explanation("slow deploy", "no cache", "measure first", prompted=True))
    repo.run("report", "--output", "report.html")
    return repo / "report.html"


@pytest.fixture
def page(report):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=program, args=QUIET).new_page()
        opened.heard = []
        opened.on("console", lambda message: opened.heard.append(message.text))
        opened.on("request", lambda request: opened.heard.append(request.url))
        opened.goto(report.as_uri())
        yield opened


def test_the_diff_is_there_and_no_ignored_content(report):
    html = report.read_text()
    assert "+print(&#39;hello&#39;)" in html
    assert ".env" in html
    assert "-secret" not in html


def test_in_a_browser(page, report):
    assert page.title() == "Regressions in project"
    assert page.heard == [report.as_uri()]
    assert HOSTILE in page.inner_text("#entries ~ ol")

    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.type("deploy")
    assert page.locator(".entry:visible h3").all_inner_texts() == ["2. slow deploy"]
    page.click("text=Entry 1")
    page.wait_for_selector(".entry.caught")
    page.select_option("[name=kind]", "pending")
    assert page.inner_text("output") == "0 of 2"

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.select_option("[name=kind]", "entry")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_report_needs_no_store_and_no_log(project):
    assert "no entries" in (project / project.json("report")["output"]).read_text()
