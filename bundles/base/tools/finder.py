"""The program behind `glob` and `grep`. It reads a JSON request and prints a JSON answer.

It runs as a process of its own, because nothing else can stop a regular expression that
backtracks for ever. It imports only the standard library, and the modules that `search.py`
hands it.
"""

import io
import itertools
import json
import os
import re
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any

from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.kit.text import decode, encoding_of, is_binary

SKIPPED = {".git", ".hg", ".svn", ".jj"}
BLOCK = 2**20
SHOWN = 300
TOKEN = re.compile(r"(?<![^/{,])\*\*(?:/|$)|\*+|\[[!^]?+\]?+[^\]]*\]|\\.|.", re.DOTALL)

# A line of an ignore file: its folder, its pattern, whether it un-ignores, and is for folders.
Rule = tuple[str, re.Pattern[str], bool, bool]


def translate(glob: str, *, braces: bool = True) -> re.Pattern[str]:
    """Compile a glob. One without a slash matches a name at any depth."""
    parts, depth = ["" if "/" in glob else "(?:.*/)?"], 0
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "?": "[^/]"}
    for token in TOKEN.findall(glob.removeprefix("./").removeprefix("/")):
        if token[0] in "*?":
            parts.append(wildcards.get(token, "[^/]*"))
        elif token[0] == "[" and len(token) > 2:
            negated = token[1] in "!^"
            members = re.sub(r"[\\\[\]&~|]", r"\\\g<0>", token[1 + negated : -1])
            parts.append(f"[^/{members}]" if negated else f"[{members}]")
        elif braces and (token == "{" or (depth and token in ",}")):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        else:
            parts.append(re.escape(token[-1]))
    return re.compile("".join(parts), re.DOTALL)


def read_rules(folder: str) -> Iterator[Rule]:
    for name in (".git/info/exclude", ".gitignore"):
        if not os.path.isfile(path := os.path.join(folder, name)):
            continue
        try:
            with open(path, "rb") as file:
                text = decode(file.read(), "surrogateescape")
        except (OSError, UnicodeError):
            continue
        for line in map(str.rstrip, text.splitlines()):
            if (glob := line.removeprefix("!").rstrip("/")) and not line.startswith("#"):
                try:
                    pattern = translate(glob, braces=False)
                except re.error:
                    continue
                yield os.path.join(folder, ""), pattern, line[0] == "!", line[-1] == "/"


def with_slashes(path: str) -> str:
    """Globs and results have slashes on every system."""
    return path.replace(os.sep, "/")


def is_junction(entry: os.DirEntry[str]) -> bool:
    """Windows' other kind of link to a folder, which passes for a folder."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False


def ignored(path: str, is_folder: bool, rules: list[Rule]) -> bool:
    for base, pattern, negated, folders_only in reversed(rules):
        if (is_folder or not folders_only) and pattern.fullmatch(with_slashes(path[len(base) :])):
            return not negated
    return False


def inherited_rules(folder: str) -> list[Rule]:
    """The rules of the folders above this one, within its repository."""
    rules: list[Rule] = []
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return []
        folder = parent
        rules[:0] = read_rules(folder)
    return rules


def walk(root: str, hidden: Hidden) -> Iterator[str]:
    """The regular files under a folder, in order of name. Links to folders are not followed."""
    pending = [(root, inherited_rules(root))]
    while pending:
        folder, rules = pending.pop()
        rules = [*rules, *read_rules(folder)]
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            if folder == root:
                raise
            continue
        below = []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name in SKIPPED or ignored(entry.path, is_folder, rules):
                continue
            if hidden.covers_entry(entry) or is_junction(entry):
                continue
            if is_folder:
                below.append((entry.path, rules))
            elif os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file():
                yield entry.path
        pending += reversed(below)


def shown(path: str, encoding: str) -> str:
    """The name by which the other tools find a path: each part is UTF-8, or else in `encoding`."""
    path = with_slashes(path)
    if path.isascii():
        return path
    parts = []
    for part in os.fsencode(path).split(b"/"):
        try:
            parts.append(part.decode())
        except UnicodeDecodeError:
            parts.append(part.decode(encoding, "replace"))
    return "/".join(parts)


def select(root: str, glob: str | None, hidden: Hidden, encoding: str) -> Iterator[str]:
    if os.path.isfile(root):
        return iter([root])
    if not glob:
        return walk(root, hidden)
    # Starting from the folders that a glob spells out is quicker, and finds ignored ones too.
    if literal := re.match(r"[^*?\[{\\]*/", glob):
        folder = os.path.abspath(os.path.join(root, literal[0]))
        if os.path.isdir(folder) and not hidden.covers(folder):
            root, glob = folder, "/" + (glob[literal.end() :] or "**")
        elif literal[0].isascii():  # Any other name may be spelt otherwise on disk.
            return iter([])
    pattern, start = translate(glob), len(os.path.join(root, ""))
    return (path for path in walk(root, hidden) if pattern.fullmatch(shown(path[start:], encoding)))


def matches(
    path: str, search: Callable[[str], re.Match[str] | None], hidden: Hidden
) -> Iterator[tuple[int, str]]:
    with io.BufferedReader(io.FileIO(path), 2**16) as file:
        start = file.peek()
        if is_binary(start) or hidden.covers_open(file.fileno()):
            return
        encoding = encoding_of(start)
        mark = "\ufeff".encode(encoding)
        if start.startswith(mark):
            file.read(len(mark))
        text = io.TextIOWrapper(file, encoding, "replace", "\n")
        number, reported = 1, 0
        while piece := text.readline(BLOCK):
            line = piece.rstrip("\r\n")
            if number != reported and (found := search(line)):
                reported = number
                left = max(0, min(found.start() - SHOWN // 3, len(line) - SHOWN))
                right = left + SHOWN
                before = "…" if left > 0 else ""
                after = "…" if right < len(line) else ""
                yield number, before + line[left:right] + after
            if piece.endswith("\n"):
                number += 1


def find(request: dict[str, Any]) -> Iterator[object]:
    inside = os.path.join(request["cwd"], "")
    search = re.compile(request["regex"]).search if "regex" in request else None
    hidden, encoding = Hidden(request["hidden"]), request["encoding"]
    for path in select(request["root"], request["glob"], hidden, encoding):
        name = shown(path.removeprefix(inside), encoding)
        if not search:
            yield name
            continue
        try:
            for number, text in matches(path, search, hidden):
                yield {"path": name, "line": number, "text": text}
        except OSError:
            if path == request["root"]:
                raise


def main() -> None:
    request = json.load(sys.stdin)
    if hasattr(signal, "alarm"):
        signal.alarm(request["seconds"])  # Ends a runaway search even if the parent is killed.
    answer: dict[str, object]
    try:
        answer = {"found": list(itertools.islice(find(request), request["limit"]))}
    except (re.error, OverflowError, RecursionError) as error:
        answer = {"code": "INVALID_ARGS", "message": f"the pattern is not valid: {error}"}
    except OSError as error:
        answer = {"code": "FS_IO_ERROR", "message": f"{error.filename}: {error.strerror}"}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
