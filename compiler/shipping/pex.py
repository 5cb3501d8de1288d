"""One executable file with tackroom, a distribution and all of its locked packages."""

import importlib.util
import os
import stat
import sys
import tempfile
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.lock import Lock
from ..sources.packages import pypi
from ..sources.packages.environments import Environments, not_installed, short_digest
from ..sources.packages.installer import InstallerError, run_installer
from .wheel import Carried, own_wheel, pack_wheel, wheel_name

# What an installer adds of its own, with this machine's paths or times in it.
_TRACES = ("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


def pack_pex(lock: Lock, archive: bytes, environments: Environments) -> bytes:
    """Its packages are those for this machine's platform and Python, with their hashes checked."""
    if not lock.python:
        hint = "write `python: {lock: true}` in profile.yml, and run `tackroom lock`"
        raise TackroomError("NO_LOCK", "a pex needs the Python packages to be locked", hint)
    if not importlib.util.find_spec("pex"):
        hint = "install tackroom with its extra `ship`, or run `pip install pex uv`"
        raise TackroomError("MISSING_DEPENDENCY", "pex is not installed", hint)
    context = environments.context
    programs: dict[str, Carried] = {}
    for environment in lock.programs.values():
        folder = environments.program(environment)
        prefix = short_digest(environment.digest)
        programs |= {f"{prefix}/{name}": file for name, file in _program_files(folder).items()}
    context.listener.progress("Packing", "the locked Python packages")
    with tempfile.TemporaryDirectory(prefix="tackroom-pex-") as scratch:
        venv, wheels, output = (Path(scratch, name) for name in ("venv", "wheels", "out.pex"))
        wheels.mkdir()
        for name, data in (own_wheel(), (wheel_name(lock), pack_wheel(lock, archive, programs))):
            (wheels / name).write_bytes(data)
        try:
            pypi.make_venv(lock.python.packages, venv, context)
            pypi.add_wheels(["tackroom", lock.name], wheels, venv, context)
        except InstallerError as error:
            raise not_installed("the locked Python packages", error) from None
        _drop_times(venv)
        command = [sys.executable, "-P", "-m", "pex", lock.name, "--venv-repository", str(venv)]
        command += ["--script", lock.name, "--venv", "--sh-boot", "--output-file", str(output)]
        variables = {name: value for name, value in os.environ.items() if name[:4] != "PEX_"}
        variables |= {"PEX_ROOT": f"{scratch}/cache", "PEX_IGNORE_RCFILES": "1"}
        try:
            run_installer(command, Path(scratch), variables)
        except InstallerError as error:
            raise TackroomError("BUILD_FAILED", f"pex failed:\n{error.message}") from None
        return output.read_bytes()


def _program_files(folder: Path) -> dict[str, Carried]:
    files = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        is_trace = path.parent.name.endswith(".dist-info") and path.name in _TRACES
        is_made_here = parts[0].startswith(".") or "__pycache__" in parts
        if path.is_file() and not (path.is_symlink() or is_trace or is_made_here):
            data = _without_this_machine(parts, path.read_bytes())
            files["/".join(parts)] = Carried(data, bool(path.stat().st_mode & stat.S_IXUSR))
    return files


def _without_this_machine(parts: tuple[str, ...], data: bytes) -> bytes:
    """A script names this Python. A record is needed only to say which scripts a package has."""
    if parts[0] == "bin":
        return pypi.PYTHON_SHEBANG.sub(b"#!python", data)
    if parts[0].endswith(".dist-info") and parts[1:] == ("RECORD",):
        paths = sorted(line.partition(b",")[0] for line in data.splitlines())
        return b"".join(path + b",,\n" for path in paths if path.startswith(b"bin/"))
    return data


def _drop_times(venv: Path) -> None:
    """uv notes when a wheel from a folder was changed, and the file's record has that note."""
    for note in venv.glob("[Ll]ib/**/*.dist-info/uv_cache.json"):
        note.unlink()
        record = note.with_name("RECORD")
        lines = record.read_bytes().splitlines(keepends=True)
        record.write_bytes(b"".join(line for line in lines if b"/uv_cache.json," not in line))
