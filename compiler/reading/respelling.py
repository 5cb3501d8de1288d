"""libyaml implements YAML 1.1. These respell the valid YAML 1.2 that it refuses or misreads.

Each keeps every line where it was.
"""

import re
from typing import Any

# Characters pass through libyaml as these private ones, and are put back in each scalar.
_PLAIN, _DISGUISED = "\x85\u2028\u2029\t?:", "".join(chr(0x10FFF0 + n) for n in range(6))
_UNDO = str.maketrans(_DISGUISED, _PLAIN)
_PAIR = re.compile(r"\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)


def disguise_breaks(text: str) -> str:
    """YAML 1.1 takes three more characters for line breaks."""
    return text if text.isascii() else text.translate(str.maketrans(_PLAIN[:3], _DISGUISED[:3]))


def undisguise(text: str) -> str:
    return text if text.isascii() else text.translate(_UNDO)


def respell(line: str, error: Any) -> str | None:
    """The line that libyaml stopped at, in a form that it takes; or None if the fault is real."""
    at, problem = error.problem_mark.column, error.problem
    char = line[at : at + 1]
    if "invalid Unicode character escape" in problem and (pair := _PAIR.match(line, at - 2)):
        code = ord(bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"))
        return f"{line[: pair.start()]}\\U{code:08x}{line[pair.end() :]}"
    if char == "\t" and "cannot start any token" in problem:
        before, after = line[:at], line[at:].strip()
        is_blank = not before.strip() and after[:1] in ("", "#")
        return f"{before} {line[at + 1 :]}" if is_blank or before.strip() else None
    if char == "\t" and line.strip()[:1] in ("", "#"):
        return line.replace("\t", "")
    if "expected alphabetic or numeric" in problem and char.strip():
        is_name = line[at - 1] not in "&*" or not char.isascii()  # Of an anchor, and its aliases.
        return f"{line[:at]}-{ord(char):x}-{line[at + 1 :]}" if is_name else None
    if "unexpected ':'" in problem and line[at + 1 : at + 2] in (",", "}", "]"):
        return f"{line[: at + 1]} {line[at + 1 :]}"
    starts_text = char in ("?", ":") and "node content" in problem and line[at + 1 : at + 2].strip()
    if starts_text or (char == "\t" and at and "indentation space is expected" in problem):
        return line[:at] + _DISGUISED[_PLAIN.index(char)] + line[at + 1 :]
    return None
