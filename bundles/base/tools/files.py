"""The service `files`, and what the tools that read and change files share."""

import asyncio
import contextlib
import hashlib
import io
import os
import re
import stat
import sys
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from tackroom.runtime import JsonObject, Scope, TackroomError, plugin
from tackroom.runtime.seams.tools import CallKind, CallTitle
from tackroom.runtime.session import Session

# Up to this size a file's version is its content, so that `touch` or a checkout changes nothing.
WHOLE_BYTES = 32 * 2**20

FILE_PATH = {"type": "string", "minLength": 1, "description": "Absolute, or from the workspace."}

_DEVICE = re.compile(r"(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[1-9¹²³]) *(\..*)?", re.I)


class Files:
    """The version of each file that a live session last saw, by resolved path."""

    def __init__(self) -> None:
        self._seen = weakref.WeakKeyDictionary[Session, dict[Path, str]]()
        # A session's own changes never overlap, but those of two sessions may.
        self.changing = asyncio.Lock()

    def observe(self, session: Session, path: Path, version: str) -> None:
        self._seen.setdefault(session, {})[path] = version

    def seen(self, session: Session, path: Path) -> str | None:
        return self._seen.get(session, {}).get(path)


@plugin
async def apply(config: object, scope: Scope) -> None:
    scope.provide("files", Files())


def parameters(required: JsonObject, optional: JsonObject) -> JsonObject:
    """The schema of an object with just these properties."""
    return {
        "type": "object",
        "properties": {**required, **optional},
        "required": [*required],
        "additionalProperties": False,
    }


def file_title(kind: CallKind) -> Callable[[JsonObject], CallTitle]:
    """A `Tool.title` that shows the argument `file_path`."""

    def title(arguments: JsonObject) -> CallTitle:
        return CallTitle(subject=arguments["file_path"], kind=kind, path=arguments["file_path"])

    return title


def locate(session: Session, name: str) -> Path:
    """The path that the model means by `name`, with links not yet resolved."""
    if "\0" in name:
        raise TackroomError("INVALID_ARGS", "a path cannot hold a NUL character")
    path = session.cwd
    if sys.platform == "win32":
        name = _plain_on_windows(name, session.cwd)
    if name.startswith("~/"):
        path, name = Path(os.path.expanduser("~")), name[2:].lstrip("/")
    for part in Path(name).parts:
        path /= _on_disk(path, part)
    return path


def _plain_on_windows(name: str, workspace: Path) -> str:
    """Windows has other spellings for a file, which no list of protected paths would match."""
    path = Path(name)
    # Merely to look at a share, Windows would sign in to its host as the user.
    if path.drive.startswith("\\\\") and path.drive.casefold() != workspace.drive.casefold():
        message = f"{path.drive} is a device, or a share that the workspace is not on"
        raise TackroomError("INVALID_ARGS", message, "use a path with a drive letter")
    for part in path.parts[1:] if path.anchor else path.parts:
        is_alias = ":" in part or (part.endswith((".", " ")) and part != "..")
        if is_alias or _DEVICE.fullmatch(part):
            message = f"on Windows, {part!r} names a device, a stream or another file"
            hint = "use a name with no colon, and no dot or space at its end, that is no device's"
            raise TackroomError("INVALID_ARGS", message, hint)
    return path.as_posix()


def _on_disk(folder: Path, name: str) -> str:
    """Names are UTF-8, as in commands, unless there is a file under the locale's spelling."""
    if os.path.lexists(folder / name):
        return name
    return os.fsdecode(name.encode(errors="surrogateescape"))


def hidden_error(name: str) -> TackroomError:
    message = f"the sandbox's config hides {name}"
    return TackroomError("FS_HIDDEN", message, "work without it, since no approval uncovers it")


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Give the system's errors about a file a code."""
    try:
        yield
    except FileNotFoundError:
        raise TackroomError("FS_NOT_FOUND", f"{name} does not exist") from None
    except PermissionError as error:
        raise TackroomError("FS_PERMISSION_DENIED", f"{name}: {error.strerror}") from None
    except OSError as error:
        raise TackroomError("FS_IO_ERROR", f"{name}: {error.strerror or error}") from None


def open_regular(path: Path, name: str) -> io.BufferedReader:
    """Open a file to read. A FIFO or a device is refused unopened, since it might never end."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise TackroomError("FS_NOT_REGULAR_FILE", f"{name} is a folder", "list it with glob")
    if not stat.S_ISREG(mode):
        raise TackroomError("FS_NOT_REGULAR_FILE", f"{name} is a pipe, a socket or a device")
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    return io.BufferedReader(io.FileIO(descriptor), 2**16)


def version_of(file: io.BufferedReader) -> str:
    """The version of a file that was just opened."""
    status = os.fstat(file.fileno())
    if status.st_size > WHOLE_BYTES:
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    version = content_version(file.read(WHOLE_BYTES))
    file.seek(0)
    return version


def content_version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def not_text(name: str) -> TackroomError:
    return TackroomError("FS_NOT_TEXT", f"{name} is a binary file", "use a shell command on it")
