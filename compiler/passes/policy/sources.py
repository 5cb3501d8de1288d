"""The rule `allow.sources`, which is checked before anything is fetched."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from ...model.diagnostics import Diagnostic
from ...model.origins import Origin
from ...reading.policy import Rule
from .wording import violation


def check_source(rules: Iterable[Rule], url: str, listed: Origin | None) -> Iterator[Diagnostic]:
    for rule in rules:
        if rule.kind == "allow.sources" and not _allows_source(rule.value, url):
            yield violation(rule, f"the source {url} is not allowed", listed or rule.origin)


def _allows_source(patterns: Sequence[str], url: str) -> bool:
    """Match host and path apart, so that a `*` in a host cannot reach into the path."""

    def parts(text: str) -> tuple[str, str]:
        scheme, separator, rest = text.partition("://")
        host, _, path = (rest if separator else text).partition("/")
        return f"{scheme if separator else ''}://{host}", path

    host, path = parts(url.replace("%2e", ".").replace("%2E", "."))
    path = posixpath.normpath(f"/{path}")[1:]
    return any(
        pattern == "*" or (fnmatchcase(host, hosts) and fnmatchcase(path, paths or "*"))
        for pattern in patterns
        for hosts, paths in [parts(pattern)]
    )
