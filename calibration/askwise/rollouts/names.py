"""The names of episodes, kept as columns: a million small tuples would outweigh the scores."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from askwise.errors import InputError


class EpisodeName(NamedTuple):
    """An episode's name, with its scene and its route if they are known."""

    episode: str
    scene: str | None = None
    route: str | None = None


class Names(Sequence[EpisodeName]):
    """A sequence of `EpisodeName` that is stored as three columns."""

    def __init__(self, episodes: Iterable[str], scenes: Iterable[str | None], routes: Iterable[str | None]) -> None:
        self.episodes, self.scenes, self.routes = tuple(episodes), tuple(scenes), tuple(routes)

    @classmethod
    def of(cls, names: Sequence[EpisodeName]) -> "Names":
        """Any sequence of names in this form."""
        if isinstance(names, Names):
            return names
        return cls(*zip(*names, strict=True)) if names else cls((), (), ())

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, index: Any) -> Any:
        kind = Names if isinstance(index, slice) else EpisodeName
        return kind(self.episodes[index], self.scenes[index], self.routes[index])

    def __iter__(self) -> Iterator[EpisodeName]:
        return map(EpisodeName, self.episodes, self.scenes, self.routes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def select(self, keep: np.ndarray) -> "Names":
        """The names at which a boolean mask is true."""
        if keep.all():
            return self
        flags = keep.tolist()
        return Names(compress(self.episodes, flags), compress(self.scenes, flags), compress(self.routes, flags))

    def route_numbers(self) -> np.ndarray:
        """Each episode's route, numbered from 0. An episode that names none is a route of its own."""
        if self.routes.count(None) == len(self):
            return np.arange(len(self), dtype=np.int64)
        numbers: dict[object, int] = {}
        keys = (index if route is None else route for index, route in enumerate(self.routes))
        return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int64, len(self))

    def scene_numbers(self) -> np.ndarray:
        """Each episode's scene, numbered from 0 in alphabetical order."""
        numbers = {scene: number for number, scene in enumerate(sorted(set(self.scenes), key=str))}
        return np.fromiter(map(numbers.__getitem__, self.scenes), np.int64, len(self))

    def some_routes(self, share: float, seed: int) -> np.ndarray:
        """A mask of the episodes on a random `share` of the routes."""
        routes = self.route_numbers()
        count = int(routes.max()) + 1
        if count < 2:
            raise InputError("all episodes share one route, so they cannot be split. Record more routes.")
        return np.random.default_rng(seed).permutation(count)[routes] < min(max(int(share * count), 1), count - 1)

    def repeats(self) -> list[str]:
        """The episodes whose whole name is that of an earlier one."""
        if len(set(self.episodes)) == len(self):
            return []
        order = np.argsort(hashes := np.fromiter(map(hash, self), np.int64, len(self)))
        twins = np.flatnonzero(np.diff(hashes[order]) == 0)
        pairs = zip(order[twins], order[twins + 1], strict=True)
        return sorted(self.episodes[one] for one, other in pairs if self[one] == self[other])
