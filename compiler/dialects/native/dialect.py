"""The native dialect."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from ...model.diagnostics import Diagnostic
from ...model.layers import Layer
from ...model.lock import Lock, Snapshot
from ...model.origins import SourceFile
from ...model.source_kinds import Wanted
from ...model.sources import Remote
from ...model.stages import Stage
from ...passes.outcome import Outcome
from ...passes.powers import Powers
from ...reading.policy import read_policy_file
from ...reading.profile import read_profile
from ...reading.text import decode
from ...sources.bundles import with_later_declarations
from ...sources.folder import read_folder
from ...sources.inherited import INCLUDED
from ...sources.inputs import Inputs
from ...sources.options import Options, Purpose
from ...sources.places import TOOLS, is_profile
from ..compiled import Compiled, Surroundings
from .compile import compile_inputs


class Native:
    markers: tuple[str, ...] = ("profile.yml", "profile.yaml")
    source_names: tuple[str, ...] = (*markers, "patch.yml", "patch.yaml", TOOLS)
    is_runnable = True

    def is_profile(self, folder: Path) -> bool:
        return is_profile(folder)

    def wrote(self, lock: Lock) -> bool:
        return True

    def find_named(self, name: str) -> Path | None:
        return None

    def require_runnable(self, action: str) -> None:
        return None

    def compile(self, around: Surroundings, options: Options, purpose: Purpose) -> Compiled:
        return compile_inputs(read_folder(around.root, options, purpose, around.previous), purpose)

    def compile_as_locked(self, around: Surroundings, options: Options, lock: Lock) -> Compiled:
        """Without layer flags, the home and CLI layers come from the lock itself."""
        from .recorded import add_locked_layers

        if options.patches or options.sets:
            has_home = bool(lock.layers_at(Stage.HOME))
            return self.compile(around, options._replace(use_home=has_home), Purpose.LOCK)
        options = options._replace(use_home=False)
        inputs = read_folder(around.root, options, Purpose.LOCK, around.previous)
        add_locked_layers(inputs, lock, around.finder.contents(lock))
        return compile_inputs(inputs, Purpose.LOCK)

    def compile_rows(self, inputs: Inputs) -> Compiled:
        """Compile `locked_rows` that were put together from several locks."""
        return compile_inputs(inputs, Purpose.RUN)

    def compile_archive(self, snapshot: Snapshot, options: Options, purpose: Purpose) -> Compiled:
        from .archived import compile_archive

        return compile_archive(snapshot, options, purpose)

    def verify_sources(self, snapshot: Snapshot, options: Options) -> None:
        from .archived import verify_sources

        verify_sources(snapshot, options)

    def home_layers(self, around: Surroundings, options: Options) -> Iterable[Layer]:
        inputs = Inputs(None, options)
        inputs.add_home_layer()
        return inputs.layers

    def addresses_in(self, name: str, data: bytes) -> Iterable[str]:
        file = decode(data, SourceFile("profile", name))
        wanted: list[Wanted] = []
        if name.startswith(INCLUDED):
            wanted += [include.folder for include in read_policy_file(file).includes]
        elif posixpath.basename(name) in self.markers:
            wanted += read_profile(file).sources
        return [each.address for each in wanted if isinstance(each, Remote)]

    def after_rollback(self, root: Path) -> Iterable[str]:
        return ()

    def powers(self, lock: Lock, outcome: Outcome) -> Powers:
        sources = {name: bundle.source for name, bundle in lock.bundles.items()}
        return Powers(outcome, with_later_declarations(lock.plugins, sources))

    def findings(self, lock: Lock, powers: Powers) -> Iterable[Diagnostic]:
        from .findings import find_all

        return find_all(lock, powers)
