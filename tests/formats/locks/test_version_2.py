"""A lock and an archive as format 2 stores them. Never rewrite these samples."""

from pathlib import Path

SAMPLES = Path(__file__).parent / "v2"
ARCHIVE = SAMPLES / "frozen.tar.zst"


def test_the_lock_opens_with_its_ancestors_needs_packages_and_tools(project):
    audit = project.json("audit", "--strict", "-p", SAMPLES / "tackroom.lock")

    assert [ancestor["name"] for ancestor in audit["ancestors"]] == ["org"]
    assert audit["bundles"][0]["asked_by"] == [{"layer": "bundle:acme", "version": ">=1,<2"}]
    packages = {package["name"]: package["for"] for package in audit["packages"]}
    assert (packages["click"], packages["tabulate"]) == ("python", "pypi:tabulate<0.10")
    assert audit["recorded_tools"]["front"]["greet"]["description"] == "Greet."
    assert [found["code"] for found in audit["findings"]] == ["BUNDLE_EDITS_ROW"]


def test_the_archive_verifies_boots_and_keeps_its_ancestors_rules(project):
    project.cli("verify", ARCHIVE)

    def run(*flags, status=0):
        return project.cli("run", "-p", ARCHIVE, *flags, status=status)

    assert run().stdout == "default profile 1 kept\n"
    assert run("--set", "front.config.count=2").stdout == "default profile 2 kept\n"
    assert "POLICY_VIOLATION" in run("--set", "front.config.sealed=lost", status=1).stderr
