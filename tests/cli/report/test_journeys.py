"""A reviewer's ways through the report, in a real browser."""

from dataclasses import replace

import pytest

from rollback_hooks import Explanation
from tests.cli.report.browser import in_a_browser
from tests.support import EXPLAINED, Agent

LONG_PROMPT = "Make the export faster. " + "Here is the log:\n" + "ERROR " + "x" * 200 + "\n  at line\n" * 60 + "zebra"
LONG_PATH = "/".join(["a-folder-with-a-long-name"] * 6) + "/" + "n" * 120 + ".py"


def opened(repo):
    repo.run("report", "--output", "../report.html")
    return in_a_browser(repo / "../report.html")


def shown(page, selector):
    return [text.strip() for text in page.locator(f"{selector}:visible").all_inner_texts()]


def numbers(page):
    return [int(title.partition(".")[0]) for title in shown(page, ".entry h3")]


def highlighted(page):
    return page.evaluate(
        "[...CSS.highlights.get('found')].map((r) => r.startContainer.data.slice(r.startOffset, r.endOffset))"
    )


def make_a_messy_history(repo):
    """Entry 1 has 31 files, a loss and a long prompt; 2 is redone; 3 needed no rollback; 4 is pending."""
    repo.write({".env": "KEY=1\n", "shop/cart.py": "1\n", "tests/cart.py": "1\n"})
    repo.sh("git add -A; git commit -qm shop")
    agent = Agent(repo)
    agent.prompt(LONG_PROMPT)
    for number in range(12):
        agent.write(f"export/part{number}.py", f"{number}\n")
    agent.bash("rm .env")
    agent.bash("mkdir gen; for n in $(seq 16); do echo $n > gen/$n; done")
    agent.write(LONG_PATH, "wide " * 100)
    agent.write("tests/cart.py", "2\n")
    repo.store.undo_turn(explanation=EXPLAINED)
    agent.prompt("Round the totals")
    agent.write("shop/cart.py", "2\n")
    agent.bash("cat > tests/cart.py <<E\n" + "assert total() == 3\n" * 30 + "E")
    repo.store.undo_turn(explanation=Explanation("Totals were off", "floats", EXPLAINED.principle, True))
    repo.store.redo()
    repo.run(
        "regressions", "add", "--what=slow", "--why=no cache", f"--principle={EXPLAINED.principle}", "--path=export"
    )
    agent.prompt("Rename the module")
    agent.bash("mv shop/cart.py shop/basket.py")
    repo.store.undo_turn(reason="it broke the imports")


@pytest.fixture
def page(repo):
    make_a_messy_history(repo)
    with opened(repo) as found:
        yield found
        assert [message for message in found.heard if not message.startswith("file:")] == []


def test_one_call_in_200_is_found_by_keyboard_and_by_its_file(repo):
    agent = Agent(repo)
    agent.prompt("migrate the orders")
    for number in range(200):
        agent.bash({77: "touch src/orders.sql", 150: "rm src/orders.sql"}.get(number, f"ls -{number}"))
    with opened(repo) as page:
        page.keyboard.type("/RM orders")
        assert shown(page, ".call .command") == shown(page, ".call.match .command") == ["rm src/orders.sql"]
        assert (page.inner_text("#call-count"), set(highlighted(page))) == ("1 of 200 calls", {"rm", "orders"})
        page.keyboard.press("Enter")
        top = page.locator(".call:focus").bounding_box()["y"]
        assert page.locator("#filters").evaluate("form => form.getBoundingClientRect().bottom") <= top < 700

        page.keyboard.press("/")
        page.keyboard.press("Backspace")
        page.keyboard.press("Tab")
        page.keyboard.type("orders.sql\n")
        visited = []
        for key in "nnNN":
            visited.append(page.inner_text(".call:focus .command").split()[0])
            page.keyboard.press(key)
        assert visited == ["touch", "rm", "touch", "rm"]
        assert shown(page, ".call [data-path].match") == ["src/orders.sql"] * 2

        page.click("text=Show this turn's 198 other calls")
        assert (len(shown(page, ".call")), len(shown(page, ".call.match"))) == (200, 2)
        page.go_back()
        assert len(shown(page, ".call")) == 2


def test_a_name_suggests_its_paths_and_a_prompt_narrows_the_calls(page):
    page.fill("[name=file]", "cart.py")
    assert (shown(page, "#suggestions a"), numbers(page)) == (["shop/cart.py", "tests/cart.py"], [4, 2, 1])
    page.click("#suggestions >> text=tests/cart.py")
    assert (page.input_value("[name=file]"), numbers(page), len(shown(page, ".call"))) == ("tests/cart.py", [2, 1], 2)
    page.fill("[name=text]", "zebra")
    assert (numbers(page), shown(page, ".call b")) == ([1], ["Write"])
    page.fill("[name=file]", "")
    assert (len(shown(page, ".turn")), shown(page, ".call.match")) == (1, [])
    assert shown(page, ".turn .prompt")[0].endswith("zebra")
    page.fill("[name=text]", "<img src=x> (")
    page.keyboard.press("Enter")
    assert (numbers(page), shown(page, ".events > li"), page.locator("img").count()) == ([], [], 0)


