"""An agent's Markdown file, as the config of a subagent: its prompt and its tools."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from tackroom.runtime.credentials import find_credentials
from tackroom.runtime.kit.skill_files import Page

from ..model.origins import Origin
from ..model.values import Map, Secret, Seq
from .folder import Folder
from .rows import STAND_INS, TOOLS, Part, Rows, joined
from .servers import Servers

# By the key in small letters, and without `-` or `_`.
_LISTS = {"tools": "allow", "allowedtools": "allow", "disallowedtools": "deny"}
_WITH_EFFECT = (
    *("model", "effort", "permissionMode", "maxTurns", "skills", "mcpServers", "hooks", "memory"),
    *("background", "isolation", "initialPrompt", "permission", "readonly", "mcp-servers"),
)
_TOOL = re.compile(r"([^\s,()\[\]\"']+)(?:\(([^)]*)\))?")
_FOLDER = re.compile(r"\$\{(CLAUDE_PLUGIN_ROOT|CLAUDE_PLUGIN_DATA|CLAUDE_PROJECT_DIR)\}")


def add_agents(folder: Folder, files: list[str], rows: Rows, servers: Servers) -> None:
    pages: dict[str, tuple[str, Page]] = {}
    for file in files:
        try:
            page = folder.page(file)
            description = page.fields.get("description")
            if not isinstance(description, str) or not description.strip():
                raise ValueError("it needs front matter with a `description`")
            given = page.fields.get("name")
            name = given if given and isinstance(given, str) else PurePosixPath(file).stem
            if name in pages:
                raise ValueError(f"{pages[name][0]} has its name too")
        except ValueError as error:
            hint = "mend it; or `accept` this, if it is no agent"
            folder.warn(f"this agent is left out: {error}", folder.at(file), hint)
        else:
            pages[name] = file, page
    ids = {name: rows.claim_id(name, "agent") for name in pages}
    for name, (file, page) in pages.items():
        config = _Agent(folder, file, page, servers).config(rows.servers, ids)
        rows.add_agent(ids[name], config, folder.at(file, page.lines.get("name", 1)))


class _Agent:
    def __init__(self, folder: Folder, file: str, page: Page, servers: Servers) -> None:
        self._folder, self._file, self._page, self._servers = folder, file, page, servers

    def config(self, servers: Mapping[str, str], agents: Mapping[str, str]) -> Map:
        """`servers` and `agents` have the id of each row of the set-up, by its own name."""
        fields, config = self._page.fields, Map()
        at = self._at("description")
        config.put("description", self._text(str(fields["description"]).strip(), at), at)
        if self._page.body:
            at = self._folder.at(self._file, self._page.body_line)
            config.put("persona", self._text(self._page.body, at), at)
        if shown := self._tool_filter(servers, agents):
            config.put("tool_filter", shown, next(iter(shown.at.values())))
        if keys := [k for k in fields if k in _WITH_EFFECT and fields[k] != "inherit"]:
            named = ", ".join(f"`{key}`" for key in keys)
            message = f"the agent has its parent's settings, and not this {named}"
            hint = "to choose a model, set the row's `model` in patch.yml; `accept` the rest"
            self._folder.warn(message, self._at(keys[0]), hint)
        return config

    def _at(self, key: str) -> Origin:
        return self._folder.at(self._file, self._page.lines.get(key, 1))

    def _text(self, text: str, origin: Origin) -> Part:
        if spans := list(find_credentials(text)):
            origin.source.secrets += [text[start:end] for start, end in spans]
            line = (origin.line or 1) + text.count("\n", 0, spans[0][0])
            self._folder.secrets.append(origin._replace(line=line))
            return Secret(text)
        parts: list[Part] = []
        for index, part in enumerate(_FOLDER.split(text)):
            parts.append(self._servers.place_of(part, origin) or "" if index % 2 else part)
        return joined(parts)

    def _tool_filter(self, servers: Mapping[str, str], agents: Mapping[str, str]) -> Map:
        shown = Map()
        for key, kind, text in _tool_lists(self._page):
            at = self._at(key)
            if kind not in shown:
                shown.put(kind, Seq(), at)
            for name in self._tools(text, kind, at, servers, agents):
                if name not in shown[kind]:
                    shown[kind].add(name, at)
        if shown.get("deny"):  # Or it could have another agent do what it may not.
            shown.put("inherit_deny", True, shown.at["deny"])
        return shown

    def _tools(
        self,
        text: str,
        kind: str,
        origin: Origin,
        servers: Mapping[str, str],
        agents: Mapping[str, str],
    ) -> list[str]:
        """What cannot be said exactly is made narrower: it is not allowed, or denied whole."""
        names: list[str] = []
        lost = []
        for found in _TOOL.finditer(text):
            name, limit = found.groups()
            if name in ("Agent", "Task") and limit:
                wanted = [each.strip().rpartition(":")[2] for each in limit.split(",")]
                equals = [agents[each] for each in wanted if each in agents]
            elif limit not in (None, "*") and kind == "allow":
                equals = []
            else:
                equals = list(_equals(name, servers, agents))
            names += equals
            if not equals:
                lost.append(found[0])
        if kind == "deny":
            names += [other for name in names for other in STAND_INS.get(name, ())]
        if lost:
            message = f"these tools have no equal here, and are left out: {', '.join(lost)}"
            hint = "add others to the row's `tool_filter` in patch.yml, or `accept` this"
            self._folder.warn(message, origin, hint)
        return names


def _tool_lists(page: Page) -> Iterator[tuple[str, str, str]]:
    """Each key that lists tools, whether to `allow` or `deny` them, and the list as one text."""
    for key, written in page.fields.items():
        kind = _LISTS.get(re.sub("[-_]", "", key.lower()))
        if not kind or written == "":
            continue
        if isinstance(written, dict):  # As in `{write: false}`, which leaves the others on.
            off = [name for name, flag in written.items() if str(flag).lower() in ("false", "no")]
            if off and kind == "allow":
                yield key, "deny", ", ".join(off)
                continue
        items = written if isinstance(written, list | dict) else [written]
        yield key, kind, ", ".join(map(str, items))


def _equals(name: str, servers: Mapping[str, str], agents: Mapping[str, str]) -> Iterator[str]:
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        for own, row_id in servers.items():
            if server == own or (server.startswith("plugin_") and server.endswith(f"_{own}")):
                server = row_id
                break
        yield f"mcp__{server}__{tool or '*'}"
    elif name == "*":
        yield name
    else:
        yield from {key.lower(): equals for key, equals in TOOLS.items()}.get(name.lower(), ())
        yield from agents.values() if name in ("Agent", "Task") else ()
