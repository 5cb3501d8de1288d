"""Reads an archive's sources into inputs, so that more layers can apply on top of its lock."""

from collections.abc import Mapping

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest

from ..locking.locked import Snapshot
from ..origins import Origin, Source, located
from ..reading.patch import Layer, read_patch
from ..reading.policy import policy_from_json
from ..reading.profile import read_profile
from ..reading.text import decode
from .folder import allowed_source
from .inputs import Inputs, Options
from .places import LOCK, yaml_name


def read_snapshot(snapshot: Snapshot, options: Options) -> Inputs:
    """Nothing is fetched, and the home's patch does not apply."""
    manifest, inputs = snapshot.manifest, Inputs(None, options)

    def source(stem: str) -> Source:
        name = yaml_name(stem, snapshot.sources, "the archive") or f"{stem}.yml"
        return decode(snapshot.sources.get(name, b""), Source("profile", name))

    profile = read_profile(source("profile"))
    inputs.name, inputs.version, inputs.rules = profile.name, profile.version, profile.rules
    inputs.add_policy_files()
    if len(profile.bundles) != len(manifest.bundles):
        raise stale_sources()
    for (name, locked), listed in zip(manifest.bundles.items(), profile.bundles, strict=True):
        allowed_source(inputs, locked["source"], listed.origin)
        inputs.add_bundle(
            snapshot.contents[locked["digest"]], locked["source"], name, listed.origin
        )
    if options.bundles_only:
        inputs.rules = []
        return inputs
    inputs.files = dict(snapshot.contents[manifest.document["files"]["digest"]].files)
    inputs.add_layer(read_patch(source("patch")), inputs.files)
    add_recorded(inputs, manifest, snapshot.contents)
    inputs.add_cli_layers()
    return inputs


def add_recorded(inputs: Inputs, manifest: Manifest, contents: Mapping[str, Content]) -> None:
    """Add what only the lock remembers: its home and CLI layers, and its policy files."""
    document = manifest.document
    recorded = [layer for layer in document["layers"] if "entries" in layer]
    for kept in recorded:
        layer = Layer(Source(kept["name"], kept["file"]))
        layer.entries = located(kept["entries"], Origin(layer.source))
        inputs.layers.append(layer)
    if recorded and (files := contents.get(document["files"]["digest"])):
        inputs.files = files.files | inputs.files
        inputs.paths.update(document["files"]["paths"])
    if document["policy"]["files"]:
        inputs.policy_files.update(document["policy"]["files"])
        inputs.rules += policy_from_json(document["policy"], Origin(Source("policy", LOCK)))


def stale_sources() -> TackroomError:
    message = "the archive's profile.yml or patch.yml does not compile to its lock"
    return TackroomError("DIGEST_MISMATCH", message, "get a fresh copy, or build it again")
