"""Gives every provider's errors one set of codes."""

import json
import math
import re
import time
from collections.abc import Mapping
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
    r"|context length is only|maximum (allowed )?input length|prompt too long"
    r"|context window exceeds|exceeded model token limit|reduce the length of the messages"
)
_TOO_MANY_TOOLS = (
    r"\btools\W{1,5}(array too long|maximum number of items|list should have at most)"
    r"|too many tools|maximum tools limit"
    r"|(at most|more than|maximum of) \d+ (tools|functions|function declarations)"
)
_BAD_KEY = r"api key (not valid|expired)|pass a valid api key"  # Gemini says so under 400.
_FILTERED = r'"code": "(content_filter|\w+_policy|\w*policy_violation)"'
_DURATION = r"(?:\d+(?:\.\d+)?(?:ms|s|m|h| seconds?))+"
_NAMED_DELAY = rf'(?:"retryDelay": "|(?:retry|try again) (?:in|after) )({_DURATION})\b'
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}
# An error inside a stream has no status of its own, so its type stands for one.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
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

    def __init__(self, code: str, message: str, said: str = "") -> None:
        super().__init__(message)
        self.failure: Failure = {"code": code, "message": message}
        self._said = said  # The server's whole error. It may name a field that the message omits.

    def refuses(self, pattern: str) -> bool:
        """Whether the server refused the request as invalid, in words that match."""
        is_invalid = self.failure.get("status") in (400, 404, 422)
        return is_invalid and _says(self._said, pattern)


def refusal(status: int, body: str, wait_ms: int) -> CallFailed:
    """Classify an HTTP answer that is no stream, given the wait that its headers ask for."""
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
    failed = _classify(status, error, wait_ms)
    failed.failure["status"] = status
    return failed


def stream_error(error: object) -> CallFailed:
    """Classify an error object that came under HTTP 200. An unknown one is the server's fault."""
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    if re.fullmatch(r"[45]\d\d", code):
        return _classify(int(code), error)
    return _classify(_STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(kind, 500), error)


def _classify(status: int, error: Any, wait_ms: int = 0) -> CallFailed:
    whole = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    wait_ms = wait_ms or _named_delay_ms(whole)
    message = whole
    if isinstance(error, dict) and error.get("message"):
        message = str(error["message"])
        more = error.get("metadata")
        if isinstance(more, dict) and more.get("raw"):
            message += f": {more['raw']}"  # OpenRouter keeps the vendor's own words there.
    message = message.strip() or f"the server answered {status}"
    failed = CallFailed(_code(status, whole, wait_ms), message, whole)
    if wait_ms:
        failed.failure["providerRetryAfterMs"] = wait_ms
    return failed


def _code(status: int, said: str, wait_ms: int) -> str:
    if status in (401, 403) or (status == 400 and _says(said, _BAD_KEY)):
        return "AUTH"
    if status == 429 and wait_ms:  # Gemini speaks of quota even when a minute's wait would do.
        return "RATE_LIMIT"
    if status == 402 or _says(said, _QUOTA):
        return "QUOTA"
    if status == 429:
        return "RATE_LIMIT"
    if _says(said, _OVERFLOW):
        return "CONTEXT_WINDOW_EXCEEDED"
    if _says(said, _TOO_MANY_TOOLS):
        return "TOO_MANY_TOOLS"
    if _says(said, _FILTERED):
        return "CONTENT_FILTER"
    if status in (400, 413, 422):
        return "INVALID_REQUEST"
    if status >= 500:
        return "SERVER"
    return "TIMEOUT" if status == 408 else f"HTTP_{status}"


def _says(said: str, pattern: str) -> bool:
    return re.search(pattern, said, re.IGNORECASE) is not None


def _named_delay_ms(said: str) -> int:
    """The longest wait that an error names, such as `36.4s`, `1m20s` or `6 seconds`."""
    waits = [0.0]
    for delay in re.findall(_NAMED_DELAY, said, re.IGNORECASE):
        parts = re.findall(r"([\d.]+) ?(ms|s|m|h)", delay.lower())
        waits.append(sum(float(number) * _MILLISECONDS[unit] for number, unit in parts))
    return math.ceil(min(max(waits), 1e12))


def retry_after_ms(headers: Mapping[str, str]) -> int:
    """The wait that a response's headers ask for, or 0 if it is unreadable or past."""
    from email.utils import mktime_tz, parsedate_tz

    exact, header = headers.get("retry-after-ms", ""), headers.get("retry-after", "")
    try:
        if exact.isdecimal():
            seconds = int(exact) / 1000
        elif date := parsedate_tz(header):
            seconds = mktime_tz(date) - time.time()
        else:
            seconds = float(header)
        return max(0, round(min(seconds, 1e9) * 1000))
    except (ValueError, OverflowError):
        return 0


def shortened(text: str) -> str:
    """One short line. Redact first, since half of a secret is not recognised."""
    text = " ".join(text.split())
    return text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE] + "…"
