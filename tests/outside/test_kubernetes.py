"""The guide's manifests, against the schemas that Kubernetes publishes."""

import os
import re
import subprocess

import yaml

from support import REPOSITORY

GUIDE = REPOSITORY / "docs/guide/kubernetes.md"
BLOCKS = re.findall(r"```yaml\n(.*?)```", GUIDE.read_text(), re.DOTALL)


def validate(path, text):
    path.write_text(text)
    command = [os.environ["KUBERNETES_VALIDATE"], "--strict", "-k", "1.33", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_guides_manifests_are_valid_and_a_slip_would_show(tmp_path):
    text = "---\n".join(block for block in BLOCKS if block.startswith("apiVersion"))
    assert [each["kind"] for each in yaml.safe_load_all(text)] == ["Job", "Deployment", "Service"]

    done = validate(tmp_path / "good.yaml", text)

    assert done.returncode == 0, done.stdout + done.stderr
    assert validate(tmp_path / "bad.yaml", text.replace("httpGet", "httpget")).returncode


def test_the_guides_profile_compiles(project):
    for block in BLOCKS:
        if block.startswith("# "):
            project.write(block.partition("\n")[0].removeprefix("# "), block)

    assert project.json("check")["diagnostics"] == []
