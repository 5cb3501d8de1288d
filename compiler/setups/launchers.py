"""Turns a command line of `npx` or `uvx` into a package that the lock can pin."""

from typing import NamedTuple

from ..model.packages import NPM, PYPI, PackageSpec
from ..model.values import Map, Seq
from .folder import Folder


class _Launcher(NamedTuple):
    """`harmless` flags change nothing that runs. Those of `naming` are followed by the package."""

    registry: str
    harmless: tuple[str, ...]
    naming: tuple[str, ...]


_LAUNCHERS = {
    "npx": _Launcher(NPM, ("-y", "--yes", "-q", "--quiet", "--silent", "--"), ("-p", "--package")),
    "uvx": _Launcher(PYPI, ("-q", "--quiet", "--isolated", "--refresh", "--"), ("--from",)),
}


def as_package(config: Map, folder: Folder) -> Map:
    """A server's config, with `package` in the place of its launcher if it has one."""
    command, args = config["command"], config.get("args", Seq())
    if not isinstance(command, str) or not (launcher := _LAUNCHERS.get(command)):
        return config
    try:
        package, program, used = _read(launcher, args)
    except ValueError as error:
        message = f"this `{command}` command is not locked, and runs as it is written: {error}"
        hint = "to lock it, give the row a `package`, and its `command` and `args`, in patch.yml"
        folder.warn(message, config.at["command"].of_value(), hint)
        return config
    changed, rest = Map(), Seq()
    changed.put("package", package, args.at[used - 1])
    if program:
        changed.put("command", program, args.at[used - 1])
    for item, origin in zip(args[used:], args.at[used:], strict=True):
        rest.add(item, origin)
    for key, value in config.items():
        if key != "command":
            changed.put(key, rest if key == "args" else value, config.at[key])
    return changed


def _read(launcher: _Launcher, args: Seq) -> tuple[str, str | None, int]:
    """The package, its command if that is named apart, and how many arguments those take up."""
    named: str | None = None
    words = enumerate(args, 1)
    for used, word in words:
        if type(word) is not str:
            raise ValueError("a variable or a credential stands before the server's arguments")
        flag, _, value = word.partition("=")
        if flag in launcher.naming and named is None:
            named = value or str(next(words, (0, ""))[1])
        elif word.startswith("-") and word not in launcher.harmless:
            raise ValueError(f"a lock has no equal of {flag}")
        elif not word.startswith("-"):
            return _package(launcher, named or word), word if named else None, used
    raise ValueError("it names no package")


def _package(launcher: _Launcher, written: str) -> str:
    text = f"{launcher.registry}:{written.removesuffix('@latest')}"
    try:
        PackageSpec.parse(text)
    except ValueError:
        raise ValueError("its package does not come from a registry") from None
    return text
