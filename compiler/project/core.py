"""`Project`: a profile's folder, a lock alone or an archive, and all that can be done with it.

Every command loads this file, so what only some of them need is imported on use.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Distribution, Manifest
from tackroom.runtime.values import FieldPath, JsonObject

from ..dialects.choice import DIALECTS, NATIVE, dialect_of_folder, dialect_of_lock
from ..dialects.compiled import Compiled
from ..dialects.dialect import Dialect
from ..locking.document import lock_of
from ..locking.history import History, locked_home, note_seen
from ..locking.lockfile import lock_text, read_lock
from ..locking.replay import fit_to_show, outcome_of
from ..model.diagnostics import CompileError, Diagnostic, DiagnosticError, fails, suggest
from ..model.lock import Lock, Snapshot
from ..model.packages import normal_name
from ..model.source_kinds import Wanted
from ..model.sources import OCI, Remote
from ..passes import credentials
from ..passes.outcome import Outcome
from ..passes.rows import Row
from ..reading.text import nearby
from ..sources.copies import boot_copies
from ..sources.folder import is_abstract, read_folder
from ..sources.inputs import Inputs
from ..sources.keeping import check_fit_to_keep
from ..sources.options import PLAIN_PACKING, Listener, Options, Packing, Purpose
from ..sources.packages import programs_of
from ..sources.places import BATCH, DISTROS, LOCK, is_archive
from ..sources.policies import add_outside_policies, has_machine_policy
from ..sources.profile_paths import profile_paths
from .admission import admit_archive, admit_fetched, admit_unbuilt, outside_signers
from .drift import Drift, DriftError, find_drift, refuse_downgrade
from .finding import (
    find_place,
    holds_project,
    names_profile,
    no_profile_here,
    spellings_of,
    split_state,
)
from .inspector import Inspector
from .kept import Kept, open_archive
from .publishing import pulled_copy
from .restored import HalfRestored, half_restored

if TYPE_CHECKING:
    from ..locking.garbage import Freed
    from ..reports.audit import Audit
    from ..reports.bundle_tree import BundleTree
    from ..reports.commits import Blamed, LockCommit
    from ..reports.diff import Difference, Side
    from ..reports.history import Timeline
    from ..reports.versions import Outdated
    from .artifacts import Kind, Written
    from .interpreter import Elsewhere
    from .past import Plan, Restored
    from .targets import Targets

# An audit reports these as findings, where other work stops at them.
_FINDINGS = ("POLICY_VIOLATION", credentials.CODE)


class UsageError(TackroomError):
    """The options do not go with what was named."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__("USAGE", message, hint)


class Bootable(NamedTuple):
    """What `boot` takes, and the service `inspector` to offer it."""

    distribution: Distribution
    inspector: Inspector


class Dump(NamedTuple):
    """The composed rows. `to_json` gives them as their dialect would write them."""

    outcome: Outcome
    to_json: Callable[[], list[Any]]


class _Earlier(NamedTuple):
    """A target, by the name that it was given. A build has passed the rule `signers` already."""

    name: str
    snapshot: Snapshot
    is_build: bool


