"""HTTP to one registry: logging in, redirects, retries and progress."""

import ipaddress
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import httpx

from tackroom.runtime.errors import TackroomError

from ...model.references import DOCKER_HUB, Reference
from ..download import ATTEMPTS, TRANSIENT, ByProxy
from ..options import Options
from .credentials import IDENTITY, find_credential

T = TypeVar("T")
PLAIN_HOSTS = "TACKROOM_PLAIN_HTTP"
SMALL = 4 * 2**20  # The limit on every answer but a blob.
_MOST_REDIRECTS, _LONGEST_WAIT, _CHUNK = 10, 30, 2**18


class Answer(NamedTuple):
    """`body` is cut off a little after the limit that was asked for."""

    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes


class _TransientError(Exception):
    def __init__(self, why: str, wait: float = 0) -> None:
        self.why, self.wait = why, wait


class Connection:
    """Credentials go to the registry and to the token server that it names, and nowhere else."""

    def __init__(self, reference: Reference, options: Options, actions: str) -> None:
        self._reference, self._options = reference, options
        self._scope = f"repository:{reference.repository}:{actions}"
        self._code = "PUSH_FAILED" if "push" in actions else "FETCH_FAILED"
        host = "registry-1.docker.io" if reference.host == DOCKER_HUB else reference.host
        self._plain_hosts = os.environ.get(PLAIN_HOSTS, "").lower().replace(",", " ").split()
        self._may_be_plain = options.plain_http or host in self._plain_hosts
        try:
            self._origin = httpx.URL(f"https://{host}")
        except httpx.InvalidURL:
            raise self.failure("that is no host") from None
        if self._may_be_plain or _is_loopback(self._origin.host):
            self._origin = httpx.URL(f"http://{host}")
        self._authorization: str | None = None
        self._http = httpx.Client(transport=ByProxy(), timeout=60)

    def close(self) -> None:
        self._http.close()
        self._options.listener.status("")

    def url(self, path: str) -> httpx.URL:
        return self._origin.join(f"/v2/{self._reference.repository}/{path}")

    def failure(self, why: str, hint: str | None = None) -> TackroomError:
        verb = "push to" if self._code == "PUSH_FAILED" else "fetch"
        hint = hint or "check the address and your connection"
        return TackroomError(self._code, f"cannot {verb} {self._reference}: {why}", hint)

    def refusal(self, answer: Answer) -> TackroomError:
        why = f"HTTP {answer.status}"
        try:
            code = json.loads(answer.body)["errors"][0]["code"]
            why += f" {code}" if re.fullmatch("[A-Z_]{1,40}", code) else ""
        except (ValueError, LookupError, TypeError):
            pass
        if answer.status in (401, 403):
            return self.failure(
                why, f"run `docker login {self._reference.host}`, or ask for access"
            )
        return self.failure(why, "check the repository's name and the tag")

    def retrying(self, work: Callable[[], T]) -> T:
        attempt = 1
        while True:
            try:
                return work()
            except _TransientError as error:
                if attempt == ATTEMPTS:
                    raise self.failure(error.why) from None
                text = f"{self._reference} after {error.why} ({attempt} of {ATTEMPTS - 1})"
                self._options.listener.progress("Retrying", text)
                time.sleep(min(max(error.wait, 0.25 * 2 ** (attempt - 1)), _LONGEST_WAIT))
                attempt += 1

    def ask(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str] = {},
        content: bytes = b"",
        limit: int = SMALL,
    ) -> Answer:
        """One try, for `retrying`. It follows redirects, and logs in if the registry asks."""
        has_logged_in = False
        for _ in range(_MOST_REDIRECTS):
            is_own = _origin_of(url) == _origin_of(self._origin)
            proof = {"Authorization": self._authorization} if is_own and self._authorization else {}
            answer = self._send(method, url, {**headers, **proof}, content, limit)
            if is_own and url.scheme == "http" and _wants_tls(answer):
                self._origin = self._origin.copy_with(scheme="https")
                url = url.copy_with(scheme="https")
            elif answer.status == 401 and is_own and not has_logged_in:
                self._authorization, has_logged_in = self._log_in(answer), True
            elif answer.status in (301, 302, 303, 307, 308) and "location" in answer.headers:
                url = self.follow(answer, answer.headers["location"])
            else:
                return answer
        raise self.failure("it redirects without end")

    def follow(self, answer: Answer, location: str) -> httpx.URL:
        try:
            return answer.url.join(location)
        except httpx.InvalidURL:
            raise self.failure("it names an address that is no URL") from None

    def _log_in(self, challenge: Answer) -> str:
        scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
        fields = dict(re.findall(r'(\w+)="([^"]*)"', rest))
        credential = find_credential(self._reference.host)
        if scheme.lower() == "basic" and credential:
            return credential.basic
        if scheme.lower() != "bearer" or "realm" not in fields:
            raise self.refusal(challenge)
        realm = self.follow(challenge, fields["realm"])
        asked = {"service": fields.get("service", ""), "scope": self._scope}
        if credential and credential.user == IDENTITY:
            asked |= {"grant_type": "refresh_token", "refresh_token": credential.secret}
            form = str(httpx.QueryParams(asked | {"client_id": "tackroom"})).encode()
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            answer = self._send("POST", realm, headers, form, SMALL)
        else:
            headers = {"Authorization": credential.basic} if credential else {}
            answer = self._send("GET", realm.copy_merge_params(asked), headers, b"", SMALL)
        if answer.status != 200:
            raise self.refusal(answer)
        try:
            granted = json.loads(answer.body)
            token = granted.get("token") or granted["access_token"]
            if re.fullmatch("[!-~]+", token):
                return f"Bearer {token}"
        except (ValueError, KeyError, AttributeError, TypeError):
            pass
        raise self.failure("its token server gave no token")

    def _send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], content: bytes, limit: int
    ) -> Answer:
        """httpx's own messages are never quoted, since a URL may be a signed one."""
        self._check_scheme(url)
        self._http.cookies.clear()  # They are credentials too, and would reach a host's every port.
        headers = {**headers, "Accept-Encoding": "identity"}
        if method in ("POST", "PUT"):
            headers["Content-Length"] = str(len(content))
        sent, body = self._chunks(content) if content else None, bytearray()
        try:
            with self._http.stream(method, url, headers=headers, content=sent) as response:
                for chunk in response.iter_raw():
                    body += chunk
                    self._show("Pulling", len(body), limit if limit != SMALL else 0)
                    if len(body) > (limit if response.is_success else SMALL):
                        break
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                hint = "name your company's authority in $SSL_CERT_FILE"
                raise self.failure(f"the certificate of {url.host} is not trusted", hint) from None
            if re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", str(error)):
                raise self._not_plain(url) from None
            raise _TransientError(type(error).__name__) from None
        if response.status_code in TRANSIENT:
            wait = response.headers.get("retry-after", "")
            raise _TransientError(
                f"HTTP {response.status_code}", int(wait) if wait.isdecimal() else 0
            )
        return Answer(url, response.status_code, response.headers, bytes(body))

    def _check_scheme(self, url: httpx.URL) -> None:
        stays_here = _is_loopback(self._origin.host) and _is_loopback(url.host)
        is_asked = self._may_be_plain or url.netloc.decode() in self._plain_hosts
        if url.scheme != "https" and not (url.scheme == "http" and (stays_here or is_asked)):
            raise self._not_plain(url)

    def _not_plain(self, url: httpx.URL) -> TackroomError:
        host = url.netloc.decode()
        hint = f"if that is intended, list {host} in ${PLAIN_HOSTS}"
        return self.failure(f"{host} would be reached without TLS", hint)

    def _chunks(self, content: bytes) -> Iterator[bytes]:
        for start in range(0, len(content), _CHUNK):
            self._show("Pushing", start, len(content))
            yield content[start : start + _CHUNK]

    def _show(self, verb: str, done: int, total: int) -> None:
        if total > _CHUNK:
            self._options.listener.status(f"{verb} {done / 2**20:,.1f} of {total / 2**20:,.1f} MiB")


def _origin_of(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _wants_tls(answer: Answer) -> bool:
    """Go's servers and nginx say so in a 400, and Go's even to HEAD, with no headers."""
    return answer.status == 400 and (b"HTTPS" in answer.body or not answer.headers)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
