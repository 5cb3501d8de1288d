"""`Workspace`: one command for many profiles, each of which is a `Project`.

A profile is opened, worked on and let go before the next, so only its result stays in memory.
Every command loads this file, so what only some of them need is imported on use.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tackroom.runtime.errors import TackroomError

from ..locking.history import locked_home
from ..model.diagnostics import suggest
from ..model.memo import Memo
from ..model.packages import normal_name
from ..reports.results import Result, Results
from ..sources.options import PLAIN_PACKING, Options, Packing, Purpose
from ..sources.places import ARCHIVE_SUFFIX
from .core import Project, UsageError
from .drift import Drift
from .members import Listing, Member, named_members
from .visits import Work, refuse_namesakes, visit

if TYPE_CHECKING:
    from ..reports.audit import Audit
    from ..reports.query import Answer, Query
    from .artifacts import Kind
    from .past import Restored

T = TypeVar("T")
Prepare = Callable[[Project], Project]  # Gives a profile as it is to be locked, as after a probe.


class Locked(NamedTuple):
    digest: str
    changed: bool


class Built(NamedTuple):
    path: Path
    sha256: str
    digest: str


class Workspace:
    """The members of a workspace's `listing`, or else the profiles that were named.

    A fault of one profile goes into its result. Only a fault of the whole command is raised.
    """

    def __init__(
        self, members: Sequence[Member], options: Options, listing: Listing | None = None
    ) -> None:
        self.members, self.listing = members, listing
        self.options = options._replace(memo=Memo())
        self.root = listing.root if listing else Path.cwd()

    @classmethod
    def find(cls, folder: Path, options: Options) -> "Workspace":
        """The workspace that a folder is in."""
        listing = Listing.above(folder)
        return cls(listing.members(), options, listing)

    @classmethod
    def of(cls, names: Sequence[str], options: Options) -> "Workspace":
        """Take what `-p` takes, several times."""
        return cls(named_members(names, options.home), options)

    def each(self, verb: str, work: Work[T], *, with_abstract: bool = False) -> Results[T]:
        """Do some work for each profile. It gives the result's value, and may add to the rest.

        A pattern's abstract profile is passed over if it has no lock, unless `with_abstract`.
        """
        done = []
        listener, is_listed = self.options.listener, self.listing is not None
        members = self.members
        if is_listed and not with_abstract:
            members = [member for member in members if not member.is_only_extended]
        try:
            for number, member in enumerate(members, 1):
                listener.status(f"{verb} {number:,}/{len(members):,} {member.path}")
                done.append(visit(member, self.options, work, is_listed=is_listed))
        finally:
            listener.status("")
        if is_listed:
            refuse_namesakes(done)
        return self._results(done)

    def places(self) -> list[Path]:
        def place_of(project: Project, result: Result[Path]) -> Path:
            return project.place

        return [result.folder for result in self.each("Listing", place_of).each]

    def check(self) -> Results[int]:
        """Each value is a number of rows."""

        def check_one(project: Project, result: Result[int]) -> int:
            compiled = project.attempt(Purpose.CHECK)
            result.name = compiled.inputs.name
            result.diagnostics += compiled.diagnostics
            return len(compiled.outcome.rows)

        return self.each("Checking", check_one, with_abstract=True)

    def audit(self, keep: "Callable[[Audit], T]") -> Results[T]:
        """Each value is what `keep` makes of an audit, and the findings are the diagnostics."""

        def audit_one(project: Project, result: Result[T]) -> T:
            audit = project.audit()
            result.name = audit.lock.name
            result.diagnostics += audit.findings
            return keep(audit)

        return self.each("Auditing", audit_one)

    def drift(self, *, itemised: bool, prepare: Prepare | None = None) -> Results[Locked]:
        """An error for each lock that is not current and, if `itemised`, one for each change."""

        def complain(drift: Drift, result: Result[Locked]) -> None:
            result.diagnostics += drift.problems if itemised else drift.problems[:1]

        return self._drifts("Checking", complain, prepare)

    def lock(self, prepare: Prepare | None = None) -> Results[Locked]:
        """Write every lock and record its generation; or, if any profile fails, none."""
        from .recording import Recordings

        recordings = Recordings(self.options)

        def put_by(drift: Drift, result: Result[Locked]) -> None:
            result.notes += drift.notes()
            recordings.add(drift)

        self.options = self.options._replace(resolve=True)
        results = self._drifts("Locking", put_by, prepare)
        if not results.failed:
            recordings.write()
        return results

    def diff(self, old: str, new: str | None, *, fetches: bool = False) -> Results[bool]:
        """Each value says whether the profile differs.

        Against a git revision, the profiles that a workspace gained or lost since are changes too.
        """
        from .turnover import Turnover

        turnover = None
        if self.listing and old.startswith("git:") and not new:
            turnover = Turnover(self.listing, self.members, old.removeprefix("git:"))

        def diff_one(project: Project, result: Result[bool]) -> bool:
            arrival = turnover.arrival(project) if turnover else None
            result.changes += [arrival] if arrival else project.diff(old, new, fetches=fetches)
            return bool(result.changes)

        results = self.each("Comparing", diff_one)
        return self._results([*results.each, *turnover.departures()]) if turnover else results

    def build(
        self,
        kind: "Kind",
        output: str | None,
        *,
        with_home: bool,
        target: str | None = None,
        packing: Packing = PLAIN_PACKING,
    ) -> Results[Built]:
        """`output` is one folder for all. No profile's artifact takes the place of another's."""
        from .artifacts import file_name

        if output and (
            Path(output).is_file() or output.endswith((ARCHIVE_SUFFIX, ".whl", ".pex", ".tar"))
        ):
            raise UsageError(f"with several profiles, -o names a folder, and not {output}")
        folder = os.path.join(output, "") if output else None
        writers: dict[str, str] = {}

        def build_one(project: Project, result: Result[Built]) -> Built:
            project = project.at(target) if target else project
            if folder:
                name = file_name(project.read_lock(), kind)
                # On macOS and Windows, names that differ only in case are one file.
                first = writers.setdefault(name.casefold(), result.path)
                if first != result.path:
                    message = f"{folder}{name} is the artifact of {first} already"
                    hint = "give each profile a name of its own, or leave out -o"
                    raise TackroomError("ALREADY_EXISTS", message, hint)
            written = project.build(kind, folder, with_home=with_home, packing=packing)
            result.name = written.lock.name
            return Built(written.path, written.sha256, written.lock.digest)

        return self.each("Building", build_one)

    def rollback(
        self, target: str | None, *, with_bundles: bool, dry_run: bool
    ) -> "Results[Restored]":
        """Restore every profile or, if any cannot be, none. With no target, undo the last such."""
        from .together import Together

        places = self.places()  # Opening one may finish an earlier rollback, which takes the home.
        with locked_home(self.options.home):
            together = Together(places, self.options.home, target, with_bundles=with_bundles)
            results = self.each("Planning", together.plan)
            if not results.failed:
                together.finish(results.each, dry_run=dry_run)
        return results

    def ls(self, query: "Query") -> "Results[Answer]":
        """Ask each lock, and compile nothing. A profile without one gets a warning."""
        from .sides import side_of

        def ask_one(project: Project, result: "Result[Answer]") -> "Answer":
            side = side_of(project.read_lock())
            result.name = side.lock.name
            return query.ask(side.lock, side.powers)

        results = self.each("Reading", ask_one)
        for result in results.each:
            result.diagnostics = [
                found._replace(severity="warning") if found.code == "NO_LOCK" else found
                for found in result.diagnostics
            ]
        query.check_fields(results.values)
        query.check_kinds(results.values)
        return results

    def _results(self, each: Sequence[Result[T]]) -> Results[T]:
        return Results(each, self.root, strict=self.options.strict)

    def _drifts(
        self, verb: str, then: Callable[[Drift, Result[Locked]], None], prepare: Prepare | None
    ) -> Results[Locked]:
        bundles: set[str] = set()

        def drift_one(project: Project, result: Result[Locked]) -> Locked:
            drift = (prepare(project) if prepare else project).drift(among_others=True)
            bundles.update(drift.compiled.lock.upgradable)
            result.name = drift.compiled.lock.name
            result.changes += drift.differences
            then(drift, result)
            return Locked(drift.compiled.lock.digest, drift.changed)

        results = self.each(verb, drift_one)
        have_all_compiled = len(results.values) == len(results.each)
        for name in self.options.upgrade:
            if have_all_compiled and name != "*" and bundles.isdisjoint((name, normal_name(name))):
                message = f"no profile has a bundle, ancestor, policy file or package {name!r}"
                raise TackroomError("UNKNOWN_BUNDLE", message, suggest(name, sorted(bundles)))
        return results
