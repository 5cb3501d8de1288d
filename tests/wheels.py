"""A folder of wheels, which stands in for a package index."""

import base64
import hashlib
import os
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

INSTALLERS_NOTES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json")


def write_wheel(folder, name, version, files, tag="py3-none-any"):
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    [info] = {path.partition("/")[0] for path in files if path.endswith(".dist-info/METADATA")}
    record = [f"{path},sha256={digest_of(data)},{len(data)}\n" for path, data in files.items()]
    files = files | {f"{info}/RECORD": "".join([*record, f"{info}/RECORD,,\n"]).encode()}
    path = folder / f"{stem}-{tag}.whl"
    path.unlink(missing_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            wheel.writestr(entry, data)
    return path


def digest_of(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def publish(folder, name, version, source="", requires=(), command=None, files=None):
    """A package of one module, which has its `VERSION`. `command` runs the module's `main`."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    head = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    texts = {
        f"{module}.py": f"VERSION = {version!r}\n{source}",
        f"{info}/METADATA": "\n".join([*head, *(f"Requires-Dist: {each}" for each in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    texts |= files or {}
    if command:
        texts[f"{info}/entry_points.txt"] = f"[console_scripts]\n{command} = {module}:main\n"
    return write_wheel(folder, name, version, {path: t.encode() for path, t in texts.items()})


def mirror_requirements(folder, name="tackroom", seen=None):
    """Pack again all that an installed package requires. Other platforms' packages are empty."""
    seen = set() if seen is None else seen
    for requirement in map(Requirement, metadata.requires(name) or ()):
        needed = canonicalize_name(requirement.name)
        if needed in seen or "extra" in str(requirement.marker):
            continue
        seen.add(needed)
        try:
            pack_installed(folder, metadata.distribution(needed))
        except metadata.PackageNotFoundError:
            publish(folder, needed, "999")
        else:
            mirror_requirements(folder, needed, seen)


def pack_installed(folder, package):
    files = {
        file.as_posix(): file.read_binary()
        for file in package.files
        if file.parts[0] != ".." and file.suffix != ".pyc" and file.name not in INSTALLERS_NOTES
    }
    lines = package.read_text("WHEEL").splitlines()
    tag = [line.removeprefix("Tag: ") for line in lines if line.startswith("Tag: ")][-1]
    write_wheel(folder, package.name, package.version, files, tag)


def settings_for(folder, cache):
    """The variables with which pip, and so tackroom, would install only from that folder."""
    only_there = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
    return only_there | {
        "PIP_CONFIG_FILE": os.devnull,
        "UV_NO_CONFIG": "1",
        "UV_CACHE_DIR": str(cache),
    }
