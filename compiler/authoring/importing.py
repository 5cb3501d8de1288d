"""Lists what a team has for other agents: a project's own set-up, or a marketplace's plugin."""

import os
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import is_of_agents_folder

from ..model.source_kinds import Local, Named, Wanted
from ..passes.rows import Row
from ..project import Project
from ..reading.sources import as_locked
from ..reading.text import nearby
from ..setups.claude_plugin import MANIFEST, is_page
from ..setups.folder import Folder
from ..setups.marketplace import Marketplace
from ..sources.bundles import find_local
from ..sources.options import Options, Purpose
from ..sources.places import names_in
from .listing import with_bundle

_PLACES = (".mcp.json", ".claude", ".agents")
_ELSEWHERE = (".vscode/mcp.json", ".cursor/mcp.json")
_WHY_LEFT = {
    "settings.json": "hooks, permissions and enabled plugins have no equal in a bundle",
    "settings.local.json": "it is one person's",
    "CLAUDE.md": "instructions are read from AGENTS.md and CLAUDE.md in the project's own folders",
}
_NO_UNLOCKED_COPIES = """
# The project's skills come from the lock, and not from the workspace as well.
- {id: skills, optional: true, merge: {project_roots: [.tackroom/skills]}}
"""


def importing(files: dict[str, str], project: Path, profile: Path) -> dict[str, str]:
    """The files of a new profile, with the project's set-up listed where it lies."""
    taken = list(_taken(project))
    if not taken:
        message = f"{nearby(project)} has no .mcp.json, and nothing to take in .claude or .agents"
        raise TackroomError("NO_PROFILE", message, "name the project's folder after --import")
    listed = files["profile.yml"].encode()
    for name in taken:
        path = os.path.relpath(os.path.realpath(project), os.path.realpath(profile))
        listed = with_bundle(listed, Local(Path(path, name).as_posix()))
    has_skills = any((project / name / "skills").is_dir() for name in taken)
    patch = files["patch.yml"] + (_NO_UNLOCKED_COPIES if has_skills else "")
    return {**files, "profile.yml": listed.decode(), "patch.yml": patch}


def tell_of_import(project: Path, profile: Path, options: Options) -> None:
    """Say which rows came of each part, and what was left."""
    listener = options.listener
    compiled = Project(profile, options._replace(use_home=False)).attempt(Purpose.CHECK)
    for name, bundle in compiled.inputs.bundles.items():
        rows = [r for r in compiled.outcome.rows.values() if r.introduced.layer == f"bundle:{name}"]
        if bundle.source.folder:
            place = nearby(profile / bundle.source.folder)
            listener.progress("Took", f"{place}: {', '.join(map(_summary, rows)) or 'nothing'}")
    for name, why in _left(project):
        listener.progress("Left", f"{nearby(project / name)}: {why}")
    listener.report(compiled.diagnostics)
    if ".mcp.json" in _taken(project):
        listener.note("a server's relative paths start where tackroom runs: run it in the project")


def _summary(row: Row) -> str:
    lists = [key for key in ("skills", "commands") if row.config.get(key)]
    counts = ", ".join(f"{key}: {len(row.config[key])}" for key in lists)
    return f"{row.id} ({counts or row.plugin})"


def _taken(project: Path) -> Iterator[str]:
    for name in _PLACES:
        if (project / name).is_file():
            yield name
        elif (project / name).is_dir():
            content, _ = find_local(name, project)
            if any(map(is_page, content.files)):
                yield name


def _left(project: Path) -> Iterator[tuple[str, str]]:
    taken = list(_taken(project))
    for folder in (name for name in _PLACES if (project / name).is_dir()):
        for name in sorted(names_in(project / folder)):
            if not is_of_agents_folder(f"{name}/"):
                yield f"{folder}/{name}", _WHY_LEFT.get(name, "it is no skill, command or agent")
            elif folder not in taken:
                yield f"{folder}/{name}", "it is empty, or only links to another folder"
    for name in _ELSEWHERE:
        if (project / name).is_file():
            yield name, "`tackroom bundle add` takes it, if you want its servers too"


def from_marketplace(project: Project, wanted: Wanted, plugin: str | None) -> Wanted:
    """The source of one of a marketplace's plugins. With None, tell of those that it has."""
    if isinstance(wanted, Named):
        if plugin:
            raise TackroomError(
                "UNKNOWN_BUNDLE", f"{wanted.name} is no marketplace", "name a folder or a URL"
            )
        return wanted
    root, listener = project.folder(), project.options.listener
    if isinstance(wanted, Local):
        content, source = find_local(wanted.path, root)
    else:
        content, pinned = project.fetch(wanted)
        source = as_locked(pinned)
    folder = Folder(content, source, "marketplace")
    if plugin:
        marketplace = Marketplace(folder)
        chosen = marketplace.source_of(plugin, wanted)
        if not chosen.plugin:
            marketplace.report_parts(plugin)
            listener.report(folder.diagnostics)
        return chosen
    if MANIFEST not in content.files and "bundle.yml" not in content.files:
        marketplace = Marketplace(folder)
        if len(marketplace.entries) > 1 and marketplace.is_one_folder:
            names = ", ".join(marketplace.entries)
            listener.note(f"this takes all of a marketplace; --plugin NAME takes one of {names}")
    return wanted
