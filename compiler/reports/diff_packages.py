"""Compares the packages and the recorded tools of two locks."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.manifest.recorded import title_of_recorded
from tackroom.runtime.values import FieldPath, JsonObject, first_difference, format_path

from ..model.lock import Lock
from ..model.packages import Environment, LockedPackage, PackageSpec
from ..model.values import MISSING
from .contrast import contrast
from .difference import Difference, Texts
from .model_reading import text_of
from .text import spell


def compare_packages(old: Lock, new: Lock) -> Iterator[Difference]:
    before, after = _by_subject(old), _by_subject(new)
    for subject in {**before, **after}:
        was, now = before.get(subject), after.get(subject)
        if was == now:
            continue
        asked = [list(side.requirements) if side else None for side in (was, now)]
        if was and now and asked[0] != asked[1]:
            summary = contrast(*asked)
            yield Difference("requirements", subject, summary, asked[0], asked[1], security=True)
        if now and not now.packages:
            yield Difference("added", subject, "not resolved yet", security=True)
        else:
            yield from _packages(subject, was, now)


def _by_subject(lock: Lock) -> dict[str, Environment]:
    """A program keeps its subject when only its range changes."""
    found: dict[str, Environment] = {}
    for text, environment in lock.environments.items():
        subject = text if text == "python" else ":".join(PackageSpec.parse(text)[:2])
        found[text if subject in found else subject] = environment
    return found


def _packages(
    subject: str, old: Environment | None, new: Environment | None
) -> Iterator[Difference]:
    def by_name(side: Environment | None) -> dict[str, list[LockedPackage]]:
        found: dict[str, list[LockedPackage]] = {}
        for package in side.packages if side else ():
            found.setdefault(package.name, []).append(package)
        return found

    before, after = by_name(old), by_name(new)
    for name in sorted({**before, **after}):
        was, now = (", ".join(p.version for p in side.get(name, ())) for side in (before, after))
        title = f"package {name}" if subject == "python" else f"package {name} of {subject}"
        if not was:
            yield Difference("added", title, now, None, now, security=True)
        elif not now:
            yield Difference("removed", title, was, was, None, security=True)
        elif was != now:
            yield Difference("version", title, f"{was} -> {now}", was, now, security=True)
        elif before[name] != after[name]:
            summary = f"{now}, with other files or markers"
            yield Difference("code", title, summary, was, now, security=True)


def compare_tools(old: Lock, new: Lock) -> Iterator[Difference]:
    if (old.tools is None) != (new.tools is None):
        kind, effect = ("added", "held to") if old.tools is None else ("removed", "free of")
        yield Difference(kind, "tool record", f"locked runs are {effect} it", security=True)
    if new.tools is None:
        return
    before, after = _definitions(old), _definitions(new)
    for subject in {**before, **after}:
        was, now = before.get(subject), after.get(subject)
        if was and now:
            for key in ("description", "parameters"):
                if (path := first_difference(was[key], now[key])) is not None:
                    where = format_path((key, *path))
                    summary = f"{where}: {contrast(_at(was[key], path), _at(now[key], path))}"
                    changed = Difference("tool", subject, summary, was[key], now[key])
                    yield _read(changed, was, now, [key])._replace(security=key == "parameters")
        elif now:
            summary = spell(now["description"], 100)
            added = Difference("added", subject, summary, None, now, security=True)
            yield _read(added, {}, now, ["description", "parameters"])
        else:
            removed = Difference("removed", subject, "no longer offered", was, None, security=True)
            yield removed._replace(model_reads=True)


def _read(difference: Difference, was: JsonObject, now: JsonObject, keys: list[str]) -> Difference:
    """Add the texts of a tool's definition, all of which the model reads."""
    texts = tuple(
        Texts(f"{key} of {difference.subject}", text_of(was.get(key)), text_of(now[key]))
        for key in keys
        if was.get(key) or now[key]
    )
    return difference._replace(model_reads=True, texts=texts)


def _definitions(lock: Lock) -> dict[str, JsonObject]:
    rows = (lock.tools or {}).items()
    return {
        f"{title_of_recorded(name)} of {row}": tools[name] for row, tools in rows for name in tools
    }


def _at(value: Any, path: FieldPath) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return MISSING
    return value
