"""`lock --probe`: boots a profile with no model and no session, and records its tools."""

import json
from pathlib import Path

from tackroom.runtime import Distribution, JsonObject, Row, Scope, TackroomError, boot

from ..model.lock import RecordedTools
from ..project import Project
from ..sources.options import Purpose
from .entering import call
from .failures import explaining_failures
from .records import complaints

_SERVICE = "tools"


async def probed(project: Project) -> Project:
    """The same project, with the tools that it offers now as those to lock."""
    project.dialect.require_runnable("probe")
    project.require_admitted()
    # With the memo, the packages that are resolved for the probe are those that get locked.
    project = project.reopened(memo=project.options.memo.lasting(), resolve=True)
    compiled = project.reopened(tools={}).attempt(Purpose.LOCK)
    project.settle([found for found in compiled.diagnostics if found.severity == "error"])
    distribution = compiled.distribution.situated(is_locked=True)
    tools = await call(project, offered_tools, distribution, project.options.home)
    return project.reopened(tools=tools)


async def offered_tools(distribution: Distribution, home: Path) -> RecordedTools:
    rows = distribution.manifest.rows.values()
    tools: dict[str, dict[str, JsonObject]] = {
        row.id: {} for row in rows if _SERVICE in row.declaration.get("requires", ())
    }

    def witness(row: Row, name: str, definition: JsonObject) -> None:
        tools.setdefault(row.id, {})[name] = definition

    watched = distribution.situated(witness=witness, is_locked=False)
    with explaining_failures(distribution), complaints() as logged:
        async with boot(watched, home=home, without=["frontend"]) as app:
            secret = next((row for row in tools if _shows_secret(app.scope, tools[row])), None)
    for warning in logged:
        if code := getattr(warning, "code", None):
            hint = "nothing was written; mend that row, or disable it"
            raise TackroomError(code, f"the probe would miss tools: {warning.getMessage()}", hint)
    if secret:
        message = f"a tool of row {secret!r} has a credential in its definition"
        raise TackroomError("LITERAL_CREDENTIAL", message, "nothing was written; filter it out")
    return tools


def _shows_secret(scope: Scope, tools: JsonObject) -> bool:
    text = json.dumps(tools, ensure_ascii=False)
    return scope.redact(text, is_data=True) != text
