"""Hands work to another Python: that of an environment with a lock's packages."""

import contextlib
import os
import pickle
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Distribution

if TYPE_CHECKING:
    from ..project import Elsewhere, Project

T = TypeVar("T")
_ENTRY = "from tackroom.compiler.cli import enter; enter()"


class Errand(NamedTuple):
    """`function` is called with `arguments`. If it is async, its result goes to `answer`.

    `litter` is what the process that is replaced would have removed at its end.
    """

    function: Callable[..., Any]
    arguments: Sequence[object]
    home: Path
    folders: Sequence[Path]
    answer: Path | None = None
    litter: Sequence[Path] = ()


def become(other: "Elsewhere", function: str, *arguments: object) -> NoReturn:
    """Replace this process by `function(distribution, *arguments)`.

    The function is named as `module:name`, so that this process need not import it.
    """
    from ..sources.copies import litter

    arguments = (function, other.distribution, *arguments)
    errand = Errand(_call_named, arguments, other.home, other.folders)
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "nt":  # Its `exec` would return to the shell at once.
        sys.exit(subprocess.call(_command(other, errand)))
    command = _command(other, errand._replace(litter=litter()))
    try:
        os.execv(command[0], command)
    finally:  # Only if that fails. The errand may hold a literal credential.
        os.unlink(command[-1])


async def call(
    project: "Project",
    function: Callable[..., Awaitable[T]],
    distribution: Distribution,
    *arguments: object,
) -> T:
    """Await `function(distribution, *arguments)`, on the Python that the distribution needs."""
    import asyncio

    if not (other := project.elsewhere(distribution)):
        return await function(distribution, *arguments)
    with tempfile.TemporaryDirectory(prefix="tackroom-") as scratch:
        answer = Path(scratch, "answer")
        errand = Errand(
            function, (other.distribution, *arguments), other.home, other.folders, answer
        )
        process = await asyncio.create_subprocess_exec(*_command(other, errand))
        try:
            await process.wait()
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
        if not answer.is_file():
            message = f"the process with the locked packages ended with {process.returncode}"
            raise TackroomError("BOOT_FAILED", message, "see what it printed above")
        result: T | TackroomError = pickle.loads(answer.read_bytes())
    if isinstance(result, TackroomError):
        raise result
    return result


@contextlib.contextmanager
def received(path: Path) -> Iterator[Errand]:
    """In the other process: take the errand, and keep `gc` from its folders meanwhile."""
    from ..sources.marks import using

    errand: Errand = pickle.loads(path.read_bytes())
    path.unlink()
    with contextlib.ExitStack() as stack:
        for each in errand.litter:
            stack.callback(_remove, each)
        for folder in errand.folders:
            stack.enter_context(using(errand.home, folder.name))
        yield errand


async def answer(errand: Errand, path: Path) -> None:
    try:
        result = await errand.function(*errand.arguments)
    except TackroomError as error:
        result = TackroomError(error.code, error.message, error.hint)
    path.write_bytes(pickle.dumps(result))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _call_named(function: str, *arguments: object) -> None:
    pkgutil.resolve_name(function)(*arguments)


def _command(other: "Elsewhere", errand: Errand) -> list[str]:
    """With `-I`, neither PYTHONPATH nor the user's site can stand in for a locked package."""
    with tempfile.NamedTemporaryFile(prefix="tackroom-errand-", delete=False) as file:
        pickle.dump(errand, file)  # Only its owner can read it.
    return [str(other.python), "-I", "-c", _ENTRY, file.name]
