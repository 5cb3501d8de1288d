"""`build` and `verify`."""

import shlex
import sys
from pathlib import Path
from typing import Literal

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import short

from ..project import Project
from ..reading.text import nearby
from ..reports.text import count, paint
from ..sources.options import Options
from ..sources.places import default_home
from . import many
from .options import Chosen, chooses, example
from .output import note, show, show_json, tell


@click.command(
    epilog=example(
        "tackroom build", "tackroom build --format wheel", "tackroom build --from git:v1"
    )
)
@chooses(formats=("text", "json"), many=many.build)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["archive", "wheel", "pex"]),
    default="archive",
    show_default=True,
)
@click.option(
    "-o", "--output", type=click.Path(), help="A file or a folder.  [default: dist/ in the profile]"
)
@click.option("--with-home", is_flag=True, help="Ship a lock that holds your home's patch.")
@click.option(
    "--from", "target", metavar="TARGET", help="Ship an earlier state, such as git:REV or a pin."
)
def build(
    chosen: Chosen,
    kind: Literal["archive", "wheel", "pex"],
    output: str | None,
    with_home: bool,
    target: str | None,
) -> None:
    """Pack the lock and all that it needs, the same bytes every time."""
    project = chosen.project.at(target) if target else chosen.project
    built = project.build(kind, output, with_home=with_home)
    lock = built.lock
    if chosen.form == "json":
        fields = {"path": str(built.path), "sha256": built.sha256, "digest": lock.digest}
        show_json(fields | ({"tackroom": str(built.own_wheel)} if built.own_wheel else {}))
    else:
        tell("Built", f"{lock.name} at {short(lock.digest)} ({built.size / 1024:,.0f} KiB)")
        show([paint(nearby(built.path))])
        if built.own_wheel:
            wheels = shlex.join(map(nearby, (built.own_wheel, built.path)))
            note(f"install it with `pip install {wheels}`")


@click.command(epilog=example("tackroom verify dist/acme-agent-1.0.0.tar.zst"))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(file: Path, as_json: bool) -> None:
    """Name each file of an archive or wheel that differs from its lock."""
    try:
        snapshot = Project(file, Options(default_home())).verify()
    except TackroomError as error:
        if not as_json:
            raise
        show_json({"ok": False, "code": error.code, "problems": error.message.split("\n")})
        sys.exit(1)
    lock, contents = snapshot.lock, snapshot.contents.values()
    files = len(snapshot.sources) + sum(len(content.files) for content in contents)
    if as_json:
        show_json({"ok": True, "name": lock.name, "digest": lock.digest, "files": files})
    else:
        tell("Verified", f"{lock.name}: {count(files, 'file')} match the lock {lock.digest}")