class Project:
    """What `-p` names, with the options that apply to it.

    Faults are raised as `TackroomError`s. Warnings, notes and progress go to `options.listener`.
    """

    def __init__(self, place: Path, options: Options, earlier: _Earlier | None = None) -> None:
        """Take a folder, a lock or an archive by its path, and clear up after a killed command."""
        self.place, self.options = Path(os.path.abspath(place)), options
        self._earlier = earlier
        self.root = self.place if self.place.is_dir() else self.place.parent
        self._kept = Kept(self.root, options.home)
        if self.place.is_dir():
            self._kept.remove_drafts(options.home)
        if os.path.isdir(options.home / "journals"):
            from ..locking.journal import finish_pending

            if finish_pending(History(self.root, options.home)):
                options.listener.note("finished a rollback that was interrupted")
        if os.path.exists(options.home / BATCH):
            from ..locking.batch import finish_batch

            if finish_batch(options.home):
                options.listener.note("finished writing the locks of an interrupted `lock`")

    @classmethod
    def open(cls, name: str | os.PathLike[str], options: Options) -> "Project":
        """Take what `-p` takes: a path, a name in the home or among the shipped, or `dsh:NAME`.

        `PROFILE@TARGET` is an earlier state, and `git:REV` one of the profile in this folder.
        `oci://…` is an archive in a registry.
        """
        if isinstance(name, str) and name.startswith(OCI):
            return cls(pulled_copy(name, options), options)
        if isinstance(name, str) and (state := split_state(name, options.home)):
            profile, target = state
            return (cls.open(profile, options) if profile else cls(Path(), options)).at(target)
        place = find_place(name, options.home)
        if len(spellings := spellings_of(os.fspath(name), options.home)) > 1:
            own, hidden = spellings
            options.listener.note(f"{name} is your own {own}, and not {hidden}")
        return cls(place, options)

    @classmethod
    def open_if_any(cls, name: str, options: Options) -> "Project | None":
        """Like `open`, but None if nothing was named and this folder holds no project."""
        return cls.open(name, options) if name != "." or holds_project(Path()) else None

    def reopened(self, **changes: Any) -> "Project":
        """The same place, read afresh, and with these options changed."""
        return Project(self.place, self.options._replace(**changes), self._earlier)

    def at(self, target: str) -> "Project":
        """This profile in another state: a generation, a digest, a pin, git:REV, a lock and so on.

        The result is like an archive. It boots as it was locked, takes --set and --patch on top,
        and can be inspected and built. It never reads or writes the profile's working files.
        """
        targets = self._targets()
        earlier = _Earlier(target, targets.find(target), targets.is_build(target))
        return Project(self.place, self.options, earlier)

    def other(self, name: str) -> "Project":
        """Another profile, or this one `at` a target, without the layers of these options."""
        options = self.options.without_layers()._replace(strict=False)
        if self._is_other_profile(name):
            return Project.open(name, options)
        return Project(self.place, options).at(name)

    # What it is.

    @cached_property
    def dialect(self) -> Dialect:
        of_folder = None if self._earlier else dialect_of_folder(self.place)
        return of_folder or dialect_of_lock(self.read_lock())

    @property
    def is_lock_alone(self) -> bool:
        """Whether it is a lock, or a folder with one, and there are no sources to compile."""
        return not self._earlier and not self._archive and not dialect_of_folder(self.place)

    @property
    def is_earlier(self) -> bool:
        """Whether it is what `at` gave."""
        return self._earlier is not None

    @property
    def is_abstract(self) -> bool:
        """Whether it is only for others to extend. One that cannot be read is not."""
        return not self._earlier and not self._archive and is_abstract(self.place)

    @property
    def anchor(self) -> str:
        """The file that stands for it, in a report whose every line needs a place."""
        markers = (self.place / name for dialect in DIALECTS for name in dialect.markers)
        return nearby(next((path for path in markers if path.is_file()), self.place))

    def folder(self) -> Path:
        """The profile's folder, for work that writes to it."""
        if self._earlier:
            message = f"{self._earlier.name} is an earlier state, and is read-only"
            hint = f"to return to it, run `tackroom rollback {self._earlier.name}`"
            raise TackroomError("NO_PROFILE", message, hint)
        if self.place.parent == DISTROS:
            message = f"{self.place.name} ships with tackroom, and is read-only"
            hint = f"make your own with `tackroom init DIR --from {self.place.name}`"
            raise TackroomError("NO_PROFILE", message, hint)
        if not self.place.is_dir():
            message = f"{nearby(self.place)} is not a profile's folder"
            raise TackroomError("NO_PROFILE", message, "give -p the folder with profile.yml")
        return self.place

    def read_lock(self) -> Lock:
        """The lock that it has, current or not."""
        if self._earlier:
            return self._earlier.snapshot.lock
        if self.place.parent == DISTROS:
            name = self.place.name
            hint = f"make a profile with `tackroom init DIR --from {name}`, and lock that"
            raise TackroomError("NO_LOCK", f"{name} ships with tackroom, and has no lock", hint)
        return self._archive.lock if self._archive else read_lock(self._lock_path)

    # Compiling and inspecting.

    def attempt(self, purpose: Purpose = Purpose.RUN) -> Compiled:
        """Compile, and leave the profile's faults in the result's diagnostics."""
        if self.is_lock_alone:
            return self._nothing_to_compile()
        if self._archive:
            compiled = self.dialect.compile_archive(self._archive, self.options, purpose)
            if compiled.inputs.complete:
                compiled.diagnostics += self._signature_faults(self._archive.lock)
            return compiled
        compiled = self.dialect.compile(self._kept.surroundings, self.options, purpose)
        note_seen(self._lock_path, self.options.home)
        return compiled

    def compile(self, purpose: Purpose = Purpose.RUN) -> Compiled:
        """Compile, or raise `CompileError`."""
        compiled = self.attempt(purpose)
        self.settle(compiled.diagnostics)
        return compiled

    def fetch(self, wanted: Remote) -> tuple[Content, Remote]:
        """Get a source that the profile does not list, if its policy admits it."""
        inputs = read_folder(self.folder(), self.options, Purpose.BUNDLES_ONLY, self._kept, ())
        with inputs.collecting():
            return inputs.fetch(wanted, self.folder(), None)
        raise DiagnosticError(*inputs.diagnostics)

    def try_bundles(self, listed: Sequence[Wanted]) -> None:
        """Fetch and read these in the place of the profile's `bundles`. Raises any new fault."""
        options = self.options._replace(use_home=False, memo=self.options.memo.lasting())
        before, after = (
            read_folder(self.folder(), options, Purpose.BUNDLES_ONLY, self._kept, bundles)
            for bundles in (None, listed)
        )
        known = {found.message for found in before.diagnostics}
        news = [found for found in after.diagnostics if found.message not in known]
        if not after.complete and fails(news):
            raise DiagnosticError(*news)

    def settle(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Raise `CompileError` if these end the work. If not, tell the listener of them."""
        if fails(diagnostics, strict=self.options.strict):
            raise CompileError(diagnostics)
        self.options.listener.report(diagnostics)

    def outcome(self) -> Outcome:
        """The rows: from the sources, or else from the lock."""
        if lock := self._uncompilable_lock():
            return fit_to_show(lock, outcome_of(lock))
        return self._shown(self.compile())

    def _shown(self, compiled: Compiled) -> Outcome:
        if self._archive:
            return fit_to_show(self._archive.lock, compiled.outcome)
        return compiled.outcome

    def dump(self, *, bundles_only: bool = False) -> Dump:
        if bundles_only and self.options.has_layers:
            raise UsageError("--bundles-only cannot take --patch, --set or --policy")
        if lock := self._uncompilable_lock():
            outcome = fit_to_show(lock, outcome_of(lock))
            return Dump(outcome, outcome.to_json)
        compiled = self.compile(Purpose.BUNDLES_ONLY if bundles_only else Purpose.RUN)
        outcome = self._shown(compiled)
        return Dump(outcome, outcome.to_json if self._archive else compiled.rows_json)

    def bundles(self) -> "BundleTree":
        from ..reports.bundle_tree import BundleTree

        if lock := self._uncompilable_lock():
            return BundleTree(lock)
        compiled = self.compile(Purpose.BUNDLES_ONLY)
        return BundleTree(compiled.draft, compiled.inputs.asked_at)

    def outdated(self) -> "Outdated":
        from .outdated import find_outdated

        root, lock = self.folder(), self.read_lock()
        compiled = self.compile(Purpose.BUNDLES_ONLY)
        return find_outdated(compiled.inputs, lock, root)

    def audit(self) -> "Audit":
        from .sides import audit_of, violations

        if lock := self._uncompilable_lock():
            outcome, outside = outcome_of(lock), self._outside_rules()
            return audit_of(lock, outcome, violations(lock, outcome, outside), outside)
        compiled = self.attempt(Purpose.AUDIT)
        obstacles = [found for found in compiled.diagnostics if found.code not in _FINDINGS]
        if fails(obstacles) or not compiled.inputs.complete:
            raise CompileError(compiled.diagnostics)
        return audit_of(
            compiled.draft, self._shown(compiled), compiled.diagnostics, compiled.inputs
        )

    def diff(
        self, old: str, new: str | None = None, *, fetches: bool = False
    ) -> "list[Difference]":
        """Each side is a target or another profile. `new` is by default this one's sources.

        If it `fetches`, it gets the files of a changed bundle of which this machine has no copy.
        """
        from ..reports.diff import compare

        return compare(*self._sides(old, new, fetches=fetches))

    def audits_and_diff(
        self, old: str, new: str | None = None, *, fetches: bool = False
    ) -> "tuple[Audit, Audit, list[Difference]]":
        """The audit of each side's lock, and what `diff` gives."""
        from ..reports.diff import compare
        from .sides import audit_of

        sides = self._sides(old, new, fetches=fetches)
        before, after = (audit_of(side.lock, side.outcome) for side in sides)
        return before, after, compare(*sides)

    def _sides(self, old: str, new: str | None, *, fetches: bool) -> "tuple[Side, Side]":
        from .sides import compiled_side

        if new and self.options.has_layers:
            raise UsageError("--patch, --set and --policy apply to the sources: leave out B")
        before = self._side(old)
        after = self._side(new) if new else compiled_side(self.compile(Purpose.LOCK))
        if fetches:
            from .earlier import with_changed_files

            before = with_changed_files(before, after, self._kept, self.options)
            after = with_changed_files(after, before, self._kept, self.options)
        return before, after

    # Locking.

    def drift(self, *, among_others: bool = False) -> Drift:
        """What `lock` would change. It writes nothing in the profile.

        If it is locked `among_others`, `--upgrade` may name a bundle that only those have.
        """
        path = self.folder() / LOCK
        compiled = self._fit_to_keep(self._over_rollback(Purpose.LOCK))
        known = compiled.lock.upgradable
        for name in self.options.upgrade:
            if name != "*" and known.isdisjoint((name, normal_name(name))) and not among_others:
                message = f"the profile has no bundle, and nothing else to upgrade, named {name!r}"
                raise TackroomError("UNKNOWN_BUNDLE", message, suggest(name, sorted(known)))
        if not self.options.downgrade:
            refuse_downgrade(path, self._kept.salvage.tackroom_versions())
        if self.options.upgrade and not self.options.offline:
            from .outdated import notes_on_newer

            for line in notes_on_newer(compiled.inputs, compiled.lock, self.root):
                self.options.listener.note(line)
        return find_drift(compiled, path, self._kept.finder, self.options.memo)

    def lock(self) -> Drift:
        """Write the lock and record a generation. Gives what changed."""
        from .recording import record

        drift = self.reopened(resolve=True).drift()
        record(drift, self.options)
        return drift

    def snapshot(self) -> Snapshot:
        """The lock with its sources and content. Raises `DriftError` if it is out of date."""
        has_edits = self.options.patches or self.options.sets
        if self._earlier and self._archive:
            from .earlier import fit_to_ship

            if has_edits:
                raise UsageError(f"{self._earlier.name} ships as it is, with no --patch or --set")
            if not self._earlier.is_build:
                admit_fetched(self._archive.lock, self.root, self.options)
            self._check_before_boot(self._archive.lock, self._archive.contents)
            return fit_to_ship(self._earlier.name, self._archive, self.options)
        half = self._half_restored
        if half and not has_edits and half.is_unedited(self.root, self.dialect.source_names):
            self.options.listener.note(half.shipping_note())
            return self.at(str(half.generation.number)).snapshot()
        if half:
            self.options.listener.report([half.warning(is_locking=True)])
        path = self.folder() / LOCK
        locked = self.read_lock()
        if self.is_lock_alone:
            raise CompileError(self._nothing_to_compile().diagnostics)
        around = self._kept.surroundings
        compiled = self._fit_to_keep(self.dialect.compile_as_locked(around, self.options, locked))
        lock = compiled.lock
        if lock.digest != locked.digest:
            raise DriftError(find_drift(compiled, path, self._kept.finder))
        return Snapshot(lock, lock_text(lock).encode(), compiled.inputs.sources, compiled.contents)

    def timeline(self) -> "Timeline":
        from .past import timeline

        return timeline(
            self._kept, History(self.folder(), self.options.home), self.options.listener
        )

    def commits(self, most: int | None = None) -> "list[LockCommit]":
        """The last commits that changed the lock, oldest first."""
        from .commits import lock_commits

        self.folder()  # Only a folder has commits.
        return lock_commits(self._kept, self.options.listener, most)

    def blame(self, row: Row, path: FieldPath) -> "list[Blamed]":
        """The commits that led to a field's value in a row of `outcome`, oldest first."""
        from .commits import blame

        return blame(self.folder(), row.id, path, row.get(path)[0], self.options.listener)

    def pin(self, name: str, *, force: bool = False) -> "Written":
        from .artifacts import check_pin_name, write_pin

        check_pin_name(name)
        return write_pin(self.snapshot(), self._kept.pin_path(name), force=force)

    def rollback(
        self, target: str | None = None, *, with_bundles: bool = False, dry_run: bool = False
    ) -> "Restored":
        from .past import roll_back

        self.folder()  # It refuses what cannot be written, before the home is touched.
        with locked_home(self.options.home):
            return roll_back(self.plan_rollback(target, with_bundles=with_bundles), dry_run=dry_run)

    def plan_rollback(
        self, target: str | None, *, with_bundles: bool, with_inherited: bool = False
    ) -> "Plan":
        """The caller holds the home."""
        from .past import Plan

        dialect = dialect_of_folder(self.folder()) or NATIVE  # Its lock may be what is broken.
        return Plan(
            self._kept,
            dialect,
            self.options,
            target,
            with_bundles=with_bundles,
            with_inherited=with_inherited,
        )

    # Shipping and booting.

    def build(
        self,
        kind: "Kind" = "archive",
        output: str | None = None,
        *,
        with_home: bool = False,
        packing: Packing = PLAIN_PACKING,
    ) -> "Written":
        from .artifacts import write_build

        if kind == "image" and not packing.base:
            raise UsageError("an image needs --base, such as --base python:3.13-slim")
        if kind != "image" and (packing.base or packing.platform):
            raise UsageError("--base and --platform are for --format image")
        output = output or f"{(self.root if self._earlier else self.folder()) / 'dist'}{os.sep}"
        if kind != "archive":
            self.dialect.require_runnable(f"make a {kind} of")
        state = self._earlier.name if self._earlier else ""
        rev = state.removeprefix("git:") if state.startswith("git:") else "HEAD"
        return write_build(
            self.snapshot(),
            kind,
            output,
            self.root,
            self.options,
            with_home=with_home,
            packing=packing,
            rev=rev,
        )

    def require_admitted(self) -> None:
        """Raise if a policy's `signers` forbids running this. Call it before any code runs."""
        if self._archive_bytes is not None:
            admit_archive(self.place, self._archive_bytes, self.options)
        elif not self._earlier:
            admit_unbuilt(nearby(self.place), self.options)
        elif not self._earlier.is_build:
            admit_unbuilt(self._earlier.name, self.options)
            admit_fetched(self.read_lock(), self.root, self.options)

    def distribution(self, *, locked: bool = False) -> Bootable:
        """Compile the sources; or open the lock, if asked to or if that is all there is to boot."""
        self.require_admitted()
        self.dialect.require_runnable("run")
        as_built = self._archive and not self.options.has_layers
        if not (locked or as_built or self.is_lock_alone):
            compiled = self._over_rollback(Purpose.RUN)
            self.settle(compiled.diagnostics)
            paths = [*compiled.distribution.profile_paths, self.place]
            distribution = compiled.distribution.situated(profile_paths=paths)
            return Bootable(distribution, Inspector(compiled))
        if self.options.patches or self.options.sets:
            message = "a lock boots as it is, with no --patch or --set"
            raise TackroomError("USAGE", message, "leave those out, or lock with them first")
        lock = self.read_lock()
        dialect_of_lock(lock).require_runnable("run")
        if not (archive := self._archive):
            admit_fetched(lock, self.root, self.options)
        found = archive.contents if archive else self._kept.finder.require(lock, self.options)
        outside_policy = self._check_before_boot(lock, found)
        contents = boot_copies(found, self.options.home)
        if not archive:
            note_seen(self._lock_path, self.options.home)
        folder = self.place if self.place.is_dir() else None
        paths = [self.place, *profile_paths(folder, lock, contents)]
        distribution = Distribution(lock.manifest, contents).situated(
            profile_paths=paths,
            outside_policy=outside_policy,
            programs=programs_of(lock, self.place, self.options, is_locked=True),
            is_locked=True,
            has_packages=bool(lock.python),
        )
        return Bootable(distribution, Inspector(lock))

    def elsewhere(self, distribution: Distribution) -> "Elsewhere | None":
        """Where a locked distribution must run, if this process lacks its Python packages."""
        if not distribution.is_locked or "python" not in distribution.manifest.document:
            return None
        from ..sources.packages.environments import Environments
        from .interpreter import elsewhere

        return elsewhere(distribution, Environments(self.place, self.options))

    def require_packages(self, distribution: Distribution) -> None:
        """Raise if a locked distribution would have to run `elsewhere`."""
        if distribution.is_locked and "python" in distribution.manifest.document:
            from .interpreter import require_here

            require_here(distribution)

    def uninstalled(self, distribution: Distribution) -> list[str]:
        """What booting would first have to install. Raises if this machine could not do that."""
        from ..sources.packages.environments import Environments
        from .interpreter import uninstalled

        return uninstalled(distribution, Environments(self.place, self.options))

    def sync(self) -> Path:
        """Fetch and install all that the lock needs to boot. Gives the Python that it runs on."""
        distribution = self.distribution(locked=True).distribution
        for text in distribution.manifest.document.get("programs", ()):
            if distribution.programs:
                distribution.programs(text)
        other = self.elsewhere(distribution)
        return other.python if other else Path(sys.executable)

    # The rest serves the methods above.

    @cached_property
    def _archive(self) -> Snapshot | None:
        if self._earlier:
            from .earlier import made_whole

            return made_whole(self._earlier.name, self._earlier.snapshot, self._kept, self.options)
        data = self._archive_bytes
        return None if data is None else open_archive(self.place, data)

    @cached_property
    def _archive_bytes(self) -> bytes | None:
        """They are read once, so that what is unpacked is what the signature was about."""
        is_file = not self._earlier and is_archive(self.place)
        return Path(nearby(self.place)).read_bytes() if is_file else None

    @property
    def _lock_path(self) -> Path:
        return self.place / LOCK if self.place.is_dir() else self.place

    def _nothing_to_compile(self) -> Compiled:
        inputs = Inputs(self.root, self.options)
        inputs.complete = False
        with inputs.collecting():
            if self.place.is_dir() and not holds_project(self.place):
                raise no_profile_here(self.options.home)
            self.read_lock()
            message = f"{nearby(self._lock_path)} is a lock, and has no sources to compile"
            raise TackroomError("NO_PROFILE", message, "give -p a profile's folder or an archive")
        return Compiled(inputs, Outcome({}, {}, {}), (), inputs.diagnostics)

    def _uncompilable_lock(self) -> Lock | None:
        """The lock, if it is alone, or in an archive that lacks the code to compile it with."""
        if self._earlier and not self.options.has_layers:
            from .earlier import is_whole

            if not is_whole(self._earlier.snapshot):  # Looking at it needs no fetch.
                return self._earlier.snapshot.lock
        if not self.is_lock_alone and (not self._archive or self.dialect.is_runnable):
            return None
        if self.options.patches or self.options.sets:
            raise UsageError("a lock alone cannot take --patch or --set")
        return self.read_lock()

    def _fit_to_keep(self, compiled: Compiled) -> Compiled:
        """Settle a compile whose result is kept or shipped, where a credential is an error."""
        self.settle(
            [
                found._replace(severity="error") if found.code == credentials.CODE else found
                for found in compiled.diagnostics
            ]
        )
        kept = [part for part in compiled.lock.parts if part.digest in compiled.contents]
        check_fit_to_keep({part.name: compiled.contents[part.digest] for part in kept})
        return compiled

    def _signature_faults(self, lock: Lock) -> Sequence[Diagnostic]:
        """What the machine's and `--policy`'s `signers` say of an archive or an earlier state."""
        try:
            if self._archive_bytes is not None:
                admit_archive(self.place, self._archive_bytes, self.options)
            elif self._earlier and not self._earlier.is_build and outside_signers(self.options):
                admit_fetched(lock, self.root, self.options)
        except DiagnosticError as error:
            return error.diagnostics
        return ()

    def _outside_rules(self) -> Inputs:
        inputs = Inputs(None, self.options)
        add_outside_policies(inputs)
        if inputs.diagnostics:
            raise DiagnosticError(*inputs.diagnostics)
        return inputs

    def _check_before_boot(self, lock: Lock, contents: Mapping[str, Content]) -> JsonObject:
        """Hold a lock to the machine's policy and to `--policy` files, and give their rules."""
        if not self.options.policies and not has_machine_policy():
            return {}
        options = self.options._replace(policies=(), enforced=self.options.policies)
        snapshot = self._archive or Snapshot(lock, b"", {}, contents)
        compiled = dialect_of_lock(lock).compile_archive(snapshot, options, Purpose.RUN)
        if errors := [found for found in compiled.diagnostics if found.severity == "error"]:
            raise CompileError(errors)
        return compiled.outside_policy

    def _side(self, name: str) -> "Side":
        from .sides import compiled_side, side_of

        if self._is_other_profile(name):
            return compiled_side(self.other(name).compile(Purpose.LOCK))
        snapshot = self._targets().find(name, to_compare=True)
        return side_of(snapshot.lock, snapshot.contents)

    def _is_other_profile(self, name: str) -> bool:
        """A pin of that name comes first."""
        return not self._kept.pin_path(name).is_file() and names_profile(name, self.options.home)

    def _targets(self) -> "Targets":
        from .targets import Targets

        return Targets(self.place, self._kept, self.options)

    @cached_property
    def _half_restored(self) -> HalfRestored | None:
        if self._earlier or not self.place.is_dir():
            return None
        return half_restored(History(self.root, self.options.home), self._kept.finder)

    def _over_rollback(self, purpose: Purpose) -> Compiled:
        """Compile, with a warning if that takes files that a rollback left alone."""
        compiled = self.attempt(purpose)
        if half := self._half_restored:
            compiled.diagnostics.append(half.warning(is_locking=purpose is Purpose.LOCK))
        return compiled


def compare_locks(before: Manifest, after: Manifest) -> "list[Difference]":
    from ..reports.diff import compare
    from .sides import side_of

    return compare(side_of(lock_of(before)), side_of(lock_of(after)))


def collect_garbage(home: Path, keep: int | None, listener: Listener, *, dry_run: bool) -> "Freed":
    """Free what no kept generation, no known lock and no running process needs."""
    from ..locking.garbage import collect

    return collect(home, keep, listener, dry_run=dry_run)
