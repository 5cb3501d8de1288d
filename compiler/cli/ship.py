"""`build` and `verify`."""

import os
import sys
from pathlib import Path

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import normalise
from tackroom.runtime.values import sha256, short

from ..compile import compile_at
from ..locking.locked import is_archive
from ..reading.text import nearby
from ..reports.text import count, paint
from ..shipping.archive import pack, read_archive
from ..shipping.wheel import pack_wheel
from ..sources.files import write_atomically
from ..sources.inputs import Options
from ..sources.places import ARCHIVE_SUFFIX, default_home, dsh_only, is_dsh_profile
from .lock import current_snapshot
from .options import Chosen, chooses, example
from .output import show, show_json, tell


@click.command(epilog=example("tackroom build", "tackroom build --format wheel"))
@chooses(formats=("text", "json"))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["archive", "wheel"]),
    default="archive",
    show_default=True,
)
@click.option(
    "-o", "--output", type=click.Path(), help="A file or a folder.  [default: dist/ in the profile]"
)
@click.option("--with-home", is_flag=True, help="Ship a lock that holds your home's patch.")
def build(chosen: Chosen, kind: str, output: str | None, with_home: bool) -> None:
    """Pack the lock and all that it needs, the same bytes every time."""
    root = chosen.folder()
    if kind == "wheel" and is_dsh_profile(root):
        raise dsh_only("make a wheel of")
    snapshot = current_snapshot(chosen)
    manifest = snapshot.manifest
    if not with_home and any(layer["name"] == "home" for layer in manifest.document["layers"]):
        hint = "run `tackroom lock --no-home` first, or ship it on purpose with --with-home"
        raise TackroomError("HOME_IN_LOCK", "the lock holds a home patch, which is personal", hint)
    data = pack(snapshot._replace(sources={n: normalise(d) for n, d in snapshot.sources.items()}))
    name = f"{manifest.name}-{manifest.document['version']}{ARCHIVE_SUFFIX}"
    if kind == "wheel":
        name, data = pack_wheel(manifest, data)
    is_folder = not output or output.endswith(("/", os.sep)) or Path(output).is_dir()
    path = Path(output or root / "dist", name if is_folder else "")
    if path.is_file() and path.stat().st_size and not is_archive(path):
        raise TackroomError(
            "ALREADY_EXISTS", f"{nearby(path)} is not an earlier build", "choose another -o"
        )
    write_atomically(path, data)
    if chosen.form == "json":
        show_json({"path": str(path), "sha256": sha256(data)[7:], "digest": manifest.digest})
    else:
        tell("Built", f"{manifest.name} at {short(manifest.digest)} ({len(data) / 1024:,.0f} KiB)")
        show([paint(nearby(path))])


@click.command(epilog=example("tackroom verify dist/acme-agent-1.0.0.tar.zst"))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(file: Path, as_json: bool) -> None:
    """Name each file of an archive or wheel that differs from its lock."""
    try:
        snapshot = read_archive(file)
        manifest = snapshot.manifest
        if "dsh" not in manifest.document:
            compile_at(file, Options(default_home()))  # Its sources must give its lock.
    except TackroomError as error:
        if not as_json:
            raise
        show_json({"ok": False, "code": error.code, "problems": error.message.split("\n")})
        sys.exit(1)
    files = sum(len(content.files) for content in snapshot.contents.values()) + len(
        snapshot.sources
    )
    if as_json:
        show_json({"ok": True, "name": manifest.name, "digest": manifest.digest, "files": files})
    else:
        tell(
            "Verified", f"{manifest.name}: {count(files, 'file')} match the lock {manifest.digest}"
        )
