"""`doctor`."""

import sys
from collections.abc import Iterable

import click

from ..reports.text import paint
from ..sessions.checks import Check
from ..sessions.entering import call
from ..sessions.failures import explaining_failures
from ..sessions.live_check import check_model
from ..sessions.machine_check import check_machine
from .host import host
from .options import Chosen, chooses, example
from .output import note, show, show_json

_STYLES = {"passed": "good", "warning": "warning", "failed": "error"}


@click.command(
    epilog=example(
        "tackroom doctor -p dist/acme-agent-1.0.0.tar.zst",
        "tackroom doctor --live -p headless",
        "tackroom doctor --live --set model.config.provider=gemini"
        " --set model.config.model=gemini-3.8-flash",
    )
)
@chooses(formats=("text", "json"))
@click.option("--live", is_flag=True, help="Make one tiny tool round trip with the real model.")
@click.option("--locked", is_flag=True, help="Check tackroom.lock as it is.")
def doctor(chosen: Chosen, live: bool, locked: bool) -> None:
    """Check that this machine can run a profile: packages, commands, variables, sandbox and home.

    Only --live runs plugin code: it boots the model's rows, and sends two short requests, which the
    provider bills.
    """
    if locked and chosen.options.has_layers:
        raise click.UsageError(
            "--locked applies no layer, so it cannot take --patch, --set or --policy"
        )
    project, checks = chosen.project, []

    def record(found: Iterable[Check]) -> None:
        for check in found:
            checks.append(check)
            if chosen.form == "text":
                show(_lines(check))

    distribution = project.distribution(locked=locked).distribution
    record([Check("profile", "passed", f"it has {len(distribution.manifest.rows)} rows to boot")])
    record(check_machine(project, distribution))
    if live:
        with explaining_failures(distribution):
            record(host(lambda: call(project, check_model, distribution, chosen.options.home)))
    else:
        note("no model was called; add --live to try it")
    if chosen.form == "json":
        show_json({"checks": [check._asdict() for check in checks]})
    failing = ("failed", "warning") if chosen.options.strict else ("failed",)
    sys.exit(1 if any(check.status in failing for check in checks) else 0)


def _lines(check: Check) -> list[str]:
    said = f"{check.code}: {check.detail}" if check.code else check.detail
    line = f"{paint(check.status.ljust(7), _STYLES[check.status])} {paint(check.name, 'name')}"
    lines = [f"{line}: {paint(said)}"]
    if check.remedy:
        lines.append(f"{'':7} {paint('hint', 'note')}: {paint(check.remedy)}")
    return lines
