"""One change between two locks."""

from typing import Any, NamedTuple

from tackroom.runtime.values import JsonObject

from ..model.origins import Origin


class Difference(NamedTuple):
    """One change. `subject` is a row's id, a field such as `model.config.model`, or a bundle."""

    kind: str
    subject: str
    summary: str
    before: Any = None
    after: Any = None
    origin: Origin | None = None
    security: bool = False

    def to_json(self) -> JsonObject:
        fields = self._asdict()
        origin = fields.pop("origin")
        return fields | (origin.to_json() if origin else dict.fromkeys(("layer", "file", "line")))
