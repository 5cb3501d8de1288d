"""Pushing to and pulling from a registry that misbehaves on request."""

import base64
import json
import os
import shutil

import pytest
import tiny_registry
from in_process import InProcess
from keys import make_key, signers_policy

from tackroom.compiler.api import build_profile, compile_profile, lock_profile
from tackroom.runtime import TackroomError

SCRIPTED = """
- insert: [{id: scripted, name: base/scripted, config: {replies: [{text: Done.}]}}]
- {id: model, merge: {provider: scripted, model: demo}}
"""
PASSWORD = "correct-horse-battery"


@pytest.fixture
def project(tmp_path):
    return InProcess(tmp_path)


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with tiny_registry.running() as server:
        yield server


@pytest.fixture
def archive(project):
    project.patch(SCRIPTED)
    lock_profile(project.root)
    return build_profile(project.root).path


@pytest.fixture
def pushed(project, registry, archive):
    project.cli("push", archive, f"oci://{registry.host}/acme/agent")
    return f"oci://{registry.host}/acme/agent:1.0.0"


def test_a_pushed_archive_is_pulled_run_compared_and_returned_to(
    project, archive, pushed, tmp_path
):
    project.cli("pull", pushed, cwd=project.workspace)
    for name in (archive.name, f"{archive.name}.intoto.json"):
        assert (project.workspace / name).read_bytes() == archive.with_name(name).read_bytes()
    assert project.cli("run", "-p", pushed, "--offline", "hi", cwd=tmp_path).stdout == "Done.\n"

    project.patch(SCRIPTED.replace("Done", "Fine"))
    assert "Fine" in project.cli("diff", pushed).stdout
    project.cli("rollback", pushed)
    assert "Done" in (project.root / "patch.yml").read_text()


def test_a_versions_tag_moves_only_by_force(project, archive, pushed):
    latest = pushed.replace("1.0.0", "latest")
    for reference in (pushed, latest):
        project.cli("push", archive, reference)
    project.patch(SCRIPTED.replace("Done", "Fine"))
    lock_profile(project.root)
    build_profile(project.root)

    assert "ALREADY_EXISTS" in project.cli("push", archive, pushed, status=1).stderr
    project.cli("push", archive, latest)
    project.cli("push", archive, pushed, "--force")


@pytest.mark.parametrize("change", [lambda d: d[:-1] + b"!", lambda d: d[:-1], lambda d: d * 9])
def test_a_changed_blob_is_refused_and_not_kept(project, registry, archive, pushed, change):
    digest = tiny_registry.digest_of(archive.read_bytes())
    registry.blobs[digest] = change(registry.blobs[digest])

    with pytest.raises(TackroomError, match=f"other bytes than those of {digest}"):
        compile_profile(pushed)
    assert not (project.home / "cache/oci").exists()


def test_a_changed_manifest_is_refused_and_a_title_is_no_path(project, registry, pushed):
    original = registry.manifests["acme/agent", "1.0.0"]
    digest = tiny_registry.digest_of(original)
    changed = original.replace(b"acme-agent-1.0.0.tar.zst", b"../.bashrc")
    registry.manifests["acme/agent", digest] = registry.manifests["acme/agent", "1.0.0"] = changed

    assert "DIGEST_MISMATCH" in project.cli("pull", f"{pushed}@{digest}", status=1).stderr
    assert project.cli("pull", pushed, cwd=project.workspace).stdout == "agent.tar.zst\n"


def test_failures_are_retried_and_then_reported(project, registry, archive):
    registry.faults = [503, None, None, None, 502]
    assert project.cli("push", archive, f"oci://{registry.host}/a").stderr.count("Retrying") == 2

    with pytest.raises(TackroomError, match="HTTP 404"):
        compile_profile(f"oci://{registry.host}/a:2.0.0")


@pytest.mark.parametrize("form", ["auth", "identitytoken", "credHelpers", "credsStore"])
def test_credentials_come_from_dockers_config_and_reach_no_other_host(
    project, registry, archive, tmp_path, form
):
    auth = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    config = {
        "auth": {"auths": {f"https://{registry.host}/v1/": {"auth": auth}}},
        "identitytoken": {"auths": {registry.host: {"identitytoken": PASSWORD}}},
        "credHelpers": {"credHelpers": {registry.host: "test"}, "credsStore": "absent"},
        "credsStore": {"credsStore": "test"},
    }[form]
    answer = json.dumps({"Username": "ann", "Secret": PASSWORD})
    project.write(tmp_path / "bin/docker-credential-test", f"#!/bin/sh\necho '{answer}'").chmod(
        0o755
    )
    project.env["PATH"] = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    (tmp_path / "config.json").write_text(json.dumps(config))
    reference, registry.password = f"oci://{registry.host}/a:1", PASSWORD

    with tiny_registry.running() as registry.storage:
        project.cli("push", archive, reference)
        project.cli("pull", reference)

    assert {method for method, _, _ in registry.storage.seen} == {"HEAD", "PUT", "GET"}
    assert {authorization for _, _, authorization in registry.storage.seen} == {None}


def test_a_refused_login_says_what_to_do_and_shows_no_password(project, registry):
    registry.password = PASSWORD

    assert "docker login" in project.cli("pull", f"oci://{registry.host}/a:1", status=1).stderr
    said = project.cli("pull", f"oci://ann:{PASSWORD}@{registry.host}/a:1", status=1).stderr
    assert "INVALID_VALUE" in said
    assert PASSWORD not in said


