"""Gives every provider's errors one set of codes."""

import json
import re
import time
from typing import Any

from tackroom.runtime.session import Failure

MAX_MESSAGE = 1000

_QUOTA = (
    r"insufficient[ _](quota|balance|credits?|funds)|exceeded your (current )?quota"
    r"|(quota|balance|credits?)[ _]((is|are|has been|have been) )?"
    r"(exceeded|exhausted|depleted|insufficient|too low|used up)|out of credits?"
    r"|(spend|usage)_limit_(exceeded|reached)"
)
_OVERFLOW = (
    r"maximum (context|prompt) length|(prompt|input) is too long|exceed_context_size"
    r"|context[ _](length|size|window|limit)[ _]((is|was|has been) )?exceeded"
    r"|(exceeds?|longer than|greater than) [\w' ]{0,30}context (length|size|window|limit)"
    r"|longer than the maximum model length|input token count.{0,30} exceeds"
)
# An error inside a stream has no status of its own, so its type stands for one.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class CallFailed(Exception):
    """Ends an attempt. The adapter turns it into the `finish` chunk."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.failure: Failure = {"code": code, "message": message}


def refusal(status: int, body: str) -> CallFailed:
    """Classify an HTTP answer that is no stream. Its body may be anything."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, list) and parsed:
        parsed = parsed[0]
    if status < 300:
        if isinstance(parsed, dict) and parsed.get("error"):
            return stream_error(parsed["error"])
        message = f"the answer is not an event stream, so check base_url: {body}"
        return CallFailed("MALFORMED_RESPONSE", message)
    error = (parsed.get("error") or parsed) if isinstance(parsed, dict) else body
    failed = _classify(status, error)
    failed.failure["status"] = status
    return failed


def stream_error(error: object) -> CallFailed:
    """Classify an error object that came under HTTP 200. An unknown one is the server's fault."""
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    if re.fullmatch(r"[45]\d\d", code):
        return _classify(int(code), error)
    return _classify(_STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(kind, 500), error)


def _classify(status: int, error: Any) -> CallFailed:
    whole = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    if status in (401, 403):
        code = "AUTH"
    elif status == 402 or re.search(_QUOTA, whole, re.IGNORECASE):
        code = "QUOTA"
    elif status == 429:
        code = "RATE_LIMIT"
    elif re.search(_OVERFLOW, whole, re.IGNORECASE):
        code = "CONTEXT_WINDOW_EXCEEDED"
    elif status in (400, 413, 422):
        code = "INVALID_REQUEST"
    elif status >= 500:
        code = "SERVER"
    elif status == 408:
        code = "TIMEOUT"
    else:
        code = f"HTTP_{status}"
    message = whole
    if isinstance(error, dict) and error.get("message"):
        message = str(error["message"])
        more = error.get("metadata")
        if isinstance(more, dict) and more.get("raw"):
            message += f": {more['raw']}"  # OpenRouter keeps the vendor's own words there.
    return CallFailed(code, message.strip() or f"the server answered {status}")


def retry_after_ms(header: str) -> int:
    """The wait that a `Retry-After` value asks for, or 0 if it is unreadable or past."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
        return max(0, round(min(seconds, 1e9) * 1000))
    except (ValueError, OverflowError):
        return 0


def shortened(text: str) -> str:
    """One short line. Redact first, since half of a secret is not recognised."""
    text = " ".join(text.split())
    return text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE] + "…"
