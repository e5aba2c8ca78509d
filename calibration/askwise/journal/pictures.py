"""The pictures of trips, kept under a quota and for a limited time."""

import hashlib
import io
import json
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.journal.privacy import close_to_others, make_private_folder, write_private

ENDING = "ending.json"  # in an episode's folder: the map and the view where it ended
_STORED = "stored.json"  # in an episode's folder. One without it is from a release that promised to keep its pictures
_LARGEST = (640, 640)
_BLOCK = 4096  # a file takes whole blocks, which matters for small ones
_DAY = 86400.0


def jpeg(pixels: np.ndarray, largest: tuple[int, int] = _LARGEST) -> bytes:
    """Encode (height, width, 3) RGB bytes as a JPEG, at a size for a person to look at."""
    image, packed = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail(largest)
    image.save(packed, "JPEG", quality=85)
    return packed.getvalue()


def episode_folder(journal: PathLike, run_id: str) -> Path:
    """The folder of one episode's pictures."""
    name = hashlib.sha256(run_id.encode()).hexdigest()[:16]  # an id off the network is no file name
    return Path(journal) / "pictures" / name


class _Stored(NamedTuple):
    at: float  # on the system's clock
    audit: bool
    folder: Path


class PictureStore:
    """Keeps a journal's pictures within a quota.

    To make room, it deletes the oldest endings first, and then the audits that `spent` lists, in that order. Pictures
    from before there was an age limit are never deleted here, and take none of the quota.
    """

    def __init__(self, journal: PathLike, quota: int, spent: Callable[[], Iterable[str]]) -> None:
        self._journal, self._quota, self._spent = Path(journal), quota, spent
        self._root = self._journal / "pictures"
        close_to_others(self._root)
        self.used = sum(_size(stored.folder) for stored in self._stored())
        self.fault = ""  # why the latest picture was not kept

    def keep(self, run_id: str, pixels: np.ndarray) -> str | None:
        """Keep an audit's picture. Returns its name within the journal, or None if there is no room."""
        return self.keep_file(run_id, jpeg(pixels), ".jpg", audit=True)

    def keep_file(self, run_id: str, data: bytes, name: str, audit: bool) -> str | None:
        """Keep a file, as `keep` does. A `name` that is only a suffix is completed from the content."""
        if name.startswith("."):
            name = hashlib.sha256(data).hexdigest()[:16] + name
        path, size = episode_folder(self._journal, run_id) / name, _blocks(len(data))
        if not path.exists():
            if not self._make_room(size, path.parent):
                self.fault = "the quota for pictures is full, so new ones are not kept. Label the waiting audits."
                return None
            try:
                make_private_folder(self._root)
                if not any(path.parent.glob("*")):
                    write_private(path.parent / _STORED, json.dumps({"at": time.time(), "audit": audit}).encode())
                write_private(path, data)
            except InputError as error:
                self.fault = str(error)
                return None
            self.used += size
        self.fault = ""
        return path.relative_to(self._journal).as_posix()

    def expire(self, days: float) -> None:
        """Delete what was stored more than `days` ago, labelled or not."""
        for stored in self._stored():
            if stored.at < time.time() - days * _DAY:
                self._delete(stored.folder)

    def _stored(self) -> list[_Stored]:
        """The folders that it may delete, oldest first."""
        found = []
        for file in self._root.glob(f"*/{_STORED}"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                content = json.loads(file.read_bytes())
                found.append(_Stored(float(content["at"]), bool(content["audit"]), file.parent))
        return sorted(found)

    def _make_room(self, size: int, wanted: Path) -> bool:
        if self.used + size <= self._quota:
            return True
        stored = self._stored()
        self.used = sum(_size(one.folder) for one in stored)  # someone may have deleted files
        ours = {one.folder for one in stored} - {wanted}
        endings = [one.folder for one in stored if not one.audit]
        for folder in (*endings, *(episode_folder(self._journal, run_id) for run_id in self._spent())):
            if self.used + size <= self._quota:
                break
            if folder in ours:
                self._delete(folder)
        return self.used + size <= self._quota

    def _delete(self, folder: Path) -> None:
        """The mark goes last, so that what a power cut leaves still expires."""
        before = _size(folder)
        with suppress(OSError):
            for file in list(folder.iterdir()):
                if file.name != _STORED:
                    file.unlink()
            shutil.rmtree(folder)
        self.used -= before - _size(folder)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _size(folder: Path) -> int:
    try:
        return sum(_blocks(file.stat().st_size) for file in folder.iterdir() if file.name != _STORED)
    except OSError:  # it was erased meanwhile
        return 0
