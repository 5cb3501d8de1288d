"""The tools `glob` and `grep`."""

import asyncio
import contextlib
import inspect
import json
import math
import os
import sys
from pathlib import Path

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, finish, plugin
from tackroom.runtime.kit import hidden, text
from tackroom.runtime.seams.sandbox import hidden_paths
from tackroom.runtime.seams.tools import Call, CallTitle, Tool, Tools

from .files import explained, hidden_error, locate, parameters

# Not a virtual environment's link, which may lie where a confined command can repoint it.
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SYSTEMROOT")
# That interpreter cannot import tackroom, so the finder is handed the modules that it needs.
PRELUDE = "import sys, types\n" + "".join(
    f"module = sys.modules[{module.__name__!r}] = types.ModuleType({module.__name__!r})\n"
    f"exec({inspect.getsource(module)!r}, vars(module))\n"
    for module in (hidden, text)
)

TEXT = {"type": "string", "minLength": 1}
PATH = {"type": "string", "description": "Where to search. By default, the workspace."}
MATCH = parameters({"path": TEXT, "line": {"type": "integer"}, "text": {"type": "string"}}, {})


@attrs.frozen(kw_only=True)
class Config:
    max_results: int
    timeout_seconds: float


@plugin
async def glob(config: Config, scope: Scope) -> None:
    async def run(call: Call) -> JsonObject:
        return await _find(config, scope, call, "paths", glob=call.arguments["pattern"])

    pattern = {**TEXT, "description": "Such as src/**/*.{c,h}. With no slash, it fits any depth."}
    tool = Tool(
        name="glob",
        description="Find files by name. What .gitignore lists is left out.",
        parameters=parameters({"pattern": pattern}, {"path": PATH}),
        output=_output("paths", TEXT),
        run=run,
        render=lambda value: _render(value["paths"], value["truncated"]),
        timeout=config.timeout_seconds,
        parallel=lambda arguments: True,
        title=_title,
    )
    scope.get("tools", Tools).register(scope, tool)


@plugin
async def grep(config: Config, scope: Scope) -> None:
    async def run(call: Call) -> JsonObject:
        regex, include = call.arguments["pattern"], call.arguments.get("include")
        return await _find(config, scope, call, "matches", regex=regex, glob=include)

    def render(value: JsonObject) -> str:
        lines = ["{path}:{line}:{text}".format_map(match) for match in value["matches"]]
        return _render(lines, value["truncated"])

    pattern = {**TEXT, "description": "A Python regular expression. (?i) ignores case."}
    include = {"type": "string", "description": "Only files that fit this glob, such as *.py."}
    tool = Tool(
        name="grep",
        description="Find lines in text files. What .gitignore lists is left out.",
        parameters=parameters({"pattern": pattern}, {"path": PATH, "include": include}),
        output=_output("matches", MATCH),
        run=run,
        render=render,
        timeout=config.timeout_seconds,
        parallel=lambda arguments: True,
        title=_title,
    )
    scope.get("tools", Tools).register(scope, tool)


def _title(arguments: JsonObject) -> CallTitle:
    return CallTitle(subject=arguments["pattern"], kind="search")


def _output(key: str, item: JsonObject) -> JsonObject:
    return parameters({key: {"type": "array", "items": item}, "truncated": {"type": "boolean"}}, {})


def _render(lines: list[str], truncated: bool) -> str:
    more = [f"[Only the first {len(lines)} are shown. Narrow the search.]"] if truncated else []
    return "\n".join([*lines, *more]) or "[Nothing matches.]"


async def _find(config: Config, scope: Scope, call: Call, key: str, **what: object) -> JsonObject:
    session, name = call.agent.session, call.arguments.get("path") or "."
    path, hiding = locate(session, name), await hidden_paths(call.agent)
    if hidden.Hidden(hiding).covers(path):
        raise hidden_error(name)
    with explained(name):
        root = os.path.realpath(path, strict=True)
    request = {
        **what,
        "root": _for_finder(root),
        "cwd": _for_finder(os.path.realpath(session.cwd)),
        "hidden": [*map(_for_finder, hiding)],
        "encoding": sys.getfilesystemencoding(),
        "limit": config.max_results + 1,
        "seconds": math.ceil(config.timeout_seconds) + 2,
    }
    answer = await _ask(PRELUDE.encode() + scope.files["tools/finder.py"], request)
    if "code" in answer:
        raise TackroomError(answer["code"], answer["message"])
    found = answer["found"]
    return {key: found[: config.max_results], "truncated": len(found) > config.max_results}


def _for_finder(path: str | Path) -> str:
    """The finder takes names as UTF-8, whatever the locale is here."""
    return os.fsencode(path).decode(errors="surrogateescape")


async def _ask(program: bytes, request: JsonObject) -> JsonObject:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(PYTHON, "-I", "-S", "-X", "utf8", "-c", program),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env={name: os.environ[name] for name in LOADER_VARIABLES if name in os.environ},
        start_new_session=True,  # Ctrl-C in a terminal is for the front end to act on.
    )
    talking = asyncio.ensure_future(process.communicate(json.dumps(request).encode()))
    try:
        output, errors = await asyncio.shield(talking)
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await finish(talking)
        raise
    if process.returncode:
        why = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise TackroomError("SEARCH_FAILED", why or f"it ended with status {process.returncode}")
    answer: JsonObject = json.loads(output)
    return answer
