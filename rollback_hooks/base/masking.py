"""Mask the secrets in a text, and leave the rest readable."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from rollback_hooks.base import secrets
from rollback_hooks.base.strings import shorten

MASK = "•••"

Span = tuple[int, int]

_KEYS_AND_TOKENS = rf"""(?x) {secrets.PRIVATE_KEY} (?s: .*?-----END[A-Z0-9 ]+----- | .* )
    | {secrets.TOKEN} [\w-]*
    | (?<![\w-]) (?: eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]* | [sr]k_test_\w{{16,}} | ya29\.[\w-]{{20,}} )
    | (?<=hooks\.slack\.com/services/) [\w/]{{20,}}"""
_URL_CREDENTIALS = r"""://(?P<user>[^\s/:@'"]*)(?::(?!\d+[/?#])(?P<password>[^\s/'"]+|[^\s@'"]{1,80}))?@(?=[\w\[$])"""
_VALUE = r"""(?: \\?(?P<quote>["']) (?P<quoted>[^\s"'](?:\\.|(?!(?P=quote))[^\\\n])*?) \\?(?P=quote)
    | ["']?(?P<bare> [^\s;&|'"`\\=] (?:\\[^\sn"']|[^\s;&|'"`\\])* ) )"""
_NAME_AND_SIGN = r"""(?x) (?<![\w.-]) (?P<name>[\w.-]{1,80}+) (?:\\?["']\]?)?
    (?P<sign> [ \t]*+(?::=|=>|=|:(?![:/]))[ \t]*+ | [ ]is[ ] | [ ]++ )"""
_CREDENTIAL_ARGUMENT = rf"""(?x) (?<![\w-]) (?:
      (?:mysql\w*|mariadb[\w-]*) [ ] (?:[^;&|\n]{{0,200}}?[ ])? -p
    | (?:sshpass|docker[ ]login|mongo\w*) [ ] (?:[^;&|\n]{{0,200}}?[ ])?? -p[ ]?
    | redis-cli [ ] (?:[^;&|\n]{{0,200}}?[ ])? -a[ ]
    | curl [ ] (?:(?:\\\n|[^;&|\n]){{0,400}}?[ ])? (?:-u[ ]?|--user[ =]) ["']?[^\s:]{{1,80}}:
    | (?i: authorization["']?:[ ]*["']?(?:bearer|basic|token)[ ] | bearer[ ](?=[\w.-]*\d) )
    | (?i: (?:identified[ ]by|with[ ]password)[ ] ) (?=') ) {_VALUE}"""
_EXPRESSION = r"[<>{(\[-]|\$\w+(?:$|[/\[]|->)|[A-Za-z_][\w.]*[(\[]"
_WORDS_THAT_DESCRIBE_A_PASSWORD = (
    r"wrong|missing|empty|invalid|incorrect|correct|right|unknown|set|unset|gone|lost|weak|[a-z]+ed"
)
_ENTITIES = {"<": "|&lt;", "&": "|&amp;"}
_SHORTEST_VALUE = 4
_LONGEST_WORD = 12


