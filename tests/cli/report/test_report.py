import html
import os
from dataclasses import replace

import pytest

from rollback_hooks import Explanation
from rollback_hooks.cli.report import timeline
from rollback_hooks.cli.report.chart import columns_over_time
from rollback_hooks.cli.report.page import render
from tests.cli.report.browser import in_a_browser
from tests.support import EXPLAINED, Agent

HOSTILE = "<img src=x onerror=\"document.title='owned'\"></script><script>document.title='owned'</script>"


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
    with in_a_browser(report) as opened:
        yield opened


def report_of(project):
    return html.unescape((project / project.json("report")["output"]).read_text())


def test_the_diff_is_there_and_no_ignored_content(report):
    text = html.unescape(report.read_text())
    assert "<span class=\"removed\">-print('hello')" in text
    assert "+ the agent's version, which was taken back" in text
    assert "echo ••• > .env" in text
    assert "-secret" not in text


def test_in_a_browser(page, report):
    assert page.title() == "Regressions in project"
    assert page.heard == [report.as_uri()]
    assert HOSTILE in page.inner_text("#entries ~ ol")

    while page.evaluate("document.activeElement.name") != "text":
        page.keyboard.press("Tab")
    page.keyboard.type("deploy")
    assert page.locator(".entry:visible h3").all_inner_texts() == ["2. slow deploy"]
    page.fill("[name=text]", "")
    page.select_option("[name=kind]", "prompted")
    page.click(".rollback summary")
    page.click("text=Entry 1")
    page.wait_for_selector(".entry.caught")
    page.select_option("[name=kind]", "pending")
    assert page.inner_text("#entry-count") == "0 of 2 entries"

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.select_option("[name=kind]", "")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_report_needs_no_store_and_no_log_and_says_what_to_do(project):
    assert "rollback-hooks install" in report_of(project)


def test_only_a_report_is_overwritten_without_asking(repo):
    assert "is not a report" in repo.run("report", "--output", "app.py", code=4).stderr
    assert repo.read("app.py") == "print('hello')\n"
    repo.run("report", "--output", "app.py", "--yes")
    assert repo.run("report", "--output", "app.py").stderr == ""


def test_an_entry_leads_to_its_call_and_the_filters_survive_back(repo):
    repo.write({"webapp.py": "1\n", ".env": "KEY=1\n"})
    repo.sh("git add webapp.py; git commit -qm web")
    agent = Agent(repo)
    for prompt, command in (
        ("break the web app", "echo 2 > webapp.py"),
        ("make many", "mkdir a; for n in $(seq 30); do echo $n > a/$n; done; echo x > app.py"),
        ("tidy up", "git clean -fdxq -e ops"),
    ):
        agent.prompt(prompt)
        agent.bash(command)
        repo.store.undo_turn(explanation=None if prompt == "tidy up" else replace(EXPLAINED, what=prompt))
    repo.run("report", "--output", "../report.html")
    with in_a_browser(repo / "../report.html") as page:

        def shown():
            return [title.partition(".")[0] for title in page.locator(".entry:visible h3").all_inner_texts()]

        page.fill("[name=file]", "app.py")
        assert shown() == ["2"]
        page.click(".entry:visible a:has-text('Took back the turn “make many”')")
        page.wait_for_selector(".rollback:focus > [open]")
        page.click("#show-all")
        page.wait_for_selector(".entry.pending")
        page.go_back()
        page.go_back()
        page.wait_for_selector(".entry.pending", state="hidden")
        assert (shown(), page.input_value("[name=file]")) == (["2"], "app.py")
        page.click("#show-all")
        page.click(".bars a:has-text('look before deleting')")
        page.wait_for_selector(".entry:has-text('break the web app')")
        assert shown() == ["2", "1"]
        page.click("#any-principle")
        page.click(".tiles a")
        page.wait_for_selector(".entry.caught, .entry:not(.pending)", state="hidden")
        entry = page.inner_text(".entry:visible")
        assert ["tidy up" in entry, "git clean -fdxq" in entry, "regressions explain 3 --what" in entry] == [True] * 3
        page.click(".entry:visible a.soft")
        assert "git clean -fdxq" in page.inner_text("li:focus")
        page.fill("[name=text]", "seq 30")
        assert page.locator(".events > li:visible").count() == 1
        assert page.locator(".events > li:visible .files li").count() == 31


def test_the_command_beside_a_call_takes_it_back(repo):
    agent = Agent(repo)
    agent.prompt()
    agent.bash("git branch idea")
    agent.bash("rm app.py")
    repo.run("report", "--output", "../report.html")
    with in_a_browser(repo / "../report.html") as page:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        for number in (0, 1):
            page.locator(".steps .copy button").nth(number).click()
            page.locator("button:text('Copied')").nth(number).wait_for()
            repo.follow(page.evaluate("navigator.clipboard.readText()") + " --no-fault")
    assert (repo.sh("git branch --list idea"), (repo / "app.py").exists()) == ("", True)
    text = report_of(repo)
    assert "Taken back in git: idea was made" in text
    assert "changed nothing" not in text
    agent.prompt()
    agent.bash("git commit -qm empty --allow-empty")
    repo.store.undo_turn(git=True)
    assert "refs/rollback-hooks" not in report_of(repo).partition('id="timeline"')[2]


