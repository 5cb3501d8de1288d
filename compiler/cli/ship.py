"""`build`, `sign`, `verify`, `push` and `pull`."""

import shlex
import sys
from pathlib import Path
from typing import Literal

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import short

from ..project import pull_file, push_file, sign_file, verify_file
from ..reading.text import nearby
from ..reports.text import count, paint
from ..sources.options import Options, Packing
from ..sources.places import default_home
from . import many
from .options import FORCE_PUSH, PLAIN_HTTP, SIGN, Chosen, chooses, example
from .output import Printer, note, show, show_json, show_pushed, tell

_PATH = click.Path(path_type=Path)
_FILE = click.argument("file", type=_PATH)
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command(
    epilog=example(
        "tackroom build --sign ~/.ssh/id_ed25519",
        "tackroom build --format wheel",
        "tackroom build --format image --base python:3.13-slim",
        "tackroom build --from git:v1",
    )
)
@chooses(formats=("text", "json"), many=many.build)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["archive", "wheel", "pex", "image"]),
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
@SIGN
@click.option("--base", metavar="REF", help="For an image: one with Python, or an OCI layout.")
@click.option(
    "--platform",
    type=click.Choice(["linux/amd64", "linux/arm64"]),
    help="Which image of a base that has several.  [default: linux/amd64]",
)
def build(
    chosen: Chosen,
    kind: Literal["archive", "wheel", "pex", "image"],
    output: str | None,
    with_home: bool,
    target: str | None,
    key: Path | None,
    base: str | None,
    platform: str | None,
) -> None:
    """Pack the lock and all that it needs, the same bytes every time."""
    project = chosen.project.at(target) if target else chosen.project
    built = project.build(kind, output, with_home=with_home, packing=Packing(key, base, platform))
    lock = built.lock
    if chosen.form == "json":
        fields = {"path": str(built.path), "sha256": built.sha256, "digest": lock.digest}
        more = {
            "tackroom": built.own_wheel,
            "provenance": built.provenance,
            "signature": built.signature,
            "image": built.image,
        }
        show_json(fields | {name: str(value) for name, value in more.items() if value})
        return
    verb = "Built and signed" if built.signature else "Built"
    tell(verb, f"{lock.name} at {short(lock.digest)} ({built.size / 1024:,.0f} KiB)")
    show([paint(nearby(built.path))])
    if built.own_wheel:
        wheels = shlex.join(map(nearby, (built.own_wheel, built.path)))
        note(f"install it with `pip install {wheels}`")
    if built.image:
        note(f"the image is {built.image}, and `tackroom push` publishes it")


@click.command(epilog=example("tackroom sign dist/acme-1.0.0.tar.zst --key ~/.ssh/id_ed25519"))
@_FILE
@click.option(
    "--key",
    type=_PATH,
    required=True,
    help="A private SSH key, or the .pub file of one in your agent.",
)
def sign(file: Path, key: Path) -> None:
    """Write FILE.sig, an SSH signature in the namespace `tackroom`."""
    signature = sign_file(file, key)
    tell("Signed", nearby(file))
    show([paint(nearby(signature))])


@click.command(epilog=example("tackroom verify dist/acme-1.0.0.tar.zst --signers allowed_signers"))
@_FILE
@click.option("--signers", type=_PATH, help="Require a signature by a key in this file.")
@click.option("--revoked", type=_PATH, help="Public keys, or a KRL, that no longer count.")
@_JSON
def verify(file: Path, signers: Path | None, revoked: Path | None, as_json: bool) -> None:
    """Check a build's files against its lock, and name its signer."""
    if revoked and not signers:
        raise click.UsageError("--revoked needs --signers")
    try:
        snapshot, signer, is_signed = verify_file(file, Options(default_home()), signers, revoked)
    except TackroomError as error:
        if not as_json:
            raise
        show_json({"ok": False, "code": error.code, "problems": error.message.split("\n")})
        sys.exit(1)
    found: dict[str, object] = {"ok": True}
    if snapshot:
        lock, contents = snapshot.lock, snapshot.contents.values()
        files = len(snapshot.sources) + sum(len(content.files) for content in contents)
        found |= {"name": lock.name, "digest": lock.digest, "files": files}
    if as_json:
        show_json(found | ({"signer": signer.principal, "key": signer.key} if signer else {}))
        return
    if snapshot:
        tell("Verified", f"{lock.name}: {count(files, 'file')} match the lock {lock.digest}")
    else:
        note(f"{nearby(file)} is no build, so only its signature was checked")
    if signer:
        tell("Signed", f"by {signer.principal}, with the key {signer.key}")
    elif is_signed:
        note("its signature was not checked: give --signers")


@click.command(epilog=example("tackroom push dist/acme-1.0.0.tar.zst oci://ghcr.io/acme/agent"))
@_FILE
@click.argument("reference", metavar="oci://HOST/REPO[:TAG]")
@FORCE_PUSH
@PLAIN_HTTP
@_JSON
def push(file: Path, reference: str, force: bool, plain_http: bool, as_json: bool) -> None:
    """Publish an archive with its signature, or an image.

    The tag is by default its version.
    """
    options = Options(default_home(), listener=Printer(), plain_http=plain_http)
    show_pushed(push_file(file, reference, options, force=force), as_json)


@click.command(epilog=example("tackroom pull oci://ghcr.io/acme/agent:1.0.0"))
@click.argument("reference", metavar="oci://HOST/REPO:TAG")
@click.option("-o", "--output", type=click.Path(), help="A file or a folder.  [default: .]")
@click.option("--policy", "policies", type=_PATH, multiple=True, help="Enforce its `signers` too.")
@PLAIN_HTTP
@_JSON
def pull(
    reference: str, output: str | None, policies: tuple[Path, ...], plain_http: bool, as_json: bool
) -> None:
    """Download an archive, with its signature and provenance."""
    options = Options(default_home(), policies=policies, listener=Printer(), plain_http=plain_http)
    path, pinned, is_signed = pull_file(reference, output, options)
    if as_json:
        where = {"reference": str(pinned), "digest": pinned.digest}
        show_json({"path": str(path), **where, "has_signature": is_signed})
    else:
        tell("Pulled", str(pinned))
        show([paint(nearby(path))])
