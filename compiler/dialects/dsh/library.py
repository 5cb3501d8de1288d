"""Gives each plugin's reading: from the cache in the home, or else from its code."""

import contextlib
import json
import time
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256

from ...sources.files import write_atomically
from .declared import Mention, Reading
from .evidence import Evidence, digest_of, still_holds
from .resolution import Resolver

SECONDS = 120  # For all the plugins of a profile.


def can_read_code() -> bool:
    return all(find_spec(name) for name in ("tree_sitter", "tree_sitter_javascript"))


class Library:
    def __init__(self, resolver: Resolver, home: Path) -> None:
        self._resolver, self._folder = resolver, home / "cache" / "dsh"
        self._digest = cache(digest_of)
        self._deadline = time.monotonic() + SECONDS
        self._readings: dict[tuple[str, bool], Reading] = {}

    def read(self, path: str, *, is_shipped: bool, is_launcher: bool = False) -> Reading:
        if (path, is_launcher) not in self._readings:
            name = sha256(json.dumps([path, is_shipped, is_launcher]).encode())
            entry = self._folder / f"{name[-32:]}.json"
            reading = self._recall(entry) or self._read(path, entry, is_shipped, is_launcher)
            self._readings[path, is_launcher] = reading
        return self._readings[path, is_launcher]

    def _recall(self, entry: Path) -> Reading | None:
        """A damaged entry is as good as none."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            kept = json.loads(entry.read_bytes())
            if kept["reader"] == self._reader and still_holds(kept, self._resolver, self._digest):
                return Reading(*map(_restored, kept["reading"]))
        return None

    def _read(self, path: str, entry: Path, is_shipped: bool, is_launcher: bool) -> Reading:
        from .javascript.plugins import read_launcher, read_plugin

        evidence = Evidence(self._resolver, is_shipped=is_shipped)
        reading = (read_launcher if is_launcher else read_plugin)(path, evidence, self._deadline)
        if evidence.is_lasting:
            kept = {"reader": self._reader, "reading": reading, **evidence.to_json()}
            with contextlib.suppress(OSError, TackroomError):  # The home may be read-only.
                write_atomically(entry, json.dumps(kept).encode())
        return reading

    @cached_property
    def _reader(self) -> str:
        """The digest of the code that reads, so that no entry outlives it."""
        here = Path(__file__).parent
        files = [here / "declared.py", *sorted(here.glob("javascript/*.py"))]
        return sha256(b"".join(path.read_bytes() for path in files))


def _restored(value: Any) -> Any:
    return [Mention(*each) for each in value] if isinstance(value, list) else value
