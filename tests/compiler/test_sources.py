"""Bundles from git, URLs and installed packages."""

import hashlib
import os
import shutil
import subprocess
import tarfile

import pytest
import zstandard

from support import TACKROOM
from tackroom.compiler import read_lock


def bundle(version, folder=""):
    return {
        f"{folder}bundle.yml": f"name: tools\nversion: {version}\nplugins: {{t: {{entry: t:a}}}}",
        f"{folder}t.py": "raise SystemExit('fetching ran my code')",
    }


def locked(project):
    return read_lock(project.root).bundles["tools"]


def test_a_git_bundle_is_pinned_to_a_commit_that_only_upgrade_moves(project, repository):
    first = repository.commit(bundle("1.0.0", "pkg/"), tag="stable")
    project.profile({"git": repository.url, "rev": "stable", "subdir": "pkg"})
    project.cli("lock")
    second = repository.commit(bundle("2.0.0", "pkg/"), tag="stable")

    shutil.rmtree(project.home)
    assert (
        "run once without --offline" in project.cli("lock", "--check", "--offline", status=1).stderr
    )
    project.cli("lock", "--check")
    assert locked(project)["source"]["commit"] == first
    project.cli("lock", "--upgrade", "tool", status=1)
    project.cli("lock", "--upgrade", "tools")
    assert (locked(project)["version"], locked(project)["source"]["commit"]) == ("2.0.0", second)

    shutil.rmtree(repository.folder)
    project.cli("lock", "--check", "--offline")


def test_mending_a_conflicted_lock_moves_no_pin(project, repository):
    first = repository.commit(bundle("1.0.0"))
    project.profile({"git": repository.url})
    project.cli("lock")
    repository.commit(bundle("2.0.0"))
    path = project.root / "tackroom.lock"
    line = '  "version": "1.0.0",\n'
    path.write_text(
        path.read_text().replace(line, f"<<<<<<< HEAD\n{line}=======\n{line}>>>>>>> b\n", 1)
    )
    project.cli("lock")
    assert locked(project)["source"]["commit"] == first


def test_a_missing_revision_is_reported_at_its_line(project, repository):
    repository.commit(bundle("1.0.0"))
    project.profile({"git": repository.url, "rev": "v9"})
    [problem] = project.compile().diagnostics
    assert (problem.code, problem.origin.source.label) == ("FETCH_FAILED", "profile.yml")
    assert "no revision 'v9'" in problem.message


def test_a_url_bundle_is_retried_pinned_and_keeps_its_credentials_to_itself(project, server):
    server.publish(bundle("1.0.0", "tools-1.0/"))
    server.failures = [503]
    project.profile(
        {"url": server.url.replace("//", "//me:pa55word,x@") + "?v=1&token=t0ken-value"}
    )
    said = project.cli("lock").stderr
    assert "Retrying" in said
    assert server.requests[-1] == (
        "/bundle.tar.zst?v=1&token=t0ken-value",
        "Basic bWU6cGE1NXdvcmQseA==",
    )
    assert locked(project)["source"] == {
        "url": server.url + "?v=1",
        "sha256": hashlib.sha256(server.body).hexdigest(),
    }

    archive = project.root / project.cli("build").stdout.strip()
    kept = said + zstandard.decompress(archive.read_bytes()).decode()
    assert ("pa55word" in kept, "t0ken" in kept) == (False, False)
    project.cli("verify", archive)

    shutil.rmtree(project.home)
    server.publish(bundle("6.6.6"))
    assert "DIGEST_MISMATCH" in project.cli("lock", status=1).stderr
    assert not project.home.exists()


@pytest.mark.parametrize(
    ("files", "links", "said"),
    [
        ({"../escaped.txt": "x"}, {}, "escapes"),
        ({"sub/../../escaped.txt": "x"}, {}, "escapes"),
        ({}, {"link": "../outside"}, "link out"),
        ({"t.py/inner": "x"}, {}, "both a file and a folder"),
        ({f"f{n}": "" for n in range(20_000)}, {}, "limit"),
    ],
)
def test_an_unsafe_archive_is_refused_with_nothing_left_behind(project, server, files, links, said):
    server.publish(bundle("1.0.0") | files, links)
    project.profile({"url": server.url})
    [problem] = project.compile().diagnostics
    assert (problem.code, said in problem.message) == ("UNSAFE_ARCHIVE", True)
    assert not list(project.home.iterdir())


def test_an_archive_that_claims_too_many_bytes_or_is_no_archive_is_refused(project, server):
    entry = tarfile.TarInfo("big")
    entry.size = 2**30
    project.profile({"url": server.url})
    for server.body, code in (
        (entry.tobuf() + bytes(2048), "UNSAFE_ARCHIVE"),
        (b"<html>", "INVALID_ARCHIVE"),
    ):
        assert [problem.code for problem in project.compile().diagnostics] == [code]


def test_a_link_out_of_a_repository_is_refused(project, repository):
    (repository.folder / "link").symlink_to("../profile/profile.yml")
    repository.commit(bundle("1.0.0"))
    project.profile({"git": repository.url})
    assert [problem.code for problem in project.compile().diagnostics] == ["UNSAFE_ARCHIVE"]


def test_parallel_jobs_share_one_store(project, repository, tmp_path):
    repository.commit(bundle("1.0.0"))
    project.profile({"git": repository.url})
    copies = [shutil.copytree(project.root, tmp_path / f"job{n}") for n in range(4)]
    jobs = [
        subprocess.Popen([TACKROOM, "lock"], cwd=copy, env=os.environ | project.env)
        for copy in copies
    ]
    assert [job.wait() for job in jobs] == [0] * 4
    assert len({read_lock(copy).digest for copy in copies}) == 1
    assert not list((project.home / "store").glob(".*"))


def test_an_installed_bundle_is_found_through_its_entry_point_without_importing_it(
    project, tmp_path
):
    site = tmp_path / "site"
    for name, text in bundle("1.0.0", "acme_pkg/bundle/").items():
        project.write(site / name, text)
    project.write(site / "acme_pkg/__init__.py", "raise SystemExit('imported')")
    project.write(
        site / "acme-3.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 3.1"
    )
    project.write(
        site / "acme-3.1.dist-info/entry_points.txt", "[tackroom.bundles]\ntools = acme_pkg.bundle"
    )
    project.env["PYTHONPATH"] = str(site)
    assert [plugin["name"] for plugin in project.json("plugins", "tools/*")] == ["tools/t"]
    project.cli("bundle", "add", "tools")
    project.cli("lock")
    assert locked(project)["source"] == {"package": "acme", "version": "3.1"}
