"""What an unquoted word means, by YAML 1.2's core schema."""

import math
import re
from typing import Any

WORDS: dict[str, Any] = dict.fromkeys(("", "~", "null", "Null", "NULL"))
WORDS |= dict.fromkeys(("true", "True", "TRUE"), True)
WORDS |= dict.fromkeys(("false", "False", "FALSE"), False)
_NUMBER = re.compile(
    r"(?P<int>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"
)


def core_scalar(text: str) -> Any:
    """Type an unquoted scalar. Raises `ValueError` for a number that JSON cannot hold."""
    if text in WORDS:
        return WORDS[text]
    if text[0] not in "0123456789+-." or not (found := _NUMBER.fullmatch(text)):
        return text
    if found["int"] or found["based"]:
        if len(text) > 300:
            raise ValueError("the number is too long")
        return int(text, 10 if found["int"] else 0)
    if not found["float"] or not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number
