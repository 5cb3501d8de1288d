"""A wheel that carries an archive, and installs a command that boots it."""

import base64
import csv
import hashlib
import io
import zipfile
import zlib

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from tackroom.runtime.errors import TackroomError

from ..model.lock import Lock
from ..sources.unpack import FileTree
from ..version import VERSION
from .sbom import requirements_of

_ARCHIVE = "distribution.tar.zst"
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


def pack_wheel(lock: Lock, archive: bytes) -> bytes:
    """The wheel's bytes depend on nothing but the arguments."""
    name, (project, version) = lock.name, _release(lock)
    module, info = f"tackroom_dist_{project}", f"{project}-{version}.dist-info"
    requirements = [f"tackroom>={VERSION},<{Version(VERSION).major + 1}"]
    requirements += sorted(set().union(*requirements_of(lock).values()))
    texts = {
        f"{module}/__init__.py": [_MODULE.format(name=name, archive=_ARCHIVE).rstrip()],
        f"{info}/METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            f"Summary: An agent distribution built by tackroom, locked at {lock.digest}",
            "Requires-Python: >=3.11",
            *(f"Requires-Dist: {requirement}" for requirement in requirements),
        ],
        f"{info}/WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: tackroom",
            "Root-Is-Purelib: true",
            "Tag: py3-none-any",
        ],
        f"{info}/entry_points.txt": ["[console_scripts]", f"{name} = {module}:main"],
    }
    files = {f"{module}/{_ARCHIVE}": archive}
    files |= {path: "\n".join([*lines, ""]).encode() for path, lines in texts.items()}
    record = [f"{path},{_hash(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)  # Dated 1980, and stored as it is.
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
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
        [archive] = [data for name, data in files.items() if name.endswith(f"/{_ARCHIVE}")]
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
