"""Finds the archive that a wheel, a pex or an image carries."""

import io
import zipfile
import zlib

from tackroom.runtime.errors import TackroomError

from ..sources.unpack import read_tar
from .layout import Layout, is_layout
from .wheel import ARCHIVE


def is_pex(start: bytes) -> bool:
    return start.startswith(b"#!") and b"PEX_ROOT" in start[:4096]


def carried_by(data: bytes, label: str) -> bytes:
    """What `read_archive` takes: a pex's or an image's archive, and any other file as it is."""
    try:
        if is_layout(data):
            from .image import ARCHIVE_PATH

            last = Layout.of_tar(data, label).parcel().blobs[-1]
            return read_tar(last.data, label)[ARCHIVE_PATH]
        if is_pex(data):
            with zipfile.ZipFile(io.BytesIO(data)) as pex:
                [name] = [name for name in pex.namelist() if name.endswith(f"/{ARCHIVE}")]
                return pex.read(name)
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError):
        message = f"{label} was not built by tackroom, or is damaged"
        raise TackroomError("INVALID_ARCHIVE", message, "make one with `tackroom build`") from None
    return data
