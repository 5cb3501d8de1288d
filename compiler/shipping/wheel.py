"""A wheel that carries an archive, and installs a command that boots it; and tackroom's own."""

import base64
import csv
import hashlib
import io
import zipfile
import zlib
from collections.abc import Container, Mapping
from importlib import metadata

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from tackroom.runtime.errors import TackroomError

from ..model.lock import Lock
from ..model.packages import PYPI
from ..sources.packages.pins import own_requirements
from ..sources.packages.pypi import requirement_of
from ..sources.places import PACKAGE
from ..sources.unpack import FileTree
from ..version import VERSION
from .installed import Carried
from .sbom import requirements_of

ARCHIVE = "distribution.tar.zst"
_OWN_FOLDERS = ("bundles", "compiler", "distros", "runtime", "schemas")
_WHEEL = ["Wheel-Version: 1.0", "Generator: tackroom", "Root-Is-Purelib: true", "Tag: py3-none-any"]
_MODULE = '''"""Boots the {name} distribution."""

from pathlib import Path

from tackroom.compiler.cli import launch


def main() -> None:
    launch(Path(__file__).with_name("{archive}"), "{name}")
'''


def wheel_name(lock: Lock) -> str:
    project, version = _release(lock)
    return f"{project}-{version}-py3-none-any.whl"


def _release(lock: Lock) -> tuple[str, Version]:
    project = canonicalize_name(lock.name).replace("-", "_")
    if project == "tackroom":
        message = "a wheel named tackroom would replace tackroom itself"
        raise TackroomError("INVALID_VALUE", message, "change `name` in profile.yml")
    try:
        return project, Version(lock.version)
    except InvalidVersion:
        message = f"pip would refuse the version {lock.version}"
        raise TackroomError("INVALID_VALUE", message, "follow PEP 440, as in 1.2.0rc1") from None


def pack_wheel(lock: Lock, own: Mapping[str, bytes], programs: Mapping[str, Carried] = {}) -> bytes:
    """The wheel's bytes depend on nothing but the arguments.

    `own` are the archive and any signature, by name. `programs` are further files to carry.
    """
    name, (project, version) = lock.name, _release(lock)
    module, info = f"tackroom_dist_{project}", f"{project}-{version}.dist-info"
    requirements = [f"tackroom>={VERSION},<{Version(VERSION).major + 1}"]
    if lock.python:
        requirements += [str(requirement_of(package)) for package in lock.python.packages]
    else:
        requirements += sorted(set().union(*requirements_of(lock).values()))
    if not programs and any(each.registry == PYPI for each in lock.programs.values()):
        requirements += [text for text in own_requirements("ship") if text.startswith("uv")]
    texts = {
        f"{module}/__init__.py": [_MODULE.format(name=name, archive=ARCHIVE).rstrip()],
        f"{info}/METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            f"Summary: An agent distribution built by tackroom, locked at {lock.digest}",
            "Requires-Python: >=3.11",
            *(f"Requires-Dist: {requirement}" for requirement in requirements),
        ],
        f"{info}/entry_points.txt": ["[console_scripts]", f"{name} = {module}:main"],
    }
    files = {f"{module}/{path}": data for path, data in own.items()}
    carried = {f"{module}/programs/{path}": file for path, file in sorted(programs.items())}
    files |= {path: file.data for path, file in carried.items()}
    executables = {path for path, file in carried.items() if file.is_executable}
    return _zipped(files, texts, info, executables)


def own_wheel() -> tuple[str, bytes]:
    """The name and the bytes of a wheel of this very tackroom, made from its installed files."""
    info, installed = f"tackroom-{VERSION}.dist-info", metadata.distribution("tackroom")
    files = {"tackroom/__main__.py": (PACKAGE / "__main__.py").read_bytes()}
    for folder in _OWN_FOLDERS:
        for path in sorted((PACKAGE / folder).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[f"tackroom/{path.relative_to(PACKAGE).as_posix()}"] = path.read_bytes()
    extras = installed.metadata.get_all("Provides-Extra") or ()
    texts = {
        f"{info}/METADATA": [
            *("Metadata-Version: 2.1", "Name: tackroom", f"Version: {VERSION}"),
            f"Requires-Python: {installed.metadata['Requires-Python']}",
            *(f"Provides-Extra: {extra}" for extra in extras),
            *(f"Requires-Dist: {requirement}" for requirement in installed.requires or ()),
        ],
        f"{info}/licenses/LICENSE": (installed.read_text("licenses/LICENSE") or "").splitlines(),
        f"{info}/entry_points.txt": ["[console_scripts]", "tackroom = tackroom.compiler.cli:main"],
    }
    return f"tackroom-{VERSION}-py3-none-any.whl", _zipped(files, texts, info)


def _zipped(
    files: dict[str, bytes],
    texts: dict[str, list[str]],
    info: str,
    executables: Container[str] = (),
) -> bytes:
    texts = {**texts, f"{info}/WHEEL": _WHEEL}
    files = files | {path: "\n".join([*lines, ""]).encode() for path, lines in texts.items()}
    record = io.StringIO()
    rows = [(path, _hash(data), len(data)) for path, data in files.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    files[f"{info}/RECORD"] = record.getvalue().encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)  # Dated 1980, and stored as it is.
            mode = 0o100755 if path in executables else 0o100644
            entry.create_system, entry.external_attr = 3, mode << 16
            wheel.writestr(entry, data)
    return buffer.getvalue()


def archive_in(data: bytes, label: str) -> bytes:
    """The archive that a wheel carries, once every file matches the wheel's own record."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            limits = FileTree(label)
            for entry in wheel.infolist():
                limits.charge(entry.file_size)
            files = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}
        [record] = [files.pop(name) for name in list(files) if name.endswith(".dist-info/RECORD")]
        [archive] = [data for name, data in files.items() if name.endswith(f"/{ARCHIVE}")]
        hashes = {
            path: digest for path, digest, _ in csv.reader(record.decode().splitlines()) if digest
        }
    except (zipfile.BadZipFile, zlib.error, ValueError):
        message = f"{label} is not a wheel that tackroom built, or is damaged"
        raise TackroomError("INVALID_ARCHIVE", message, "make one with `tackroom build`") from None
    actual = {name: _hash(content) for name, content in files.items()}
    if changed := [name for name in {**hashes, **actual} if hashes.get(name) != actual.get(name)]:
        message = "\n".join([f"{label} differs from its record:", *changed])
        raise TackroomError("DIGEST_MISMATCH", message, "get a fresh copy, or build it again")
    return archive


def _hash(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
