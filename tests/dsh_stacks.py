"""Lays a stack of patch texts out as a dsh installation, home and profile."""

import json


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def install(folder, version="0.1.0-rc.8"):
    """As much of dsh as composing looks at."""
    manifest = {"name": "@deepseek-ai/dsh", "version": version}
    write(folder / "node_modules/@deepseek-ai/dsh/package.json", json.dumps(manifest))
    return folder


def add_package(folder, name, code="export function apply() {}\n", **manifest):
    described = {"name": name, "version": "1.0.0", "type": "module"} | manifest
    write(folder / "node_modules" / name / "package.json", json.dumps(described, indent=2))
    return write(folder / "node_modules" / name / "index.js", code)


def add_bundle(folder, name, patch, **manifest):
    bundle = {"name": name, "version": "1.0.0", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}
    write(folder / "node_modules" / name / "package.json", json.dumps(bundle | manifest, indent=2))
    return write(folder / "node_modules" / name / "cordis.patch.yml", patch).parent


def lay_out(home, bundles=(), profile=None, home_patch=None, cli=()):
    """Write the profile `case`, and give its folder and its `--patch` files.

    A bundle of None is listed but not installed. Equal texts are one package, listed twice.
    """
    root, bundles = home / "profiles" / "case", list(bundles)
    names = [f"bundle-{bundles.index(text)}" for text in bundles]
    manifest = {"name": "case", "dsh": {"profile": {"bundles": names}}}
    write(root / "package.json", json.dumps(manifest, indent=2))
    for name, text in zip(names, bundles, strict=True):
        if text is not None:
            add_bundle(root, name, text)
    for folder, text in ((root, profile), (home, home_patch)):
        if text is not None:
            write(folder / "cordis.patch.yml", text)
    return root, [write(home / f"cli-{number}.yml", text) for number, text in enumerate(cli)]
