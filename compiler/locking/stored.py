"""The JSON of the records that the home keeps, in which bytes are base64."""

import base64
import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")


def dump_record(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(
        fields, indent=1, default=lambda data: base64.b64encode(data).decode()
    ).encode()


def load_record(fields: Any, kind: type[T]) -> T:
    """Type parsed JSON. Raises `ValueError` if it is not such a record."""
    from cattrs import BaseValidationError

    try:
        return _converter().structure(fields, kind)
    except BaseValidationError as error:
        raise ValueError(f"it is not a {kind.__name__}") from error


@cache
def _converter() -> "cattrs.Converter":
    from tackroom.runtime.structuring import strict_converter

    converter = strict_converter()
    converter.register_structure_hook(bytes, lambda text, _: base64.b64decode(text, validate=True))
    return converter
