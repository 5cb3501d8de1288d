"""A registry in memory that misbehaves on request. `tests/outside` has the real one."""

import base64
import contextlib
import hashlib
import http.server
import json
import re
import threading
from urllib.parse import parse_qs, urlsplit


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry(http.server.ThreadingHTTPServer):
    """With a `password` it wants a token. `storage` is another one, to which it sends for blobs.

    `faults` are statuses with which it answers the next requests. It lists one tag on each page.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.blobs, self.manifests, self.faults, self.seen = {}, {}, [], []
        self.password = self.storage = None
        self.realm = f"http://{self.host}/token"

    def answer(self, method, path, query, authorization, body):
        self.seen.append((method, path, authorization))
        if self.faults and (status := self.faults.pop(0)):
            return status, {}, b""
        if path == "/token":
            basic = "Basic " + base64.b64encode(f"ann:{self.password}".encode()).decode()
            refreshed = parse_qs(body.decode()).get("refresh_token") == [self.password]
            is_known = authorization == basic or refreshed
            return (200, {}, b'{"token": "granted"}') if is_known else (401, {}, b"")
        if self.password and authorization != "Bearer granted":
            return 401, {"WWW-Authenticate": f'Bearer realm="{self.realm}",service="tiny"'}, b""
        repository, kind, name = re.fullmatch("/v2/(.*)/(blobs|manifests|tags)/(.*)", path).groups()
        if kind == "tags":
            return self.tags(repository, query.get("last", [""])[0], path)
        if method == "POST":
            return 202, {"Location": f"http://{(self.storage or self).host}{path}1?state=a"}, b""
        if method == "PUT" and kind == "blobs":
            assert query == {"state": ["a"], "digest": [digest_of(body)]}
            self.blobs[digest_of(body)] = body
        elif method == "PUT":
            self.manifests[repository, name] = self.manifests[repository, digest_of(body)] = body
        elif kind == "blobs" and self.storage:
            return 307, {"Location": f"http://{self.storage.host}{path}"}, b""
        else:
            data = (
                self.blobs.get(name) if kind == "blobs" else self.manifests.get((repository, name))
            )
            return (404, {}, b"") if data is None else (200, {}, data)
        return 201, {}, b""

    def tags(self, repository, last, path):
        names = [name for owner, name in self.manifests if owner == repository and ":" not in name]
        page, *rest = sorted(name for name in names if name > last)
        link = {"Link": f'<{path}?last={page}>; rel="next"'} if rest else {}
        return 200, link, json.dumps({"tags": [page]}).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, headers, data = self.server.answer(
            self.command, url.path, parse_qs(url.query), self.headers["Authorization"], body
        )
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
