"""A loopback relay that hides a server's hanging up, as many gateways do."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

_FRAMING = ("content-length", "transfer-encoding")


class _Handler(BaseHTTPRequestHandler):
    server: "Relay"

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        connection = http.client.HTTPConnection(self.server.upstream)
        try:
            connection.request("POST", self.path, sent, dict(self.headers))
            response = connection.getresponse()
            body = response.read()
        except http.client.IncompleteRead as cut:
            body = cut.partial
        finally:
            connection.close()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in _FRAMING:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Relay(ThreadingHTTPServer):
    """Passes on as much of each response as arrives, as a whole one. Use it in a `with`."""

    def __init__(self, base_url: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        url = urlsplit(base_url)
        self.upstream = url.netloc
        self.base_url = url._replace(netloc=f"127.0.0.1:{self.server_port}").geturl()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.shutdown()
        self.server_close()