class Masker:
    """A masker hides the given values, credentials in URLs, values assigned to a secret's name, and tokens."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = {
            value: max(re.findall(r"[A-Za-z\d]+", value), key=len, default="")
            for value in values
            if len(value) >= _SHORTEST_VALUE and not secrets.is_ordinary(value)
        }
        """The values, each mapped to its longest part that no escaping changes. That part is quick to search for."""

    def mask(self, text: str) -> str:
        return _replace(text, [*self._spans_of_values(text), *_spans_by_form(text)])

    def mask_values(self, text: str) -> str:
        """Return the text with only the given values masked. This is safe for markup."""
        return _replace(text, self._spans_of_values(text))

    def finds_a_value_in(self, text: str) -> bool:
        return any(self._spans_of_values(text))

    def with_secrets_in(self, *texts: str) -> "Masker":
        """Return a masker that also hides the secrets which can be recognised by their form in these texts."""
        return Masker([*self._values, *(value for text in texts for value in secrets_by_form(text))])

    def _spans_of_values(self, text: str) -> Iterator[Span]:
        for value, fixed_part in self._values.items():
            if fixed_part in text:
                yield from (found.span() for found in re.finditer(_any_spelling(value), text))


def shorten_command(command: str, width: int) -> str:
    """Return a command as one short line, without the passwords and tokens that their form gives away."""
    return shorten(Masker().mask(command[: width * 8]), width)


def secrets_by_form(text: str) -> list[str]:
    """Return the secrets that can be recognised without knowing their values."""
    return [text[start:end] for start, end in _spans_by_form(text)]


def _any_spelling(value: str) -> str:
    """Return a pattern for the value, also as a shell, JSON, Markdown or a URL escapes it."""

    def spellings(found: re.Match[str]) -> str:
        if (character := found[0]).isspace():
            return r"(?:\\?\s|%20)+"
        encoded = quote(character, safe="", errors="replace")
        return rf"(?:\\{{0,3}}{re.escape(character)}|(?i:{re.escape(encoded)}){_ENTITIES.get(character, '')})"

    pattern = re.sub(r"\s+|[^A-Za-z\d]", spellings, value)
    could_be_part_of_a_word = len(value) < _LONGEST_WORD and (value.isalpha() or value.isdecimal())
    return rf"(?<![^\W_]){pattern}(?![^\W_])" if could_be_part_of_a_word else pattern


def _spans_by_form(text: str) -> Iterator[Span]:
    yield from (found.span() for found in re.finditer(_KEYS_AND_TOKENS, text))
    for found in re.finditer(_URL_CREDENTIALS, text):
        if found["password"] and not re.fullmatch(r"\$[A-Z_]+|\$?\{.*\}|<.*>|%s", found["password"]):
            yield found.span("password")
        if len(found["user"]) >= 2 * _LONGEST_WORD and secrets.looks_generated(found["user"]):
            yield found.span("user")
    for found in re.finditer(_CREDENTIAL_ARGUMENT, text):
        if not secrets.is_ordinary(text[slice(*_span_of_value(found))]):
            yield _span_of_value(found)
    yield from _assigned_secrets(text)


def _assigned_secrets(text: str) -> Iterator[Span]:
    """Yield the values that are given to a secret's name, also inside another value, as in --env=TOKEN=x."""
    assignment, end = re.compile(_NAME_AND_SIGN + _VALUE), 0
    for start in re.finditer(_NAME_AND_SIGN, text):
        name = start["name"]
        if start.start() >= end and (secrets.names_a_secret(name) or secrets.may_name_a_secret(name)):
            found = assignment.match(text, start.start())
            if found and _assigns_a_secret(found):
                yield (span := _span_of_value(found))
                end = span[1]


def _span_of_value(found: re.Match[str]) -> Span:
    """Return where the value is, without its quotes and without the punctuation of the sentence around it."""
    if found["quoted"]:
        return found.span("quoted")
    return found.start("bare"), found.start("bare") + len(found["bare"].rstrip(".,:)]}”\u2019"))


def _assigns_a_secret(found: re.Match[str]) -> bool:
    name, sign, (start, end) = found["name"], found["sign"], _span_of_value(found)
    if sign.isspace() and not name.startswith("--") and not re.search(r"(?i)password$|_key$", name):
        return False
    value, is_secret_name = found.string[start:end], secrets.names_a_secret(name)
    if secrets.is_ordinary(value):
        return False
    if found["bare"] and re.match(_EXPRESSION, value) and not secrets.looks_generated(value):
        return False
    is_a_variable = sign == "=" and name.isupper()
    if not is_secret_name:
        return secrets.looks_generated(value) or (is_a_variable and name in ("TOKEN", "PASS"))
    if is_a_variable or (found["quoted"] and not sign.isspace()):
        return True
    if not re.fullmatch(r"[A-Za-z_][A-Za-z_.-]*", value):
        return not sign.isspace() or name.startswith("--") or bool(re.search(r"[A-Za-z]\d|\d[A-Za-z]", value))
    return _is_a_word_given_as_a_password(found, value)


def _is_a_word_given_as_a_password(found: re.Match[str], word: str) -> bool:
    """Return whether a plain word after a secret's name is its value, and neither code nor the rest of a sentence."""
    name, sign = found["name"], found["sign"]
    if sign.isspace():
        return name.startswith("--") or bool(found["quoted"])
    is_code = "." in word or (re.fullmatch(r"\w+", word) and secrets.names_a_secret(word))
    # A token or a key is not a plain word, but a parser's variables are often named so.
    if is_code or found["bare"].endswith((",", ")", "}")) or (sign == " = " and re.search("token|key", name)):
        return False
    ends_the_clause = re.match(r"[.;\"']?[ \t\r]*(?:\n|#|$)|[.;]", found.string[found.start("bare") + len(word) :][:80])
    return sign == "=" or (bool(ends_the_clause) and not re.fullmatch(_WORDS_THAT_DESCRIBE_A_PASSWORD, word))


def _replace(text: str, spans: Iterable[Span]) -> str:
    """Return the text with one mask for each run of spans that overlap."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += text[position:start], MASK
        position = max(position, end)
    return "".join([*pieces, text[position:]])
