"""What every HTTP adapter does around its protocol: check, send, read, and report failures."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import attrs

from tackroom.runtime import Scope
from tackroom.runtime.seams.models import Route, Stream
from tackroom.runtime.session import Failure, Request, RequestConfig

from .blocks import ReplyReader
from .failures import CallFailed, shortened
from .transport import Endpoint

# Some models must think, and some refuse every word about it. Only the server knows which, so
# when it refuses `off` in one of these ways, the next weakest effort is tried.
_WEAKEST = ("off", "low", None)
_REFUSED_EFFORT = (
    r"reasoning.effort|reasoning is mandatory|support thinking|thinking.(type|level|mode|budget)"
)
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@attrs.frozen(kw_only=True)
class AdapterConfig:
    """The config keys that every adapter has."""

    base_url: str
    idle_seconds: float
    api_key: str | None = attrs.field(default=None, repr=False)


class Extra(NamedTuple):
    """A part of a request that nobody asked for, and that is left out if the server refuses it."""

    refusal: str  # A pattern for the server's error.
    is_lasting: bool = True  # The same model would refuse it in any other request too.


class HttpAdapter:
    """An adapter, given a subclass that knows one protocol."""

    path: str
    reader: type[ReplyReader]
    efforts: Sequence[str] | None = None  # None lets any through.
    extras: Mapping[str, Extra] = {}
    needs_key = True
    extra_headers: Mapping[str, str] = {}

    def __init__(self, config: AdapterConfig, scope: Scope) -> None:
        self._row, self._variable = scope.row.id, scope.variable("api_key")
        self._key = (config.api_key or "").strip()
        self._endpoint = Endpoint(self._row, config.base_url, self.path, config.idle_seconds)
        self._redact = scope.redact
        self._weakest: dict[str, int] = {}
        self._refused: dict[str, list[str]] = {}
        scope.defer(self._endpoint.close)

    def route(self, config: RequestConfig) -> Route:
        raise NotImplementedError

    def body(self, request: Request, effort: str | None, without: Collection[str]) -> bytes:
        """`without` names the `extras` to leave out."""
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def way_out(self, failure: Failure) -> str | None:
        """What the user can do about a failure, if the server cannot know that."""
        is_bad_key = failure["code"] == "AUTH" and failure.get("status") in (400, 401)
        return self._how_to_set() if is_bad_key else None

    async def stream(self, request: Request) -> Stream:
        model, effort = request.config["model"], request.config.get("reasoningEffort")
        efforts = [effort]
        if effort == "off":  # Start from the weakest that this model accepted last time.
            efforts = list(_WEAKEST[self._weakest.get(model, 0) :])
        without = list(self._refused.get(model, ()))
        while True:
            reply = None
            try:
                self._check_effort(effort)
                headers, body = self._headers(), self.body(request, efforts[0], without)
                reply = self.reader(body)
                async with self._endpoint.post(headers, body) as events:
                    async for event in events:
                        if _read(reply, event.data):
                            break
                        for chunk in reply.ready:
                            yield chunk
                        reply.ready.clear()
                    else:
                        reply.end_early()
                    stop_reason = reply.stop_reason()
            except CallFailed as failed:
                if len(efforts) > 1 and failed.refuses(_REFUSED_EFFORT):
                    del efforts[0]
                    continue
                if extra := self._refused_extra(failed, request, efforts[0], without):
                    without.append(extra)
                    continue
                if reply and reply.usage:
                    yield {"type": "usage", "usage": reply.usage}
                failure = self._report(failed.failure)
                yield {"type": "finish", "reason": {"kind": "error", "failure": failure}}
                return
            if effort == "off":
                self._weakest[model] = _WEAKEST.index(efforts[0])
            self._refused[model] = [name for name in without if self.extras[name].is_lasting]
            for chunk in reply.closing(stop_reason):
                yield chunk
            return

    def _refused_extra(
        self, failed: CallFailed, request: Request, effort: str | None, without: Collection[str]
    ) -> str | None:
        """An extra that the error speaks of, and that the request really had."""
        body_without = functools.partial(self.body, request, effort)
        for name, extra in self.extras.items():
            is_named = failed.refuses(extra.refusal)
            if is_named and body_without([*without, name]) != body_without(without):
                return name
        return None

    def _check_effort(self, effort: str | None) -> None:
        if effort and self.efforts and effort not in self.efforts:
            message = f"row {self._row!r} has no reasoning effort {effort!r}"
            hint = f"set model.config.reasoning_effort to one of {', '.join(self.efforts)}"
            raise CallFailed("UNSUPPORTED_REASONING_EFFORT", f"{message}; {hint}")

    def _headers(self) -> dict[str, str]:
        extra = {name.lower(): value.strip() for name, value in self.extra_headers.items()}
        if login := self._endpoint.login():
            extra.setdefault("authorization", f"Basic {login}")
        if self.needs_key and not (self._key or extra.keys() & {"authorization", "api-key"}):
            message = f"row {self._row!r} has no API key; {self._how_to_set()}"
            raise CallFailed("MISSING_CREDENTIAL", message)
        if not re.fullmatch(r"[!-~]*", self._key):
            message = f"the API key of row {self._row!r} holds a space or a stray character"
            raise CallFailed("INVALID_CREDENTIAL", f"{message}; {self._how_to_set()}")
        for name, value in extra.items():
            if not (re.fullmatch(r"[a-z0-9_.-]+", name) and re.fullmatch(r"[ -~]*", value)):
                message = f"the header {name!r} of row {self._row!r} is not plain ASCII on one line"
                raise CallFailed("INVALID_CONFIG", message)
        return {
            "user-agent": "tackroom",
            **self.headers(self._key),
            **extra,
            "accept": "text/event-stream",
            "content-type": "application/json",
        }

    def _how_to_set(self) -> str:
        if self._variable:
            return f"set the environment variable {self._variable} to the provider's key"
        return f"patch it with `{{id: {self._row}, merge: {{api_key: !env NAME}}}}`, and set NAME"

    def _report(self, failure: Failure) -> Failure:
        values = [value.strip() for value in self.extra_headers.values()]
        tokens = [value.rpartition(" ")[2] for value in values]  # What follows "Bearer".
        # More than the rule for credentials finds: all of ours that a server could echo.
        sent = [self._key, *values, *tokens, *self._endpoint.secrets()]
        redact = functools.partial(self._redact, also=sent, mask="***")
        if failure["code"] not in ("MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "INVALID_CONFIG"):
            failure["message"] = shortened(redact(failure["message"]))
        if "requestId" in failure:
            failure["requestId"] = shortened(redact(failure["requestId"]))
        if way_out := self.way_out(failure):
            failure["message"] = f"{failure['message'].rstrip('.')}; {way_out}"
        return failure


def _read(reply: ReplyReader, data: str) -> bool:
    try:
        return bool(data) and reply.read(data)
    except _MISSHAPEN:
        raise CallFailed("MALFORMED_RESPONSE", f"an event cannot be read: {data}") from None
