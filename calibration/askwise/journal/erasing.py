"""Erasing trips from a journal, also while its nodes run.

A trip's lines are overwritten with spaces where they lie, so a writer that has the file open, and every index of it,
stay right. Steering's lines and drift alarms stay: they hold no word or picture, and without them the account of how
many trips failed would be false.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from askwise.errors import InputError
from askwise.io.files import PathLike, atomic_write, cannot_write, open_bytes
from askwise.journal.entries import Erased
from askwise.journal.index import JournalIndex
from askwise.journal.pictures import episode_folder
from askwise.journal.privacy import FILE_MODE
from askwise.journal.reading import JournalReader
from askwise.journal.storage import JournalWriter

_WRITER = "erased"
_RECORD = re.compile(rb'(?=\{"format":)')  # a crash can leave two on one line
_RUN_ID = re.compile(rb'"run_id"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")')
_KEPT = re.compile(rb'"kind"\s*:\s*"(steered|alarmed|erased)"')
_INDEX = re.compile(r"\.(.+)-index-1\.sqlite")


class Erasures:
    """Follows which episodes have been erased. A node still holds their messages, and must not write them again."""

    def __init__(self, journal: PathLike) -> None:
        self._reader = JournalReader(journal, lambda _: None, _WRITER)
        self._episodes: set[str] = set()

    def episodes(self) -> set[str]:
        """The ids of the episodes that have been erased so far."""
        self._episodes.update(entry.run_id for entry in self._reader.news() if isinstance(entry, Erased))
        return self._episodes


def erase_episodes(journal: PathLike, run_ids: Collection[str]) -> None:
    """Erase these episodes and their pictures, and finish any earlier erasing that was cut short."""
    folder = Path(journal)
    earlier = Erasures(folder).episodes()
    with closing(JournalWriter(folder, _WRITER)) as writer:
        writer.extend(Erased(run_id=run_id, at=time.time()) for run_id in run_ids if run_id not in earlier)
        if writer.fault:
            raise InputError(f"{writer.fault} No trip was erased. To make room, erase pictures alone first.")
    erased = {*earlier, *run_ids}
    for path in sorted(folder.iterdir()):
        if kept := _INDEX.fullmatch(path.name):
            with closing(JournalIndex(folder, lambda _: None, kept[1])) as index:
                index.refresh()
                index.compact()
    for file in JournalReader(folder).files():
        _blank_file(file, erased)
    erase_pictures(folder, erased)


def erase_pictures(journal: PathLike, run_ids: Collection[str]) -> int:
    """Delete the pictures of these episodes. Returns how many of them had any."""
    folders = [folder for run_id in run_ids if (folder := episode_folder(journal, run_id)).exists()]
    for folder in folders:
        with cannot_write(folder):
            shutil.rmtree(folder)
    return len(folders)


def _blank_file(file: Path, erased: set[str]) -> None:
    changes: dict[int, bytes] = {}  # by offset
    with open_bytes(file) as stream:
        plain = stream.seekable()
        offset = 0
        for line in stream:
            if (blank := _blanked(line, erased, first=not changes)) != line:
                changes[offset] = blank
            offset += len(line)
    if not changes:
        return
    if plain:
        with cannot_write(file), file.open("r+b") as target:
            for offset, blank in changes.items():
                target.seek(offset)
                target.write(blank)
            target.flush()
            os.fsync(target.fileno())
        return
    with atomic_write(file) as packed, open_bytes(file) as stream:
        os.fchmod(packed.fileno(), FILE_MODE)
        offset = 0
        for line in stream:
            packed.write(changes.get(offset, line))
            offset += len(line)


def _blanked(line: bytes, erased: set[str], first: bool) -> bytes:
    """A line of the same length without its erased records. A file's `first` line keeps a mark that identifies it."""
    parts = []
    for record in _RECORD.split(line):
        found = _RUN_ID.search(record)
        run_id = json.loads(found[1].decode(errors="replace"), strict=False) if found else None
        if run_id in erased and not _KEPT.search(record):
            length = len(record.rstrip(b"\n"))
            mark = Erased(run_id=run_id, at=0).model_dump_json().encode()
            record = (mark if first and len(mark) <= length else b"").ljust(length) + record[length:]
        parts.append(record)
    return b"".join(parts)
