"""Publishing and images, judged by Docker's registry, skopeo, umoci and bubblewrap."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
import real_registry
from keys import allow, make_key, signers_policy

import wheels

SCRIPTED = """
- insert:
    - id: scripted
      name: base/scripted
      config:
        replies:
          - tool_calls: [{name: write, arguments: {file_path: note.txt, content: Hello}}]
          - text: Done.
- {id: model, merge: {provider: scripted, model: demo}}
"""
PLUGIN = """
import os, sys
import greeting
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    print(f"<greeting {greeting.VERSION} as {os.getuid()}>", file=sys.stderr)
"""
PYTHON = Path(os.path.realpath(sys.executable))
pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with real_registry.running(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def registry(server, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(server.config.parent))
    return server


def copy(registry, source, target, *flags):
    flags += ("--src-tls-verify=false", "--dest-tls-verify=false", "--authfile", registry.config)
    run("skopeo", "--insecure-policy", "copy", *flags, source, target)


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path, "release")


def test_only_a_signed_and_unchanged_distribution_runs_from_an_empty_home(
    project, registry, key, tmp_path
):
    marker, place = tmp_path / "it-ran", f"oci://{registry.host}/acme/agent"
    project.plugin(
        "marks",
        f"open({str(marker)!r}, 'w').close()\n"
        + PLUGIN.replace("import greeting", "").replace("{greeting.VERSION}", ""),
    )
    project.patch(SCRIPTED)
    project.cli("lock")
    project.cli("push", project.json("build")["path"], f"{place}:unsigned")
    built = project.json("build", "--sign", key)
    project.cli("push", built["path"], place)
    home, policy = tmp_path / "empty", signers_policy(tmp_path / "etc", key)
    project.env |= {"TACKROOM_HOME": str(home), "TACKROOM_POLICY": str(policy)}

    def boot(tag, status):
        return project.cli(
            "run", "-p", f"{place}:{tag}", "hi", cwd=project.workspace, status=status
        )

    assert "is not signed" in boot("unsigned", 1).stderr
    [blob] = registry.storage.glob(f"**/blobs/sha256/*/{built['sha256']}/data")
    original = blob.read_bytes()
    blob.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
    assert "DIGEST_MISMATCH" in boot("1.0.0", 1).stderr
    assert not marker.exists()
    assert not home.exists()

    blob.write_bytes(original)
    assert boot("1.0.0", 0).stdout == "Done.\n"
    assert marker.exists()
    project.env["DOCKER_CONFIG"] = str(tmp_path)
    assert "docker login" in boot("1.0.0", 1).stderr


def test_skopeo_reads_what_we_push_and_we_read_what_it_copies(project, registry, key, tmp_path):
    project.cli("lock")
    built = project.json("build", "--sign", key)
    pushed = project.json("push", built["path"], f"oci://{registry.host}/first")
    project.write("../tools/bundle.yml", "{name: tools, version: 1.2.0}")
    project.cli("bundle", "push", "../tools", f"oci://{registry.host}/tools", "--sign", key)

    for name, tag in (("first", "1.0.0"), ("tools", "1.2.0")):
        layout = f"oci:{tmp_path / 'layout'}:{name}"
        copy(registry, f"docker://{registry.host}/{name}:{tag}", layout)
        copy(registry, layout, f"docker://{registry.host}/mirror/{name}:{tag}")

    pulled = project.json("pull", f"oci://{registry.host}/mirror/first:1.0.0", "-o", tmp_path)
    assert pulled["digest"] == pushed["digest"]
    project.cli("verify", pulled["path"], "--signers", allow(project.root / "allowed", key))
    source = {"oci": f"{registry.host}/mirror/tools", "version": ">=1,<2"}
    project.profile("base", "headless", source, policy={"signers": "allowed"})
    project.cli("lock")


def make_base(folder):
    """An image of this machine's Python, and of the libraries that it and its packages load."""
    root, library = folder / "root", Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("test", "site-packages", "__pycache__", "config-*", "idlelib")
    shutil.copytree(library, root / library.relative_to("/"), ignore=unneeded)
    modules = [
        *library.glob("lib-dynload/*.so"),
        *Path(sysconfig.get_path("platlib")).glob("*/*.so"),
    ]
    listed = subprocess.run(["ldd", PYTHON, *modules], capture_output=True, text=True).stdout
    for path in {PYTHON, *map(Path, re.findall(r"(/\S+) \(0x", listed))}:
        inside = root / Path(os.path.normpath(path)).relative_to("/")
        inside.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, inside)
    for name in ("dev", "proc"):
        (root / name).mkdir()
    image = f"{folder / 'layout'}:base"
    run("umoci", "init", "--layout", folder / "layout")
    run("umoci", "new", "--image", image)
    run("umoci", "insert", "--rootless", "--image", image, root, "/")
    run(
        "umoci",
        "config",
        "--image",
        image,
        f"--config.env=PATH={PYTHON.parent}",
        "--config.cmd=python3",
    )
    return f"oci:{image}"


