"""Places that bundles come from: a git repository and a loopback server."""

import http.server
import io
import shutil
import subprocess
import tarfile
import threading

import pytest
import zstandard


class Repository:
    def __init__(self, folder):
        if not shutil.which("git"):
            pytest.skip("git is not on PATH")
        self.folder, self.url = folder, folder.as_uri()
        folder.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        done = subprocess.run(
            ["git", *who, *arguments], cwd=self.folder, capture_output=True, text=True, check=True
        )
        return done.stdout.strip()

    def commit(self, files=(), tag=None):
        for name, text in dict(files).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "change")
        if tag:
            self.git("tag", "-f", tag)
        return self.git("rev-parse", "HEAD")


class Server(http.server.ThreadingHTTPServer):
    """Answers with `failures` first, and then with `body`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/bundle.tar.zst"
        self.body, self.failures, self.requests = b"", [], []

    def publish(self, files, links=()):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
            for name, target in dict(links).items():
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname = tarfile.SYMTYPE, target
                archive.addfile(entry)
        self.body = zstandard.compress(buffer.getvalue())


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        self.send_response(self.server.failures.pop(0) if self.server.failures else 200)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def repository_at():
    return Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "tools.git")


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
