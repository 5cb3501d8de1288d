"""The content-addressed store in the home. Nothing in it is trusted until it is hashed again."""

import contextlib
import os
import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

DIGEST = re.compile("sha256:([0-9a-f]{64})")
# Modes are no part of a digest, so a program is known by its start: a script, ELF or Mach-O.
_PROGRAM_STARTS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class ContentStore:
    def __init__(self, home: Path) -> None:
        self.root = home / "store"

    def get(self, digest: str) -> Content | None:
        if (found := DIGEST.fullmatch(digest)) and (folder := self.root / found[1]).is_dir():
            with contextlib.suppress(OSError, TackroomError):
                if (content := Content.read(folder)).digest == digest:
                    return content
        return None

    def folder_of(self, digest: str) -> Path:
        return self.root / digest.removeprefix("sha256:")

    def keep(self, content: Content) -> Content:
        """Store content, and give the stored copy. Parallel jobs may do so at the same time."""
        folder = self.folder_of(content.digest)
        if stored := self.get(content.digest):
            return stored
        import shutil

        draft = self.root / f".draft-{os.urandom(8).hex()}"
        try:
            (fresh := draft / "new").mkdir(parents=True)
            for name, data in content.files.items():
                (file := fresh / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
                if data.startswith(_PROGRAM_STARTS):
                    file.chmod(0o755)
            try:
                fresh.rename(folder)
            except OSError:
                if not self.get(content.digest):  # Damaged, rather than won by another job.
                    with contextlib.suppress(OSError):
                        folder.rename(draft / "damaged")
                        fresh.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if not (stored := self.get(content.digest)):
            message = f"{folder} does not hold what was just stored"
            raise TackroomError("STORE_FAILED", message, "delete it, and check the disk")
        return stored
