"""Compares the files of a bundle, or the `!path` files, and tells code from words and docs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import short

from ..model.lock import LockedBundle, LockedFiles
from ..model.origins import Origin, SourceFile
from .difference import Difference, Texts
from .file_kinds import FileKinds
from .model_reading import ModelReading, Place, places_in
from .side import Side
from .text import count

_VERSION_LINE = re.compile(rb"""(?m)^version: *["']?[\w.+-]+["']? *$""")
_NAMED = 8


class FileChanges:
    """What differs in one bundle's files, or in the `!path` files. A side may lack the bundle."""

    def __init__(
        self,
        old: Side,
        was: LockedBundle | LockedFiles | None,
        new: Side,
        now: LockedBundle | LockedFiles | None,
    ) -> None:
        self._old, self._was, self._new, self._now = old, was, new, now
        self._part = now or was
        self._bundle = self._part.name if isinstance(self._part, LockedBundle) else ""
        self._reading = ModelReading(old, new)
        before, after = (self._content(part) for part in (was, now))
        self.are_known = before is not None and after is not None
        self._before = before.files if before and after else {}
        self._after = after.files if before and after else {}
        self._differing = before.differing_files(after.files) if before and after else []

    def read_by_model(self) -> Iterator[Difference]:
        """Also a file that is unchanged, but that the model has begun or ceased to read."""
        then, now = self._read
        for name in sorted(then | now):
            before = self._before[name] if name in then else None
            after = self._after[name] if name in now else None
            if before == after:
                continue
            kind = "added" if before is None else "removed" if after is None else "text"
            subject, origin = self._whereabouts(name)
            summary, texts = lines_changed(before, after), (Texts(subject, before, after),)
            yield Difference(kind, subject, summary, origin=origin, model_reads=True, texts=texts)

    def rest(self, subject: str) -> Iterator[Difference]:
        """The changes to all else, if both sides have the part."""
        if not self._was or not self._now or self._was.digest == self._now.digest:
            return
        digests = self._was.digest, self._now.digest
        summary = " -> ".join(map(short, digests))
        origin = self._whereabouts("")[1] if self._bundle else None
        if self.code or not self.are_known:
            kind, texts = "code" if self._bundle else "files", self.texts(self.code)
            summary += f" ({_listed(self.code)})" if self.code else ""
            is_code = bool(self._bundle) or self._could_run()
            yield Difference(kind, subject, summary, *digests, origin, is_code, texts=texts)
        if docs := self._docs:
            texts = self.texts(docs)
            yield Difference("docs", subject, _listed(docs), *digests, origin, texts=texts)

    def texts(self, names: Iterable[str]) -> tuple[Texts, ...]:
        """But for those that `read_by_model` shows."""
        then, now = self._read
        return tuple(
            Texts(self._whereabouts(name)[0], self._before.get(name), self._after.get(name))
            for name in names
            if name not in then and name not in now
        )

    @cached_property
    def code(self) -> list[str]:
        """The differing files, but for those known to be only words, docs, tests or a version."""
        spared = {*self._docs, *self._words}
        return [name for name in self._differing if name not in spared and not self._is_bump(name)]

    @cached_property
    def _words(self) -> list[str]:
        """The differing files that are only there for the model to read."""
        then, now = self._read
        return [
            name
            for name in self._differing
            if name in then or name in now
            if self._kinds.is_prose(name) and not self._has_other_use(name)
        ]

    @cached_property
    def _docs(self) -> list[str]:
        then, now = self._read
        return [
            name
            for name in self._differing
            if self._bundle and self._kinds.is_doc_or_test(name)
            if name not in then and name not in now and not self._has_other_use(name)
        ]

    @cached_property
    def _kinds(self) -> FileKinds:
        entries = [
            plugin.entry
            for side in (self._old, self._new)
            for name, plugin in side.lock.plugins.items()
            if plugin.entry and name.partition("/")[0] == self._bundle
        ]
        return FileKinds((self._before, self._after), entries)

    def _could_run(self) -> bool:
        """Whether a changed `!path` file is a program, or is given to a row that has powers."""
        places = [
            place
            for side in (self._old, self._new)
            for row in side.outcome.rows.values()
            if side.is_powerful(row)
            for place in places_in(row.config)
            if not place.bundle
        ]
        if not self.are_known:
            return bool(places)
        return any(
            self._kinds.is_program(name) or any(place.holds(name) for place in places)
            for name in self.code
        )

    @cached_property
    def _read(self) -> tuple[set[str], set[str]]:
        """The files that the model read, and those that it reads now."""
        return (
            self._reading.files(self._old, self._bundle, self._before),
            self._reading.files(self._new, self._bundle, self._after),
        )

    def _has_other_use(self, name: str) -> bool:
        return any(place.holds(name) for place in self._other_places)

    @cached_property
    def _other_places(self) -> list[Place]:
        places = [*self._reading.other_places(self._old), *self._reading.other_places(self._new)]
        return [place for place in places if place.bundle == self._bundle]

    def _is_bump(self, name: str) -> bool:
        """Whether it is `bundle.yml` with only another version, which is a change of its own."""
        was, now = self._was, self._now
        if not isinstance(was, LockedBundle) or not isinstance(now, LockedBundle):
            return False
        if name not in ("bundle.yml", "bundle.yaml") or was.version == now.version:
            return False
        texts = (files.get(name, b"") for files in (self._before, self._after))
        return len({_VERSION_LINE.sub(b"", text) for text in texts}) == 1

    def _content(self, part: LockedBundle | LockedFiles | None) -> Content | None:
        if part is None:
            return Content({})
        return self._old.content(part) or self._new.content(part)

    def _whereabouts(self, name: str) -> tuple[str, Origin]:
        """What a file is called in every profile that has it, and where it lies."""
        part = self._part
        if isinstance(part, LockedBundle):
            label = f"{part.source.folder or f'<{part.name}>'}/{name}".removesuffix("/")
            return f"{name} of {part.name}", Origin(SourceFile(f"bundle:{part.name}", label))
        for files in (self._new.lock.files, self._old.lock.files):
            owner, inner = files.locate(name)
            if owner:
                origin = Origin(SourceFile(owner.layer, owner.label(inner)))
                return f"{inner} of {owner.name}", origin
        where, _, inner = name.partition("/")
        if name.startswith("@"):  # A home or CLI layer brought it.
            return name, Origin(SourceFile(where[1:].replace("-", ":"), f"<{where[1:]}>/{inner}"))
        return name, Origin(SourceFile("profile", name))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def lines_changed(before: bytes | None, after: bytes | None) -> str:
    old, new = (Counter((data or b"").splitlines()) for data in (before, after))
    if before is None or after is None:
        return count((old + new).total(), "line")
    if old == new:
        return "the same lines, laid out differently"
    return f"{count((new - old).total(), 'line')} added, {(old - new).total():,} removed"
