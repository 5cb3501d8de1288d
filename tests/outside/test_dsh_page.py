"""The audit page of dsh's real `web` profile, in Chromium. None of dsh's code runs."""

import json
import subprocess
import tarfile

import pytest
from drivers.web import scrolls_sideways
from dsh_stacks import install, write
from playwright.sync_api import expect

pytestmark = pytest.mark.timeout(600)

VERSION = "0.1.0-rc.8"
BUNDLES = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]
CUT_OFF = """tags => tags.filter(tag => {
    const list = tag.closest("#list").getBoundingClientRect(), own = tag.getBoundingClientRect();
    return own.width === 0 || own.left < list.left || own.right > list.right;
}).map(tag => tag.textContent)"""


@pytest.fixture
def dsh(tmp_path):
    """An installation with only the two bundles, and not the plugins that they name."""
    folder = install(tmp_path / "install", VERSION)
    for name in BUNDLES:
        command = ["npm", "pack", "--silent", "--ignore-scripts", f"{name}@{VERSION}"]
        packed = subprocess.check_output(command, cwd=tmp_path, text=True).strip()
        with tarfile.open(tmp_path / packed) as archive:
            for file in ("package.json", "cordis.patch.yml"):
                text = archive.extractfile(f"package/{file}").read().decode()
                write(folder / "node_modules" / name / file, text)
    return folder


def test_who_touched_each_row_is_seen_without_scrolling_sideways(project, dsh, browser, tmp_path):
    root, path = tmp_path / "dsh/profiles/web", tmp_path / "audit.html"
    write(root / "package.json", json.dumps({"dsh": {"profile": {"bundles": BUNDLES}}}))
    write(root / "cordis.patch.yml", "- {id: tool-web, disabled: true}")
    extra = write(tmp_path / "extra.yml", "- {id: tool-web, disabled: false}")
    chosen = ("-p", root, "--dsh-install", dsh, "--patch", extra)
    project.cli("audit", *chosen, "--format", "html", "-o", path, status=None)
    page = browser.new_page()
    page.goto(f"{path.as_uri()}#row=tools")  # An untouched row, so that those unfold.
    page.keyboard.press("Escape")
    rows = page.get_by_label("List").locator(".row")

    assert rows.count() > 100
    expect(rows.filter(has_not=page.locator(".layer"))).to_have_count(0)
    expect(rows.first.locator(".layer")).to_contain_text([*BUNDLES, "profile", "cli:1"])
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert rows.locator(".layer").evaluate_all(CUT_OFF) == []
        assert not scrolls_sideways(page)
