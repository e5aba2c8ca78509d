"""The memory on disk: one SQLite file in a folder, which only its owner can read."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from askwise.errors import InputError
from askwise.io.files import PathLike, cannot_write
from askwise_policies import Pose
from askwise_robot.memory.places import Order, Place, Spot

FILE = "memory.sqlite"
VERSION = 1
_APPLICATION = int.from_bytes(b"Askw", "big")
_LOCK = ".memory.lock"
_TABLES = f"""
BEGIN;
CREATE TABLE places (
    id INTEGER PRIMARY KEY, x REAL NOT NULL, y REAL NOT NULL, z REAL NOT NULL, yaw REAL NOT NULL,
    viewpoint TEXT NOT NULL, name TEXT NOT NULL, picture BLOB NOT NULL, pictured_by TEXT NOT NULL
);
CREATE TABLE orders (
    number INTEGER PRIMARY KEY, trip TEXT NOT NULL UNIQUE, at REAL NOT NULL, text TEXT NOT NULL,
    place INTEGER NOT NULL, chosen INTEGER NOT NULL, verdict INTEGER, vector BLOB
);
CREATE TABLE facts (key TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def private_folder(folder: PathLike) -> Path:
    """Make the folder and those above it for their owner alone, unless they are there."""
    with cannot_write(folder):
        for one in reversed([Path(folder), *Path(folder).parents]):
            if not one.is_dir():
                one.mkdir(0o700, exist_ok=True)
    return Path(folder)


def sole_writer(folder: PathLike) -> FileLock:
    """Take the folder's lock, which the system frees when the process ends, however it ends."""
    lock = FileLock(private_folder(folder) / _LOCK, mode=0o600, thread_local=False)
    with cannot_write(folder):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{folder}: another program is writing this memory. Stop it first, or give each robot its own folder."
            ) from None
    return lock


class Store:
    """Each write is on the disk whole or not at all, and what is deleted is overwritten.

    With no folder it lasts only as long as the process. Every fault is an `InputError`.
    """

    def __init__(self, folder: PathLike | None) -> None:
        self.path = None if folder is None else Path(folder) / FILE
        if self.path and not self.path.exists():
            with cannot_write(self.path):
                self.path.touch(0o600)  # SQLite gives its own files the same permissions
        with self._faults():
            self._database = sqlite3.connect(self.path or ":memory:", check_same_thread=False)
        try:
            self._check()
        except InputError:
            self.close()
            raise

    def _check(self) -> None:
        with self._faults():
            self._database.execute("PRAGMA secure_delete = ON")
            if not self._one("SELECT count(*) FROM sqlite_master"):
                self._database.executescript(_TABLES)
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise InputError(f"{self.path}: is not an Askwise memory. Check the path.")
            if (version := self._one("PRAGMA user_version")) > VERSION:
                raise InputError(
                    f"{self.path}: is a memory of version {version}, and this release reads up to version {VERSION}. "
                    "Upgrade Askwise."
                )

    def copy(self) -> "Store":
        """One that lasts only as long as the process."""
        twin = Store(None)
        with self._faults():
            self._database.backup(twin._database)
        return twin

    def revision(self) -> int:
        """Changes when another process has written, as `erase_lessons` may."""
        with self._faults():
            return self._one("PRAGMA data_version")

    def places(self) -> list[Place]:
        with self._faults():
            rows = self._database.execute("SELECT * FROM places ORDER BY id").fetchall()
        return [Place(row[0], Spot(Pose(*row[1:5]), row[5]), *row[6:]) for row in rows]

    def orders(self) -> list[Order]:
        """Oldest first."""
        with self._faults():
            rows = self._database.execute("SELECT * FROM orders ORDER BY number").fetchall()
        return [
            Order(
                trip,
                at,
                text,
                place,
                chosen=bool(chosen),
                verdict=None if verdict is None else bool(verdict),
                vector=None if vector is None else np.frombuffer(vector, "<f4"),
            )
            for _, trip, at, text, place, chosen, verdict, vector in rows
        ]

    def facts(self) -> dict[str, bytes]:
        with self._faults():
            return dict(self._database.execute("SELECT key, value FROM facts"))

    def write(
        self, places: Mapping[int, Place | None], orders: Mapping[str, Order | None], facts: Mapping[str, bytes]
    ) -> None:
        """None deletes."""
        with self._faults(), self._database as database:
            database.executemany("DELETE FROM places WHERE id = ?", _deleted(places))
            database.executemany("DELETE FROM orders WHERE trip = ?", _deleted(orders))
            database.executemany(
                "REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(_place_row, filter(None, places.values())),
            )
            database.executemany(
                "INSERT INTO orders VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (trip) DO UPDATE "
                "SET place = excluded.place, verdict = excluded.verdict, vector = excluded.vector",
                map(_order_row, filter(None, orders.values())),
            )
            database.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def close(self) -> None:
        self._database.close()

    def _one(self, query: str) -> int:
        return int(self._database.execute(query).fetchone()[0])

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.path}: cannot be read or written: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path}: is damaged ({error}). Restore it, or start afresh with `askwise memory erase`."
            ) from None


def _deleted(changes: Mapping[int, object] | Mapping[str, object]) -> Iterable[tuple[object]]:
    return [(key,) for key, value in changes.items() if value is None]


def _place_row(place: Place) -> tuple[object, ...]:
    position = map(float, place.spot.position)
    return place.id, *position, place.spot.viewpoint, place.name, place.picture, place.pictured_by


def _order_row(order: Order) -> tuple[object, ...]:
    vector = None if order.vector is None else order.vector.astype("<f4").tobytes()
    return order.trip, order.at, order.text, order.place, order.chosen, order.verdict, vector
