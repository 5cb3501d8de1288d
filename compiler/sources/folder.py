"""Reads a profile's folder into inputs."""

from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from ..origins import Origin, Source
from ..passes.policy import allows_source, violation
from ..reading.credentials import public_url
from ..reading.patch import read_patch
from ..reading.profile import read_profile
from ..reading.text import decode, nearby, read_bytes
from .bundles import Found, find_bundle
from .inputs import Inputs, Options
from .places import DISTROS, names_in, yaml_name


def read_folder(root: Path, options: Options) -> Inputs:
    inputs, profile = Inputs(root, options), None
    with inputs.collecting():
        if not (text := _own_file(inputs, root, "profile")):
            hint = "with a lock alone, use `run --locked`, `audit` or `why -p tackroom.lock`"
            raise TackroomError("NO_PROFILE", f"{nearby(root)} has no profile.yml", hint)
        profile = read_profile(text)
        inputs.name, inputs.version, inputs.rules = profile.name, profile.version, profile.rules
    inputs.add_policy_files()
    listed = profile.bundles if profile else []
    for index, (spec, origin) in enumerate(listed):
        add_listed(inputs, root, index, spec, origin)
    inputs.complete = profile is not None and len(inputs.bundles) == len(listed)
    if options.bundles_only:
        inputs.rules = []
        return inputs
    with inputs.collecting():
        patch = _own_file(inputs, root, "patch") or Source("profile", "patch.yml")
        inputs.add_layer(read_patch(patch), root)
    if options.use_home and not (options.for_lock and profile and not profile.lock_home):
        inputs.add_home_layer()
    inputs.add_cli_layers()
    return inputs


def allowed_source(inputs: Inputs, spec: JsonObject, origin: Origin | None) -> bool:
    """Check a source against the policy, before anything is fetched from it."""
    url = public_url(spec.get("git") or spec.get("url") or "")
    rules = [rule for rule in inputs.rules if url and rule.kind == "allow.sources"]
    broken = [rule for rule in rules if not allows_source(rule.value, url)]
    inputs.diagnostics += [
        violation(r, f"the source {url} is not allowed", origin or r.origin) for r in broken
    ]
    return not broken


def add_listed(
    inputs: Inputs, root: Path, index: int, spec: JsonObject, origin: Origin | None
) -> None:
    """Find and read one item of `bundles`, or add to the diagnostics."""

    def fetch(spec: JsonObject) -> Found:
        from .fetch import fetch_bundle

        return fetch_bundle(spec, root, inputs.options)

    with inputs.collecting(origin):
        if allowed_source(inputs, spec, origin):
            content, source = find_bundle(spec, root, fetch)
            inputs.listed[index] = inputs.add_bundle(
                content, source, spec.get("name", "bundle"), origin
            )


def _own_file(inputs: Inputs, root: Path, stem: str) -> Source | None:
    inputs.watched += [root / f"{stem}.yml", root / f"{stem}.yaml"]
    if not (name := yaml_name(stem, names_in(root), nearby(root))):
        return None
    data = inputs.sources[name] = read_bytes(root / name)
    shown = f"<{root.name}>/{name}" if root.parent == DISTROS else ""
    return decode(data, Source("profile", name, path=nearby(root / name), shown=shown))
