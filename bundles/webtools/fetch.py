"""Fetches one URL, and connects only to addresses that were checked."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import AsyncIterator, Sequence

import attrs
import httpx

from tackroom.runtime import JsonObject, TackroomError, finish

from .body import HEADERS, decode, read_body
from .markup import to_text
from .rules import Network, is_listed, reachable

ACCEPT = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"
HOST = re.compile(r"[\w.:-]+")
HTML = ("text/html", "application/xhtml+xml")
TEXT = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|toml|javascript|sh|sql)|")
MAX_ERROR_TEXT = 500
NEXT_ADDRESS_SECONDS = 4


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """The one reading of a URL, for approval and for fetching alike."""
    try:
        url = base.join(text) if base else httpx.URL(text.strip())
        named = url.host and HOST.fullmatch(host_of(url))  # Reading `host` checks its punycode.
        usable = named and url.scheme in ("http", "https") and (url.port or 0) in range(2**16)
    except (httpx.InvalidURL, ValueError):
        usable = False
    what = "the target of the redirect" if base else "the url"
    if not usable:
        raise TackroomError("WEB_INVALID_URL", f"{what} is not a whole http:// or https:// URL")
    if url.userinfo:
        raise TackroomError("WEB_INVALID_URL", f"{what} holds a user name or a password")
    return url.copy_with(fragment=None)


def host_of(url: httpx.URL) -> str:
    return url.raw_host.decode()


@attrs.frozen(kw_only=True)
class Fetcher:
    domains: Sequence[str]
    networks: Sequence[Network]
    max_bytes: int
    max_redirects: int

    async def fetch(self, url: httpx.URL) -> JsonObject:
        """Redirects are followed within the first host, which was approved, and to listed ones."""
        approved = host_of(url)
        for _ in range(self.max_redirects + 1):
            async with self._get(url) as response:
                if not response.has_redirect_location:
                    return await self._page(url, response)
                url = parse_url(response.headers["location"], url)
            if host_of(url) != approved and not is_listed(host_of(url), self.domains):
                hint = f"to follow it, fetch this URL, which may need approval: {url}"
                raise TackroomError("WEB_REDIRECTED", "it leads to another host", hint)
        message = f"it redirects more than {self.max_redirects} times"
        raise TackroomError("WEB_TOO_MANY_REDIRECTS", message)

    @contextlib.asynccontextmanager
    async def _get(self, url: httpx.URL) -> AsyncIterator[httpx.Response]:
        """A bare transport has no proxy to resolve the name again, and no cookies or logins."""
        host = host_of(url)
        addresses = reachable(host, await _resolve(host), self.networks)
        async with httpx.AsyncHTTPTransport(verify=_tls(url.scheme)) as transport:
            try:
                response = await _send(transport, url, addresses)
                try:
                    yield response
                finally:
                    await finish(response.aclose())
            except (httpx.HTTPError, ssl.SSLError) as error:
                message = f"fetching from {host} failed: {str(error) or type(error).__name__}"
                raise TackroomError("WEB_UNREACHABLE", message) from None

    async def _page(self, url: httpx.URL, response: httpx.Response) -> JsonObject:
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        text, truncated = None, False
        if TEXT.fullmatch(kind):
            data, truncated = await read_body(response, self.max_bytes)
            text = decode(data, response.charset_encoding)
            if kind in HTML:
                text, cut = await to_text(text, str(url), self.max_bytes)
                truncated |= cut
        if not response.is_success:
            said = f": {text[:MAX_ERROR_TEXT]}" if text else ""
            raise TackroomError("WEB_HTTP_ERROR", f"{url} answered {response.status_code}{said}")
        if text is None or (not kind and "\0" in text):
            message = f"{url} is {kind[:100] or 'binary'}, and only text can be shown"
            raise TackroomError("WEB_UNSUPPORTED_CONTENT", message)
        return {"url": str(url), "contentType": kind, "text": text, "truncated": truncated}


async def _resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise TackroomError("WEB_UNREACHABLE", f"{host} cannot be resolved: {error}") from None
    return [*dict.fromkeys(str(entry[4][0]) for entry in found)]


async def _send(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, addresses: Sequence[str]
) -> httpx.Response:
    """Try each address. The name goes only into `Host`, SNI and the certificate's check."""

    async def to(address: str, patience: float | None) -> httpx.Response:
        request = httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers={"Host": url.netloc.decode(), "Accept": ACCEPT, **HEADERS},
            extensions={"sni_hostname": host_of(url).rstrip("."), "timeout": {"connect": patience}},
        )
        return await transport.handle_async_request(request)

    for address in addresses[:-1]:
        with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await to(address, NEXT_ADDRESS_SECONDS)
    return await to(addresses[-1], None)


def _tls(scheme: str) -> ssl.SSLContext:
    """Loading the root certificates is slow, and plain HTTP has no use for them."""
    secure = scheme == "https"
    return httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
