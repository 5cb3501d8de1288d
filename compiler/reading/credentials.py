"""Recognises literal credentials, and keeps them out of what is shown."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tackroom.runtime.manifest.references import names_credential

_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z]{30,}|Bearer (?=\S*\d)[\w.~+/=-]{12,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----"
    r"|(?<=://)[^/\s:@]*:(?!\$)[^/\s@]+(?=@)"
    r"|(?<=[?&-])(?:api[_-]?key|(?:access_|private_)?token|secret|password)=(?!\$)[^\s&\"']{6,}"
)
# A variable's name or a placeholder says where a secret is, without being one.
_POINTER = re.compile(
    r"--[a-z-]+|[A-Z]+(_[A-Z]+)+|(Bearer )?(\$\{.*\}|\$\w+|<.*>|\{\{.*\}\})|.{0,3}|none"
)
_ASSIGNMENT = re.compile(r"""([\w.-]{1,80})(["']?\s*[:=]\s*)(?=("[^"]*"|'[^']*'|[^,}\]]*))""")
_URL_SECRETS = re.compile(
    r"(^|[_-])(key|sig|auth|jwt)$|(token|apikey|signature|secret|password|credentials?|keyid)$"
    r"|^x-(amz|goog)-",
    re.I,
)

_names_credential = lru_cache(maxsize=4096)(names_credential)


def is_credential(key: str | None, text: str) -> bool:
    """Say whether a string is a secret, by the key that it stands under or by its shape."""
    if key and _names_credential(key) and not _POINTER.fullmatch(text):
        return True
    return len(text) > 10 and _SHAPES.search(text) is not None


def in_comment(text: str) -> int | None:
    """The number of the first line whose comment holds something shaped like a credential."""
    comments = (re.search(r"(^|\s)#.*", line) for line in text.split("\n"))
    return next(
        (n for n, found in enumerate(comments, 1) if found and _SHAPES.search(found[0])), None
    )


def is_password(key: str | None) -> bool:
    """Under such a key, even a number is a secret."""
    return key is not None and key.lower().endswith(("password", "passwd", "passphrase"))


def mask(text: str, known: Iterable[str] = ()) -> str:
    """Hide what may be secret in a line of source, even one that does not parse."""
    for secret in known:
        for part in filter(None, map(str.strip, secret.splitlines())):
            text = text.replace(part, "*" * len(part))
    for found in _ASSIGNMENT.finditer(text):
        value = found[3].strip()
        if not value.startswith(("!", "{", "[", "&", "*")) and is_credential(found[1], value):
            text = text[: found.start(3)] + "*" * len(found[3]) + text[found.end(3) :]
    return _SHAPES.sub(lambda found: "*" * len(found[0]), text)


def public_url(url: str) -> str:
    """A URL without its credentials. An SSH user name is no secret, and stays."""
    url = re.sub(r"^(https?://)[^/]*@", r"\1", url, flags=re.I)
    url = re.sub(r"^(\w[\w+]*://[^/:@]*):[^/]*@", r"\1@", url)
    address, _, query = url.partition("?")
    kept = [
        pair for pair in query.split("&") if pair and not _URL_SECRETS.search(pair.split("=")[0])
    ]
    return f"{address}?{'&'.join(kept)}" if kept else address
