"""A set-up's files, and what there is to say about them."""

import posixpath
from collections.abc import Iterable

from tackroom.runtime.kit.skill_files import Page
from tackroom.runtime.kit.text import decode
from tackroom.runtime.manifest.content import Content

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin, SourceFile
from ..model.sources import Source, path_in
from ..reading.markdown import read_page
from ..reading.text import nearby

CODE = "NOT_CARRIED"


class Folder:
    """`name` is the bundle's. `secrets` are the places of literal credentials."""

    def __init__(self, content: Content, source: Source, name: str) -> None:
        self.files, self.source, self.name = content.files, source, name
        self.diagnostics: list[Diagnostic] = []
        self.secrets: list[Origin] = []
        self._root = content.root
        self._opened: dict[str, SourceFile] = {}

    @property
    def opened(self) -> list[SourceFile]:
        return list(self._opened.values())

    def open(self, name: str) -> SourceFile:
        if name not in self._opened:
            text = decode(self.files[name], "replace").replace("\r\n", "\n").replace("\r", "\n")
            self._opened[name] = self._place(name, SourceFile("", "", text))
        return self._opened[name]

    def has_opened(self, name: str) -> bool:
        return name in self._opened

    def at(self, name: str, line: int = 1) -> Origin:
        return Origin(self.open(name), line, 1)

    def mention(self, name: str) -> Origin:
        """The place of a file or a folder that is not read."""
        return Origin(self._place(name, SourceFile("", "")))

    def page(self, name: str) -> Page:
        """Raises `ValueError`."""
        return read_page(self.files[name])

    def rename(self, name: str) -> None:
        self.name = name
        for inner, file in self._opened.items():
            self._place(inner, file)

    def below(self, folder: str) -> list[str]:
        return [name for name in self.files if folder == "." or name.startswith(f"{folder}/")]

    def holds(self, path: str) -> bool:
        return path in self.files or bool(self.below(path))

    def warn(self, message: str, origin: Origin, hint: str) -> None:
        self.diagnostics.append(Diagnostic(CODE, message, origin, hint, severity="warning"))

    def skip(self, what: str, faults: Iterable[Diagnostic]) -> None:
        """Report faults that cost only the part that they are in."""
        for fault in faults:
            message = f"{what} is left out: {fault.message}"
            self.diagnostics.append(fault._replace(code=CODE, message=message, severity="warning"))

    def _place(self, name: str, file: SourceFile) -> SourceFile:
        file.layer = f"bundle:{self.name}"
        file.label = path_in(self.source.folder or f"<{self.name}>", name)
        file.path = nearby(self._root / name) if self._root else file.label
        file.shown = file.path if self.source.folder else file.label
        return file


def inside(path: str) -> str | None:
    """A path from the set-up's root, in its plain form; None if it leads out."""
    plain = posixpath.normpath(path.replace("\\", "/"))
    return None if plain.split("/")[0] in ("", "..") or ":" in plain else plain
