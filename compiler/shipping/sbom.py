"""A CycloneDX 1.6 bill of materials, made from the lock alone and with no time in it."""

import uuid
from typing import Any
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tackroom.runtime.values import JsonObject

from ..model.lock import Lock, LockedBundle
from ..model.packages import LockedPackage
from ..version import VERSION


def requirements_of(lock: Lock) -> dict[str, set[str]]:
    """The Python requirements of the enabled plugins, by bundle."""
    found: dict[str, set[str]] = {name: set() for name in lock.bundles}
    for name in _enabled_plugins(lock):
        for text in lock.plugin(name).dependencies:
            found[name.partition("/")[0]].add(str(Requirement(text)))
    return found


def _enabled_plugins(lock: Lock) -> list[str]:
    return sorted({row.plugin for row in lock.rows if row.plugin and not row.disabled})


def bill_of_materials(lock: Lock) -> JsonObject:
    needs = requirements_of(lock)
    bundles = [_bundle(bundle, lock) for bundle in lock.bundles.values()]
    if lock.python:  # Its packages stand for the requirements.
        needs = {name: set() for name in needs}
    packages = [_package(text) for text in sorted(set().union(*needs.values()))]
    locked = {
        component["bom-ref"]: component
        for environment in lock.environments.values()
        for component in (_locked(environment.registry, each) for each in environment.packages)
    }
    digest = lock.digest.removeprefix("sha256:")
    subject = {"type": "application", "bom-ref": "profile", "name": lock.name}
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
                "version": lock.version,
                "hashes": _hashes(lock.digest),
            },
        },
        "components": [*bundles, *packages, *locked.values()],
        "dependencies": [
            {"ref": "profile", "dependsOn": [*(bundle["bom-ref"] for bundle in bundles), *locked]},
            *(
                {"ref": f"bundle:{name}", "dependsOn": [f"python:{text}" for text in sorted(texts)]}
                for name, texts in needs.items()
            ),
        ],
    }


def _bundle(bundle: LockedBundle, lock: Lock) -> dict[str, Any]:
    name = bundle.name
    facts = [(f"source:{key}", value) for key, value in bundle.source.to_json().items()]
    facts += [("plugin", p) for p in _enabled_plugins(lock) if p.startswith(f"{name}/")]
    return {
        "type": "library",
        "bom-ref": f"bundle:{name}",
        "name": name,
        "version": bundle.version,
        "hashes": _hashes(bundle.digest),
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


def _locked(registry: str, package: LockedPackage) -> dict[str, Any]:
    """It has no hash, since the lock has one for each platform's file."""
    purl = f"pkg:{registry}/{quote(package.name)}@{quote(package.version)}"
    name, version = package.name, package.version
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _hashes(digest: str) -> list[JsonObject]:
    return [{"alg": "SHA-256", "content": digest.removeprefix("sha256:")}]
