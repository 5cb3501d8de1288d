"""The compiler: read, compose, validate, negotiate, enforce."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Distribution, Manifest

from .diagnostics import Diagnostic
from .locking.document import build_manifest, secrets_of
from .passes.compose import Composition
from .passes.credentials import check_credentials
from .passes.defaults import fill_defaults
from .passes.negotiate import Negotiation
from .passes.order import boot_order
from .passes.outcome import Outcome
from .passes.policy import check_policy
from .passes.rows import EditError
from .passes.validate import check_dropped, check_rows, check_tools
from .reading.patch import Layer
from .sources.bundles import shipped_plugins
from .sources.folder import read_folder
from .sources.inputs import Inputs, Options
from .sources.places import dsh_only, is_dsh_profile
from .sources.store import ContentStore

_FOLLOW_ON = ("UNKNOWN_ROW", "UNKNOWN_PLUGIN", "MISSING_PROVIDER", "POLICY_VIOLATION")


class Compiled:
    """Inputs, and what the passes made of them. `Compilation` is its public face."""

    def __init__(
        self, inputs: Inputs, outcome: Outcome, order: list[str], found: Iterable[Diagnostic]
    ) -> None:
        self.inputs, self.outcome, self._order = inputs, outcome, order
        self.diagnostics = [
            *inputs.diagnostics,
            *found,
            *check_credentials(inputs.layers, outcome, dsh="dsh" in inputs.extras),
        ]

    @property
    def ok(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    @cached_property
    def draft(self) -> Manifest:
        """The manifest, for reports, even if the policy forbids it."""
        return build_manifest(self.inputs, self.outcome, self._order)

    @property
    def manifest(self) -> Manifest:
        if not self.ok:
            errors = "\n".join(str(d) for d in self.diagnostics if d.severity == "error")
            raise TackroomError("COMPILE_FAILED", f"the profile does not compile:\n{errors}")
        return self.draft

    @cached_property
    def contents(self) -> dict[str, Content]:
        """What is kept with the lock, by digest."""
        if "dsh" in self.inputs.extras:
            return {}
        every = [
            *(bundle.content for bundle in self.inputs.bundles.values()),
            self.inputs.content(),
        ]
        return {content.digest: content for content in every}

    @cached_property
    def distribution(self) -> Distribution:
        if "dsh" in self.manifest.document:
            raise dsh_only("run")
        placed = ContentStore(self.inputs.options.home).place(self.contents)
        return Distribution(self.manifest, placed, secrets_of(self.outcome.rows))

    def rows(self) -> list[Any]:
        """What `dump --json` prints."""
        return self.outcome.to_json()


def compile_at(place: Path, options: Options) -> Compiled:
    """Compile a profile's folder, a dsh profile's folder or an archive."""
    place = Path(os.path.abspath(place))
    if place.is_file():
        return _compile_archive(place, options)
    if is_dsh_profile(place):
        from .dsh.compile import compile_dsh

        return compile_dsh(place, options)
    return compile_inputs(read_folder(place, options))


def _compile_archive(path: Path, options: Options) -> Compiled:
    """Layers apply on top of the archive's sources, once those are known to give its lock."""
    from .shipping.archive import read_archive
    from .sources.snapshot import read_snapshot, stale_sources

    snapshot = read_archive(path)
    if "dsh" in snapshot.manifest.document:  # It holds no packages, so only its lock can speak.
        raise dsh_only("compile an archive of")
    as_built = compile_inputs(read_snapshot(snapshot, Options(options.home)))
    if not as_built.ok or as_built.manifest.digest != snapshot.manifest.digest:
        raise stale_sources()
    more = options.patches or options.sets or options.policies or options.bundles_only
    return compile_inputs(read_snapshot(snapshot, options)) if more else as_built


def compile_inputs(inputs: Inputs) -> Compiled:
    composition, negotiation, outcome = _resolve(inputs.layers, inputs)
    order, cycles = boot_order(outcome.rows, outcome.bindings)
    found = [
        *composition.diagnostics,
        *check_rows(outcome.rows, inputs.plugins, shipped_plugins),
        *check_dropped(composition.dropped),
        *check_tools(outcome.rows.values(), inputs.plugins),
        *negotiation.diagnostics,
        *cycles,
    ]
    if inputs.rules:
        early = [layer for layer in inputs.layers if not layer.is_late]
        sealed = outcome if early == inputs.layers else _resolve(early, inputs)[2]
        found += check_policy(inputs.rules, outcome, sealed, inputs.plugins)
    if not inputs.complete:
        found = [diagnostic for diagnostic in found if diagnostic.code not in _FOLLOW_ON]
    if inputs.options.bundles_only:  # The profile's patch may be what completes the bundles' rows.
        found = composition.diagnostics
    found.sort(key=lambda d: composition.rank(d.origin) if d.origin else (-1, 0))
    return Compiled(inputs, outcome, order, found)


def _resolve(layers: Iterable[Layer], inputs: Inputs) -> tuple[Composition, Negotiation, Outcome]:
    composition = Composition(layers, inputs.plugins)
    for row in composition.rows.values():
        if plugin := inputs.plugins.get(row.plugin or ""):
            try:
                fill_defaults(row, plugin)
            except EditError as error:
                composition.diagnostics.append(
                    Diagnostic("SYNTAX", error.message, error.origin, error.hint)
                )
    negotiation = Negotiation(composition, inputs.plugins, shipped_plugins)
    outcome = Outcome(composition.rows, composition.removed, negotiation.bindings)
    return composition, negotiation, outcome
