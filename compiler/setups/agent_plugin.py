"""Agent Plugins 1.0.0, which has `plugin.json` at its root. Section numbers are its spec's."""

import contextlib
import ipaddress
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from tackroom.runtime.kit.skill_files import SKILL_FILE, Page

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.origins import Origin
from ..model.values import Map, Secret, Seq, items_of
from . import claude_plugin
from .folder import Folder, inside
from .json_files import check, read_object, screen
from .rows import Part, Rows, joined, mapping
from .skills import LOOKS_LIKE_SKILL, report_unused_keys

MANIFEST, SERVERS = "plugin.json", "mcp.json"
_SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_TEXTS_BY_NAME = {"type": "object", "additionalProperties": _TEXT}
_PLACEHOLDER = re.compile(r"(\$\{PLUGIN_(?:ROOT|DATA)\})")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\x80-\xff]*")


def _closed(*required: str, **properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "required": list(required),
        "properties": properties,
        "additionalProperties": False,
    }


_MANIFEST = _closed(
    "$schema",
    "name",
    **{"$schema": {"const": f"{_SCHEMAS}/plugin.schema.json"}},
    name={
        **_TEXT,
        "pattern": r"^(?!.*(--|\.\.))[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?$(?!\n)",
        "x-form": "up to 64 small letters and digits, with single `-` or `.` between them",
    },
    **dict.fromkeys(("version", "description", "homepage", "repository", "license"), _TEXT),
    author=_closed(name=_TEXT, email=_TEXT, url=_TEXT),
    keywords=_TEXTS,
    extensions={},
)
_SERVERS = _closed(
    "$schema",
    "mcpServers",
    **{"$schema": {"const": f"{_SCHEMAS}/mcp.schema.json"}},
    mcpServers={"type": "object"},
)
_TYPE = {"enum": ["stdio", "streamable-http", "sse"]}
_TYPED = {"type": "object", "required": ["type"], "properties": {"type": _TYPE}}
_STDIO = _closed("command", type=_TYPE, command=_TEXT, args=_TEXTS, env=_TEXTS_BY_NAME, cwd=_TEXT)
_REMOTE = _closed("url", type=_TYPE, url=_TEXT, headers=_TEXTS_BY_NAME)


def is_one(folder: Folder) -> bool:
    """Other programs have a `plugin.json` too. Beside Claude Code's, it must name the spec."""
    if MANIFEST not in folder.files or folder.source.plugin:
        return False
    return not folder.holds(".claude-plugin") or "agent-plugins.org" in folder.open(MANIFEST).text


def read_manifest(folder: Folder) -> Map:
    """Only an unknown key, and `extensions` of a wrong type, leave the plugin usable (5.2)."""
    manifest = read_object(folder, MANIFEST, strict=True)
    for key in [key for key in manifest if key not in _MANIFEST["properties"]]:
        message = f"an Agent Plugin's manifest has no key {key!r}, so that is ignored"
        folder.warn(message, manifest.at[key], "move it under `extensions`")
        del manifest[key]
    if faults := check(manifest, _MANIFEST, folder.at(MANIFEST), "an Agent Plugin's manifest"):
        raise DiagnosticError(*faults)
    if not isinstance(extensions := manifest.get("extensions", Map()), Map):
        message = "`extensions` is no object, so it is ignored"
        folder.warn(message, manifest.at["extensions"], "give each namespace a key in it")
    elif extensions:
        message = f"the extensions for other agents are ignored: {', '.join(extensions)}"
        folder.warn(message, manifest.at["extensions"], "`accept` this if none is needed here")
    return manifest


def add_rows(folder: Folder, manifest: Map, rows: Rows) -> None:
    rows.add_skills(dict(_skills(folder)), {})
    for name, server, origin in _servers(folder):
        faults = check(server, _TYPED, origin, "it")
        faults = faults or check(
            server, _STDIO if server["type"] == "stdio" else _REMOTE, origin, "it"
        )
        if not faults:
            faults = list(
                _check_stdio(folder, server) if "command" in server else _check_remote(server)
            )
        if faults:
            folder.skip(f"the server {name!r}", faults)
        else:
            config = _stdio(server, origin, rows) if "command" in server else _remote(server)
            rows.add_server(name, config, origin)
    _report_other_parts(folder)


def _skills(folder: Folder) -> Iterator[tuple[str, Origin]]:
    """Only the folders directly in `skills` count (7.1)."""
    if "skills" in folder.files:
        folder.warn(
            "`skills` is no folder, so no skill is read", folder.mention("skills"), "rename it"
        )
    for name in folder.below("skills"):
        _, directory, *rest = name.split("/")
        if rest == [SKILL_FILE]:
            try:
                page = folder.page(name)
                _check_skill(page, directory)
            except ValueError as error:
                hint = "an Agent Plugin's skills must follow the Agent Skills spec"
                folder.warn(f"the skill {directory!r} is left out: {error}", folder.at(name), hint)
            else:
                report_unused_keys(folder, name, page)
                yield name, folder.at(name)
        elif LOOKS_LIKE_SKILL.fullmatch(name) and not folder.holds(
            f"skills/{directory}/{SKILL_FILE}"
        ):
            message = "this skill is left out: an Agent Plugin's lie directly in `skills`"
            folder.warn(message, folder.at(name), f"make it skills/NAME/{SKILL_FILE}")


