"""Works on one profile among many, and keeps all that comes of it in its `Result`."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tackroom.runtime.errors import TackroomError

from ..dialects.choice import NATIVE
from ..model.diagnostics import Diagnostic, Related, diagnostics_of, io_diagnostic
from ..model.origins import Origin, SourceFile
from ..model.stages import Stage
from ..reading.profile import read_profile
from ..reading.text import nearby, read_source
from ..reports.results import Result
from ..sources.options import Listener, Options
from ..sources.places import LOCK
from .core import Project, UsageError
from .drift import DriftError, no_lock
from .members import Member

T = TypeVar("T")
Work = Callable[[Project, Result[T]], T]

_NUMBER_OF_CHANGES = re.compile(r": [\d,]+ changes?$")  # One edit may come to more in some.
_FOR_ONE_PROFILE = re.compile(r"(?<=`tackroom lock)(?=[` ])")


def visit(member: Member, options: Options, work: Work[T], *, is_listed: bool) -> Result[T]:
    """`is_listed` says that a workspace's file named it, so that `--all` reaches it."""
    if isinstance(member.place, TackroomError):
        missing: Result[T] = Result(member.path, Path(member.path))
        missing.diagnostics += diagnostics_of(member.place)
        return missing
    result: Result[T] = Result(member.path, member.place.absolute())
    listener = _Collector(result, options.listener)
    try:
        project = Project(member.place, options._replace(listener=listener))
        result.anchor = project.anchor
        try:
            result.value = work(project, result)
        finally:
            result.name = result.name or _name_of(project)
    except UsageError:
        raise
    except DriftError as error:
        result.diagnostics.append(error.drift.problems[0])
        result.changes += error.drift.differences
    except TackroomError as error:
        if error.code == "NO_LOCK" and error.message.endswith(nearby(result.folder / LOCK)):
            result.diagnostics.append(no_lock(result.folder / LOCK))  # Worded alike for all.
        else:
            result.diagnostics += diagnostics_of(error)
    except OSError as error:
        result.diagnostics.append(io_diagnostic(error))
    _restate(result, is_listed)
    return result


def refuse_namesakes(results: Iterable[Result[Any]]) -> None:
    """In a workspace, reports and artifacts go by a profile's name."""
    named: dict[str, list[Result[Any]]] = {}
    for result in results:
        named.setdefault(result.name, []).append(result)
    for name, namesakes in named.items():
        if name and len(namesakes) > 1:
            first, *others = (Origin(SourceFile("profile", each.anchor)) for each in namesakes)
            message = f"{len(namesakes):,} profiles of the workspace are named {name!r}"
            related = [Related("so is", other) for other in others]
            hint = "give each a `name` of its own"
            for result in namesakes:
                result.diagnostics.append(
                    Diagnostic("DUPLICATE_PROFILE", message, first, hint, related)
                )


class _Collector(Listener):
    """Keeps what one profile has to say, so that what several say can be said once."""

    def __init__(self, result: Result[Any], outer: Listener) -> None:
        self._result, self._outer = result, outer

    def progress(self, verb: str, text: str) -> None:
        self._outer.progress(verb, text)

    def note(self, text: str) -> None:
        self._result.notes.append(text)

    def report(self, diagnostics: Sequence[Diagnostic]) -> None:
        self._result.diagnostics += diagnostics


def _restate(result: Result[Any], is_listed: bool) -> None:
    """Make places and words fit a report that is about other profiles too."""

    def restated(found: Diagnostic) -> Diagnostic:
        if found.code == "LOCK_DRIFT":
            found = found._replace(message=_NUMBER_OF_CHANGES.sub("", found.message))
        if is_listed and found.hint:
            found = found._replace(hint=_FOR_ONE_PROFILE.sub(" --all", found.hint))
        related = [
            each._replace(origin=_located(each.origin, result.folder)) for each in found.related
        ]
        origin = _located(found.origin, result.folder) if found.origin else None
        return found._replace(origin=origin, related=related)

    result.diagnostics = [restated(found) for found in result.diagnostics]
    result.changes = [
        change._replace(origin=_located(change.origin, result.folder)) if change.origin else change
        for change in result.changes
    ]


def _located(origin: Origin, folder: Path) -> Origin:
    """A lock names a file from its own profile. Give such an origin the path from here."""
    source = origin.source
    is_label = not origin.line and source.path == source.label and not source.label.startswith("<")
    if not is_label or origin.stage not in (Stage.BUNDLE, Stage.PROFILE):
        return origin
    return Origin(SourceFile(source.layer, source.label, path=nearby(folder / source.label)))


def _name_of(project: Project) -> str:
    """The name of a profile whose work did not come as far as that."""
    with contextlib.suppress(TackroomError, OSError):
        if NATIVE.is_profile(project.place):
            return read_profile(read_source(Path(project.anchor), "profile", "")).name
    with contextlib.suppress(TackroomError, OSError):
        return project.read_lock().name
    return ""
