"""One executable file with tackroom, a distribution and all of its locked packages."""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.lock import Lock
from ..sources.packages import pypi
from ..sources.packages.environments import Environments, not_installed, short_digest
from ..sources.packages.installer import InstallerError, run_installer
from .installed import Carried, installed_files
from .wheel import own_wheel, pack_wheel, wheel_name


def pack_pex(lock: Lock, own: Mapping[str, bytes], environments: Environments) -> bytes:
    """Its packages are those for this machine's platform and Python, with their hashes checked."""
    if not importlib.util.find_spec("pex"):
        hint = "install tackroom with its extra `ship`, or run `pip install pex uv`"
        raise TackroomError("MISSING_DEPENDENCY", "pex is not installed", hint)
    context = environments.context
    programs: dict[str, Carried] = {}
    for environment in lock.programs.values():
        folder = environments.program(environment)
        prefix = short_digest(environment.digest)
        programs |= {f"{prefix}/{name}": file for name, file in installed_files(folder).items()}
    context.listener.progress("Packing", "the locked Python packages")
    with tempfile.TemporaryDirectory(prefix="tackroom-pex-") as scratch:
        venv, wheels, output = (Path(scratch, name) for name in ("venv", "wheels", "out.pex"))
        wheels.mkdir()
        for name, data in (own_wheel(), (wheel_name(lock), pack_wheel(lock, own, programs))):
            (wheels / name).write_bytes(data)
        try:
            pypi.make_venv(lock.environments["python"].packages, venv, context)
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


def _drop_times(venv: Path) -> None:
    """uv notes when a wheel from a folder was changed, and the file's record has that note."""
    for note in venv.glob("[Ll]ib/**/*.dist-info/uv_cache.json"):
        note.unlink()
        record = note.with_name("RECORD")
        lines = record.read_bytes().splitlines(keepends=True)
        record.write_bytes(b"".join(line for line in lines if b"/uv_cache.json," not in line))
