"""Archives and wheels."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from archives import members, repack, repack_with_sums
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support import REPOSITORY, TACKROOM, Project, call, calls

FRONT = """
from tackroom.runtime import plugin

class Front:
    async def run(self, arguments):
        print(self.config["word"], open(self.config["file"]).read())
        return 0

@plugin
async def apply(config, scope):
    scope.provide("frontend", front := Front())
    front.config = config
"""


@pytest.fixture
def small(project):
    project.profile(policy={"seal": ["front.config.file"]})
    project.plugin(
        "front",
        FRONT,
        provides={"frontend": {}},
        dependencies=["attrs>=23"],
        config={"additionalProperties": True},
    )
    project.plugin("spare", insert=False, dependencies=["never-needed"])
    project.write("prompt.md", "shipped")
    project.patch("- {id: front, merge: {word: one, file: !path prompt.md}}\n")
    project.cli("lock")
    return project


def build(project, *flags):
    return project.root / project.cli("build", *flags).stdout.strip()


def test_builds_are_the_same_bytes_anywhere_and_hold_nothing_stray(small, tmp_path):
    small.env["NO_FORKS"] = "1"  # Forks would share one order of sets.
    first = [build(small), build(small, "--format", "wheel")]
    twin = Project(tmp_path / "twin")
    shutil.copytree(small.root, twin.root, dirs_exist_ok=True)
    for junk in (
        ".env",
        "bundles/acme/.env",
        "bundles/acme/.git/config",
        "bundles/acme/old.tar.zst",
    ):
        twin.write(junk, "KEY=secret")
    (twin.root / "patch.yml").write_bytes(
        (small.root / "patch.yml").read_bytes().replace(b"\n", b"\r\n")
    )
    for path in twin.root.rglob("*"):
        os.utime(path, (1e9, 1e9))
    twin.env["TZ"] = "Asia/Tokyo"
    second = [build(twin), build(twin, "--format", "wheel")]

    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    files = members(second[0])
    assert sorted(files) == [
        "SHA256SUMS",
        *(f"bundles/acme/{name}" for name in ("bundle.yml", "front.py", "patch.yml", "spare.py")),
        "files/prompt.md",
        "patch.yml",
        "profile.yml",
        "sbom.cdx.json",
        "tackroom.lock",
    ]
    assert (
        JsonStrictValidator(SchemaVersion.V1_6).validate_str(files["sbom.cdx.json"].decode())
        is None
    )
    assert b"pkg:pypi/attrs" in files["sbom.cdx.json"]
    metadata = zipfile.ZipFile(first[1]).read("acme_agent-1.0.0.dist-info/METADATA").decode()
    assert re.findall("Requires-Dist: (.*)", metadata) == ["tackroom>=0.2.0,<1", "attrs>=23"]
    small.cli("verify", first[1])


def test_build_needs_a_current_lock_without_a_home_layer(small):
    small.write("prompt.md", "edited")
    assert "out of date" in small.cli("build", status=1).stderr
    small.write(small.home / "patch.yml", "- {id: front, merge: {word: mine}}")
    small.cli("lock")
    assert "--with-home" in small.cli("build", status=1).stderr
    assert not (small.root / "dist").exists()
    assert (
        "not an earlier build"
        in small.cli("build", "--with-home", "-o", "patch.yml", status=1).stderr
    )
    archive = build(small, "--with-home")
    shutil.rmtree(small.home)
    assert small.cli("run", "-p", archive).stdout == "mine edited\n"


def test_an_archive_boots_in_an_empty_home_and_takes_layers_within_its_policy(small):
    small.write("org.yml", "require: [front]")
    small.cli("lock", "--set", "front.config.word=two", "--policy", "org.yml")
    archive = shutil.copy(build(small), small.workspace)
    shutil.rmtree(small.root), shutil.rmtree(small.home)

    def run(*flags, status=0):
        return small.cli("run", "-p", archive, *flags, cwd=small.workspace, status=status)

    assert run().stdout == "two shipped\n"
    assert run("--set", "front.config.word=three").stdout == "three shipped\n"
    assert "is sealed" in run("--set", "front.config.file=other", status=1).stderr
    assert "is required" in run("--set", "front.disabled=true", status=1).stderr


def test_verify_names_each_file_that_differs_and_run_refuses_it(small):
    archive = build(small)
    files = members(archive)
    tampered = {**files, "bundles/acme/front.py": b"print('evil')", "bundles/acme/new.py": b""}
    del tampered["files/prompt.md"]
    repack(archive, tampered)
    said = small.cli("verify", archive, status=1).stderr
    for line in (
        "acme/front.py was changed",
        "acme/new.py was added",
        "files/prompt.md is missing",
    ):
        assert line in said
    assert small.cli("run", "-p", archive, status=1).stdout == ""

    # Mending the list of sums as well does not help, as the lock covers it.
    for name, expected in (
        ("bundles/acme/front.py", "bundles/acme/ was changed"),
        ("patch.yml", "does not compile to its lock"),
    ):
        repack_with_sums(archive, {**files, name: b"[]"})
        assert expected in small.cli("verify", archive, status=1).stderr


@pytest.fixture
def clean_venv(tmp_path):
    """tackroom from a built wheel. Its dependencies are borrowed, so that no network is needed."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    for name in ("bundles", "compiler", "distros", "runtime", "schemas"):
        shutil.copytree(REPOSITORY / name, source / name)
    for name in ("__main__.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    quietly = {"check": True, "capture_output": True}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], **quietly)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], **quietly)
    next(venv.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )

    def install(wheel, *flags):
        pip = [venv / "bin/python", "-m", "pip", "install", "--no-index", "--no-compile"]
        subprocess.run([*pip, *flags, wheel], **quietly)

    install(next(source.glob("dist/*.whl")), "--ignore-installed", "--no-deps")
    shutil.rmtree(source)
    return venv, install


def test_the_tutorial_ends_in_a_command_that_calls_the_custom_tool(
    project, repository, server, serve, clean_venv
):
    venv, install = clean_venv
    section = "- insert: [{{id: {0}, name: base/prompt-section, config: {{text: From {0}.}}}}]"
    repository.commit(
        {"bundle.yml": "{name: tools, version: 1.2.0}", "patch.yml": section.format("git")},
        tag="v1.2",
    )
    server.publish(
        {"bundle.yml": "{name: prompts, version: 1.0.0}", "patch.yml": section.format("url")}
    )
    blocks = re.findall(
        r"```sh\n(.*?)```", (REPOSITORY / "docs/guide/tutorial.md").read_text(), re.S
    )
    path = f"{Path(TACKROOM).parent}{os.pathsep}{os.environ['PATH']}"
    variables = (
        os.environ
        | project.env
        | {"PATH": path, "TOOLS_GIT": repository.url, "PROMPTS_URL": server.url}
    )
    subprocess.run(["bash", "-euc", "".join(blocks)], cwd=project.root, env=variables, check=True)

    install(next(project.root.glob("acme-agent/dist/*.whl")))
    for folder in (project.root, project.home, repository.folder):
        shutil.rmtree(folder)
    server.body = b""
    model = serve([calls(call("acme_count", text="a word or two")), {"text": "Three."}] * 2)

    def run(*command):
        done = subprocess.run(
            [venv / "bin" / command[0], *command[1:]],
            cwd=project.workspace,
            capture_output=True,
            text=True,
            input="",
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("python", "-m", "tackroom", "--version") == run("tackroom", "--version")
    assert run("acme-agent", "How many?") == "Three.\n"
    run("acme-agent", "--set", "acme-tool.config.min_length=4", "How many?")
    bodies = [record["body"] for record in model.records]
    assert [body["messages"][-1]["content"] for body in bodies[1::2]] == ["3", "1"]
    assert bodies[0]["model"] == "deepseek-v4-pro"
    assert all(
        text in bodies[0]["messages"][0]["content"]
        for text in ("Acme's agent", "From git.", "From url.")
    )
    assert "scripted" in run("tackroom", "run", "-p", "demo", "hello")
    assert str(venv) in run("python", "-c", "import tackroom.runtime as r; print(r.__file__)")


def test_ordinary_urls_and_file_names_ship_unchanged_and_odd_ones_fail_early(small):
    small.write("bundles/acme/Shot 10.00\u202fAM.png", "picture")
    text = "https://jira.example/browse?projectKey=OPS&auth=sso"
    small.patch(f"- {{id: front, merge: {{word: '{text}', file: !path prompt.md}}}}")
    small.cli("lock")
    small.cli("verify", build(small))
    os.mkfifo(small.root / "pipe")
    assert "a device or a pipe" in small.cli("build", "-o", "pipe", status=1).stderr
    small.write("bundles/acme/a\\b.txt", "")
    assert "not portable" in small.cli("lock", status=1).stderr


def test_a_credential_in_a_comment_does_not_ship(small):
    small.patch((small.root / "patch.yml").read_text() + "# api_key: sk-0123456789abcdef0123\n")
    assert "patch.yml:2 holds a credential" in small.cli("pin", "v1", status=1).stderr