def test_each_count_equals_the_list_behind_its_link(page):
    counts = {}
    for kind in ("", "prompted"):
        page.select_option("[name=kind]", kind)
        for holder in page.locator(".counted").all():
            counts[kind, holder.locator("a").get_attribute("href")] = count = holder.locator(".count").inner_text()
            holder.locator("a").click()
            assert len(numbers(page)) == int(count.split()[0])
            page.go_back()
    # The log names only the first 20 files of entry 1, and this is its last.
    assert (counts["", "#file=tests/cart.py"], counts["prompted", "#file=tests/cart.py"]) == ("2", "1 of 2")
    assert counts["", "#file=export"] == "2"


def test_filters_combine_through_links_and_survive_back_and_a_reload(page):
    def state():
        return numbers(page), [page.input_value(f"[name={name}]") for name in ("text", "file", "kind")]

    page.fill("[name=text]", "cart")
    page.click(".bars a:has-text('look before deleting')")
    assert state() == (second := ([2, 1], ["cart", "", ""]))
    page.click(".entry:visible >> a:text-is('shop/cart.py')")
    page.select_option("[name=kind]", "redone")
    page.click(".entry:visible .reverted a")
    for _ in range(2):
        assert state() == ([2], ["cart", "shop/cart.py", "redone"])
        assert "modified shop/cart.py" in page.inner_text(".call:focus")
        page.reload()
    page.go_back()
    page.go_back()
    assert state() == second
    page.go_back()
    assert state() == ([4, 2, 1], ["cart", "", ""])


def test_an_entry_leads_with_the_call_that_destroyed_something_and_says_if_it_was_redone(page):
    pending, _, redone, first = page.locator(".entry").all()
    assert shown(first, ".reverted .command") == ["rm .env"]
    assert first.locator("dl").inner_text().startswith("Blamed")
    assert "It destroyed .env." in first.inner_text()
    first.locator("text=15 more calls").click()
    assert len(shown(first, ".reverted > li")) == 16
    assert ["redone" in entry.inner_text() for entry in (pending, redone, first)] == [False, True, False]
    assert shown(page, ".rollback summary b")[:3] == [
        "Took back the turn “Rename the module”",
        "Redid work of “Round the totals”",
        "Took back the turn “Round the totals”",
    ]
    first.locator(".blamed a").click()
    assert page.inner_text(".call:focus .command") == "rm .env"


@pytest.mark.parametrize(
    ("why", "blamed"), [("it emptied lib.py", "src/lib.py"), ("it ran git mv", "git mv app.py main.py")]
)
def test_the_call_that_the_entry_names_is_not_pushed_out_by_many_others(repo, why, blamed):
    agent = Agent(repo)
    agent.prompt("first")
    for number in range(25):
        agent.write(f"part{number}", "1\n")
    agent.prompt("second")
    agent.write("src/lib.py", "")
    agent.bash("git mv app.py main.py")
    repo.run("undo", "--session", "--yes", "--what=broken", f"--why={why}", "--principle=read it first")
    with opened(repo) as page:
        assert (shown(page, ".reverted .command"), shown(page, ".entry .prompt")) == ([blamed], ["second"])
        page.click("text=19 more calls")
        assert "7 further calls did not fit" in page.inner_text(".entry")


def test_a_rollback_to_a_checkpoint_is_named_by_its_prompt_with_secrets_masked(repo):
    repo.write({".env": "DB_PASSWORD=hunter2-x9-long\n"})
    start, agent = repo.save(), Agent(repo)
    for prompt in (f"{'a' * 90} hunter2-x9-long and so on", "go on"):
        agent.prompt(prompt)
        agent.bash("echo 1 >> app.py")
    repo.revert(start, explanation=replace(EXPLAINED, prompted=True))
    with opened(repo) as page:
        assert shown(page, ".rollback summary b") == [f"Took back work of “{'a' * 90} ••• and …” and 1 later turn"]
        assert "hunt" not in page.content()


def test_an_edit_whose_checkpoints_are_pruned_is_still_found_by_its_file(repo):
    agent = Agent(repo)
    for name in ("early.py", "middle.py", "late.py"):
        agent.prompt()
        agent.write(name, "1\n")
    repo.run("prune", "--keep-last", "1", "--yes")
    with opened(repo) as page:
        page.keyboard.type("/early.py\n")
        assert "have been pruned" in page.inner_text(".call:focus")


def test_long_text_folds_and_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    assert "zebra" not in page.inner_text("body")
    page.locator(".entry").last.locator("dt:text('Prompt') + dd summary").click()
    assert "zebra" in page.inner_text("body")
    page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
    for file in ("", "nnn"):
        page.fill("[name=file]", file)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert shown(page, "#suggestions a") == [LONG_PATH]
