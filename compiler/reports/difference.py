"""One change between two locks."""

from typing import Any, NamedTuple

from tackroom.runtime.values import JsonObject

from ..model.origins import Origin

SECURITY, MODEL, OTHER = range(3)  # The classes of changes, in the order in which they are shown.


class Texts(NamedTuple):
    """A file or a long value, before and after, with no secret masked yet. None is its absence.

    `credential_keys` are the names that plugins declare to hold credentials.
    """

    name: str
    before: bytes | None
    after: bytes | None
    credential_keys: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"<texts of {self.name}>"


class Difference(NamedTuple):
    """One change. `subject` is a row's id, a field such as `model.config.model`, or a bundle.

    `model_reads` says that it changes what the model reads. `texts` serve `diff --content`.
    """

    kind: str
    subject: str
    summary: str
    before: Any = None
    after: Any = None
    origin: Origin | None = None
    security: bool = False
    model_reads: bool = False
    texts: tuple[Texts, ...] = ()

    @property
    def rank(self) -> int:
        """Its class. One that is of both the first two is listed under security."""
        if self.security:
            return SECURITY
        return MODEL if self.model_reads else OTHER

    def to_json(self) -> JsonObject:
        fields = self._asdict()
        del fields["texts"]
        origin = fields.pop("origin")
        return fields | (origin.to_json() if origin else dict.fromkeys(("layer", "file", "line")))