@pytest.mark.parametrize(
    "commands",
    [
        ["mv .env env.old"],
        ["cp .env copy"],
        ["mv .env env.old", "echo more >> env.old"],
        ["cut -d= -f2 .env | rev > values"],
        ["cp private/notes public", "sed -i 1imore public"],
        ["echo 'password = \"hunter2-x9\"' >> app.py"],
        ["cat > private/other <<E\nsesame street\nE"],
        ["printf '%s' sesame | tee private/other"],
        ["python3 -c \"open('private/other', 'w').write('sesame')\""],
        ["echo sesame >> ~/.zshrc"],
        ["cp private/notes public && echo more >> public"],
        ["mv private/notes public; sed -i s/open/close/ public"],
        ["cat private/notes >> app.py"],
        ["python3 -c \"open('dump', 'w').write(open('private/notes').read() + '#')\""],
        ["export DB_PASS=sesame; touch x; true || mysql -psesame || curl -u me:sesame || sshpass -p sesame"],
        ["API_TOKEN=sesame sh -c 'touch x' --password sesame https://me:sesame@example.org"],
    ],
)
def test_private_content_stays_out_wherever_it_went(repo, commands):
    repo.sh("echo private/ >> .gitignore")
    repo.write({".env": "DB_PASSWORD=hunter2-x9\n", "private/notes": "open sesame\n"})
    agent = Agent(repo)
    for command in commands:
        agent.prompt("the password is hunter2-x9")
        agent.bash(command)
    repo.store.undo_turn(explanation=EXPLAINED, clean=True)
    text = report_of(repo)
    assert "Took back" in text
    assert [word for word in ("hunter2", "2retnuh", "sesame") if word in text] == []


def test_words_are_masked_by_what_they_are_and_not_by_their_letters(repo):
    repo.write({".env": 'SMTP_PASSWORD="correct horse battery"\n'})
    agent = Agent(repo)
    agent.prompt("my password is swordfish1")
    agent.bash(command := "grep -n monkey: app.py | sort --key 2 > sorted; mkdir -p made")
    repo.store.undo_turn(reason="it leaked correct horse battery")
    text = report_of(repo)
    assert (command in text, "horse" in text, "swordfish" in text) == (True, False, False)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("python3 app.py 2>&1 | tee x.log", None),
        ("echo start && grep -Hn print app.py src/lib.py > x.log; echo done", None),
        ("cat > x.log <<E\nopen sesame\nE\nwc -l app.py", "cat > x.log <<E\n•••\nE\nwc -l app.py"),
        ("echo -n b3Blbg== | base64 -d > x.log && ls src", "echo -n ••• | base64 -d > x.log && ls src"),
        ("{ echo open; date; } > x.log", "{ echo •••; date; } > x.log"),
        ("sh -c 'echo open > x.log'", "sh -c •••"),
        ("word=sesame; echo $word > x.log", "word=•••; echo $word > x.log"),
    ],
)
def test_a_command_that_writes_an_ignored_file_loses_only_the_text_that_it_writes(repo, command, shown):
    repo.sh("echo '*.log' >> .gitignore")
    agent = Agent(repo)
    agent.prompt()
    agent.bash(command)
    with repo.internals() as workspace:
        assert f'<code class="command">{shown or command}</code>' in html.unescape(render(workspace))


def test_a_diff_is_masked_line_by_line_and_a_private_key_is_left_out(repo):
    key = "-----BEGIN PRIVATE KEY-----\n" + "".join(f"sesame{number}\n" for number in range(9))
    repo.write({"app.py": f"ghp_{'a1B2' * 9}\n", "src/lib.py": key})
    agent = Agent(repo)
    agent.prompt()
    agent.write("app.py", "URL = 'postgres://me:sesame@db'\nAPI_KEY = 'sesame'\npassword = ask()\n")
    agent.write("src/lib.py", f"{key}more\n")
    repo.store.undo_turn(explanation=EXPLAINED)
    text = report_of(repo)
    for line in ("-•••", "+URL = 'postgres://me:•••@db'", "+API_KEY = '•••'", "+password = ask()"):
        assert f">{line}<" in text
    assert ("sesame" in text, "it holds a private key" in text) == (False, True)


def test_a_source_that_a_build_has_copied_is_still_shown(repo):
    repo.sh("echo out/ >> .gitignore; mkdir out; cp app.py out")
    agent = Agent(repo)
    agent.prompt()
    agent.write("app.py", "visible\n")
    repo.store.undo_turn(explanation=EXPLAINED)
    assert "+visible" in report_of(repo)


def test_a_cut_is_stated_where_it_happens(repo, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_CALLS", 2)
    agent = Agent(repo)
    for _ in range(2):
        agent.prompt()
        for _ in range(3):
            agent.bash("ls")
    with repo.internals() as workspace:
        text = render(workspace)
    assert text.index("Its first 1 call did not fit") < text.index("1 older turn did not fit")


@pytest.mark.parametrize(
    ("last", "unit", "count"),
    [("2026-03-08", "day", 7), ("2026-04-30", "week", 9), ("2026-12-01", "month", 10), ("2029-01-01", "year", 4)],
)
def test_the_chart_suits_the_span(repo, last, unit, count):
    entry = repo.store.add_regression(EXPLAINED)
    found, columns = columns_over_time([replace(entry, date=day) for day in ("2026-03-02", last, "", "2026-13-45")])
    assert (found, [each.self_caught for each in columns]) == (unit, [1, *[0] * (count - 2), 1])
