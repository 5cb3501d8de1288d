"""Gathers the rules in force: a profile's and its includes, `--policy` files, and the machine's."""

import os
from collections.abc import Iterable
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.lock import LockedPolicy, StatedRules
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local
from ..model.sources import Remote
from ..model.stages import GIVEN_POLICY, MACHINE_POLICY
from ..reading.locked_rules import as_policies, rules_of, stated_rules
from ..reading.policy import SIGNERS, Include, Policy, Rule, read_policy_file
from ..reading.sources import as_locked
from ..reading.text import decode, nearby, read_bytes, read_source
from .inherited import included_name
from .inputs import Inputs
from .places import names_in
from .site import Site
from .trust import signer_rules, with_keys

MACHINE_FILE = Path("/etc/tackroom/policy.yml")
_MAX_DEPTH = 20


class PolicyReader:
    """Adds one policy and all that it includes. `given` is the `--policy` file that it is."""

    def __init__(self, inputs: Inputs, layer: str, given: str | None = None) -> None:
        self._inputs, self._layer, self._given = inputs, layer, given
        self._open: list[SourceFile] = []
        self._done: set[str] = set()

    def add(self, policy: Policy, file: SourceFile, site: Site, digest: str | None = None) -> None:
        """`digest` is that of the site's content, if it was fetched for this file."""
        inputs = self._inputs
        policy = policy._replace(rules=self._with_keys(policy.rules, site))
        inputs.add_rules(policy.rules, site.source)
        is_own = self._layer == "profile" and not self._open
        is_empty_profile = not (policy.rules or self._open or self._given)
        if self._layer != MACHINE_POLICY and not is_own and not is_empty_profile:
            source = as_locked(site.source) if digest else None
            rules = as_policies(policy.rules)
            inputs.stated.append(
                StatedRules(self._layer, file.label, rules, self._given, source, digest)
            )
        self._open.append(file)
        for include in policy.includes:
            with inputs.binding(include.origin):
                self._include(include, site)
        self._open.pop()

    def _with_keys(self, rules: list[Rule], site: Site) -> list[Rule]:
        read = [rule for rule in rules if rule.kind != SIGNERS]
        for rule in signer_rules(rules):
            self._inputs.watched += [site.folder / name for name in rule.value.values()]
            with self._inputs.binding(rule.origin):
                read.append(with_keys(rule, site))
        return read

    def _include(self, include: Include, site: Site) -> None:
        folder, digest = site.follow(include.folder), None
        if isinstance(folder, Local):
            inner = Site.local(site.root, site.root / os.path.expanduser(folder.path))
            if site.source.folder is None:  # It lies in a shipped or installed profile.
                inner = inner._replace(source=site.source)
        else:
            inner, digest = self._fetch(folder, site.root, include.origin)
        path = inner.folder / include.name
        if not path.is_file():
            shown = f"{inner.source.describe()} has no {include.name}" if digest else ""
            hint = suggest(include.name, names_in(inner.folder), "the path starts at this file")
            raise TackroomError("MISSING_FILE", shown or f"there is no {nearby(path)}", hint)
        file = _file_in(inner, include.name, self._layer)
        real = os.path.realpath(path)
        self._refuse_cycle(file, real)
        if real in self._done:
            return
        data = read_bytes(path)
        self._done.add(real)
        self._inputs.watched.append(path)
        if self._layer not in (GIVEN_POLICY, MACHINE_POLICY):
            self._inputs.sources[included_name(file.label)] = data
        key = ("policy", real, file.layer, file.label)
        policy = self._inputs.options.memo.get(key, lambda: read_policy_file(decode(data, file)))
        self.add(policy, file, inner, digest)

    def _fetch(self, wanted: Remote, root: Path, origin: Origin) -> tuple[Site, str]:
        if self._layer == MACHINE_POLICY:
            message = "this policy enters no lock, so nothing would pin what it fetches"
            raise TackroomError("INVALID_VALUE", message, "install a copy, and include that file")
        return self._inputs.fetch_folder(wanted, root, origin)

    def _refuse_cycle(self, file: SourceFile, real: str) -> None:
        reals = [os.path.realpath(each.path) for each in self._open]
        if real in reals or len(reals) > _MAX_DEPTH:
            chain = [*self._open[reals.index(real) if real in reals else 0 :], file]
            message = f"policies include each other: {' -> '.join(f.shown for f in chain)}"
            raise TackroomError("INCLUDE_CYCLE", message, "remove one of those `include`s")


