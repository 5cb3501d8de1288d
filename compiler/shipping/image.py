"""An OCI image, made with no daemon: a base, and layers in the order of how seldom they change."""

import gzip
import io
import platform
import posixpath
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import canonical, sha256

from ..model.lock import Lock
from ..model.packages import NPM, Environment
from ..sources.oci import manifests
from ..sources.oci.manifests import Blob, Parcel
from ..sources.packages import pypi
from ..sources.packages.environments import Environments, not_installed, short_digest
from ..sources.packages.installer import InstallerError
from .base_image import LAYER, Base
from .installed import installed_files
from .wheel import ARCHIVE, own_wheel

_ROOT, _VOLUME, _USER = "opt/tackroom", "data", 65532
ARCHIVE_PATH = f"{_ROOT}/{ARCHIVE}"
_VARIABLES = {"HOME": "/data", "TACKROOM_HOME": "/data/.tackroom", "TMPDIR": "/data/tmp"}
_START = '''"""Boots the {name} distribution."""

import contextlib
import os
from pathlib import Path

from tackroom.compiler.cli import launch

# A fresh volume is empty. Without one, tackroom says what it cannot write.
with contextlib.suppress(OSError):
    os.makedirs("/data/tmp", exist_ok=True)
    if os.getcwd() == "/data":
        os.makedirs("workspace", exist_ok=True)
        os.chdir("workspace")
launch(Path(__file__).with_name("{archive}"), "{name}")
'''


class _File(NamedTuple):
    data: bytes = b""
    is_program: bool = False
    link: str = ""


class _Layer(NamedTuple):
    purpose: str
    blob: Blob
    diff_id: str


def pack_image(
    lock: Lock, carried: Mapping[str, bytes], base: Base, environments: Environments
) -> Parcel:
    """`carried` are the archive and any signature, by name. Nothing of the base is run."""
    site = f"{_ROOT}/venv/lib/python{base.target.python}/site-packages"
    environments.context.listener.progress("Packing", "the locked Python packages")
    packages = _installed(lock.environments["python"], site, base, environments)
    programs: dict[str, _File] = {}
    for environment in lock.programs.values():
        folder = f"{_ROOT}/programs/{short_digest(environment.digest)}"
        programs |= _installed(environment, folder, base, environments)
    with zipfile.ZipFile(io.BytesIO(own_wheel()[1])) as wheel:
        own = {f"{site}/{name}": _File(wheel.read(name)) for name in wheel.namelist()}
    start = _START.format(name=lock.name, archive=ARCHIVE).encode()
    distribution = {f"{_ROOT}/{name}": _File(data) for name, data in carried.items()}
    layers = [
        _layer("the locked Python packages", packages | _venv(base)),
        *([_layer("the locked programs", programs)] if programs else []),
        _layer("tackroom", own),
        _layer("the distribution", distribution | {f"{_ROOT}/start.py": _File(start)}, _VOLUME),
    ]
    labels = {
        manifests.TITLE: lock.name,
        manifests.VERSION: lock.version,
        manifests.LOCK_DIGEST: lock.digest,
        "org.opencontainers.image.base.digest": base.digest,
    }
    config = Blob(manifests.CONFIG, canonical(_config(base, layers, labels)))
    del labels[manifests.TITLE]  # To `oras pull`, a title is a file's name.
    return Parcel.of(config, [*base.layers, *(layer.blob for layer in layers)], labels)


def _venv(base: Base) -> dict[str, _File]:
    """It keeps the base's own packages out, in every Python process that tackroom starts."""
    settings = f"home = {posixpath.dirname(base.python)}\ninclude-system-site-packages = false\n"
    return {
        f"{_ROOT}/venv/pyvenv.cfg": _File(settings.encode()),
        f"{_ROOT}/venv/bin/python": _File(link=base.python),
    }


def _installed(
    environment: Environment, folder: str, base: Base, environments: Environments
) -> dict[str, _File]:
    """The files of some packages, as they are for the base's Python and platform."""
    with tempfile.TemporaryDirectory(prefix="tackroom-image-") as scratch:
        if environment.registry == NPM:
            _check_npm(environment, base)
            source = environments.program(environment)
        else:
            source = Path(scratch, "packages")
            try:
                pypi.install(environment.packages, source, environments.context, base.target)
            except InstallerError as error:
                what = f"the packages for Python {base.target.python} on {base.platform}"
                failure = not_installed(what, error)
                if "no wheels with a matching" in error.message:
                    hint = (
                        "choose a base that it has a wheel for, or lock with an index that has one"
                    )
                    raise TackroomError("UNFIT_BASE", failure.message, hint) from None
                raise failure from None
        return {
            f"{folder}/{name}": _File(file.data, file.is_executable)
            for name, file in installed_files(source).items()
        }


def _check_npm(environment: Environment, base: Base) -> None:
    name = environment.requirements[0]
    if not base.has_node:
        message = f"the base has no node on its PATH, which {name} needs"
        raise TackroomError("UNFIT_BASE", message, "name a base with both Python and Node")
    if sys.platform != "linux" or not base.target.platform.startswith(platform.machine()):
        message = f"npm installs {name} for this machine, and the base is for {base.platform}"
        raise TackroomError("UNFIT_BASE", message, f"build the image on {base.platform}")


def _layer(purpose: str, files: Mapping[str, _File], volume: str = "") -> _Layer:
    """No time goes in. All is root's and read-only to the user, but for the `volume`."""
    folders = {folder.as_posix() for name in files for folder in Path(name).parents[:-1]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name in sorted({*files, *folders, volume} - {""}):
            entry, file = tarfile.TarInfo(name), files.get(name)
            entry.mode = 0o644 if file and not file.is_program else 0o755
            if not file:
                entry.type = tarfile.DIRTYPE
            elif file.link:
                entry.type, entry.linkname = tarfile.SYMTYPE, file.link
            else:
                entry.size = len(file.data)
            if name == volume:  # OpenShift runs as any user, in root's group.
                entry.uid, entry.mode = _USER, 0o775
            archive.addfile(entry, io.BytesIO(file.data) if file else None)
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", 6, packed, mtime=0) as stream:
        stream.write(buffer.getvalue())
    return _Layer(purpose, Blob(f"{LAYER}+gzip", packed.getvalue()), sha256(buffer.getvalue()))


def _config(base: Base, layers: Sequence[_Layer], labels: Mapping[str, str]) -> dict[str, Any]:
    """Of how the base runs, only its variables and labels stay."""
    inherited = base.config.get("config") or {}
    variables = dict(each.split("=", 1) for each in inherited.get("Env") or ()) | _VARIABLES
    kept = ("architecture", "os", "variant", "created")
    history = base.config.get("history") or [{} for _ in base.layers]
    diff_ids = [*base.config["rootfs"]["diff_ids"], *(layer.diff_id for layer in layers)]
    return {key: base.config[key] for key in kept if key in base.config} | {
        "config": {
            "User": f"{_USER}:{_USER}",
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Entrypoint": [f"/{_ROOT}/venv/bin/python", "-I", f"/{_ROOT}/start.py"],
            "WorkingDir": f"/{_VOLUME}",
            "Volumes": {f"/{_VOLUME}": {}},
            "Labels": {**(inherited.get("Labels") or {}), **labels},
        },
        "rootfs": {"type": "layers", "diff_ids": diff_ids},
        "history": [*history, *({"created_by": f"tackroom: {each.purpose}"} for each in layers)],
    }
