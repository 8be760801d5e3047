import os
import signal

import pytest

from tests.support import SANDBOX, wait_for

RECORD = ("sh", "-c", 'echo "$1" >> ran; echo output; while [ "$1" = 12 ] && [ ! -e go ]; do sleep 0.05; done', "sh")


def start(repo, items, *arguments, **options):
    repo.write({"items": items})
    return repo.script("batch.sh", "start", "job", "--items", "items", *arguments, **options)


def ran(repo):
    return repo.read("ran").splitlines() if (repo / "ran").exists() else []


@pytest.fixture
def stuck(repo):
    """A batch of 25 whose twelfth item waits for the file `go`."""
    repo.sh("echo staged > app.py; git add app.py")
    start(repo, "\n".join(map(str, range(1, 26))), "--commit", "--", *RECORD)
    wait_for(lambda: "12" in ran(repo))
    yield repo
    repo.run("batch", "stop", "job")


def test_a_killed_batch_resumes_with_only_what_was_not_done(stuck):
    stuck.script("batch.sh", "resume", "job", code=4)
    os.kill(stuck.json("batch", "status", "job")["pid"], signal.SIGKILL)
    wait_for(lambda: not stuck.json("batch", "status", "job")["running"])
    assert "| 12 | `12` | running |" in stuck.read("ops/batches/job/manifest.md")
    stuck.script("batch.sh", "resume", "job")
    stuck.write({"go": ""})
    wait_for(lambda: not stuck.json("batch", "status", "job")["running"])
    assert ran(stuck) == [str(number) for number in (*range(1, 13), *range(12, 26))]
    assert stuck.read("ops/batches/job/logs/0025.log") == "output\n"
    assert stuck.sh("git log --format= --name-only HEAD~4..").split() == ["ops/batches/job/manifest.md"] * 4
    assert "logs" not in stuck.sh("git status --porcelain --untracked-files")
    assert stuck.sh("git diff --cached --name-only") == "app.py"
    assert stuck.store.get_checkpoint("batch job: 10 of 25 done")


def test_stop_makes_the_running_item_pending(stuck):
    status = stuck.json("batch", "stop", "job")
    assert (status["running"], status["done"], status["failed"], status["pending"]) == (False, 11, 0, 14)
    start(stuck, "other", "--", "true", code=4)


def test_an_item_is_an_argument_and_stays_text_and_a_failed_one_is_tried_again(repo):
    items = ["$(touch owned); a | b", "`x` %41 \\", "日本語"]
    script = 'printf "%s\\n" "$1" >> ran; test -e go'
    start(repo, "\ufeff" + "\r\n\r\n".join(items), "--wait", "--", "sh", "-c", script, "sh", "{}", "last", code=3)
    assert repo.json("batch", "status")[0]["failed"] == 3
    repo.write({"go": ""})
    repo.run("batch", "resume", "job", "--wait")
    assert ran(repo) == items * 2
    assert not (repo / "owned").exists()


def test_a_long_item_is_checkpointed_by_the_clock(repo):
    start(repo, "12", "--interval", "1s", "--", *RECORD)
    wait_for(lambda: repo.json("search", "ran"))
    assert repo.json("batch", "stop", "job")["pending"] == 1


@pytest.mark.parametrize(
    ("items", "cause"),
    [("a".encode("utf-16"), "UTF-8"), ("\n", "0 items"), ("a\n" * 20001, "20,000")],
    ids=["utf-16", "empty", "long"],
)
def test_a_list_that_cannot_be_used_is_named(repo, items, cause):
    assert cause in start(repo, items, "--", "true", code=None).stderr
    assert not (repo / "ops").exists()


def test_a_runner_stays_the_only_one_when_its_folder_is_cleaned_away(stuck):
    stuck.sh("rm -r ops")
    wait_for((stuck / "ops/batches/job/manifest.md").exists)
    stuck.run("batch", "resume", "job", code=4)
    assert stuck.json("batch", "stop", "job")["done"] == 11


def test_a_rollback_leaves_the_manifest(repo):
    saved = repo.save()
    start(repo, "1", "--wait", "--", *RECORD)
    assert repo.revert(saved).changed == ["items", "ops/batches/job/manifest.md", "ran"]
    assert repo.json("batch", "status", "job")["pending"] == 1


def test_stop_signals_nobody_where_the_runner_s_pid_means_another_process(stuck):
    assert "cannot be seen from here" in stuck.run("batch", "stop", "job", prefix=SANDBOX, code=1).stderr
    assert stuck.json("batch", "status", "job")["running"]


def finish(repo):
    wait_for(lambda: not repo.json("batch", "status", "job")["running"])


@pytest.mark.parametrize(("target", "again"), [("before", "1234"), ("batch job: 2 of 4 done", "34")])
def test_items_whose_output_a_rollback_takes_run_again(repo, home, target, again):
    repo.save("before")
    start(repo, "1\n2\n3\n4", "--every", 2, "--", "sh", "-c", "touch made-$1; printf $1 >> ~/ran", "sh")
    finish(repo)
    assert f"batch job, which makes {len(again)} items pending" in repo.run("revert", target, "--yes").stdout
    repo.run("batch", "resume", "job")
    finish(repo)
    assert ((home / "ran").read_text(), len(list(repo.root.glob("made-*")))) == (f"1234{again}", 4)


def test_a_batch_without_output_here_stays_done(repo):
    repo.write({"items": "1"})
    saved = repo.save()
    start(repo, "1", "--", "true")
    finish(repo)
    repo.write({"app.py": "bad"})
    assert (repo.revert(saved).changed, repo.json("batch", "status", "job")["done"]) == (["app.py"], 1)


def test_a_running_batch_keeps_what_was_made_pending(stuck):
    stuck.sh("sed -i '/^| 1 |/s/done | 0/pending | /' ops/batches/job/manifest.md; touch go")
    finish(stuck)
    assert stuck.json("batch", "status", "job")["pending"] == 1


def test_a_rollback_of_a_running_batch_s_output_is_refused_and_a_later_one_can_be_reversed(stuck):
    first = stuck.store.list_checkpoints()[-1].id
    assert "batch stop job" in stuck.run("revert", first, "--yes", code=4).stderr
    stuck.run("batch", "stop", "job")
    for command, done in ((("revert", first), 0), (("redo",), 11)):
        stuck.run(*command, "--yes")
        assert stuck.json("batch", "status", "job")["done"] == done
