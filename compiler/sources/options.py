"""What a caller chooses, beside the profile itself."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic
from ..model.memo import NO_MEMO, Memo

if TYPE_CHECKING:
    from ..model.lock import RecordedTools


class Listener:
    """Is told what happens along the way. This one keeps quiet, and the command's prints."""

    def progress(self, verb: str, text: str) -> None:
        """Work has begun or ended, as in "Fetching" and a URL."""

    def status(self, text: str) -> None:
        """How far long work has come. Each takes the place of the last, and "" ends the work."""

    def note(self, text: str) -> None:
        """Something that the user may not expect."""

    def report(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Diagnostics that do not end the work."""


class Run(NamedTuple):
    """The digest of the lock that a session ran under and, if its store kept it, the text."""

    digest: str
    text: str | None


class Runs:
    """Looks into a profile's stored sessions. That takes a boot, so this one knows of none."""

    def of_session(self, place: Path, options: "Options", name: str) -> Run:
        message = "only the command can read a session as a target"
        raise TackroomError("UNKNOWN_TARGET", message, "give the digest of its lock, or git:REV")

    def with_digest(self, place: Path, options: "Options", prefix: str) -> list[Run]:
        return []


class Purpose(Enum):
    """What a profile is compiled for."""

    RUN = auto()
    LOCK = auto()  # It obeys the profile's `lock_home`.
    CHECK = auto()  # It also reports what the dialect's own tool would pass over.
    AUDIT = auto()  # It also gathers the findings that only the sources can give.
    BUNDLES_ONLY = auto()  # It stops before the profile's own patch.


class Packing(NamedTuple):
    """What a build takes beside its kind: a `key` to sign with, and an image's `base`."""

    key: Path | None = None
    base: str | None = None
    platform: str | None = None


PLAIN_PACKING = Packing()


class Options(NamedTuple):
    """`strict` makes warnings fatal. `upgrade` names the sources whose pins move, "*" for all.

    `policies` go into the lock, and stay there until `drop_policy`. `enforced` ones never do,
    like the machine's. `downgrade` allows writing over the lock of a later tackroom.
    Only with `resolve` is a registry asked for packages. `carried` is the folder of the programs
    that a built command brings with it. `tools` are those that a probe has just found.
    """

    home: Path
    patches: Sequence[Path] = ()
    sets: Sequence[str] = ()
    policies: Sequence[Path] = ()
    use_home: bool = True
    offline: bool = False
    strict: bool = False
    upgrade: Collection[str] = ()
    dsh_install: Path | None = None
    listener: Listener = Listener()
    enforced: Sequence[Path] = ()
    drop_policy: bool = False
    downgrade: bool = False
    resolve: bool = False
    carried: Path | None = None
    tools: "RecordedTools | None" = None
    memo: Memo = NO_MEMO
    plain_http: bool = False
    runs: Runs = Runs()

    @property
    def has_layers(self) -> bool:
        """Whether any of `--patch`, `--set` and `--policy` is given."""
        return bool(self.patches or self.sets or self.policies)

    def without_layers(self) -> "Options":
        return self._replace(patches=(), sets=(), policies=())
