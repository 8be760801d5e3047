"""Recognise a secret by its file's name, by the name that it is assigned to, or by its own form."""

import re

_FILE_NAMES = re.compile(
    r"""\.env(\.(?!example$|sample$|template$|dist$).+)? | .+\.(env|pem|key|p12|pfx|jks|keystore|kdbx)
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [._]netrc | \.pgpass | \.pypirc | \.git-credentials
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml))? | auth-profiles\.json | openclaw\.json(\..+)?""",
    re.VERBOSE | re.IGNORECASE,
)

# The patterns below are compiled on first use, since a hook imports this module and needs none of them.
PRIVATE_KEY = r"-----BEGIN[A-Z0-9 ]{0,40}PRIVATE\ KEY"
# A token must start a word, or the "sk-" in "task-queue" would match.
TOKEN = r"""(?<![\w-]) (?: sk-(?=[A-Za-z_-]{0,200}\d)[\w-]{20} | [sr]k_live_\w{16} | gh[pousr]_\w{30}
    | github_pat_\w{30} | glpat-[\w-]{20} | xox[abprs]-[\w-]{10} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35}
    | npm_[A-Za-z0-9]{36} | hf_[A-Za-z0-9]{30} | pypi-Ag[\w-]{30} | whsec_\w{24} | SG\.[\w-]{20,}\.[\w-]{20} )"""

_SECRET_WORD = r"""(?x) (?: pass(?:word|wd|phrase) | secret | (?<=_)credentials? | [^_]token | [a-z]_token
    | (?:api|access|secret|private|master|signing|encryption|license)_?key
    | (?:[a-z]_|db|pg)(?:pass|pwd|pw) ) \d* (?=_)"""
_AMBIGUOUS_WORD = r"_(?:key|token|pass|pwd|auth|salt|pin)\d*_"
_DESCRIBING_WORD = r"""(?x) _(?: ur[il] | endpoint | host | port | file | path | dir | name | user(?:name)? | email | id
    | type | kind | mode | format | prefix | header | field | label | prompt | pattern | regex | algorithm | helper
    | len(?:gth)? | size | count | limit | usage | ttl | timeout | expir[a-z]+ | seconds | minutes | hours | days
    | enabled | required | env | var | ref | error )s?_$"""
_ORDINARY_VALUE = r"""(?xi) \W* | \d{1,5} | [\d.]+(?:ms|[smhd]) | \d+(?:\.\d+)+
    | true | false | yes | no | on | off | none | null | nil | undefined | str | string | int | bool | bytes | any
    | localhost | local | dev | development | test | testing | staging | prod | production | default | required
    | root | admin | user | guest | postgres | mysql | redis | password | pass | secret | token | key | value
    | example | dummy | changeme | todo | x+ | your[_-][\w-]+ | <.*> | %s
    | \$(?-i:[A-Z_][A-Z\d_]*|\d) | .*\$[{(].* | \{.*\} | .*•••.*"""
_PATH = r"(?:~|\.{0,2})/[\w./-]*"


def is_named_like_a_secret(path: str) -> bool:
    return _FILE_NAMES.fullmatch(path.rpartition("/")[2]) is not None


def holds_a_secret(content: bytes) -> bool:
    return re.search(f"(?x){PRIVATE_KEY}|{TOKEN}".encode(), content) is not None


def names_a_secret(name: str) -> bool:
    """Return whether a setting of this name holds a secret, as DB_PASSWORD does and PASSWORD_FILE does not."""
    return _has_word(name, _SECRET_WORD)


def may_name_a_secret(name: str) -> bool:
    """Return whether the name has a word such as "key", which stands for a secret only if the value looks like one."""
    return _has_word(name, _AMBIGUOUS_WORD)


def _has_word(name: str, pattern: str) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", f"_{name}_").lower()
    return re.search(pattern, words) is not None and re.search(_DESCRIBING_WORD, words) is None


def is_ordinary(value: str) -> bool:
    """Return whether a value is harmless under any name: a flag, a port, a path, a variable or a placeholder."""
    is_a_path = re.fullmatch(_PATH, value) is not None and not looks_generated(value)
    return is_a_path or re.fullmatch(_ORDINARY_VALUE, value) is not None


def looks_generated(value: str) -> bool:
    """Return whether a value has a part that is not a word, number or version, such as "Tr0ub4dor" or a hash."""
    for part in re.findall(r"[A-Za-z\d]{8,}", value):
        if re.fullmatch(r"[a-z]*(?:[A-Z][a-z]{2,}\d{0,3}){3,}", part):
            continue  # It is a name in camel case.
        changes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", part))
        if changes >= 4 or (changes and len(part) >= 12) or len(re.findall(r"[a-z][A-Z]", part)) > len(part) / 5 > 3:
            return True
    return False
