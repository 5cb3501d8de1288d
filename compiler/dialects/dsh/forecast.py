"""Tells whether dsh would start a profile, and runs none of its code to find out."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from tackroom.runtime.validation import Deferred

from ...model.diagnostics import Diagnostic, Related
from ...passes.outcome import Bindings
from ...passes.rows import Row
from .configs import check_config
from .loading import Loading
from .mounts import Code, Mount
from .names import ONLY_DSH, UNCHECKED, own_layers
from .profile import DshProfile
from .services import Services


class Forecast:
    def __init__(self, profile: DshProfile, rows: Mapping[str, Row]) -> None:
        self._profile, self._code = profile, Code(profile)
        self._own = own_layers(profile.inputs.bundles.values())
        self.mounts = {name: Mount(row, self._code) for name, row in rows.items()}

    @cached_property
    def _services(self) -> Services:
        layers = self._profile.inputs.layer_names
        host = self._code.host_services()
        if not self._code.release.is_first:
            host |= self._taken_for_granted()
        return Services(self.mounts, host, layers, self._own)

    def _taken_for_granted(self) -> set[str]:
        """What dsh's own rows need and no row offers. A later host may well provide that."""
        mounts = self.mounts.values()
        own = [m for m in mounts if m.is_shipped and m.row.introduced.layer in self._own]
        needed = {need.name for mount in own for need in mount.reading.needs}
        return needed.difference(*(mount.offers for mount in mounts))

    @property
    def bindings(self) -> Bindings:
        return self._services.bindings if self._code.library else {}

    @property
    def blindness(self) -> Diagnostic | None:
        """Why no plugin, or none of dsh's own, can be read."""
        if self.mounts and not self._code.library:
            message = "plugins' needs, offers, imports and configs were not checked"
            hint = "that takes the extra: `pip install 'tackroom[dsh]'`"
            return Diagnostic(UNCHECKED, message, hint=hint, severity="note")
        if any(mount.is_hidden for mount in self.mounts.values()):
            message = (
                "dsh's own plugins cannot be seen, so it is unknown whether they exist,"
                " what they need and offer, and which configs they take"
            )
            hint = "give --dsh-install a dsh that was installed by npm or pnpm"
            return Diagnostic(UNCHECKED, message, hint=hint, severity="note")
        return None

    def diagnostics(self) -> Iterator[Diagnostic]:
        loading = Loading(self._profile, self._code)
        yield from loading.check_packages()
        for mount in self.mounts.values():
            if mount.row.disabled_by:
                yield from (found for found in self._config(mount) if found.severity == "warning")
                continue
            for check in (loading.check, self._not_injected, self._config, self._unread):
                yield from map(_if_it_runs, check(mount)) if mount.conditions else check(mount)
        if self._code.library:
            yield from self._services.faults()
        if self.blindness:
            yield self.blindness

    def _not_injected(self, mount: Mount) -> Iterator[Diagnostic]:
        """Cordis throws at `ctx.tools` unless the row, or a group around it, asked for `tools`."""
        row, reading = mount.row, mount.reading
        if mount.is_shipped or reading.unread or _has_hidden_needs(row):
            return
        asked = {*mount.needs, *mount.offers}
        for use in reading.uses:
            if use.name not in asked and use.name in self._shipped_services:
                asked.add(use.name)
                message = f"row {row.id!r} cannot start: it uses {use.name!r} without `inject`"
                hint = f"add {use.name!r} to the plugin's `inject`, or to the row's"
                related = [Related(f"{row.id!r} loads it", mount.named)]
                yield Diagnostic("INVALID_PLUGIN", message, mount.origin(use), hint, related)

    @cached_property
    def _shipped_services(self) -> set[str]:
        """Other plugins may provide a service at the root, where it takes no `inject`."""
        enabled = (mount for mount in self.mounts.values() if not mount.row.disabled_by)
        return {name for mount in enabled if mount.is_shipped for name in mount.offers}

    def _has_own_config(self, row: Row) -> bool:
        """Whether dsh's own bundles wrote a row's config, or left it without one."""
        return row.get(("config",))[1].layer in self._own

    def _config(self, mount: Mount) -> Iterator[Diagnostic]:
        is_own = self._has_own_config(mount.row)
        if mount.row.is_group or (is_own and mount.row.disabled_by) or not mount.reading.config:
            return
        for found in check_config(mount.row, mount.reading.config):
            if found.severity == "error" or not is_own:
                yield found

    def _unread(self, mount: Mount) -> Iterator[Diagnostic]:
        row, reading = mount.row, mount.reading
        if not self._code.library or mount.is_hidden:
            return
        parts = [mention.name for mention in reading.unread]
        if reading.is_open and not (parts or reading.faults):
            parts.append("what it loads")
        if reading.config == {} and not self._has_own_config(row):
            parts.append("the schema of its config")
        if _injects_an_expression(row):
            parts.append("the expression in its `inject`")
        if parts:
            message = f"row {row.id!r} is partly unknown: tackroom cannot read "
            message += ", or ".join(dict.fromkeys(parts))
            origin = mount.origin(reading.unread[0]) if reading.unread else mount.named
            yield Diagnostic(UNCHECKED, message, origin, ONLY_DSH, severity="note")


def _injects_an_expression(row: Row) -> bool:
    inject = row.fields.get("inject")
    items = inject if isinstance(inject, list) else [inject]
    return any(isinstance(each, Deferred) for each in items)


def _has_hidden_needs(row: Row) -> bool:
    """Whether it may be given services beside those in `Mount.needs`."""
    group = row.parent
    while group and not group.fields.get("inject"):
        group = group.parent
    return group is not None or _injects_an_expression(row)


def _if_it_runs(found: Diagnostic) -> Diagnostic:
    if found.severity != "error":
        return found
    message = f"{found.message}\nit is unknown whether this row runs: an expression decides"
    return found._replace(message=message, severity="warning")
