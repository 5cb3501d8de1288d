"""Claude Code's layout. Its manifest is optional, so bare skills and a bare `.mcp.json` fit too."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.kit.skill_files import SKILL_FILE

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.origins import Origin
from ..model.values import Map, Seq
from ..reading.markdown import skills_below
from . import marketplace
from .agents import add_agents
from .folder import Folder, inside
from .json_files import check, read_object
from .rows import Rows
from .servers import Servers
from .skills import LOOKS_LIKE_SKILL, report_unused_keys

MANIFEST = ".claude-plugin/plugin.json"
OTHER_PARTS = {
    "hooks": "no hook is run",
    ".lsp.json": "language servers are not started",
    "output-styles": "output styles are not applied",
    "settings.json": "settings are not applied",
    "monitors": "monitors are not started",
    "workflows": "workflows are not offered",
    "bin": "its programs are not put on the PATH",
}
_MANIFEST = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
_LISTS = ("skills", "commands", "agents", "mcpServers")
_LOOKS_LIKE_PART = re.compile(r"(commands|agents)/(?!(?i:readme))[^/]+\.(md|toml)|mcp\.json")
_PROJECT_FOLDERS = ("", ".claude/", ".agents/")


def read_manifest(folder: Folder) -> Map:
    """With what its entry in a marketplace adds. It is empty if there is neither."""
    manifest = Map()
    if MANIFEST in folder.files:
        manifest = read_object(folder, MANIFEST)
        if faults := check(manifest, _MANIFEST, folder.at(MANIFEST), "the manifest"):
            raise DiagnosticError(*faults)
    if folder.source.plugin:
        entry = marketplace.entry_at_root(folder, folder.source.plugin)
        for key, value in entry.items():
            is_in_both = key in _LISTS and key in manifest
            manifest.put(key, _both(manifest, entry, key) if is_in_both else value, entry.at[key])
    elif not manifest:
        marketplace.refuse_whole(folder)
    return manifest


def _both(manifest: Map, entry: Map, key: str) -> Seq:
    items = Seq()
    for item, origin in (*_items(manifest, key), *_items(entry, key)):
        items.add(item, origin)
    return items


def is_page(name: str) -> bool:
    return name.endswith(".md") and name.rpartition("/")[2].lower() != "readme.md"


def add_rows(folder: Folder, manifest: Map, rows: Rows) -> None:
    skills = _skills(folder, manifest)
    servers = Servers(folder, rows, manifest)
    for block, origin in _server_blocks(folder, manifest):
        servers.add(block, origin)
    commands = _pages(folder, manifest, "commands", skills)
    for name in (*skills, *commands):
        with contextlib.suppress(ValueError):  # `check` says so, unless a patch drops the file.
            report_unused_keys(folder, name, folder.page(name))
    rows.add_skills({n: folder.at(n) for n in skills}, {n: folder.at(n) for n in commands})
    add_agents(folder, _pages(folder, manifest, "agents", skills), rows, servers)
    if not folder.source.plugin:  # With one, the rest is that of the marketplace's other plugins.
        _report_unlisted(folder, manifest, skills, rows.skills_id)
        marketplace.report_entries_at_root(folder, manifest)
    _report_unread_keys(folder, manifest)
    for name, effect in OTHER_PARTS.items():
        if folder.holds(name) and folder.opened and (manifest or name != "bin"):
            main = f"{name}/{name}.json"
            origin = folder.at(main) if main in folder.files else folder.mention(name)
            folder.warn(
                f"`{name}` is left out: {effect}", origin, "`accept` this if it can do without"
            )


def _report_unlisted(folder: Folder, manifest: Map, skills: list[str], row_id: str) -> None:
    """Tell of files that look like parts of a set-up, but lie where none is looked for."""
    taken = {data for name, data in folder.files.items() if folder.has_opened(name)}
    of_skills = _folders_of(skills)

    def is_part(name: str) -> bool:
        if name.startswith(of_skills):
            return name.endswith(f"/{SKILL_FILE}")
        if manifest:  # Its `.claude` is for those who work on the plugin.
            return not name.startswith(".") and _looks_like_part(name)
        steps = name.split("/")  # A whole plugin may lie further in.
        return any(_looks_like_part("/".join(steps[start:])) for start in range(len(steps)))

    left = [name for name, data in folder.files.items() if data not in taken and is_part(name)]
    if left:
        more = f", like {len(left) - 1} more," if len(left) > 1 else ""
        message = f"{left[0]}{more} is left out: nothing is looked for there, or by that name"
        hint = f"list its folder as a bundle; or, for a skill, `append` it to `skills` of {row_id}"
        # Settings stay unopened, so that they are screened later.
        folder.warn(
            message, folder.at(left[0]) if is_page(left[0]) else folder.mention(left[0]), hint
        )


def _looks_like_part(name: str) -> bool:
    return bool(LOOKS_LIKE_SKILL.fullmatch(name) or _LOOKS_LIKE_PART.fullmatch(name))


def _folders_of(skills: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, (name.removesuffix(SKILL_FILE) for name in skills)))


def _report_unread_keys(folder: Folder, manifest: Map) -> None:
    for key in manifest:
        if key not in (*_LISTS, "userConfig", *marketplace.DESCRIBING):
            hint = (
                "list each as a bundle"
                if key == "dependencies"
                else "`accept` this if it can do without"
            )
            folder.warn(f"`{key}` is left out: it has no equal here", manifest.at[key], hint)


def _skills(folder: Folder, manifest: Map) -> list[str]:
    if not manifest:
        return _distinct(folder, skills_below(".", folder.files))
    listed = list(_listed(folder, manifest, "skills"))
    # Entries of a marketplace that share its root differ only in what they list.
    is_exact = bool(listed and folder.source.plugin)
    found = [] if is_exact else skills_below("skills", folder.files)
    for path in listed:
        own = path if path in folder.files else f"{path}/{SKILL_FILE}".removeprefix("./")
        found += [own] if own in folder.files else skills_below(path, folder.files)
    if not found and SKILL_FILE in folder.files:
        return [SKILL_FILE]
    return _distinct(folder, found)


def _pages(folder: Folder, manifest: Map, kind: str, skills: list[str]) -> list[str]:
    """The Markdown files of commands or agents. Those that a manifest lists replace the usual."""
    places = [f"{above}{kind}" for above in (("",) if manifest else _PROJECT_FOLDERS)]
    places = list(_listed(folder, manifest, kind)) or places
    of_skills = _folders_of(skills)
    found = [
        name
        for place in places
        for name in ([place] if place in folder.files else folder.below(place))
        if is_page(name) and (name in places or not name.startswith(of_skills))
    ]
    return _distinct(folder, found)


def _distinct(folder: Folder, names: list[str]) -> list[str]:
    """A collection may hold a copy of a file, or a link to it, for each agent that it serves."""
    firsts: dict[tuple[str, bytes], str] = {}
    for name in sorted(names, key=lambda name: name.startswith(".")):
        own_name = name.removesuffix(f"/{SKILL_FILE}").rpartition("/")[2]
        firsts.setdefault((own_name, folder.files[name]), name)
    return list(firsts.values())


def _server_blocks(folder: Folder, manifest: Map) -> Iterator[tuple[Map, Origin]]:
    files = [name for name in folder.files if name == ".mcp.json"]
    if not manifest and not files:
        is_alone = len(folder.files) == 1 and str(folder.source.folder).endswith(".json")
        files = [name for name in folder.files if is_alone or name == "mcp.json"]
    for name in dict.fromkeys([*files, *_listed(folder, manifest, "mcpServers")]):
        if name.endswith(".json") and name in folder.files:
            yield read_object(folder, name), folder.at(name)
        else:
            folder.warn(
                f"{name} is left out: it is no JSON file", manifest.at["mcpServers"], "unpack it"
            )
    yield from (item for item in _items(manifest, "mcpServers") if isinstance(item[0], Map))


def _items(manifest: Map, key: str) -> list[tuple[Any, Origin]]:
    if isinstance(value := manifest.get(key), Seq):
        return list(zip(value, value.at, strict=True))
    return [] if value is None else [(value, manifest.at[key].of_value())]


def _listed(folder: Folder, manifest: Map, key: str) -> Iterator[str]:
    """The files and folders that the manifest names under a key."""
    for item, origin in _items(manifest, key):
        if not isinstance(item, str):
            if key != "mcpServers" or not isinstance(item, Map):
                folder.warn(
                    f"this part of `{key}` is left out", origin, "write a path, as ./folder"
                )
        elif (path := inside(item.replace("${CLAUDE_PLUGIN_ROOT}", "."))) and folder.holds(path):
            yield path
        else:
            fault = Diagnostic("", "the plugin holds no such file", origin, "check the path")
            folder.skip(f"this part of `{key}`", [fault])
