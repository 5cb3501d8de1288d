"""A CycloneDX 1.6 bill of materials, made from the lock alone and with no time in it."""

import uuid
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from ..version import VERSION


def requirements_of(manifest: Manifest) -> dict[str, set[str]]:
    """The Python requirements of the enabled plugins, by bundle."""
    found: dict[str, set[str]] = {name: set() for name in manifest.bundles}
    for row in manifest.rows.values():
        for text in row.declaration.get("dependencies", ()):
            found[str(row.plugin).partition("/")[0]].add(str(Requirement(text)))
    return found


def bill_of_materials(manifest: Manifest) -> JsonObject:
    needs = requirements_of(manifest)
    bundles = [_bundle(bundle, manifest) for bundle in manifest.bundles.values()]
    packages = [_package(text) for text in sorted(set().union(*needs.values()))]
    digest = manifest.digest.removeprefix("sha256:")
    subject = {"type": "application", "bom-ref": "profile", "name": manifest.name}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.UUID(digest[:32], version=5).urn,
        "version": 1,
        "metadata": {
            "tools": {
                "components": [{"type": "application", "name": "tackroom", "version": VERSION}]
            },
            "component": {
                **subject,
                "version": manifest.document["version"],
                "hashes": _hashes(manifest.digest),
            },
        },
        "components": [*bundles, *packages],
        "dependencies": [
            {"ref": "profile", "dependsOn": [bundle["bom-ref"] for bundle in bundles]},
            *(
                {"ref": f"bundle:{name}", "dependsOn": [f"python:{text}" for text in sorted(texts)]}
                for name, texts in needs.items()
            ),
        ],
    }


def _bundle(bundle: JsonObject, manifest: Manifest) -> dict[str, Any]:
    name = bundle["name"]
    plugins = {
        row.plugin for row in manifest.rows.values() if str(row.plugin).startswith(f"{name}/")
    }
    facts = [(f"source:{key}", value) for key, value in bundle["source"].items()]
    facts += [("plugin", plugin) for plugin in sorted(map(str, plugins))]
    return {
        "type": "library",
        "bom-ref": f"bundle:{name}",
        "name": name,
        "version": bundle["version"],
        "hashes": _hashes(bundle["digest"]),
        "properties": [{"name": f"tackroom:{key}", "value": value} for key, value in facts],
    }


def _package(text: str) -> dict[str, Any]:
    """It has no version: the installer chooses one, within the requirement."""
    name = canonicalize_name(Requirement(text).name)
    return {
        "type": "library",
        "bom-ref": f"python:{text}",
        "name": name,
        "purl": f"pkg:pypi/{name}",
        "properties": [{"name": "tackroom:requirement", "value": text}],
    }


def _hashes(digest: str) -> list[JsonObject]:
    return [{"alg": "SHA-256", "content": digest.removeprefix("sha256:")}]
