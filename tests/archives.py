"""Takes archives apart, and puts them together as someone other than tackroom might."""

import hashlib
import io
import json
import tarfile

import zstandard

from tackroom.runtime import Manifest


def members(path):
    with tarfile.open(fileobj=io.BytesIO(zstandard.decompress(path.read_bytes()))) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def repack(path, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    path.write_bytes(zstandard.compress(buffer.getvalue()))


def repack_with_sums(path, files):
    """Also mend SHA256SUMS, so that only the lock can show a change."""
    summed = {name: data for name, data in sorted(files.items()) if name != "SHA256SUMS"}
    sums = "".join(f"{hashlib.sha256(d).hexdigest()}  {name}\n" for name, d in summed.items())
    repack(path, {**summed, "SHA256SUMS": sums.encode()})


def resealed(lock, change):
    """A lock's bytes after `change` has altered its JSON, with a digest to match."""
    document = json.loads(lock)
    del document["digest"]
    change(document)
    return json.dumps(Manifest.seal(document).document).encode()
