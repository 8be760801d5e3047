"""Properties of the parsers that are ours."""

import json
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollback_hooks import RollbackError
from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.hooks.pipeline.handling import parse_event
from rollback_hooks.library.registry import Registry
from rollback_hooks.ops.state import manifest as state
from rollback_hooks.restore.plan import batch_manifest as batch
from rollback_hooks.workspace.log.document import Document
from rollback_hooks.workspace.log.entry import Regression, one_line, render
from tests.support import EXPLAINED

PIECES = [
    "\n",
    "\r\n",
    " → ",
    "**",
    "`",
    "|",
    "---",
    '"',
    "Tests ",
    "\\",
    "2. 🟢 ",
    "%41",
    "<b>",
    "&amp;",
    "   - Key: x",
    "=",
    " -> ",
    "-",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map("".join)
ANSWER = TEXT.filter(one_line)


def reread(text, change=lambda document: None):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log.md")).write_bytes(text.encode())
        change(document := Document(path, "# Log"))
        document.save()
        return [block.entry for block in Document(path, "").blocks], path.read_bytes().decode()


@given(ANSWER, ANSWER, ANSWER, st.lists(TEXT.filter(bool), max_size=3))
def test_any_answer_is_one_entry_and_reads_back(what, why, principle, paths):
    entry = Regression(1, "2026-01-01", what, why, principle, "Rolled back to x.", False, paths=tuple(paths), key="k")
    (found,), _ = reread("", lambda document: document.add(render(entry)))
    assert (found.what, found.why, found.principle) == tuple(map(one_line, (what, why, principle)))
    assert (found.paths, found.key) == (tuple(paths), "k")


@given(TEXT)
def test_no_line_of_any_log_is_lost_on_a_write(text):
    entry = Regression(1, "2026-01-01", "a", "b", "c", "Rolled back to x.", False, key="k")
    _, written = reread(text, lambda document: document.add(render(entry)))
    lines = iter(re.split(r"\r\n?|\n", written.removeprefix("\ufeff")))
    assert all(line in lines for line in re.split(r"\r\n?|\n", text.removeprefix("\ufeff")) if line.strip())


def test_a_merged_and_edited_log_from_windows_reads_right_and_keeps_its_lines(project):
    line = '{}. 🔴 **{what}** (2026-01-0{}) — {what} → a → b → Rolled back to abc1234. Tests "rule".'
    lines = ["# Regressions", "Our own prose.", line.format(2, 3, what="late"), "", "More prose."]
    lines += [line.format(2, 2, what="merged"), line.format(1, 1, what="early"), "---", "**Policy:** keep ten."]
    project.write({"docs/ops/regressions.md": "\ufeff" + "\r\n".join(lines)})
    assert project.store.add_regression(EXPLAINED).number == 3
    assert [(e.what, e.why) for e in project.store.list_regressions()][:3] == [
        (w, "a → b") for w in ("early", "merged", "late")
    ]
    written = iter((project / "docs/ops/regressions.md").read_bytes().decode("utf-8-sig").split("\r\n"))
    assert all(each in written for each in lines)
    assert not (project / LOG).exists()


def test_concurrent_writers_lose_no_entry(project):
    def add(number):
        project.run("regressions", "add", "--what", number, "--why", "b", "--principle", "c")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(16)))
    entries = project.store.list_regressions()
    assert sorted(int(entry.what) for entry in entries) == list(range(16))
    assert [entry.number for entry in entries] == list(range(1, 17))


@given(st.lists(TEXT.filter(bool), min_size=1, max_size=4), st.sampled_from(batch.STATUSES))
def test_a_batch_manifest_reads_back(items, status):
    job, rows = batch.Job(command=items), [batch.Row(n, item, status, -9) for n, item in enumerate(items, 1)]
    assert batch.parse("b", batch.render("b", job, rows)) == (job, rows)


@given(TEXT, st.text(st.characters(exclude_characters="\t\r\n\0/."), min_size=1))
def test_a_state_manifest_reads_back(name, leaf):
    manifest = state.Manifest(
        "id", "now", one_line(name), "snapshot", [state.ManifestItem("file", Path("/", leaf), "items/001")]
    )
    assert state.parse("id", state.render(manifest)) == manifest


@pytest.mark.parametrize("parse", [batch.parse, state.parse])
@given(TEXT)
def test_what_is_no_manifest_is_refused_in_words(parse, text):
    with pytest.raises(RollbackError):
        parse("name", text)


HOSTS = Registry().hosts
WORDS = ["PreToolUse", "PostToolUse", "AfterTool", "Stop", "before_tool", "before_tool_call", "tool_result_middleware"]
WORDS += ["Bash", "Write", "apply_patch", "write_file", "exec", "edit", "tool_call", "/", "\0", "\ud800"]
KEYS = [
    "toolName",
    "params",
    "args",
    "path",
    "edits",
    "input",
    "command",
    "file_path",
    "result",
    "details",
    "id",
    "cwd",
]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, 1, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


def event_or_refusal(host, payload):
    try:
        return parse_event(HOSTS[host], json.loads(json.dumps(payload)), {})
    except RollbackError as refusal:
        return str(refusal)


@pytest.mark.parametrize("host", HOSTS)
@given(st.data())
def test_any_payload_is_an_event_or_is_refused_in_words(host, data):
    name, tool = (data.draw(st.sampled_from(WORDS)) for _ in range(2))
    arguments = data.draw(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4))
    payload = {"cwd": "/x", "workspace": "/x", "hook_event_name": name, "hook": name, "tool_name": tool}
    payload |= {
        "tool_input": arguments,
        "event": {"toolName": tool, "params": arguments} if host == "openclaw" else name,
    }
    payload |= data.draw(
        st.dictionaries(st.sampled_from([*payload, "ctx", "tool_response", "prompt"]), VALUES, max_size=1)
    )
    answer = event_or_refusal(host, payload)
    if isinstance(answer, str):
        assert re.fullmatch(rf"The event's field \S+ is wrong \(.+\)\. `hook {host}` takes .+", answer, re.DOTALL)
    elif answer is not None:
        assert answer.agent == host
        assert answer.fingerprint == event_or_refusal(host, dict(reversed(payload.items()))).fingerprint


@pytest.mark.parametrize("host", HOSTS)
def test_a_payload_is_refused_for_its_wrong_field_alone(host):
    payload = {"hook_event_name": "SessionStart", "hook": "session_start", "source": "startup", "session": "s"}
    payload["event"] = {} if host == "openclaw" else "session_started"
    folder = {"openclaw": "workspace", "opencode": "directory"}.get(host, "cwd")
    event = event_or_refusal(host, payload | {folder: "/x"})
    assert (event.kind, event.agent, event.cwd) == ("session_started", host, "/x")
    assert f"field {folder} is wrong" in event_or_refusal(host, payload | {folder: 1})
