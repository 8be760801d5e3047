"""Settings as people keep them: all but our entries stays byte for byte."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollback_hooks.hosts.settings import json_text
from tests.support import NOT_ROOT, Project

GEMINI = """\
// Mine. "hooks": {} is not a setting.
{
    "theme": "dark", /* for the night */
    "url": "http://localhost/*",
    "hooks": {
        "AfterTool": [ /* none */ ],
        // Before each tool
        "BeforeTool": [
            {"hooks": [{"type": "command", "command": "echo é"}]} // the last one
        ]
    }
    // The end
}
"""
OPENCLAW = """\
{
  // Who talks
  agents: {defaults: {model: 'mock/mock', limit: 0x10, share: .5}},
  plugins: {
    allow: ['voice',], // no others
  },
}
"""
SAVED_AS = {
    "it is": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


def is_only_added_to(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("host", "name", "text"),
    [("gemini", ".gemini/settings.json", GEMINI), ("openclaw", ".openclaw/openclaw.json", OPENCLAW)],
)
def test_comments_and_layout_survive_install_and_uninstall(repo, home, monkeypatch, host, name, text, saved_as):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    (file := home / name).parent.mkdir()
    file.write_bytes(original := SAVED_AS[saved_as](text))
    repo.run("install", host, "--user")
    installed = file.read_bytes()
    assert is_only_added_to(original, installed)
    assert saved_as != "CRLF" or not re.search(rb"[^\r]\n", installed)
    assert repo.json("doctor")["protected"]
    file.write_bytes(installed + b"\n// added since")
    repo.run("uninstall", host, "--user")
    assert file.read_bytes() == original + b"\n// added since"


_values = st.recursive(
    st.none() | st.text('a/*"\\é\n', max_size=3) | st.integers(2, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abcd"), inner, max_size=3),
    max_leaves=8,
)
_settings = st.dictionaries(st.sampled_from("abcd"), _values)


@given(_settings, _settings, st.sampled_from([None, 1, 4]))
def test_any_change_gives_the_wanted_values_and_keeps_the_comments_around_them(old, new, indent):
    text = f"/* first */ {{ // second\n{json.dumps(old, indent=indent)[1:-1]} // third\n}} // last"
    edited = json_text.with_values(text.encode(), new)
    assert json_text.parse(edited, "json with comments") == new
    assert re.findall(rb"first|second|third|last", edited) == [b"first", b"second", b"third", b"last"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r"""'C:\Users \x41\v\0\/ \' " // /* <!--'""", "C:Users A\v\0/ ' \" // /* <!--"),
        (r'"\ud83d\ude00 \ud83d"', "😀 \ud83d"),
        ("'a\\\r\nb\\\nc\\\u2028d\u2028\t\0'", "abcd\u2028\t\0"),
        ("[+.5, 5., -0xFF, 5.e3, -Infinity, 1e400,]", [0.5, 5.0, -255, 5000.0, -math.inf, math.inf]),
        ("[NaN, 12345678901234567890123]", [math.nan, 12345678901234567890123]),
        (r"{é: 1, $_: 2, null: 3, get: 4, \u0061b: 5, é: 6}", {"é": 6, "$_": 2, "null": 3, "get": 4, "ab": 5}),
        ("\v\f\xa0\u2003\ufeff[1, // one\r2 /***/ ]", [1, 2]),
    ],
)
def test_all_of_json5_is_read_and_stays_as_it_is_written(text, value):
    content = f"{{mine /* key */ : {text} , }} // end".encode()
    assert json_text.parse(content, "json5") == {"mine": value}
    edited = json_text.with_values(content, {"mine": value, "ours": [1]})
    assert json_text.with_values(edited, {"mine": value}) == content


@pytest.mark.parametrize(
    "text",
    ["a: b", "a", "a: 1 + 1", "a: `x`", "a: 01", "a: 1_0", "a: [,]", "a: 1,,", "1: 2", "...a", "a: 1 b: 2", "a: 'x\n'"],
)
def test_javascript_that_is_not_json5_is_refused_with_its_line(text):
    with pytest.raises(ValueError, match=r"line 3$"):
        json_text.parse(f"{{\n  key: 'secret',\n  {text}\n}}".encode(), "json5")


@pytest.mark.parametrize("text", ["{}, {}", "{},", "{}]; [{}", "{}] + [1", "// nothing", "{", "[" * 5000 + "]" * 5000])
def test_a_json5_file_holds_one_value(text):
    with pytest.raises(ValueError, match=r"one value|brackets|mistake|too deeply"):
        json_text.parse(text.encode(), "json5")


@pytest.mark.parametrize("text", ['{"a": 1,}', "{a: 1}", "{\"a\": 'b'}"])
def test_json_with_comments_has_nothing_else_of_json5(text):
    with pytest.raises(ValueError, match="line 3"):
        json_text.parse(f"/* one\ntwo */\n{text}".encode(), "json with comments")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"model": "x", // Claude Code takes no comments\n}', "not valid JSON"),
        ('{"model": "x"}'.encode("utf-16"), "not saved as UTF-8"),
        (b'{"hooks": []}', 'its "hooks" is not an object'),
        (b"{}", "read-only"),
    ],
)
def test_a_file_that_cannot_be_edited_gets_the_text_to_paste(repo, content, cause):
    repo.write({".claude/settings.local.json": content})
    (file := repo / ".claude/settings.local.json").chmod(0o444 if cause == "read-only" else 0o644)
    said, _, to_paste = repo.run("install", "claude-code", code=1, prefix=NOT_ROOT).stderr.partition("by hand: ")
    assert (cause in said, file.read_bytes()) == (True, content)
    file.chmod(0o644)
    file.write_text(to_paste)
    assert repo.json("doctor")["protected"]


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"openclaw.json": "{plugins: {$include: './plugins.json5'}}"}, {"plugins.json5"}),
        (
            {"openclaw.json": "{$include: 'all.json5'}", "all.json5": "{plugins: {$include: 'plugins.json5'}}"},
            {"plugins.json5"},
        ),
        ({"openclaw.json": "{plugins: {$include: ['plugins.json5'], deny: []}}"}, {"openclaw.json"}),
        (
            {"openclaw.json": "{plugins: {entries: {$include: 'e.json5'}}}", "e.json5": "{}"},
            {"openclaw.json", "e.json5"},
        ),
    ],
)
def test_openclaw_s_keys_go_into_the_include_that_owns_them(repo, home, files, edited):
    state, files = Project(home / ".openclaw"), files | {"plugins.json5": "{ allow: ['voice'] /* no others */ }"}
    state.write(files)
    repo.run("install", "openclaw")
    assert {name for name in files if state.read(name) != files[name]} == edited
    assert [(finding["status"], finding["advice"]) for finding in repo.json("doctor")["hosts"]] == [("protected", "")]
    repo.run("uninstall", "openclaw")
    assert {name: state.read(name) for name in files} == files


@pytest.mark.parametrize("included", ["missing.json5", "openclaw.json", "locked.json5"])
def test_an_include_that_cannot_be_used_leaves_nothing_half_installed(repo, home, included):
    (state := Project(home / ".openclaw")).write({"openclaw.json": f"{{$include: '{included}'}}", "locked.json5": "{}"})
    (state / "locked.json5").chmod(0o444)
    before = state.state(), repo.state()
    (said,) = repo.run("install", "openclaw", code=1, prefix=NOT_ROOT).stderr.splitlines()
    assert (included in said, (state.state(), repo.state())) == (True, before)