def _check_skill(page: Page, directory: str) -> None:
    """Raises `ValueError` for what the Agent Skills spec forbids."""
    name = page.fields.get("name")
    if not page.fields or not page.is_yaml:
        raise ValueError("it needs front matter that is YAML")
    if name != directory:
        raise ValueError("its `name` must be that of its folder")
    is_plain = all(word.isalnum() for word in directory.split("-"))
    if not is_plain or directory != directory.lower() or len(directory) > 64:
        raise ValueError("its `name` must be in kebab-case, and at most 64 characters")
    for key, default, limit in (("description", "", 1024), ("compatibility", "any", 500)):
        text = page.fields.get(key, default)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= limit:
            raise ValueError(f"its `{key}` must be a text of 1 to {limit:,} characters")


def _servers(folder: Folder) -> Iterator[tuple[str, Any, Origin]]:
    """An unsound `mcp.json` costs the servers, and nothing else (7.2.2)."""
    if folder.below(SERVERS):
        folder.warn(
            f"{SERVERS} is no file, so no server is read", folder.mention(SERVERS), "rename it"
        )
    if SERVERS not in folder.files:
        return
    screen(folder, SERVERS)
    try:
        document = read_object(folder, SERVERS, strict=True)
        if faults := check(document, _SERVERS, folder.at(SERVERS), SERVERS):
            raise DiagnosticError(*faults)
    except DiagnosticError as error:
        folder.skip("every server", error.diagnostics)
        return
    block = document["mcpServers"]
    yield from ((name, server, block.at[name]) for name, server in block.items())


def _fault(holder: Map, key: str, message: str, hint: str) -> Diagnostic:
    return Diagnostic("INVALID_VALUE", message, holder.at[key].of_value(), hint)


def _check_stdio(folder: Folder, server: Map) -> Iterator[Diagnostic]:
    command = server["command"]
    if command.startswith("./"):
        if inside(command) not in folder.files:
            yield _fault(
                server, "command", "its `command` is no file of the plugin", "check the path"
            )
    elif not re.fullmatch(r"[^\s/\\]+", command):
        message = "its `command` must be one bare name, or a path that starts with ./"
        yield _fault(server, "command", message, "put its arguments in `args`")
    for key in server.get("env", ()):
        if key in ("PLUGIN_ROOT", "PLUGIN_DATA"):
            yield _fault(server["env"], key, f"{key} is not for a plugin to set", "remove it")
    if "cwd" in server:
        found = re.fullmatch(r"\./(.*)|\$\{PLUGIN_(?:ROOT|DATA)\}(/.*)?", server["cwd"])
        if not found or inside(f"./{found[1] or found[2] or ''}") is None:
            hint = "start it with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}"
            yield _fault(server, "cwd", "its `cwd` must lie inside the plugin or its data", hint)


def _check_remote(server: Map) -> Iterator[Diagnostic]:
    if not _is_endpoint(server["url"]):
        message = "its `url` must be https, or http on this machine, with no user and no fragment"
        yield _fault(server, "url", message, "correct it")
    seen: set[str] = set()
    for name, value in server.get("headers", {}).items():
        is_sound = _HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)
        if not is_sound or name.lower() in seen:
            message = f"the header {name!r} is malformed, or is given twice"
            yield _fault(server["headers"], name, message, "correct it")
        seen.add(name.lower())


def _is_endpoint(url: str) -> bool:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if not parts.hostname or "@" in parts.netloc or re.search(r"[#\s]", url):
            return False
        if url.startswith("http://"):
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
        return url.startswith("https://")
    return False


def _stdio(server: Map, origin: Origin, rows: Rows) -> Map:
    def expanded(text: str, at: Origin) -> Part:
        """Only these two are expanded, and only once (9.2)."""
        if isinstance(text, Secret):
            return text
        parts: list[Part] = []
        for part in _PLACEHOLDER.split(text):
            is_root, is_data = part == "${PLUGIN_ROOT}", part == "${PLUGIN_DATA}"
            parts.append(rows.path(at) if is_root else rows.data() if is_data else part)
        return joined(parts)

    config, args, env = Map(), Seq(), Map()
    command, at = server["command"], server.at["command"]
    config.put("command", rows.path(at, command) if command.startswith("./") else command, at)
    for item, at in items_of(server, "args"):
        args.add(expanded(item, at), at)
    config.put("args", args, server.at.get("args", origin))
    for key, text in server.get("env", {}).items():
        env.put(key, expanded(text, server["env"].at[key]), server["env"].at[key])
    env.put("PLUGIN_ROOT", rows.path(origin), origin)
    env.put("PLUGIN_DATA", rows.data(), origin)
    config.put("env", env, server.at.get("env", origin))
    cwd, at = (
        re.sub(r"^\./", "${PLUGIN_ROOT}/", server.get("cwd", "./")),
        server.at.get("cwd", origin),
    )
    config.put("cwd", expanded(cwd.rstrip("/"), at), at)
    config.put("data", rows.data(), origin)
    return config


def _remote(server: Map) -> Map:
    config = mapping(server.at["type"], transport=server["type"].removesuffix("-http"))
    for key in server:
        if key != "type":
            config.put(key, server[key], server.at[key])
    return config


def _report_other_parts(folder: Folder) -> None:
    tops = dict.fromkeys(name.partition("/")[0] for name in folder.files if "/" in name)
    tops.pop(SERVERS, None)
    namespaces = [top for top in tops if re.fullmatch(r"[a-z]{2,}(\.[a-z][\w-]*)+", top)]
    for name in (*namespaces, "commands", "agents", ".mcp.json", *claude_plugin.OTHER_PARTS):
        if folder.holds(name):
            message = f"{name} is no part of the Agent Plugins format, and is not read"
            folder.warn(message, folder.mention(name), "`accept` this if it is not needed here")
