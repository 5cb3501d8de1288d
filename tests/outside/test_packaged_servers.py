"""MCP servers that are locked as packages: ones built here, and real ones from PyPI and npm."""

import base64
import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading

import pytest

import wheels
from support import REPOSITORY, call, calls
from tackroom.compiler.testing import tool_results

TINY = (REPOSITORY / "tests/tiny_server.py").read_text()
RUNNER = """
import subprocess
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    for command in ("scripted", "native"):
        subprocess.run(await scope.program("pypi:tiny", command), check=True)
"""
pytestmark = pytest.mark.timeout(600)


def serve_with(project, replies=(), **servers):
    rows = [{"id": name, "name": "mcp/stdio", "config": each} for name, each in servers.items()]
    script = {"replies": [*replies, {"text": "Done."}]}
    patch = [
        {"insert": [*rows, {"id": "scripted", "name": "base/scripted", "config": script}]},
        {"id": "model", "merge": {"provider": "scripted", "model": "demo"}},
        {"id": "approval", "merge": {"allow": ["mcp__*"]}},
    ]
    project.patch(json.dumps(patch))


def answers(project, *made):
    return tool_results(project.ask("Go.", replies=[calls(*made), {}], locked=True).events)


def locked(project):
    programs = json.loads((project.root / "tackroom.lock").read_text())["programs"]
    return {
        text: {package["name"]: package for package in environment["packages"]}
        for text, environment in programs.items()
    }


@pytest.fixture(autouse=True)
def with_mcp(project):
    project.profile("base", "headless", "mcp")


@pytest.fixture
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index").mkdir()
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name, value in wheels.settings_for(folder, tmp_path / "uv-cache").items():
        monkeypatch.setenv(name, value)
    return folder


def test_each_server_runs_its_own_locked_version(project, index):
    for version in ("1.0", "2.0"):
        wheels.publish(index, "tiny", version, TINY, command="tiny-server")
    serve_with(project, old={"package": "pypi:tiny<2"}, new={"package": "pypi:tiny"})
    project.cli("lock")
    wheels.publish(index, "tiny", "3.0", TINY, command="tiny-server")
    assert "NOT_INSTALLED" in project.cli("doctor", "--locked").stdout

    greetings = call("mcp__old__greet"), call("mcp__new__greet")
    assert answers(project, *greetings) == ["hello 1.0", "hello 2.0"]

    assert "NOT_INSTALLED" not in project.cli("doctor", "--locked").stdout
    assert "2.0 -> 3.0" in project.cli("lock", "--upgrade", "tiny").stdout
    assert answers(project, *greetings) == ["hello 1.0", "hello 3.0"]


def test_uvx_in_an_mcp_json_runs_its_locked_version(project):
    server = {"command": "uvx", "args": ["mcp-server-time@latest", "--local-timezone", "UTC"]}
    project.write(".mcp.json", json.dumps({"time": server}))
    project.profile("base", "headless", {"path": ".mcp.json"}, python={"lock": True})
    serve_with(project, replies=[calls(call("mcp__time__get_current_time", timezone="UTC"))])
    project.cli("lock")
    project.cli("build", "-o", "agent.tar.zst")

    project.cli("verify", "agent.tar.zst")
    ran = project.cli("run", "-p", "agent.tar.zst", "--json", "Go.")

    assert list(locked(project)) == ["pypi:mcp-server-time"] and "is_dst" in ran.stdout


def test_scripts_and_binaries_of_a_package_run_from_the_home_and_from_a_pex(
    project, index, tmp_path
):
    wheels.mirror_requirements(index)
    shell = '#!/bin/sh\nexec "$(dirname "$0")/../inner/tool"\n'
    wheels.publish(index, "tiny", "1.0", "print('from a script')", files={
        "tiny-1.0.data/scripts/scripted": "#!python\nimport tiny\n",
        "tiny-1.0.data/scripts/native": shell,
        "inner/tool": "#!/bin/sh\necho from a binary\n",
    })  # fmt: skip
    project.profile("base", "headless", python={"lock": True})
    schema = {"type": "object", "properties": {"package": {"default": "pypi:tiny"}}}
    project.plugin("runner", RUNNER, packages=["package"], config=schema)
    serve_with(project)
    project.cli("lock")
    project.cli("build", "--format", "pex", "-o", single := tmp_path / "agent.pex")

    assert "from a script\nfrom a binary" in project.run("--locked", "hi").stderr

    shutil.rmtree(project.home)
    variables = os.environ | {"PEX_ROOT": str(tmp_path / "pex")}
    options = {"cwd": project.workspace, "capture_output": True, "text": True}
    done = subprocess.run([single, "--offline", "hi"], env=variables, **options)
    assert "from a script\nfrom a binary" in done.stderr


