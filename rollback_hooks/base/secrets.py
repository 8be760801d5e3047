"""What a secret looks like, by its file's name or by its own shape."""

import re

MASK = "•••"

_NAMES = re.compile(
    r"""\.env(\.(?!example$|sample$|template$|dist$).+)? | .+\.(env|pem|key|p12|pfx|jks|keystore|kdbx)
    | id_(rsa|dsa|ecdsa|ed25519)(_sk)? | [._]netrc | \.pgpass | \.pypirc | \.git-credentials
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml))? | auth-profiles\.json | openclaw\.json(\..+)?""",
    re.VERBOSE | re.IGNORECASE,
)
# A token starts a word: there is "sk-" in "task-queue".
_SHAPES = re.compile(
    rb"""-----BEGIN[A-Z0-9 ]{0,40}PRIVATE\ KEY
    | (?<![\w-]) ( sk-(?=[A-Za-z_-]{0,200}\d)[\w-]{20} | [sr]k_live_\w{16} | gh[pousr]_\w{30} | github_pat_\w{30}
    | glpat-[\w-]{20} | xox[abprs]-[\w-]{10} | (AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | npm_[A-Za-z0-9]{36} )""",
    re.VERBOSE,
)


def is_named_like_a_secret(path: str) -> bool:
    return _NAMES.fullmatch(path.rpartition("/")[2]) is not None


def holds_a_secret(content: bytes) -> bool:
    return _SHAPES.search(content) is not None


def without_tokens(text: str) -> str:
    """Each token of a known shape is masked to its end, and a private key to the end of the text."""
    shapes = _SHAPES.pattern.decode()
    return re.sub(rf"-----BEGIN[A-Z0-9 ]{{0,40}}PRIVATE\ KEY(?s:.*) | (?:{shapes})[\w-]*", MASK, text, flags=re.VERBOSE)