@pytest.mark.parametrize(("config", "said"), [("\n", "HTTP 401"), ("{\n// mine\n}", "line 2")])
def test_dockers_config_may_be_empty_and_a_slip_in_it_has_its_line(
    project, registry, tmp_path, config, said
):
    registry.password = PASSWORD
    (tmp_path / "config.json").write_text(config)

    assert said in project.cli("pull", f"oci://{registry.host}/a:1", status=1).stderr


def test_a_password_in_a_sources_address_is_not_quoted(project):
    project.profile("base", "headless", {"oci": f"robot$ci:{PASSWORD}@registry.test/tools"})

    said = project.cli("check", "--offline", status=1).stderr

    assert "must be HOST/REPO" in said
    assert PASSWORD not in said


def publish(project, registry, version, text="", *flags):
    folder = project.root.parent / "tools"
    project.write(folder / "bundle.yml", f"{{name: tools, version: {version}}}")
    project.write(folder / "notes.txt", text)
    return project.json("bundle", "push", folder, f"oci://{registry.host}/tools", *flags)["digest"]


def source_of(project, name="tools"):
    lock = json.loads((project.root / "tackroom.lock").read_text())
    return next(each["source"] for each in lock["bundles"] if each["name"] == name)


def test_a_range_takes_the_highest_tag_and_moving_that_moves_no_pin(project, registry):
    digests = {each: publish(project, registry, each) for each in ("1.2.0", "1.10.0", "2.0.0")}
    project.patch(SCRIPTED)
    project.cli("bundle", "add", f"oci://{registry.host}/tools", "--version", ">=1,<2")
    lock_profile(project.root)
    pinned = {"oci": f"{registry.host}/tools", "tag": "1.10.0", "digest": digests["1.10.0"]}
    assert source_of(project) == pinned

    moved = publish(project, registry, "1.10.0", "changed", "--force")
    shutil.rmtree(project.home)
    assert project.run("--locked", "hi").stdout == "Done.\n"
    lock_profile(project.root)
    assert source_of(project) == pinned
    project.cli("verify", build_profile(project.root).path)
    project.cli("lock", "--upgrade", "tools")
    assert source_of(project)["digest"] == moved


def test_an_ancestor_and_its_bundles_come_from_a_registry_if_signed(project, registry, tmp_path):
    key, place = make_key(tmp_path, "release"), f"{registry.host}/org"
    policy = signers_policy(tmp_path / "etc", key)
    project.write("../org/profile.yml", "{name: org, version: 1.0.0, bundles: [base, {path: t}]}")
    project.write("../org/t/bundle.yml", "{name: tools, version: 1.0.0}")
    project.profile("headless", extends=[{"oci": place, "version": ">=1"}])
    project.cli("bundle", "push", "../org", f"oci://{place}")

    [found] = project.compile(policies=[policy]).diagnostics
    assert "is not signed" in found.message
    assert not list(project.home.glob("store/*/profile.yml"))
    pushed = project.json("bundle", "push", "../org", f"oci://{place}", "--sign", key, "--force")
    lock_profile(project.root, policies=[policy])
    assert source_of(project) == {
        "oci": place,
        "tag": "1.0.0",
        "subdir": "t",
        "digest": pushed["digest"],
    }


def test_a_profile_whose_source_has_a_password_is_not_published(project, registry):
    project.profile("base", {"git": f"https://ann:{PASSWORD}@{registry.host}/tools.git"})

    refused = project.cli("bundle", "push", ".", f"oci://{registry.host}/org", status=1)

    assert "LITERAL_CREDENTIAL" in refused.stderr
    assert PASSWORD not in refused.stderr


def test_a_token_server_without_tls_gets_no_credential(project, registry):
    registry.password, registry.realm = PASSWORD, f"ftp://{registry.host}/token"

    with pytest.raises(TackroomError, match="without TLS"):
        compile_profile(f"oci://{registry.host}/a:1")


def test_another_agents_plugin_is_published_and_listed(project, registry):
    project.write("kit/.claude-plugin/plugin.json", '{"name": "kit", "version": "1.2.0"}')
    project.write("kit/.mcp.json", '{"notes": {"command": "notes"}}')
    project.cli("bundle", "push", "kit", f"oci://{registry.host}/kit")

    project.cli("bundle", "add", f"oci://{registry.host}/kit", "--version", "1.2")

    assert compile_profile(project.root).manifest.rows["notes"].config["command"] == "notes"


def test_a_bundle_with_a_credential_is_not_published(project, registry):
    project.write("tools/bundle.yml", "{name: tools, version: 1.0.0}")
    project.write("tools/patch.yml", "- {id: deepseek, merge: {api_key: sk-" + "a1B2" * 8 + "}}")

    refused = project.cli("bundle", "push", "tools", f"oci://{registry.host}/tools", status=1)

    assert "LITERAL_CREDENTIAL" in refused.stderr
    assert not registry.seen


@pytest.mark.parametrize(
    "source",
    [{"oci": "tools"}, {"oci": "a.test/t:1"}, {"oci": "a.test/t", "tag": "1", "version": ">=1"}],
)
def test_a_malformed_source_is_a_mistake_with_its_place(project, source):
    project.profile("base", "headless", source)

    [found] = project.compile(offline=True).diagnostics

    assert (found.code, found.origin.source.label) == ("INVALID_VALUE", "profile.yml")