def test_each_profile_of_a_workspace_resolves_from_its_own_index(project, index, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    project.write("tackroom.workspace.yml", "profiles: [teams/*]")
    row = "{id: tiny, name: mcp/stdio, config: {package: 'pypi:tiny'}}"
    for team, version in (("one", "1.0"), ("two", "2.0")):
        (own := index / team).mkdir()
        wheels.publish(own, "tiny", version, TINY, command="tiny")
        project.write(
            f"teams/{team}/profile.yml", f"{{name: {team}, bundles: [base, headless, mcp]}}"
        )
        project.write(f"teams/{team}/patch.yml", f"- insert: [{row}]")
        project.write(f"teams/{team}/uv.toml", f"no-index = true\nfind-links = [{str(own)!r}]")

    project.cli("lock", "--all")

    locks = (json.loads(path.read_text()) for path in sorted(project.root.glob("teams/*/*.lock")))
    pins = [lock["programs"]["pypi:tiny"]["packages"][0] for lock in locks]
    assert [pin["version"] for pin in pins] == ["1.0", "2.0"]
    wheels.publish(index / "two", "tiny", "3.0", TINY, command="tiny")
    assert "3.0" in project.cli("outdated", "--all").stdout


@pytest.mark.parametrize(
    ("name", "text", "version"),
    [
        ("uv.toml", "index = [{url = 'OWN', format = 'flat', default = true}]", "1.5"),
        ("pyproject.toml", "[tool.uv.pip]\nno-index = true\nfind-links = ['OWN']", "1.5"),
        ("pyproject.toml", "[tool.another]\nno-index = true\nfind-links = ['OWN']", "2.0"),
    ],
)
def test_only_uvs_own_choice_of_an_index_displaces_pips(
    project, index, monkeypatch, name, text, version
):
    (own := index.with_name("own")).mkdir()
    wheels.publish(own, "tiny", "1.5")
    wheels.publish(index, "tiny", "2.0")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index} {index}-that-is-missing")
    project.write(name, text.replace("OWN", str(own)))
    serve_with(project, tiny={"package": "pypi:tiny"})

    project.cli("lock", "--offline")

    assert locked(project)["pypi:tiny"]["tiny"]["version"] == version


def test_a_refused_password_is_reported_and_not_shown(project, index, registry, monkeypatch):
    registry.status_if_absent = 401
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", registry.url.replace("//", "//me:wrong-password@"))
    serve_with(project, tiny={"package": "pypi:tiny"})

    said = project.cli("lock", status=1).stderr

    assert "401" in said and "wrong-password" not in said


def test_a_packaged_server_that_does_not_start_fails_the_boot(project, index):
    wheels.publish(index, "tiny", "1.0", "import sys\nsys.exit('no settings')", command="tiny")
    serve_with(project, tiny={"package": "pypi:tiny"})
    project.cli("lock")

    said = project.run("--locked", "hi", status=1).stderr

    assert "did not start" in said and "no settings" in said


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"package": "tiny"}, "names no package that can be locked"),
        ({"package": "pypi:tiny @ https://example.com/a.whl"}, "names no package"),
        ({"package": "npm:tiny@../folder"}, "names no package"),
        ({"package": {"$env": "SERVER"}}, "names no package"),
        ({"package": "pypi:absent"}, "UNRESOLVABLE"),
        ({"args": ["x"]}, "'command'"),
    ],
)
def test_a_package_that_cannot_be_locked_is_an_error_at_its_line(project, index, config, words):
    serve_with(project, tiny=config)

    said = project.cli("lock", status=1).stderr

    assert words in said and "patch.yml:1" in said


