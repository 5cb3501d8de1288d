"""The environment that a child process may inherit."""

import os
from collections.abc import Mapping

from ..credentials import is_credential, is_stand_in, may_be_credential
from ..manifest.model import Manifest
from ..manifest.references import find_simple_references

__all__ = ["credentials_among", "inheritable_environment"]

# git refuses to run with a part of this set, and any of its values may be a header with a token.
_GIT_SETTINGS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")


def inheritable_environment(
    manifest: Manifest, variables: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The variables, by default this process's, without those that may hold a credential."""
    variables = os.environ if variables is None else variables
    withheld = {
        name for name in manifest.credential_variables if not is_stand_in(variables.get(name, ""))
    }
    for row in manifest.rows.values():
        for path, reference in find_simple_references(row.config):
            name = reference.get("$env", "")
            if name in variables and is_credential(str(path[-1]), variables[name]):
                withheld.add(name)
    withheld.update(name for name in variables if name.startswith(_GIT_SETTINGS))
    return {
        name: value
        for name, value in variables.items()
        if name not in withheld and not may_be_credential(name, value)
    }


def credentials_among(variables: Mapping[str, str]) -> list[str]:
    """The values that are credentials, to give to `scope.redact` where no config holds them."""
    return [value for name, value in variables.items() if is_credential(name, value)]
