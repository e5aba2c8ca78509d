"""The pictures of audited episodes, kept under a quota."""

import hashlib
import io
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from askwise.errors import InputError
from askwise.io.files import PathLike, atomic_write

_LARGEST = (640, 640)
_BLOCK = 4096  # a file takes whole blocks, which matters for small ones


def jpeg(pixels: np.ndarray, largest: tuple[int, int] = _LARGEST) -> bytes:
    """From (height, width, 3) RGB bytes, at a size for a person to look at."""
    image, packed = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail(largest)
    image.save(packed, "JPEG", quality=85)
    return packed.getvalue()


class PictureStore:
    """`spent` lists the runs whose pictures may go to make room, oldest first. No others are ever deleted."""

    def __init__(self, journal: PathLike, quota: int, spent: Callable[[], Iterable[str]]) -> None:
        self._journal, self._quota, self._spent = Path(journal), quota, spent
        self._root = self._journal / "pictures"
        self.used = _size(self._root)
        self.fault = ""  # why the latest picture was not kept

    def keep(self, run_id: str, pixels: np.ndarray) -> str | None:
        """The picture's name within the journal, or None if there is no room."""
        data = jpeg(pixels)
        path, size = self._folder(run_id) / f"{hashlib.sha256(data).hexdigest()[:16]}.jpg", _blocks(len(data))
        if not path.exists():
            if not self._make_room(size):
                self.fault = "the quota for pictures is full, so new ones are not kept. Label the waiting audits."
                return None
            try:
                with atomic_write(path) as stream:
                    stream.write(data)
            except InputError as error:
                self.fault = str(error)
                return None
            self.used += size
        self.fault = ""
        return path.relative_to(self._journal).as_posix()

    def _make_room(self, size: int) -> bool:
        if self.used + size > self._quota:
            self.used = _size(self._root)  # someone may have deleted files
            for folder in map(self._folder, self._spent()):
                if self.used + size <= self._quota:
                    break
                before = _size(folder)
                shutil.rmtree(folder, ignore_errors=True)
                self.used -= before - _size(folder)
        return self.used + size <= self._quota

    def _folder(self, run_id: str) -> Path:
        return self._root / hashlib.sha256(run_id.encode()).hexdigest()[:16]  # an id off the network is no file name


def _blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _size(folder: Path) -> int:
    return sum(_blocks(file.stat().st_size) for file in folder.rglob("*.jpg"))
