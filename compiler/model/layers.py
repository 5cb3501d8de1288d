"""A layer: the entries of one patch."""

from collections.abc import Sequence
from typing import NamedTuple

from tackroom.runtime.validation import Deferred

from .diagnostics import Diagnostic
from .origins import Origin, SourceFile
from .stages import Stage, is_late, stage_of
from .values import Seq


class Layer(NamedTuple):
    """What is malformed is in `diagnostics`, and not in `entries`.

    `secrets` are the places of its literal credentials, and `paths` its `!path` values.
    A `--set` of a config field is the entry `{id, set: {path, value}}`, which no file can hold.
    """

    source: SourceFile
    entries: Seq
    diagnostics: Sequence[Diagnostic] = ()
    secrets: Sequence[Origin] = ()
    paths: Sequence[tuple[Deferred, Origin]] = ()

    @property
    def name(self) -> str:
        return self.source.layer

    @property
    def stage(self) -> Stage | None:
        return stage_of(self.name)

    @property
    def is_late(self) -> bool:
        return is_late(self.name)
