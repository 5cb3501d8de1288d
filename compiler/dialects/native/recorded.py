"""Adds to inputs what only a lock remembers."""

from collections.abc import Mapping

from tackroom.runtime.manifest.content import Content

from ...model.layers import Layer
from ...model.lock import Lock
from ...model.origins import Origin, SourceFile
from ...model.values import located
from ...reading.locked_rules import rules_of
from ...reading.profile import Acceptance
from ...sources.inputs import Inputs


def add_locked_layers(inputs: Inputs, lock: Lock, contents: Mapping[str, Content]) -> None:
    """Add a lock's home and CLI layers, with the files that they name."""
    late = [layer for layer in lock.layers if layer.entries is not None]
    for layer in late:
        source = SourceFile(layer.name, layer.file)
        inputs.layers.append(Layer(source, located(layer.entries, Origin(source))))
    if late and (files := contents.get(lock.files.digest)):
        inputs.files = files.files | inputs.files
        inputs.paths.update(lock.files.paths)


def add_locked_policy(inputs: Inputs, lock: Lock) -> None:
    inputs.rules += rules_of(lock.policy)
    inputs.stated += lock.policy.stated
    inputs.accept += map(Acceptance.of, lock.accept)
