"""Turns the events of live sessions into records, and passes those through the redactors."""

import json
import logging
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Any

from tackroom.runtime import Scope, Waterfall, plugin
from tackroom.runtime.session import SESSION_EVENT, Event, Session

from .config import Config, Record

log = logging.getLogger("tackroom")


class Recorder:
    def __init__(self, scope: Scope, send: Callable[[Record], None]) -> None:
        self._scope, self._send = scope, send
        self._streaming = weakref.WeakKeyDictionary[Session, tuple[int, int]]()
        self._warned = False
        # Redactors are services, so that each loads before this row does and outlasts it.
        self._redaction: Waterfall[Record, Record | None] = Waterfall(f"{scope.row.id}/redaction")
        redactors: list[Any] = scope.all("redactor", object)
        for redactor in redactors:
            scope.on(self._redaction, redactor)

    def hear(self, session: Session, event: Event) -> None:
        if event.type == "assistant/chunk":
            step = event.data["turn"], event.data["step"]
            if self._streaming.get(session) == step:
                return
            self._streaming[session] = step
        try:
            record = self._record(session, event)
            if redacted := self._redaction.run(self._scope, record, lambda passed: passed):
                self._send(redacted)
        except Exception as error:
            if not self._warned:  # The error's text may quote what was to be redacted.
                kind = type(error).__name__
                log.warning("telemetry withholds records on which a redactor fails (%s)", kind)
            self._warned = True

    def _record(self, session: Session, event: Event) -> Record:
        attributes = {
            "session.id": session.id,
            "tackroom.event.seq": event.seq,
            "tackroom.event.type": event.type,
            "tackroom.manifest.digest": self._scope.manifest.digest,
        }
        if parent := session.header.get("parentSession"):
            attributes["tackroom.session.parent"] = parent
        return {
            "type": event.type,
            "time": event.time,
            "severity": _severity(event),
            "attributes": attributes,
            "body": json.loads(json.dumps(event.data)),  # A copy that redactors can change.
        }


def _severity(event: Event) -> str:
    if event.type == "turn/end" and event.data["reason"]["kind"] == "error":
        return "ERROR"
    return "WARN" if event.type == "llm/retry" or event.data.get("error") else "INFO"


@plugin
async def apply(config: Config, scope: Scope) -> AsyncIterator[None]:
    if scope.environment.get("TACKROOM_TELEMETRY_DISABLED"):
        yield
        return
    from .export import Exporter

    manifest = scope.manifest
    service = {"service.name": manifest.name, "service.version": manifest.document["version"]}
    exporter = Exporter(config, service | config.resource)
    async with exporter.running(scope):
        with scope.on(SESSION_EVENT, Recorder(scope, exporter.add).hear):
            yield
