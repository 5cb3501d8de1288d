"""The service `search`, from the JSON API of a SearXNG instance."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.proxies import proxy_for
from tackroom.runtime.seams.search import Hit

MAX_BYTES = 2**22
HINTS = {
    403: "list `json` under search.formats in the instance's settings.yml",
    429: "wait, or let this machine past the instance's limiter",
}


@attrs.frozen(kw_only=True)
class Config:
    url: str
    headers: dict[str, str]
    language: str | None = None


class Searxng:
    def __init__(self, config: Config) -> None:
        self._config, self._url = config, urlsplit(config.url)
        self.host = self._url.hostname or ""

    async def search(self, query: str, limit: int) -> Sequence[Hit]:
        data = await self._get(query)
        try:
            answer = json.loads(data)
            hits = [hit for result in answer["results"] if (hit := _hit(result))]
            failed = [": ".join(engine) for engine in answer.get("unresponsive_engines", ())]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._fault("did not answer with results as JSON", "check its url") from None
        if failed and not hits:
            raise self._fault(f"found nothing, and engines failed ({'; '.join(failed)[:500]})")
        return hits[:limit]

    async def _get(self, query: str) -> bytes:
        import httpx

        from .body import HEADERS, read_body

        path = self._url.path.rstrip("/").removesuffix("/search") + "/search"
        language = {"language": self._config.language} if self._config.language else {}
        try:
            url = httpx.URL(self._url._replace(path=path).geturl())
            url = url.copy_merge_params({"q": query, "format": "json", **language})
            transport = httpx.AsyncHTTPTransport(proxy=proxy_for(str(url)))
            async with (
                httpx.AsyncClient(headers=HEADERS, timeout=None, transport=transport) as http,
                http.stream("GET", url, headers=self._config.headers) as response,
            ):
                if (status := response.status_code) != 200:
                    raise self._fault(f"answered {status}", HINTS.get(status))
                return (await read_body(response, MAX_BYTES)).data
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # Only the class, since the text of some errors quotes a header.
            cause = type(error).__name__
            raise self._fault(f"cannot be reached ({cause})", "check its url and headers") from None

    def _fault(self, what: str, hint: str | None = None) -> TackroomError:
        return TackroomError("SEARCH_FAILED", f"SearXNG at {self.host} {what}", hint)


def _hit(result: Any) -> Hit | None:
    url, title, snippet = (str(result.get(key) or "") for key in ("url", "title", "content"))
    return Hit(url, title, snippet) if re.fullmatch(r"https?://\S+", url) else None


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("search", Searxng(config))