def _file_in(site: Site, name: str, layer: str) -> SourceFile:
    path = nearby(site.folder / name)
    if site.source.folder is not None:
        return SourceFile(layer, f"{site.source.folder}/{name}".removeprefix("./"), path=path)
    inner = site.source.inner_folder if isinstance(site.source, Remote) else site.folder.name
    label = f"<policy>/{inner}/{name}".replace("//", "/")
    return SourceFile(layer, label, path=path, shown=label)


def add_outside_policies(inputs: Inputs, own: Iterable[Rule] = ()) -> None:
    """Add the machine's rules, and those of `--policy` files, given now or kept in the lock.

    `own` are the rules in the profile's own `profile.yml`.
    """
    root, given = inputs.root or Path.cwd(), set()
    for path in (*_machine_policies(inputs), *inputs.options.enforced):
        with inputs.binding():
            file = read_source(path, MACHINE_POLICY, str(path))
            reader = PolicyReader(inputs, MACHINE_POLICY)
            reader.add(read_policy_file(file), file, Site.local(root, path.parent))
    for path in inputs.options.policies:
        with inputs.binding():
            file = inputs.read_given(path, GIVEN_POLICY)
            given.add(file.label)
            reader = PolicyReader(inputs, GIVEN_POLICY, file.label)
            reader.add(read_policy_file(file), file, Site.local(root, path.absolute().parent))
    if inputs.options.drop_policy:
        return
    if locked := inputs.previous.given_policy():
        with inputs.binding():
            _keep_given(inputs, locked, given, own)
    elif not given and inputs.previous.is_policy_lost():
        inputs.options.listener.note(
            "the lock is damaged, so the rules of any --policy file in it do not apply;"
            " restore it, or give that file to `tackroom lock --policy` again"
        )


def _machine_policies(inputs: Inputs) -> list[Path]:
    """A file that is named, or that may be there, counts: it must not be skipped in silence."""
    paths = [Path(named).absolute()] if (named := os.environ.get("TACKROOM_POLICY")) else []
    if paths and not os.path.lexists(paths[0]):
        with inputs.binding():
            message = f"$TACKROOM_POLICY names {paths.pop()}, which does not exist"
            raise DiagnosticError(Diagnostic("UNREADABLE", message, hint="put the policy there"))
    inputs.watched += [*paths, MACHINE_FILE]
    return [*paths, MACHINE_FILE] if _may_exist(MACHINE_FILE) else paths


def has_machine_policy() -> bool:
    return bool(os.environ.get("TACKROOM_POLICY")) or _may_exist(MACHINE_FILE)


def _may_exist(path: Path) -> bool:
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return True


def _keep_given(
    inputs: Inputs, locked: LockedPolicy, replaced: set[str], own: Iterable[Rule]
) -> None:
    """Keep the rules of a lock's `--policy` files, but for those that are given anew."""
    kept = [stated for stated in locked.stated if stated.given]
    if not kept:  # Format 1 does not say which rules they were, so all but the profile's count.
        meanings = {rule.meaning for rule in own}
        rules = as_policies(rule for rule in rules_of(locked) if rule.meaning not in meanings)
        kept = [StatedRules(GIVEN_POLICY, name, rules, name) for name in locked.files]
    for stated in kept:
        if stated.given not in replaced:
            inputs.stated.append(stated)
            inputs.rules += stated_rules(stated)
