"""SSH keys that are made for one test."""

import shutil
import subprocess

import pytest


def make_key(folder, name):
    if not shutil.which("ssh-keygen"):
        pytest.skip("there is no `ssh-keygen` on PATH")
    path = folder / name
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True
    )
    return path


def public(key):
    return key.with_suffix(".pub").read_text().strip()


def allow(path, *keys, options=""):
    """Write an allowed-signers file, in which each key's owner is named after its file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key.name}@example.com {options} {public(key)}\n" for key in keys))
    return path


def signers_policy(folder, *keys, options=""):
    allow(folder / "allowed_signers", *keys, options=options)
    (folder / "policy.yml").write_text("signers: allowed_signers\n")
    return folder / "policy.yml"
