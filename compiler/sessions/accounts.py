"""Boots one row of a profile, to reach the account that it logs in to."""

import contextlib
from collections.abc import AsyncIterator

from tackroom.runtime import Manifest, Scope, TackroomError, boot
from tackroom.runtime.seams.login import Account

from ..model.diagnostics import suggest
from ..project import Project
from ..sources.options import Options
from .failures import explaining_failures

LOGIN = "login"


class _Offers:
    def __init__(self) -> None:
        self.by_row: dict[str, Account] = {}

    def offer(self, scope: Scope, account: Account) -> None:
        self.by_row[scope.row.id] = account


@contextlib.asynccontextmanager
async def open_account(name: str | None, options: Options, row: str) -> AsyncIterator[Account]:
    if not name:
        message = "a login runs the row's code, and reaches a server that the profile chooses"
        hint = "name the profile, as with `-p .` for this folder's"
        raise TackroomError("PROFILE_NOT_NAMED", message, hint)
    distribution = Project.open(name, options).distribution().distribution
    manifest, offers = distribution.manifest, _Offers()
    if row not in _rows_with_logins(manifest):
        raise _no_login(manifest, row)
    with explaining_failures(distribution):
        async with boot(distribution, home=options.home, services={LOGIN: offers}, rows=[row]):
            if row not in offers.by_row:
                raise _no_login(manifest, row)
            yield offers.by_row[row]


def _rows_with_logins(manifest: Manifest) -> list[str]:
    return [
        row.id for row in manifest.rows.values() if LOGIN in row.declaration.get("requires", ())
    ]


def _no_login(manifest: Manifest, row: str) -> TackroomError:
    others = [name for name in _rows_with_logins(manifest) if name != row]
    hint = suggest(row, others) if others else "no other row of this profile has a login"
    if row in manifest.rows:
        return TackroomError("NO_LOGIN", f"the row {row!r} has nothing to log in to", hint)
    return TackroomError("UNKNOWN_ROW", f"there is no enabled row {row!r}", hint)
