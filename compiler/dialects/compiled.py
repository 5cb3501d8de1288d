"""What a dialect is given to compile, and what it gives back."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Distribution, Manifest
from tackroom.runtime.values import JsonObject, format_path

from ..locking.building import build_lock
from ..locking.document import policy_json
from ..locking.finder import Finder
from ..model.diagnostics import CompileError, Diagnostic, fails
from ..model.lock import Lock
from ..model.stages import MACHINE_POLICY
from ..model.values import find_secrets
from ..passes.outcome import Outcome
from ..reading.locked_rules import lock_policy
from ..sources.copies import boot_copies
from ..sources.inputs import Inputs
from ..sources.packages import programs_of
from ..sources.places import LOCK
from ..sources.previous import PreviousLock
from ..sources.profile_paths import profile_paths


class Surroundings(NamedTuple):
    """A profile's folder, the lock that it has already, and the way to that lock's content."""

    root: Path
    previous: PreviousLock
    finder: Finder


class Compiled:
    """Inputs, and what the passes made of them.

    An archive with no layer on top has its lock already, and gives it as `built`.
    """

    def __init__(
        self,
        inputs: Inputs,
        outcome: Outcome,
        boot_order: Sequence[str],
        diagnostics: Iterable[Diagnostic],
        built: Lock | None = None,
    ) -> None:
        self.inputs, self.outcome, self.diagnostics = inputs, outcome, list(diagnostics)
        self._boot_order, self._built = boot_order, built

    @property
    def ok(self) -> bool:
        return not fails(self.diagnostics)

    @cached_property
    def draft(self) -> Lock:
        """The lock, for reports, even if the policy forbids it."""
        return self._built or build_lock(self.inputs, self.outcome, self._boot_order)

    @property
    def lock(self) -> Lock:
        if not self.ok:
            raise CompileError(self.diagnostics)
        if self.inputs.is_abstract:
            message = f"{self.inputs.name} is abstract, so it cannot be locked, built or run"
            hint = "choose a profile that extends it; `tackroom init DIR --extends` starts one"
            if self.inputs.root and (self.inputs.root / LOCK).exists():
                hint = f"delete its {LOCK}, which can still be booted; or take out `abstract`"
            raise TackroomError("ABSTRACT_PROFILE", message, hint)
        return self.draft

    @property
    def manifest(self) -> Manifest:
        return self.lock.manifest

    @cached_property
    def contents(self) -> dict[str, Content]:
        """What is kept with the lock, by digest."""
        kept = [bundle.content for bundle in self.inputs.bundles.values() if bundle.source.is_kept]
        if self.inputs.paths:
            kept.append(self.inputs.content())
        return {content.digest: content for content in kept} | self.inputs.fetched

    @cached_property
    def distribution(self) -> Distribution:
        manifest = self.manifest
        secrets = {
            (row.id, format_path(path)): text
            for row in self.outcome.rows.values()
            for path, text in find_secrets(row.config, ("config",))
        }
        contents = boot_copies(self.contents, self.inputs.options.home)
        paths = [*self.inputs.watched, *profile_paths(self.inputs.root, self.lock, contents)]
        inputs, has_pins = self.inputs, self.inputs.is_locked
        return Distribution(manifest, contents, secrets).situated(
            profile_paths=paths,
            outside_policy=self.outside_policy,
            programs=programs_of(self.lock, inputs.root, inputs.options, is_locked=has_pins),
            is_locked=has_pins,
        )

    @property
    def outside_policy(self) -> JsonObject:
        """The rules that bind this compile without entering its lock."""
        rules = [rule for rule in self.inputs.rules if rule.origin.layer == MACHINE_POLICY]
        return policy_json(lock_policy(rules))

    def rows_json(self) -> list[Any]:
        """What `dump --json` prints."""
        return self.outcome.to_json()
