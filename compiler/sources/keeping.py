"""What content must be, to be locked and shipped."""

from collections.abc import Mapping

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

MAX_BYTES = 256 * 2**20
MAX_FILES = 20_000
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


def lfs_pointer_in(content: Content) -> str | None:
    """The name of a file that only stands for one that Git LFS keeps elsewhere."""
    pointers = (name for name, data in content.files.items() if data.startswith(_LFS_POINTER))
    return next(pointers, None)


def check_fit_to_keep(parts: Mapping[str, Content]) -> None:
    """Refuse what no archive could hold. `parts` are by what messages call them."""
    for label, content in parts.items():
        if name := lfs_pointer_in(content):
            message = f"{name} in {label} is a Git LFS pointer, and not the file itself"
            raise TackroomError("MISSING_FILE", message, "run `git lfs pull`")
    files = [
        (len(data), name, label)
        for label, content in parts.items()
        for name, data in content.files.items()
    ]
    hint = "move what is not needed out of the folder, or name it with `!home` or `!env`"
    total = sum(size for size, _, _ in files)
    if total > MAX_BYTES:
        size, name, label = max(files)
        message = (
            f"the profile's files come to {total / 2**20:,.0f} MiB, and the limit is 256 MiB;"
            f" the largest is {name} in {label}, at {size / 2**20:,.0f} MiB"
        )
        raise TackroomError("TOO_LARGE", message, hint)
    if len(files) > MAX_FILES:
        label = max(parts, key=lambda label: len(parts[label].files))
        message = (
            f"the profile has {len(files):,} files, and the limit is {MAX_FILES:,};"
            f" {len(parts[label].files):,} are in {label}"
        )
        raise TackroomError("TOO_LARGE", message, hint)
