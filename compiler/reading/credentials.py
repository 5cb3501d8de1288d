"""Applies the rule for credentials to source text: its lines, its comments and its URLs."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from tackroom.runtime.credentials import (
    could_be_secret,
    find_credentials,
    hints_at_credential,
    is_credential,
    is_named_credential,
    is_password,
    is_slip_of,
    looks_random,
    may_be_credential,
    without_scheme,
)

_ASSIGNMENT = r"""([\w.-]{1,80})(["']?\s*[:=]\s*)(?=("[^"]*"|'[^']*'|[^,}\]]*))"""
_SHORT_ASSIGNMENT = (
    r"""(?<![\w.-])([\w.-]{1,80})["']? {0,20}[:=] {0,20}(?:Bearer |Basic |Token )?"""
    r"""(?=("[^"]{1,200}"|'[^']{1,200}'|[^\s,;"'`!{\[$<][^\s,;"'`]{0,200}))"""
)
_WORD = r"[\w+/-]{16,}"
# The password of `USER:PASSWORD@HOST/REPO`, which has no scheme by which to know it for a URL.
_BARE_LOGIN = r"""(?<=\w):(?!\d*/)([^\s"'@]{1,4096})@[\w-]{1,63}[.:][\w.:-]{1,255}/"""
_RECOGNISED = 100  # A known secret is found by so many characters, as the text may be cut short.
# A source's address loses these whatever their values are. Locks hold what is left.
_SIGNING_PARAMETER = (
    r"(?i)(^|[_-])(key|sig|auth|jwt)$|(token|apikey|signature|secret|password|credentials?|keyid)$"
    r"|^x-(amz|goog)-"
)


def mask(text: str, known: Iterable[str] = (), keys: Collection[str] = ()) -> str:
    """Hide what may be secret in a line of source, even one that does not parse.

    `known` are credentials that reading has found, and `keys` those that plugins declare.
    """
    spans = [*find_credentials(text), *(found.span() for found in _doubtful_words(text))]
    if "@" in text:
        spans += [found.span(1) for found in re.finditer(_BARE_LOGIN, text)]
    for secret in known:
        for part in filter(None, map(str.strip, secret.splitlines())):
            for found in re.finditer(re.escape(part[:_RECOGNISED]), text):
                spans.append((found.start(), min(found.start() + len(part), len(text))))
    for found in re.finditer(_ASSIGNMENT, text):
        name, value = found[1], found[3].strip()
        if value.startswith(("!", "{", "[", "&", "*")):
            continue
        is_named = hints_at_credential(name) and may_be_credential(name, value.strip("\"'"))
        if is_named or _is_among(name, keys):
            spans.append(found.span(3))
    return _starred(text, spans)


def mask_content(line: str, keys: Collection[str] = (), *, is_code: bool = False) -> str:
    """Hide the secrets in a line of prose, data or code, and keep its length.

    Unlike `mask`, it leaves a sentence or an expression after `token:`, which a review must see.
    """
    spans = [*find_credentials(line), *(found.span() for found in _doubtful_words(line))]
    for found in re.finditer(_SHORT_ASSIGNMENT, line):
        name, written = found[1], found[2]
        value, is_quoted = written.strip("\"'"), written.startswith(("'", '"'))
        is_followed = re.match(r" +[^\s#]", line[found.end(2) : found.end(2) + 20])
        is_remark = is_followed and re.fullmatch(r"[A-Za-z][a-z']*[.:]?", written)
        is_sentence = " " in without_scheme(value) and not is_password(name)
        if is_remark or is_sentence or (is_code and not is_quoted):
            continue
        if is_named_credential(name, value) or (_is_among(name, keys) and could_be_secret(value)):
            spans.append(found.span(2))
    return _starred(line, spans)


def key_block_lines(lines: Iterable[str]) -> set[int]:
    """The indexes of the lines inside private keys, which no single line gives away."""
    inside, found = False, set()
    for index, line in enumerate(lines):
        if re.search("-----BEGIN [A-Z ]*PRIVATE KEY", line):
            inside = "-----END" not in line
        elif "-----END" in line:
            inside = False
        elif inside and re.fullmatch(r"""[\s"'#>]*[\w+/=]+(\\n)?["',\s]*""", line):
            found.add(index)
    return found


def _starred(text: str, spans: Iterable[tuple[int, int]]) -> str:
    for start, end in spans:
        text = text[:start] + "*" * (end - start) + text[end:]
    return text


def in_comment(text: str, keys: Collection[str] = ()) -> int | None:
    """The number of the first line whose comment holds a credential."""
    for number, (above, line) in enumerate(itertools.pairwise(["", *text.split("\n")]), 1):
        comment = re.search(r"""(^|[\s"',\]}])#.*""", line)
        if comment and _comment_holds_one(comment[0], f"{above} {line}", keys):
            return number
    return None


def _comment_holds_one(comment: str, context: str, keys: Collection[str]) -> bool:
    """A random word counts if the `context` around it names a credential."""
    if any(find_credentials(comment)):
        return True
    if any(_drawn_words(comment)) and _speaks_of_one(context, keys):
        return True
    for found in re.finditer(_ASSIGNMENT, comment):
        name, written = found[1], found[3].partition(" #")[0].strip()
        value = without_scheme(written.rstrip(".").strip("\"'"))
        # `token: ask the team` and `password: optional` are remarks.
        is_remark = re.fullmatch(r"[A-Za-z][a-z]{0,11}|.*\s.*|[!{\[&*].*|\w+://.*", value)
        is_declared = _is_among(name, keys) and could_be_secret(value)
        if not is_remark and (is_declared or is_named_credential(name, value)):
            return True
    return False


def _drawn_words(text: str) -> Iterator[re.Match[str]]:
    """Random words in both cases, as keys are and as commits and digests are not."""
    for found in re.finditer(_WORD, text):
        word = found[0]
        if word not in (word.lower(), word.upper()) and "/" not in word and looks_random(word):
            yield found


def _doubtful_words(text: str) -> Iterator[re.Match[str]]:
    """Random words in any case. One in hex may be a commit, unless the text names a credential."""
    for found in re.finditer(_WORD, text):
        word = found[0]
        is_hex = re.fullmatch(r"[\da-f-]+", word)
        if "/" not in word and looks_random(word) and (not is_hex or _speaks_of_one(text)):
            yield found


def _speaks_of_one(text: str, keys: Collection[str] = ()) -> bool:
    return any(hints_at_credential(word) or word in keys for word in re.findall(r"\w+", text))


def is_stray_credential(text: str) -> bool:
    """Say whether a text is a credential whose pair lost its colon, as in `{token Zq8v}`."""
    name, _, value = text.partition(" ")
    return is_named_credential(name, value) or any(_drawn_words(text))


def _is_among(name: str, keys: Collection[str]) -> bool:
    """A `--set` writes a key as the end of a path, and anyone may misspell it."""
    last = name.rpartition(".")[2]
    return any(last == key or (len(key) > 4 and is_slip_of(last, key)) for key in keys)


def public_url(url: str) -> str:
    """A URL without its credentials. An SSH user name is no secret, and stays."""
    url = re.sub(r"^(https?://)[^/]*@", r"\1", url, flags=re.I)
    url = re.sub(r"^(\w[\w+]*://[^/:@]*):[^/]*@", r"\1@", url)
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and not _is_private(pair)]
    return f"{address}?{'&'.join(kept)}" if kept else address


def public_requirement(requirement: str) -> str:
    """A Python requirement, such as `name @ URL`, without the credentials in its URL."""
    return re.sub(r"\w+://\S+", lambda url: public_url(url[0]), requirement)


def _is_private(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return bool(re.search(_SIGNING_PARAMETER, name)) or is_credential(name, value)
