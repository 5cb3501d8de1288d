"""`login` and `logout`."""

import click

from ..sessions.accounts import open_account
from .host import host
from .options import Chosen, chooses, example
from .output import note, tell


@click.command(epilog=example("tackroom login -p . tickets"))
@chooses()
@click.argument("row")
def login(chosen: Chosen, row: str) -> None:
    """Log in to the service behind a row, such as an MCP server.

    Only that row is booted, with the rows that it needs.
    """

    async def log_in() -> None:
        async with open_account(chosen.given, chosen.options, row) as account:
            await account.log_in()

    host(log_in)
    tell("Logged in", f"to {row}")


@click.command(epilog=example("tackroom logout -p . tickets"))
@chooses()
@click.argument("row")
def logout(chosen: Chosen, row: str) -> None:
    """Forget the login of a row."""

    async def log_out() -> bool:
        async with open_account(chosen.given, chosen.options, row) as account:
            return await account.log_out()

    if host(log_out):
        tell("Logged out", f"of {row}")
    else:
        note(f"there is no login to {row}")
