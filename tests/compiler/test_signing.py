"""Signatures, provenance, and the rule `signers`."""

import functools
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile

import pytest
from in_process import InProcess
from keys import allow, make_key, public, signers_policy

from tackroom.compiler.api import build_profile, lock_profile
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError

SCRIPTED = """
- insert: [{id: scripted, name: base/scripted, config: {replies: [{text: Done.}]}}]
- {id: model, merge: {provider: scripted, model: demo}}
"""


@pytest.fixture
def project(tmp_path):
    return InProcess(tmp_path)


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path, "release")


@pytest.fixture
def stranger(tmp_path):
    return make_key(tmp_path, "stranger")


@pytest.fixture
def locked(project):
    project.patch(SCRIPTED)
    lock_profile(project.root)
    return project


def sig(path):
    return path.with_name(path.name + ".sig")


def git(folder, *arguments, key=None):
    settings = ["user.name=Ann", "user.email=ann@example.com", "gpg.format=ssh"]
    settings += [f"user.signingkey={key}"] if key else []
    command = ["git", *(part for each in settings for part in ("-c", each)), *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_ssh_keygen_accepts_a_builds_signature_and_verify_names_the_signer(locked, key, tmp_path):
    plain = build_profile(locked.root).path.read_bytes()
    built = locked.json("build", "--sign", key)
    allowed = allow(tmp_path / "allowed", key)

    for name in (built["path"], built["provenance"]):
        command = ["ssh-keygen", "-Y", "verify", "-n", "tackroom", "-I", "release@example.com"]
        with open(name, "rb") as file:
            subprocess.run([*command, "-f", allowed, "-s", f"{name}.sig"], stdin=file, check=True)
    assert built["sha256"] == hashlib.sha256(plain).hexdigest()
    assert (
        locked.json("verify", built["path"], "--signers", allowed)["signer"]
        == "release@example.com"
    )


def test_a_key_in_an_agent_signs(locked, key, tmp_path):
    archive, socket = build_profile(locked.root).path, tmp_path / "s"
    with subprocess.Popen(
        ["ssh-agent", "-D", "-a", "s"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as agent:
        try:
            agent.stdout.readline()
            locked.env["SSH_AUTH_SOCK"] = socket.name
            subprocess.run(
                ["ssh-add", "-q", key], cwd=tmp_path, env=os.environ | locked.env, check=True
            )
            key.unlink()
            locked.cli("sign", archive, "--key", key.with_suffix(".pub"), cwd=tmp_path)
        finally:
            agent.terminate()

    locked.cli("verify", archive, "--signers", allow(tmp_path / "allowed", key))
    assert "SIGNING_FAILED" in locked.cli("sign", archive, "--key", f"{key}.pub", status=1).stderr


def test_verify_refuses_what_is_unsigned_changed_expired_revoked_or_a_strangers(
    locked, key, stranger, tmp_path
):
    archive, allowed = build_profile(locked.root, sign=key).path, tmp_path / "allowed"
    subprocess.run(["ssh-keygen", "-qk", "-f", tmp_path / "krl", f"{key}.pub"], check=True)

    def refusal(*more):
        said = locked.json("verify", archive, "--signers", allowed, *more, status=1)
        return f"{said['code']}: {said['problems'][0]}"

    allow(allowed, stranger)
    assert refusal().endswith("does not admit: it is not listed")
    allow(allowed, key, options='valid-before="20200101"')
    assert "expired" in refusal()
    allow(allowed, key, options='namespaces="git"')
    assert "namespace" in refusal()
    allow(allowed, key)
    for revoked in (f"{key}.pub", tmp_path / "krl"):
        assert refusal("--revoked", revoked).endswith("it is revoked")
    locked.cli("verify", archive, "--signers", allowed, "--revoked", f"{stranger}.pub")
    archive.write_bytes(archive.read_bytes() + b"\0")
    assert refusal().startswith("BAD_SIGNATURE")
    sig(archive).unlink()
    assert refusal().startswith("UNSIGNED")


def test_any_signed_file_verifies_by_lists_as_people_save_them(project, key, stranger, tmp_path):
    file, allowed = project.write("notes.json", "{}"), allow(tmp_path / "allowed", key)
    allowed.write_text(allowed.read_text(), encoding="utf-16", newline="\r\n")
    project.cli("sign", file, "--key", key)
    verify = "verify", file, "--signers", allowed, "--revoked", tmp_path / "revoked"

    allow(tmp_path / "revoked", stranger)
    assert project.json(*verify)["signer"] == "release@example.com"
    allow(tmp_path / "revoked", stranger, key)
    assert "it is revoked" in project.cli(*verify, status=1).stderr


def test_a_failed_signing_writes_nothing_and_a_new_build_drops_the_old_signature(locked, key):
    with pytest.raises(TackroomError, match="there is no key"):
        build_profile(locked.root, sign=key.with_name("missing"))
    assert not (locked.root / "dist").exists()

    archive = build_profile(locked.root, sign=key).path
    build_profile(locked.root)
    assert sig(archive).exists()
    locked.patch(SCRIPTED.replace("Done", "Fine"))
    lock_profile(locked.root)
    build_profile(locked.root)
    assert not list(archive.parent.glob("*.sig"))


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    (folder / "bundle.yml").write_text("{name: tools, version: 1.0.0}")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "First")
    return folder


def test_provenance_names_the_artifact_the_lock_and_each_commit(project, repository):
    project.profile("base", "headless", {"git": str(repository)})
    lock_profile(project.root)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        git(project.root, *arguments)

    def digests():
        built = build_profile(project.root)
        statement = json.loads(built.path.with_name(f"{built.path.name}.intoto.json").read_text())
        assert statement["subject"] == [
            {"name": built.path.name, "digest": {"sha256": built.sha256}}
        ]
        inputs = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
        found = {each["name"]: each["digest"] for each in inputs}
        assert f"sha256:{found['tackroom.lock']['sha256']}" == built.manifest.digest
        return found

    for name, folder in (("bundle:tools", repository), ("profile", project.root)):
        assert digests()[name]["gitCommit"] == git(folder, "rev-parse", "HEAD").strip()
    project.patch(SCRIPTED)
    lock_profile(project.root)
    assert "profile" not in digests()


def test_a_machines_rule_lets_only_signed_builds_run(locked, key, stranger, tmp_path):
    signed = build_profile(locked.root, sign=key, output=tmp_path / "signed.tar.zst").path
    other = build_profile(locked.root, sign=stranger, output=tmp_path / "other.tar.zst").path
    bare = build_profile(locked.root).path
    home = tmp_path / "empty"
    policy = signers_policy(tmp_path / "etc", key)
    locked.env |= {"TACKROOM_POLICY": str(policy), "TACKROOM_HOME": str(home)}

    for arguments in (
        ["run", "-p", bare, "hi"],
        ["run", "-p", other, "--set", "model.config.model=x", "hi"],
        ["run", "-p", f".@{bare}", "hi"],
        ["run", "hi"],
        ["run", "--locked", "hi"],
        ["check", "-p", bare],
        ["rollback", bare],
        ["build", "--from", bare],
        ["test"],
        ["lock", "--probe"],
    ):
        assert "the policy has `signers`" in locked.cli(*arguments, status=1).stderr, arguments
    assert not (home / "store").exists()
    for name in (signed, f"{locked.root}@{signed}"):
        assert locked.cli("run", "-p", name, "hi", cwd=locked.workspace).stdout == "Done.\n"
    locked.cli("diff", bare)
    locked.cli("lock", "--check")
    locked.cli("session", "list", cwd=locked.workspace)


@pytest.mark.anyio
async def test_the_sdk_obeys_the_machines_rule(locked, key, tmp_path, monkeypatch):
    archive = build_profile(locked.root, sign=key).path
    monkeypatch.setenv("TACKROOM_POLICY", str(signers_policy(tmp_path / "etc", key)))

    async with open_agent(archive, cwd=locked.workspace) as agent:
        assert (await agent.ask("Go.")).text == "Done."
    sig(archive).unlink()
    with pytest.raises(TackroomError, match="is not signed"):
        async with open_agent(archive, cwd=locked.workspace):
            pass


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_wheels_command_carries_its_signature(locked, key, tmp_path, is_signed):
    wheel = build_profile(locked.root, format="wheel", sign=key if is_signed else None).path
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    variables = {"TACKROOM_POLICY": str(signers_policy(tmp_path / "etc", key))}

    command = [sys.executable, "-c", "import tackroom_dist_acme_agent as m; m.main()", "hi"]
    done = subprocess.run(
        command,
        cwd=tmp_path / "site",
        env=os.environ | variables,
        capture_output=True,
        text=True,
        input="",
    )

    assert done.stdout == ("Done.\n" if is_signed else "")
    assert ("is not signed" in done.stderr) != is_signed


def faults(project, **options):
    return " ".join(found.message for found in project.compile(**options).diagnostics)


def stored(project):
    return list(project.home.glob("store/*/bundle.yml"))


def test_a_git_source_needs_a_signed_tag_or_commit(project, repository, key, stranger):
    allow(project.root / "allowed", key)

    def at(rev):
        source = {"git": str(repository), "rev": rev}
        project.profile("base", "headless", source, policy={"signers": "allowed"})
        return faults(project)

    git(repository, "tag", "-am", "Plain", "v0")
    git(repository, "tag", "-sm", "Theirs", "v1", key=stranger)
    git(repository, "tag", "-sm", "Ours", "v2", key=key)
    git(repository, "update-ref", "refs/tags/v3", "refs/tags/v2")
    assert "is not signed" in at("v0")
    assert "it is not listed" in at("v1")
    assert "is not signed" in at("v3")
    assert not stored(project)
    assert at("v2") == ""
    git(repository, "commit", "-S", "-qm", "Second\n\ngpgsig no header", "--allow-empty", key=key)
    assert at("HEAD") == ""


def test_a_url_source_needs_a_signature_beside_it(project, repository, key, tmp_path):
    with tarfile.open(tmp_path / "tools.tar", "w") as archive:
        archive.add(repository / "bundle.yml", "bundle.yml")
    policy = signers_policy(tmp_path / "org", key)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/tools.tar?a=b"
        project.profile("base", "headless", {"url": url})
        assert "is not signed" in faults(project, policies=[policy])
        assert not stored(project)
        project.cli("sign", tmp_path / "tools.tar", "--key", key)
        lock_profile(project.root, policies=[policy])
        server.shutdown()

    shutil.rmtree(policy.parent)  # The lock has the keys, and the store has the signature.
    assert faults(project, offline=True) == ""
    project.cli("verify", build_profile(project.root, offline=True).path)


def test_a_lock_that_boots_from_the_store_is_held_to_the_rule(
    project, repository, key, stranger, tmp_path
):
    git(repository, "tag", "-sm", "Ours", "v1", key=key)
    project.profile("base", "headless", {"git": str(repository), "rev": "v1"})
    project.patch(SCRIPTED)
    lock_profile(project.root)
    ours, theirs = signers_policy(tmp_path / "a", key), signers_policy(tmp_path / "b", stranger)

    def boot(*flags, **options):
        return project.run("--locked", "--policy", *flags, "hi", **options)

    assert "OFFLINE" in boot(ours, "--offline", status=1).stderr
    assert "it is not listed" in boot(theirs, status=1).stderr
    assert boot(ours).stdout == "Done.\n"
    shutil.rmtree(repository)
    assert boot(ours, "--offline").stdout == "Done.\n"
    ours.write_text("signers: {file: allowed_signers, revoked: gone}")
    ours.with_name("gone").write_text(public(key))
    assert "it is revoked" in boot(ours, "--offline", status=1).stderr


def test_an_earlier_lock_brings_nothing_unsigned_into_the_store(project, repository, key, tmp_path):
    project.profile("base", "headless", {"git": str(repository)})
    lock_profile(project.root)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        git(project.root, *arguments)
    shutil.rmtree(project.home)
    policy = signers_policy(tmp_path / "org", key)

    def check(target):
        return project.cli("check", "-p", f".@{target}", "--policy", policy, status=1).stderr

    assert "is not signed" in check("git:HEAD")
    assert not stored(project)
    project.cli("pin", "v1")
    assert "is not signed" in check("v1")


def test_a_baselines_rule_binds_an_ancestor_that_was_fetched_before_it(project, repository, key):
    (repository / "profile.yml").write_text("{name: team, bundles: []}")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Second")
    project.write("../org/profile.yml", "{name: org, bundles: [], policy: {signers: allowed}}")
    allow(project.root.parent / "org/allowed", key)
    project.profile("base", "headless", extends=[{"git": str(repository)}, "../org"])

    assert "is not signed" in faults(project)


def test_a_changed_key_is_drift_and_the_archive_verifies(project, key, stranger):
    project.profile("base", "headless", policy={"signers": "allowed"})
    allow(project.root / "allowed", key)
    lock_profile(project.root)
    project.cli("verify", build_profile(project.root).path)

    allow(project.root / "allowed", key, stranger)

    assert "policy signers" in project.cli("lock", "--check", status=1).stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "there is no"),
        ("# nobody", "lists no key"),
        ("{public}", "no signer's name"),
        ("{private}", "no public SSH key"),
        ("ann {public}\nbob {public:.60}", "line 2 of"),
        ("ann\N{NO-BREAK SPACE}{public}", "no public SSH key"),
    ],
)
def test_a_mistake_in_the_file_of_signers_is_an_error_at_the_rule(project, key, text, said):
    project.profile("base", "headless", policy={"signers": "allowed"})
    if text:
        project.write("allowed", text.format(public=public(key), private=key.read_text()))

    [found] = project.compile().diagnostics

    assert said in found.message
    assert found.origin.source.label == "profile.yml"
