"""The image that ours builds on: its layers, and the Python that is in them."""

import json
import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from tackroom.runtime.errors import TackroomError

from ..model.references import Reference
from ..reading.text import nearby
from ..sources.oci.manifests import Blob
from ..sources.oci.registry import Registry
from ..sources.options import Options
from ..sources.packages.pypi import Target
from ..sources.unpack import decompressed
from .layout import Layout

DEFAULT_PLATFORM = "linux/amd64"
LAYER = "application/vnd.oci.image.layer.v1.tar"
_MACHINES = {"linux/amd64": "x86_64", "linux/arm64": "aarch64"}
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_GLIBC = re.compile(r"(/usr)?/lib(64)?/([^/]+/)?libc(\.so\.6|-2\.\d+\.so)")
_MANYLINUX = (17, 28, *range(31, 41))  # The minor versions of glibc that uv knows.
_MOST_BYTES = 2**31
_OLDEST_MINOR = 11


class Base(NamedTuple):
    """`name` is its place in a registry, if it has one. `python` is a path in the image."""

    name: str | None
    digest: str
    config: dict[str, Any]
    layers: Sequence[Blob]
    platform: str
    python: str
    target: Target
    has_node: bool


def load_base(text: str, platform: str | None, options: Options) -> Base:
    """`text` is an image's reference, or the path of an OCI layout or of its tar."""
    if text.startswith(("/", ".")) or os.path.isfile(text) or Path(text, "oci-layout").is_file():
        path, label = Path(text), nearby(Path(text))
        if path.is_dir():
            return _read(Layout.of_folder(path, label), label, platform)
        return _read(Layout.of_tar(path.read_bytes(), label), label, platform)
    reference = Reference.of_image(text)
    with Registry(reference, options) as registry:
        options.listener.progress("Fetching", str(reference))
        if not reference.digest:
            digest = registry.manifest().digest
            message = f"the base {text} is a tag, which may move"
            hint = f"pin it with --base {text}@{digest}"
            if options.strict:
                raise TackroomError("UNPINNED_BASE", message, hint)
            options.listener.note(f"{message}: {hint}")
            registry.reference = reference._replace(digest=digest)
        base = _read(registry, text, platform)
        registry.keep()
    return base._replace(name=f"{reference.host}/{reference.repository}")


def _read(source: Registry | Layout, label: str, platform: str | None) -> Base:
    manifest = source.manifest()
    if not manifest.config:
        offered = {each.platform: each for each in reversed(manifest.manifests)}
        if not (chosen := offered.get(platform or DEFAULT_PLATFORM)):
            others = " or ".join(sorted(offered.keys() & _MACHINES))
            hint = f"give --platform {others}" if others else "name one image for Linux"
            raise _unfit(label, f"has no image for {platform or DEFAULT_PLATFORM}", hint)
        manifest = source.manifest(chosen.digest)
    if not manifest.config or not manifest.is_image:
        raise _unfit(label, "is not an image")
    try:
        config = json.loads(source.blob(manifest.config, 2**22))
        own = f"{config['os']}/{config['architecture']}"
        variables = dict(
            each.split("=", 1) for each in (config.get("config") or {}).get("Env") or ()
        )
        is_sound = len(config["rootfs"]["diff_ids"]) == len(manifest.layers)
    except (ValueError, KeyError, TypeError, AttributeError):
        is_sound = False
    if not is_sound:
        raise _unfit(label, "has a config that cannot be read")
    if own != (platform or own) or own not in _MACHINES:
        raise _unfit(label, f"is for {own}", f"name one for {platform or ' or '.join(_MACHINES)}")
    layers = [_as_oci(source.blob(each, _MOST_BYTES)) for each in manifest.layers]
    files, folders = _files_of(layers, label), variables.get("PATH", _USUAL_PATH).split(":")
    python, minor = _find_python(files, folders, label)
    has_node = any(posixpath.join(folder, "node") in files for folder in folders)
    target = Target(f"3.{minor}", f"{_MACHINES[own]}-{_system(files)}")
    return Base(None, manifest.digest, config, layers, own, python, target, has_node)


def _as_oci(data: bytes) -> Blob:
    """Docker's types of layer have other names for the same bytes."""
    compression = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}.get(data[:2], "")
    return Blob(LAYER + compression, data)


def _files_of(layers: Sequence[Blob], label: str) -> dict[str, int]:
    """The paths that are left once each layer has applied, as `_files_in` gives them."""
    files: dict[str, int] = {}
    for layer in layers:
        added = _files_in(layer, label)
        whiteouts = [name for name in added if "/.wh." in name]
        gone = [name.removesuffix("/.wh..wh..opq").replace("/.wh.", "/") for name in whiteouts]
        below = tuple(f"{name}/" for name in gone)
        files = {name: n for name, n in files.items() if not f"{name}/".startswith(below)} | added
    return files


def _files_in(layer: Blob, label: str) -> dict[str, int]:
    """Each path with 0, but glibc's with its minor version. Nothing is unpacked."""
    files: dict[str, int] = {}
    try:
        with tarfile.open(fileobj=decompressed(layer.data), mode="r|") as archive:
            for member in archive:
                name = posixpath.normpath(f"/{member.name.lstrip('/')}")
                files[name] = 0
                if (
                    member.isfile()
                    and _GLIBC.fullmatch(name)
                    and (file := archive.extractfile(member))
                ):
                    symbols = re.findall(rb"GLIBC_2\.(\d+)", file.read())
                    files[name] = max(map(int, symbols), default=0)
    except (tarfile.TarError, zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
        # `umoci insert` leaves out the padding after the last file, and runtimes accept that.
        if not (files and isinstance(error, tarfile.ReadError)):
            raise _unfit(label, "has a layer that is no tar archive") from None
    return files


def _system(files: Mapping[str, int]) -> str:
    """The newest kind of wheel that the base's C library can load, as uv names it."""
    glibc = max(files.values(), default=0)
    if not glibc and any("/ld-musl-" in name for name in files):
        return "unknown-linux-musl"
    return f"manylinux_2_{max(minor for minor in _MANYLINUX if minor <= max(glibc, _MANYLINUX[0]))}"


def _find_python(files: Iterable[str], folders: Sequence[str], label: str) -> tuple[str, int]:
    """The newest in the first folder of the image's PATH that has one."""
    found = [match for name in files if (match := re.fullmatch(r"(.*)/python3\.(\d+)", name))]
    for folder in folders:
        minors = [int(match[2]) for match in found if match[1] == folder.rstrip("/")]
        if (minor := max(minors, default=0)) >= _OLDEST_MINOR:
            return posixpath.join(folder, f"python3.{minor}"), minor
    raise _unfit(label, f"has no python3.{_OLDEST_MINOR} or newer on its PATH")


def _unfit(label: str, what: str, hint: str = "name one such as python:3.13-slim") -> TackroomError:
    return TackroomError("UNFIT_BASE", f"the base {label} {what}", hint)
