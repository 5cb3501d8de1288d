"""The files of a new profile, and of a new bundle."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import suggest
from ..model.source_kinds import Named, Wanted
from ..reading.text import nearby
from ..reports.text import spell
from ..sources.places import DISTROS, SHIPPED, is_shipped_bundle, shipped

SCHEMA_FOLDER = ".tackroom"
BUNDLE_KINDS = ("tool", "guard", "prompt", "store")
_TEMPLATES = Path(__file__).parent / "templates"


def profile_files(folder: Path, distro: str) -> dict[str, str]:
    distro = distro.removeprefix(SHIPPED)
    if distro not in shipped(DISTROS):
        raise TackroomError(
            "NO_PROFILE", f"no distribution is named {distro!r}", suggest(distro, shipped(DISTROS))
        )
    source = DISTROS / distro
    lines = (source / "profile.yml").read_text(encoding="utf-8").splitlines()
    profile = [
        *_heading(folder),
        *(line for line in lines if not line.startswith(("name:", "version:", "description:"))),
    ]
    own = (
        (source / "patch.yml").read_text(encoding="utf-8")
        if (source / "patch.yml").exists()
        else ""
    )
    return {
        "profile.yml": "\n".join([*profile, ""]),
        "patch.yml": f"{_modeline('patch')}\n{_template('profile/patch.yml')}{own}",
        "tests/smoke.yml": _scenario(source),
    }


def child_files(folder: Path, ancestors: Sequence[Wanted]) -> dict[str, str]:
    """A profile that takes all that it has from its ancestors."""
    written = [_as_written(each) for each in ancestors]
    profile = [*_heading(folder), f"extends: [{', '.join(map(spell, written))}]"]
    return {
        "profile.yml": "\n".join([*profile, ""]),
        "patch.yml": f"{_modeline('patch')}\n{_template('profile/patch.yml')}",
    }


def _as_written(ancestor: Wanted) -> object:
    return ancestor.name if isinstance(ancestor, Named) else ancestor.folder or ancestor.to_json()


def _heading(folder: Path) -> list[str]:
    return [
        _modeline("profile"),
        f'name: "{_name_of(folder, "agent")}"',
        "version: 0.1.0",
        "lock_home: false  # Your home's patch applies to your runs, but stays out of the lock.",
    ]


def bundle_files(folder: Path, kind: str = "tool") -> dict[str, str]:
    """A bundle with one plugin of a kind from `BUNDLE_KINDS`, and its test."""
    name = _name_of(folder, "bundle")
    if is_shipped_bundle(name):
        message = f"{name!r} is the name of a shipped bundle"
        raise TackroomError("DUPLICATE_BUNDLE", message, "give the folder another name")
    snake = name.replace("-", "_")[:50]
    names = {"name": name, "tool": f"{snake}_count"}
    templates = {file: file for file in ("bundle.yml", "patch.yml", f"{kind}.py")}
    templates[f"test_{snake}.py"] = "test.py"
    return {
        file: Template(_template(f"bundle/{kind}/{template}")).substitute(names)
        for file, template in templates.items()
    }


def write_new(folder: Path, files: Mapping[str, str]) -> None:
    """Write all of the files or, if any is there already, none."""
    twins = (name for file in files for name in (file, file.replace(".yml", ".yaml")))
    if taken := next((name for name in twins if (folder / name).exists()), None):
        message = f"{nearby(folder / taken)} exists already, and nothing was written"
        raise TackroomError("ALREADY_EXISTS", message, "choose another folder")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _scenario(distro: Path) -> str:
    own = distro / "tests" / "smoke.yml"
    return own.read_text(encoding="utf-8") if own.exists() else _template("profile/scenario.yml")


def _name_of(folder: Path, otherwise: str) -> str:
    words = re.sub(r"[^A-Za-z0-9_]+", "-", os.path.basename(os.path.abspath(folder)))
    return words.strip("-_") or otherwise


def _modeline(kind: str) -> str:
    return f"# yaml-language-server: $schema={SCHEMA_FOLDER}/{kind}.schema.json"


def _template(name: str) -> str:
    return (_TEMPLATES / f"{name}.txt").read_text(encoding="utf-8")