@pytest.fixture
def greeter(project, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (index := tmp_path / "index").mkdir()
    wheels.mirror_requirements(index)
    wheels.publish(index, "greeting", "1.0")
    for name, value in wheels.settings_for(index, tmp_path / "uv-cache").items():
        monkeypatch.setenv(name, value)
    project.profile("base", "headless", python={"lock": True})
    project.plugin("greeter", PLUGIN, dependencies=["greeting"])
    project.patch(SCRIPTED)
    project.cli("lock")
    return project


def layers_of(built):
    with tarfile.open(built["path"]) as archive:
        return json.load(archive.extractfile(f"blobs/{built['image'].replace(':', '/')}"))["layers"]


def test_an_image_is_reproducible_and_completes_a_turn_by_its_own_entry_point(
    greeter, registry, key, tmp_path
):
    base, noted = f"{registry.host}/python", tmp_path / "digest"
    copy(
        registry, make_base(tmp_path), f"docker://{base}:3", "--format=v2s2", "--digestfile", noted
    )
    build = "build", "--format", "image", "--sign", key, "--base"
    pinned = f"{base}:3@{noted.read_text()}"
    assert pinned in greeter.cli(*build, f"{base}:3", "--strict", status=1).stderr

    built = greeter.json(*build, pinned)
    elsewhere = shutil.copytree(
        greeter.root, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("dist")
    )
    greeter.env |= {"TACKROOM_HOME": str(tmp_path / "other"), "UV_CACHE_DIR": str(tmp_path / "uv")}
    again = greeter.json(*build, f"{base}:3", cwd=elsewhere)
    assert (again["image"], again["sha256"]) == (built["image"], built["sha256"])
    greeter.cli("verify", built["path"], "--signers", allow(tmp_path / "allowed", key))

    assert (
        greeter.json("push", built["path"], f"oci://{registry.host}/image")["digest"]
        == built["image"]
    )
    copy(registry, f"docker://{registry.host}/image:1.0.0", f"oci:{tmp_path / 'pulled'}:agent")
    run(
        "umoci",
        "unpack",
        "--rootless",
        "--image",
        f"{tmp_path / 'pulled'}:agent",
        tmp_path / "bundle",
    )
    config = json.loads(
        run("skopeo", "inspect", "--config", f"oci-archive:{built['path']}").stdout
    )["config"]
    assert config["Labels"]["dev.tackroom.lock.digest"] == built["digest"]
    user, group = config["User"].split(":")
    [mount], volume = config["Volumes"], tmp_path / "volume"
    volume.mkdir()
    done = run(
        *("bwrap", "--unshare-all", "--die-with-parent", "--uid", user, "--gid", group),
        *("--ro-bind", tmp_path / "bundle/rootfs", "/", "--bind", volume, mount),
        *("--dev", "/dev", "--proc", "/proc", "--chdir", config["WorkingDir"], "--clearenv"),
        *(part for each in config["Env"] for part in ("--setenv", *each.split("=", 1))),
        *config["Entrypoint"],
        *config.get("Cmd", ()),
        "Write a note.",
        input="",
    )
    assert done.stdout == "Done.\n"
    assert "<greeting 1.0 as 65532>" in done.stderr
    assert (volume / "workspace/note.txt").read_text() == "Hello"

    before = layers_of(built)
    greeter.patch(SCRIPTED + "- {id: persona, merge: {text: Be brief.}}\n")
    greeter.cli("lock")
    after = layers_of(greeter.json(*build, pinned, "--offline"))
    assert before[:-1] == after[:-1]
    assert before[-1] != after[-1]
    assert after[-1]["size"] < 2**18


def test_a_base_without_python_is_refused(greeter, tmp_path):
    run("umoci", "init", "--layout", tmp_path / "empty")
    run("umoci", "new", "--image", f"{tmp_path / 'empty'}:base")

    refused = greeter.cli("build", "--format", "image", "--base", tmp_path / "empty", status=1)

    assert "has no python3.11 or newer" in refused.stderr


def test_packages_are_chosen_for_the_bases_platform_and_python(greeter, tmp_path):
    layout, root = tmp_path / "layout", tmp_path / "root"
    for name in ("python3.9", "python3.12", "python3.13"):
        greeter.write(root / "usr/bin" / name, "")
    greeter.write(root / "lib/ld-musl-aarch64.so.1", "")
    run("umoci", "init", "--layout", layout)
    run("umoci", "new", "--image", f"{layout}:arm")
    run("umoci", "insert", "--rootless", "--image", f"{layout}:arm", root, "/")
    run(
        "umoci",
        "insert",
        "--rootless",
        "--image",
        f"{layout}:arm",
        "--whiteout",
        "/usr/bin/python3.13",
    )
    run("umoci", "config", "--image", f"{layout}:arm", "--os=linux", "--architecture=arm64")
    index = json.loads((layout / "index.json").read_text())
    [image] = index["manifests"]
    platforms = [{"os": system, "architecture": "arm64"} for system in ("unknown", "linux")]
    index["manifests"] = [image | {"platform": each} for each in platforms]
    (layout / "index.json").write_text(json.dumps(index))
    build = "build", "--format", "image", "--base", layout

    assert "give --platform linux/arm64" in greeter.cli(*build, status=1).stderr
    # The index has only the wheels of this machine.
    refused = greeter.cli(*build, "--platform", "linux/arm64", status=1).stderr
    assert "UNFIT_BASE" in refused
    assert "Python 3.12 on linux/arm64" in refused
