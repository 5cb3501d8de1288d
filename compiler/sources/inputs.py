"""Gathers everything that a compile reads. After this, no pass touches a file."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, is_of_setup, rule_for
from tackroom.runtime.values import JsonObject

from ..model.diagnostics import Diagnostic, DiagnosticError, diagnostics_of
from ..model.layers import Layer
from ..model.lock import Asker, Lock, LockedAncestor, LockedLayer, RecordedTools, StatedRules
from ..model.origins import Origin, SourceFile
from ..model.packages import Environment
from ..model.sources import Remote, Source
from ..model.stages import Stage, stage_of
from ..passes.policy import check_source
from ..passes.rows import RowLog
from ..passes.skills import Files
from ..reading.bundle import Bundle, Plugin, check_entries
from ..reading.credentials import public_url
from ..reading.patch import read_patch, read_set
from ..reading.policy import Rule
from ..reading.profile import Acceptance
from ..reading.sources import identity_of
from ..reading.text import read_source
from .bundles import bundle_file, load_bundle
from .copies import boot_copies
from .options import Options
from .places import is_shipped_bundle, names_in, yaml_name
from .placing import PlacedLayer, place, unreadable
from .previous import PreviousLock
from .site import Site
from .trust import signer_rules


class _WithheldError(TackroomError):
    """A source is not fetched, for a reason that is among the diagnostics already."""

    def __init__(self) -> None:
        super().__init__("POLICY_VIOLATION", "the source was not fetched")


class ReadBundle(NamedTuple):
    bundle: Bundle
    patch: PlacedLayer
    is_setup: bool = False  # It has no bundle.yml, and was written for another agent.


class Followed(NamedTuple):
    """A pinned source with its credentials, and the ranges within which its tag was chosen."""

    source: Remote
    ranges: Sequence[str] | None


class Inputs:
    """`sources` are the files of the profile, its ancestors and its policies, byte for byte.

    `files` are what `!path` names. `fetched` is the content of fetched ancestors and policies.
    `complete` is false if a bundle, an ancestor or a policy failed to load. Errors about rows
    that it might have added are then left out.

    If `layers` apply on top of a lock, that lock's own are in `locked_layers` and `locked_rows`.
    """

    def __init__(
        self, root: Path | None, options: Options, previous: PreviousLock | None = None
    ) -> None:
        self.root, self.previous = root, previous or PreviousLock()
        self.options = options._replace(memo=options.memo.lasting())
        self.name, self.version, self.is_abstract = "", "0.0.0", False
        self.sources: dict[str, bytes] = {}
        self.ancestors: list[LockedAncestor] = []
        self.lineages: dict[str, tuple[str, ...]] = {}  # Each ancestor's layers, by its own.
        self.fetched: dict[str, Content] = {}
        self.bundles: dict[str, Bundle] = {}
        self.listed: dict[int, str] = {}  # The bundles' names, by position in the profile.
        self.askers: dict[str, tuple[Asker, ...]] = {}
        self.asked_at: dict[tuple[str, str], Origin] = {}  # By the bundle's name, and the layer.
        self.followed: dict[str, Followed] = {}  # Each fetched bundle and ancestor, by its layer.
        self.plugins: dict[str, Plugin] = {}
        self.layers: list[Layer] = []
        self.locked_layers: list[LockedLayer] = []
        self.locked_rows: list[RowLog] = []
        self.rules: list[Rule] = []
        self.stated: list[StatedRules] = []
        self.accept: list[Acceptance] = []
        self.locks_python = False
        self.locks_programs = False  # Whether a set-up's `npx` and `uvx` become packages.
        self.python: Environment | None = None
        self.programs: dict[str, Environment] = {}
        self.tools: RecordedTools | None = None
        self.files: dict[str, bytes] = {}
        self.paths: set[str] = set()
        self.watched: list[Path] = []
        self.diagnostics: list[Diagnostic] = []
        self.complete = True
        self.is_locked = False  # Whether the bundles are an archive's, which a lock has judged.
        self.extras: JsonObject = {}
        self._has_every_rule = True
        self._asked: list[tuple[str, Origin | None, int]] = []  # With how many rules were known.
        self._taken: list[tuple[Remote, Path, Origin | None, int]] = []  # Likewise, and pinned.
        self._stated_at: dict[SourceFile, str | None] = {}

    @property
    def layer_names(self) -> list[str]:
        return [layer.name for layer in self.locked_layers] + [layer.name for layer in self.layers]

    @contextlib.contextmanager
    def collecting(self, origin: Origin | None = None) -> Iterator[None]:
        """Turn a failure into diagnostics and go on, so that one run reports everything."""
        try:
            yield
        except _WithheldError:
            pass
        except TackroomError as error:
            self.diagnostics += diagnostics_of(error, origin)
        except OSError as error:
            self.diagnostics.append(unreadable(error, origin))

    @contextlib.contextmanager
    def locating(self, origin: Origin | None) -> Iterator[None]:
        """Give a failure its place, and let it go on."""
        try:
            yield
        except _WithheldError:
            raise
        except TackroomError as error:
            raise DiagnosticError(*diagnostics_of(error, origin)) from None

    @contextlib.contextmanager
    def binding(self, origin: Origin | None = None) -> Iterator[None]:
        """Like `collecting`, for what may hold rules. Once that fails, nothing is fetched."""
        has_failed = True
        with self.collecting(origin):
            yield
            has_failed = False
        if has_failed:
            self.complete = self._has_every_rule = False

    def add_rules(self, rules: Iterable[Rule], source: Source) -> None:
        """`source` is where they stand. Its own address needs no leave of theirs."""
        for rule in rules:
            self.rules.append(rule)
            self._stated_at[rule.origin.source] = source.address and public_url(source.address)

    def admits(self, address: str | None, listed: Origin | None, *, since: int = 0) -> bool:
        """Check a source's address against the rules, from the one numbered `since`."""
        if not address:
            return True
        broken = list(check_source(self._rules_for(address, since), public_url(address), listed))
        self.diagnostics += broken
        return not broken

    def _rules_for(self, address: str, since: int) -> list[Rule]:
        url = public_url(address)
        return [r for r in self.rules[since:] if self._stated_at.get(r.origin.source) != url]

    def check_fetched_sources(self) -> None:
        """Hold what has been fetched to the rules that were found only afterwards."""
        for address, listed, known in self._asked:
            self.admits(address, listed, since=known)
        self._asked.clear()
        for source, root, listed, known in self._taken:
            if signers := signer_rules(self._rules_for(source.address, since=known)):
                from .fetch import fetch_listed

                with self.binding(listed):
                    fetch_listed(source, root, self.options, PreviousLock(), signers)
        self._taken.clear()

    def check_locked_sources(self, lock: Lock, *, since: int = 0) -> None:
        for part in lock.sourced:
            self.admits(part.source.address, None, since=since)

    def fetch(self, wanted: Remote, root: Path, listed: Origin | None) -> tuple[Content, Remote]:
        """Get a source that the policy admits, and give it pinned, with its credentials."""
        from .fetch import fetch_listed

        if wanted.range:
            from .tags import no_version

            if not (tag := next(self.fitting_tags(wanted, [wanted.range], root, listed), None)):
                raise no_version(wanted, root, self.options)
            wanted = wanted.at_tag(tag)
        self._ask_leave(wanted, listed)
        signers = signer_rules(self.rules)
        content, pinned = fetch_listed(wanted, root, self.options, self.previous, signers)
        self._taken.append((pinned, root, listed, len(self.rules)))
        return content, pinned

    def fitting_tags(
        self, wanted: Remote, ranges: Sequence[str], root: Path, listed: Origin | None
    ) -> Iterator[str]:
        """Those of a source that the policy admits, in the order in which to try them."""
        from .tags import fitting_tags

        self._ask_leave(wanted, listed)
        return fitting_tags(wanted, ranges, root, self.options, self.previous)

    def _ask_leave(self, wanted: Remote, listed: Origin | None) -> None:
        if not self.admits(wanted.address, listed) or not self._has_every_rule:
            raise _WithheldError
        if (asked := (wanted.address, listed, len(self.rules))) not in self._asked:
            self._asked.append(asked)

    def fetch_folder(self, wanted: Remote, root: Path, listed: Origin) -> tuple[Site, str]:
        """Fetch an ancestor or a policy. Gives where it lies, and its digest."""
        content, source = self.fetch(wanted, root, listed)
        if not content.root:  # The store could not take it.
            content = boot_copies({content.digest: content}, self.options.home)[content.digest]
        self.fetched[content.digest] = content
        if not content.root:
            message = f"{identity_of(source).describe()} holds no file"
            raise TackroomError("MISSING_FILE", message, "check its `subdir` or `path`")
        return Site(root, content.root, source), content.digest

    def read_bundle(
        self, content: Content, source: Source, name: str, written: Source | None = None
    ) -> ReadBundle:
        """`name` stands in file labels until `bundle.yml` has given the real one.

        `written` is the source as its author wrote it, if that differs.
        """
        key = ("bundle", content.digest, content.root, source, name, self.is_locked)
        if rule_for(content.files) is is_of_setup:
            read = partial(self._read_setup, content, source, name, written)
            return self.options.memo.get((*key, written, self.locks_programs), read)
        return self.options.memo.get(key, lambda: self._read_bundle(content, source, name))

    def add_bundle(self, read: ReadBundle) -> None:
        """Add a bundle's plugins and its layer."""
        self.bundles[read.bundle.name] = read.bundle
        self.plugins |= read.bundle.plugins
        self.add_placed(read.patch)

    def add_layer(self, layer: Layer, beside: Path | Mapping[str, bytes], prefix: str = "") -> None:
        """`beside` is where its `!path` values are: a folder, or files already read."""
        self.add_placed(place(layer, beside, prefix))

    def add_placed(self, patch: PlacedLayer) -> None:
        self.layers.append(patch.layer)
        self.diagnostics += patch.diagnostics
        self.files |= patch.files
        self.paths |= patch.paths

    def add_home_layer(self) -> None:
        home = self.options.home
        self.watched += [home / "patch.yml", home / "patch.yaml"]
        with self.collecting():
            if name := yaml_name("patch", names_in(home), str(home)):
                layer = read_patch(read_source(home / name, "home", f"<home>/{name}"))
                if layer.entries or layer.diagnostics:
                    self.add_layer(layer, home, "@home/")

    def add_cli_layers(self) -> None:
        """Add each `--patch` and then each `--set`, numbered on from those that are here."""
        numbers = itertools.count(1 + sum(stage_of(name) is Stage.CLI for name in self.layer_names))
        for path in self.options.patches:
            with self.collecting():
                self._add_patch(path, next(numbers))
        for text in self.options.sets:
            number = next(numbers)
            layer = read_set(f"cli:{number}", text)
            if self.root:
                self.add_layer(layer, self.root)
            else:
                self.add_layer(layer, Path.cwd(), f"@cli-{number}/")

    def _add_patch(self, path: Path, number: int) -> None:
        layer = read_patch(self.read_given(path, f"cli:{number}"))
        folder = Path(os.path.abspath(path)).parent
        if self.root and folder.is_relative_to(self.root):
            inside = folder.relative_to(self.root).as_posix()
            for reference, _ in layer.paths:
                reference["$path"] = f"{inside}/{reference['$path']}"
            self.add_layer(layer, self.root)
        else:
            self.add_layer(layer, folder, f"@cli-{number}/")

    def read_given(self, path: Path, layer: str) -> SourceFile:
        """A file from the command line. Outside the profile, only its name goes in the lock."""
        full = Path(os.path.abspath(path))
        self.watched.append(full)
        inside = self.root is not None and full.is_relative_to(self.root)
        label = full.relative_to(self.root).as_posix() if self.root and inside else full.name
        return read_source(path, layer, label)

    def content(self) -> Content:
        """The files that `!path` names outside bundles."""
        foreign = any(path.startswith("@") for path in self.paths)
        return Content(self.files, None if foreign else self.root)

    def files_of(self, bundle: str) -> Files:
        """What the `!path` values of a bundle can name. "" gives those of all other layers."""
        if found := self.bundles.get(bundle):
            return Files(
                found.content.files, f"{found.source.folder or f'<{bundle}>'}/", found.content.root
            )
        return Files(self.files, "", self.root)

    def _read_bundle(self, content: Content, source: Source, name: str) -> ReadBundle:
        bundle = load_bundle(content, source, name)
        if key := next(iter(source.choices), None):
            message = f"`{key}` does not apply to {bundle.name}, which has a bundle.yml"
            raise TackroomError("UNKNOWN_KEY", message, "remove it")
        if not source.is_shipped and is_shipped_bundle(bundle.name):
            message, hint = f"{bundle.name!r} is the name of a shipped bundle", "choose another"
            raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, bundle.origin, hint))
        text = bundle_file(content, source, bundle.name, "patch")
        text = text or SourceFile(f"bundle:{bundle.name}", bundle.origin.source.label)
        patch = place(read_patch(text, is_locked=self.is_locked), content.files, f"{bundle.name}:")
        found = [*check_entries(bundle), *patch.diagnostics]
        return ReadBundle(bundle, patch._replace(diagnostics=found))

    def _read_setup(
        self, content: Content, source: Source, name: str, written: Source | None
    ) -> ReadBundle:
        from ..setups import read_setup

        given = name if self.is_locked else source.name
        bundle, layer = read_setup(
            content,
            source,
            name=given,
            written=written,
            is_taken=is_shipped_bundle,
            packages=self.locks_programs,
        )
        return ReadBundle(bundle, place(layer, content.files, f"{bundle.name}:"), is_setup=True)