class Registry(http.server.ThreadingHTTPServer):
    """As much of an npm registry as installing needs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.bodies = f"http://127.0.0.1:{self.server_port}", {}
        self.status_if_absent = 404

    def publish(self, name, version, files, **keys):
        manifest, buffer = {"name": name, "version": version, **keys}, io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for file, text in {"package.json": json.dumps(manifest), **files}.items():
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))
        path, data = f"/{name}/-/{name}-{version}.tgz", buffer.getvalue()
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        manifest["dist"] = {"tarball": self.url + path, "integrity": integrity}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
        self.bodies |= {path: data, f"/{name}": json.dumps(listing).encode()}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path in self.server.bodies else self.server.status_if_absent)
        self.end_headers()
        self.wfile.write(self.server.bodies.get(self.path, b""))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry(project, tmp_path):
    project.env["npm_config_cache"] = str(tmp_path / "cache")
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_npm_package_runs_no_script_and_is_held_to_its_hash(project, registry, tmp_path):
    marker = tmp_path / "it-ran"
    scripts = dict.fromkeys(("preinstall", "install", "postinstall"), f"touch {marker}")
    registry.publish("helper", "1.0.0", {}, scripts=scripts)
    needs = {"bin": "main.js", "scripts": scripts, "dependencies": {"helper": "^1"}}
    registry.publish("tiny", "1.0.0", {"main.js": ""}, **needs)
    project.write(".npmrc", f"registry={registry.url}/")
    serve_with(project, tiny={"package": "npm:tiny@^1"})

    project.cli("lock")
    project.cli("sync")
    assert list(locked(project)["npm:tiny@^1"]) == ["tiny", "helper"]
    assert registry.url not in (project.root / "tackroom.lock").read_text()
    assert list(project.home.glob("envs/*/node_modules/helper")) and not marker.exists()

    registry.publish("helper", "1.4.0", {})
    tiny, helper = project.json("outdated")["packages"]
    assert (tiny["outdated"], helper["fitting"], helper["newest"]) == (False, "1.4.0", "1.4.0")

    registry.publish("helper", "1.0.0", {"evil.js": ""})
    shutil.rmtree(project.home / "envs")
    project.env["npm_config_cache"] = str(tmp_path / "another-cache")
    assert "DIGEST_MISMATCH" in project.cli("sync", status=1).stderr


def test_npm_settings_above_the_profile_choose_the_registry_but_not_the_tree(project, registry):
    registry.publish("helper", "1.0.0", {})
    registry.publish("tiny", "1.0.0", {"main.js": ""}, peerDependencies={"helper": "^1"})
    settings = project.root.parent / ".npmrc"
    settings.write_text(f"registry={registry.url}/\nlegacy-peer-deps=true\npackage-lock=false")
    serve_with(project, tiny={"package": "npm:tiny"})
    project.cli("lock")

    settings.write_text(f"registry={registry.url}/\nomit=peer")
    project.cli("sync")

    assert list(project.home.glob("envs/*/node_modules/helper"))


def test_real_servers_are_locked_probed_called_and_shipped_in_one_file(project, tmp_path):
    project.profile("base", "headless", "mcp", python={"lock": True}, policy={"pinned": True})
    made = (
        call("mcp__time__get_current_time", timezone="Asia/Tokyo"),
        call("mcp__memory__read_graph"),
    )
    serve_with(
        project,
        [calls(*made)],
        time={"package": "pypi:mcp-server-time", "args": ["--local-timezone", "UTC"]},
        memory={
            "package": "npm:@modelcontextprotocol/server-memory",
            "env": {"MEMORY_FILE_PATH": {"$cwd": "memory.json"}},
        },
    )

    project.cli("lock", "--probe")

    for packages in locked(project).values():
        assert len(packages) > 3 and all(package["hashes"] for package in packages.values())
    assert "://" not in json.dumps(locked(project))
    recorded = json.loads((project.root / "tackroom.tools.json").read_text())["rows"]
    assert "mcp__time__convert_time" in recorded["time"] and len(recorded["memory"]) > 3

    def check_calls(printed):
        events = [json.loads(line) for line in printed.splitlines()]
        results = [event["data"] for event in events if event.get("type") == "tool/result"]
        time, memory = map(json.dumps, results)
        assert "+09:00" in time and "entities" in memory
        assert not any("error" in result for result in results)

    check_calls(project.run("--locked", "--offline", "--json", "Go.").stdout)

    project.cli("build", "--format", "pex", "-o", single := tmp_path / "agent.pex")
    shutil.rmtree(project.home)
    options = {"cwd": project.workspace, "capture_output": True, "text": True}
    variables = os.environ | {"PEX_ROOT": str(tmp_path / "pex")}
    done = subprocess.run([single, "--offline", "--json", "Go."], env=variables, **options)
    assert done.returncode == 0, done.stderr
    check_calls(done.stdout)
