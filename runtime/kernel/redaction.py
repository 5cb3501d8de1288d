"""Knows the credentials of a running distribution, and keeps them out of messages."""

import base64
import contextlib
import json
import logging
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ..credentials import (
    find_credentials,
    is_named_credential,
    is_stand_in,
    looks_random,
    may_be_credential,
    names_credential,
    without_scheme,
)
from ..errors import TackroomError
from ..manifest.model import Distribution, Row
from ..manifest.references import kind_of, read_file
from ..values import FieldPath, format_path

MASK = "[redacted]"
_SHORTEST = 4
_SHORTEST_INSIDE_WORDS = 8  # A shorter one is masked only as a whole word.


class Redactor:
    """It forgets nothing, since a row that a reload has replaced may still have a word to say."""

    def __init__(self) -> None:
        self._secrets: frozenset[str] = frozenset()

    def learn(self, distribution: Distribution, cwd: Path = Path()) -> None:
        environment = distribution.environment
        found = [
            secret
            for row in distribution.manifest.rows.values()
            for path, leaf in _leaves(row.config, ())
            for value in _with_parts(leaf, cwd, environment)
            for secret in _secrets_at(row, path, value, distribution)
        ]
        self._secrets |= {secret for secret in found if len(secret) >= _SHORTEST}

    def redact(
        self, text: str, also: Iterable[str] = (), mask: str = MASK, *, is_data: bool = False
    ) -> str:
        secrets = self._secrets.union(filter(None, also))
        if is_data:
            secrets = frozenset(s for s in secrets if len(s) >= _SHORTEST_INSIDE_WORDS)
        return _pattern(secrets).sub(lambda _: mask, text) if secrets else text

    def clean(self, error: TackroomError) -> None:
        """Redact an error in place, and cut off a cause whose traceback would show a credential."""
        message, hint = self.redact(error.message), error.hint and self.redact(error.hint)
        if (message, hint) != (error.message, error.hint):
            error.message, error.hint, error.args = message, hint, (error.code, message, hint)
        cause = error.__cause__ or error.__context__
        if cause and self._secrets and self.redact(told := _traceback(cause)) != told:
            error.__cause__ = error.__context__ = None

    @contextlib.contextmanager
    def over_logging(self) -> Iterator[None]:
        """Redact the records of every logger meanwhile, whichever handler they go to."""
        factory = logging.getLogRecordFactory()
        if not isinstance(factory, _RecordFactory):
            factory = _RecordFactory(factory)
            logging.setLogRecordFactory(factory)
        factory.redactors = (*factory.redactors, self)
        try:
            yield
        finally:
            factory.redactors = tuple(each for each in factory.redactors if each is not self)
            is_outermost = logging.getLogRecordFactory() is factory  # Else another has wrapped it.
            if is_outermost and not factory.redactors:
                logging.setLogRecordFactory(factory.wrapped)

    def _clean_record(self, record: logging.LogRecord) -> None:
        message = written = record.getMessage()
        error = record.exc_info[1] if record.exc_info else None
        if error and self.redact(told := _traceback(error)) != told:
            message += f": {type(error).__name__}: {error}"
            record.exc_info, record.exc_text = None, self.redact(told)
        if (message := self.redact(message)) != written:
            record.msg, record.args = message, ()


class _RecordFactory:
    """Boots that overlap share one. A chain of them would grow with each, and never unwind."""

    def __init__(self, wrapped: Callable[..., logging.LogRecord]) -> None:
        self.wrapped = wrapped
        self.redactors: tuple[Redactor, ...] = ()

    def __call__(self, *arguments: Any, **options: Any) -> logging.LogRecord:
        record = self.wrapped(*arguments, **options)
        for redactor in self.redactors:
            if redactor._secrets:
                with contextlib.suppress(Exception):  # The handler reports a bad format.
                    redactor._clean_record(record)
        return record


def _traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def _leaves(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, (*path, index))
    elif isinstance(value, dict) and not kind_of(value):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


class _Mounted(str):
    """The text of a `$file`, which is a secret wherever it stands."""


def _with_parts(value: Any, cwd: Path, environment: Mapping[str, str]) -> Iterator[Any]:
    """A value with its file read. Of a `$join`, each reference in it, and the text of them all."""
    if kind_of(value) == "$file":
        with contextlib.suppress(TackroomError):  # Its row says so as it loads.
            yield _Mounted(read_file(value["$file"], cwd))
    elif kind_of(value) == "$join":
        parts = [each for part in value["$join"] for each in _with_parts(part, cwd, environment)]
        yield from (part for part in parts if type(part) is not str)
        texts = (p if isinstance(p, str) else environment.get(p.get("$env", ""), "") for p in parts)
        yield "".join(texts)
    else:
        yield value


def _secrets_at(row: Row, path: FieldPath, value: Any, held: Distribution) -> Iterator[str]:
    """The credentials in one value of a row's config, as it is at boot."""
    names = [step for step in path if isinstance(step, str)][-1:]
    is_whole = row.declares_credential(path) or isinstance(value, _Mounted)
    text = value
    if isinstance(value, dict):
        literal = held.secrets.get((row.id, format_path(("config", *path))))
        text = literal or value.get("default")
        if "$env" in value and held.environment.get(value["$env"]):
            text = held.environment[value["$env"]]
            names.append(value["$env"])
            # A header's name may be anything, and so may that of a key inside `credentials`.
            is_near = "headers" in path or any(map(names_credential, path))
            is_whole = is_whole or (is_near and looks_random(without_scheme(text)))
            if len(text) >= _SHORTEST_INSIDE_WORDS and not any(find_credentials(text)):
                is_whole = is_whole or any(may_be_credential(name, text) for name in names)
        elif literal and not any(find_credentials(literal)):
            is_whole = True
    if not isinstance(text, str):
        return
    if (is_whole and not is_stand_in(text)) or any(is_named_credential(n, text) for n in names):
        yield from (text.strip(), without_scheme(text))
        yield from (word for word in text.split() if looks_random(word))  # The lines of a PEM.
    for start, end in find_credentials(text):
        yield from (text[start:end], unquote(text[start:end]))
    if login := re.search(r"://([^/\s:@]*:[^/\s]+)@", text):  # As Basic authentication sends it.
        yield base64.b64encode(unquote(login[1]).encode(errors="replace")).decode()


@lru_cache(maxsize=16)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
    choices = []
    for spelling in sorted(spellings, key=len, reverse=True):
        choice = re.sub(r"%[\dA-F]{2}", lambda escape: f"(?i:{escape[0]})", re.escape(spelling))
        if len(spelling) < _SHORTEST_INSIDE_WORDS:
            choice = rf"(?<![^\W_]){choice}(?![^\W_])"
        choices.append(choice)
    return re.compile("|".join(choices))


def _spellings(secret: str) -> Iterator[str]:
    """As it is written, and as a URL, JSON or Python's `repr` would spell it."""
    yield from (secret, repr(secret)[1:-1], quote_plus(secret, errors="replace"))
    yield from (quote(secret, safe, errors="replace") for safe in ("", "/", "/!$&'()*+,;=:@"))
    for ascii_only in (True, False):
        escaped = json.dumps(secret, ensure_ascii=ascii_only)[1:-1]
        yield from (escaped, escaped.replace("/", "\\/"))
