"""A journal shows the inside of someone's home, so only its owner may read its files."""

import os
from contextlib import suppress
from pathlib import Path

from askwise.io.files import atomic_write, cannot_write

FILE_MODE = 0o600
FOLDER_MODE = 0o700


def make_private_folder(folder: Path) -> None:
    """Make a folder that only its owner can open. One that exists may hold other things, and is left alone."""
    with cannot_write(folder):
        folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, FILE_MODE)


def write_private(path: Path, data: bytes) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    make_private_folder(path.parent)
    with atomic_write(path) as stream:
        with suppress(PermissionError):  # a FAT disk has no permissions
            os.fchmod(stream.fileno(), FILE_MODE)
        stream.write(data)


def close_to_others(path: Path) -> None:
    """Take away others' access to a file or folder that an earlier release left readable."""
    with suppress(OSError):
        path.chmod(path.stat().st_mode & FOLDER_MODE)
