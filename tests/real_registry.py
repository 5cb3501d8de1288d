"""Docker's own registry on loopback, with a token server that knows one user."""

import base64
import contextlib
import datetime
import http.server
import json
import socket
import subprocess
import threading
import time
import types
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

LOGIN = base64.b64encode(b"ann:correct-horse").decode()


class TokenServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), TokenHandler)
        self.key = rsa.generate_private_key(65537, 2048)
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tokens")])
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            name, name, self.key.public_key(), 1, now - day, now + day
        )
        self.certificate = builder.sign(self.key, hashes.SHA256())

    def token(self, scopes):
        def encoded(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = [
            base64.b64encode(self.certificate.public_bytes(serialization.Encoding.DER)).decode()
        ]
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (scope.split(":") for scope in scopes)
        ]
        claims = {"iss": "tokens", "aud": "test", "exp": int(time.time()) + 600, "access": access}
        parts = [{"typ": "JWT", "alg": "RS256", "x5c": chain}, claims]
        text = b".".join(encoded(json.dumps(part).encode()) for part in parts)
        signature = self.key.sign(text, padding.PKCS1v15(), hashes.SHA256())
        return (text + b"." + encoded(signature)).decode()


class TokenHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.headers["Authorization"] == f"Basic {LOGIN}"
        scopes = parse_qs(urlsplit(self.path).query).get("scope", []) if is_known else []
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"token": self.server.token(scopes)}).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running(folder):
    """Gives its `host`, the `storage` folder, and a Docker `config` that logs in."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    host, config = f"127.0.0.1:{port}", folder / "config.json"
    config.write_text(json.dumps({"auths": {host: {"auth": LOGIN}}}))
    with TokenServer() as tokens, (folder / "log").open("w") as log:
        threading.Thread(target=tokens.serve_forever, args=[0.01], daemon=True).start()
        (folder / "ca.pem").write_bytes(tokens.certificate.public_bytes(serialization.Encoding.PEM))
        token = {"realm": f"http://127.0.0.1:{tokens.server_port}/token", "service": "test"}
        token |= {"issuer": "tokens", "rootcertbundle": str(folder / "ca.pem")}
        storage = {"filesystem": {"rootdirectory": str(folder / "storage")}}
        settings = {
            "version": "0.1",
            "http": {"addr": host},
            "storage": storage,
            "auth": {"token": token},
        }
        (folder / "registry.yml").write_text(json.dumps(settings))
        command = ["docker-registry", "serve", folder / "registry.yml"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                while not is_listening(port):
                    assert process.poll() is None, (folder / "log").read_text()
                    time.sleep(0.05)
                yield types.SimpleNamespace(host=host, storage=folder / "storage", config=config)
            finally:
                process.terminate()
                tokens.shutdown()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
