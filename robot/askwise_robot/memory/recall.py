"""Which remembered place an order means.

Each order that teaches gives its place the weight exp((s - s0) / T), where s is its similarity to the new order.
"Somewhere new" weighs 1. A place's probability is the share of all weight that lies near it, and an order that was
refuted weighs against the place at which it ended. s0 and T were chosen on REVERIE's training buildings.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from askwise_robot.memory.places import Order
from askwise_robot.memory.sentences import Encoder
from askwise_robot.memory.words import WordIndex, destination_of, first_place_of, is_number, names_a_place, words_of

_NEW_BY_WORDS = 0.1  # s0
_NEW_BY_BOTH = 0.25
_TEMPERATURE = 0.03
_OWN_SHARE = 0.1  # what a place's own weight adds to that of its neighbourhood, so that the meant one of two wins
_FAMILIAR = 4  # words that a place has heard, from which an order's other words no longer raise a doubt
_NAME = 2  # words, at most, of a wording that is taken as a place's name
_REWORDED = 3  # new words, at most, in an order that counts as a known wording with another place put in
# A young memory cannot tell rare words from common ones, so it is sure only from a higher similarity.
_YOUNG_SIMILARITY = 0.7
_YOUNG = 20  # orders at which that has halved
_WEIGHED = 12  # places
_NEGLIGIBLE = 1e-5  # of the greatest weight
_OFFERED = 3
_LEAST_OFFERED = 0.02
_ALIKE = 0.5  # the similarity from which a refuted order is a reason to ask

Near = Callable[[Sequence[int]], np.ndarray]  # for these places, which pairs are as good as one


class Likely(NamedTuple):
    """A place's id, and the probability that an order means it."""

    place: int
    probability: float


class Recalled(NamedTuple):
    """What recall makes of an order."""

    places: tuple[Likely, ...] = ()  # likeliest first; none if somewhere new is likelier than all of them
    doubt: float = 1.0  # in the first
    went_wrong: bool = False  # the most similar order of all was refuted


class Recall:
    """An index of the orders so far. With an `encoder`, it compares their meanings as well as their words."""

    def __init__(self, orders: Iterable[Order] = (), encoder: Encoder | None = None) -> None:
        self._encoder = encoder
        self._index = WordIndex()
        self._rows: dict[tuple[tuple[str, ...], int], int] = {}  # one for each wording at each place
        self._words: list[tuple[str, ...]] = []
        self._named: list[tuple[str, ...]] = []  # the words that name its place, or all if they cannot be told
        self._places: list[int] = []
        self._said: list[dict[str, int]] = []  # by trip, oldest first: 1 if it teaches, -1 if it was refuted, or 0
        self._standing: list[int] = []
        self._vectors = np.zeros((0, 0), np.float32)
        for order in orders:
            self.note(order)

    def note(self, order: Order) -> None:
        """Take a new order, or a new verdict on an old one."""
        words = words_of(order.text)
        if not names_a_place(words):
            return
        row = self._rows.setdefault((words, order.place), len(self._rows))
        if row == len(self._words):
            self._add_row(words, order)
        self._said[row][order.trip] = order.teaches - order.refuted
        self._standing[row] = _standing(self._said[row].values())

    def places(self) -> set[int]:
        """Those for which a lesson stands."""
        return {place for place, standing in zip(self._places, self._standing, strict=True) if standing > 0}

    def recall(self, text: str, near: Near) -> Recalled:
        """The places that an order may mean. `near` says which of them are as good as one."""
        words, standing = words_of(text), np.array(self._standing)
        if not (names_a_place(words) and standing.any()):
            return Recalled()
        similar, new = self._similarities(text, words, standing != 0)
        similar[standing == 0] = -np.inf
        top = max(similar.max(), new)
        weights = np.abs(standing) * np.exp((similar - top) / _TEMPERATURE)
        places = np.array(self._places)
        taught = np.bincount(places, weights * (standing > 0))
        refuted = np.bincount(places, weights * (standing < 0))
        weighed = np.argsort(-(taught + refuted), kind="stable")[:_WEIGHED]
        weighed = weighed[(taught + refuted)[weighed] > _NEGLIGIBLE]
        together = near(weighed.tolist())
        everything = taught.sum() + np.exp((new - top) / _TEMPERATURE) + together @ refuted[weighed]
        probabilities = together @ taught[weighed] / np.maximum(everything, 1e-300)
        ranks = (probabilities + _OWN_SHARE * taught[weighed] / np.maximum(everything, 1e-300)) * (taught[weighed] > 0)

        offered: list[int] = []
        for one in np.argsort(-ranks, kind="stable"):
            if ranks[one] >= _LEAST_OFFERED and len(offered) < _OFFERED and not together[one, offered].any():
                offered.append(int(one))
        went_wrong = bool(similar[standing < 0].max(initial=0.0) > similar[standing > 0].max(initial=_ALIKE) + 1e-6)
        if probabilities[offered].sum() < 0.5:
            return Recalled(went_wrong=went_wrong)
        heard = np.flatnonzero(np.isin(places, weighed[together[offered[0]]]) & (standing > 0))
        strange = self._misgiving(text, words, heard, float(similar[heard].max()))
        likely = tuple(Likely(int(weighed[one]), float(probabilities[one] * (1 - strange))) for one in offered)
        return Recalled(likely, 1.0 if strange else max(1 - likely[0].probability, 0.0), went_wrong)

    def _misgiving(self, text: str, words: tuple[str, ...], heard: np.ndarray, similarity: float) -> float:
        """Above 0 if an order may mean another place than the likeliest, whose rows are `heard`."""
        wordings = [self._words[row] for row in heard]
        if destination_of(text) in wordings:
            return 0.0
        needed = _YOUNG_SIMILARITY * _YOUNG / (_YOUNG + np.count_nonzero(self._standing))
        names = [one for one, count in zip(self._words, self._standing, strict=True) if count > 0 and len(one) <= _NAME]
        called = set().union(*(self._named[row] for row in heard))
        other_name = set(first_place_of(text) or words[:_NAME]) - called
        return max(
            _strangeness(words, wordings, names) or _swapped(words, wordings, other_name), 1 - similarity / needed
        )

    def _add_row(self, words: tuple[str, ...], order: Order) -> None:
        row = len(self._words)
        self._index.add(words)
        self._words.append(words)
        self._named.append(first_place_of(order.text) or words)
        self._places.append(order.place)
        self._said.append({})
        self._standing.append(0)
        if self._encoder:
            vector = self._encoder.encode(order.text) if order.vector is None else order.vector
            if row == len(self._vectors):
                self._vectors = np.resize(self._vectors, (2 * row + 1, len(vector)))
            self._vectors[row] = vector

    def _similarities(self, text: str, words: tuple[str, ...], counted: np.ndarray) -> tuple[np.ndarray, float]:
        """To each row, and the similarity at which an order weighs as much as somewhere new."""
        by_words = self._index.similarities(words, counted)
        if not self._encoder:
            return by_words, _NEW_BY_WORDS
        cosines = self._vectors[: len(by_words)] @ self._encoder.encode(text)
        by_meaning = (cosines - self._encoder.baseline) / (1 - self._encoder.baseline)
        by_meaning[by_words > 1 - 1e-9] = 1.0  # they differ in fillers alone
        return (by_words + by_meaning) / 2, _NEW_BY_BOTH


def _standing(said: Iterable[int]) -> int:
    """How many lessons stand, or minus how many refutations. Each kind cancels all of the other that came before."""
    standing = 0
    for sign in said:
        standing = sign if sign * standing < 0 else standing + sign
    return standing


def _strangeness(words: tuple[str, ...], heard: Sequence[tuple[str, ...]], names: Sequence[tuple[str, ...]]) -> float:
    """The share of an order's words that its likeliest place has never heard, if they may well name another place.

    "Bob's desk" is very like "Anna's desk", and "room 12" like "room 21". In a long order, a new word matters less,
    unless it is one of the `names` by which other places are known.
    """
    known = set().union(*heard)
    unheard = set(words) - known
    if not unheard:
        return 0.0
    other_number = any(map(is_number, unheard)) and any(map(is_number, known - set(words)))
    if other_number or any(map(unheard.issuperset, names)) or len(set(words) & known) < _FAMILIAR:
        return len(unheard) / (len(set(words)) + 1)
    return 0.0


def _swapped(words: tuple[str, ...], heard: Sequence[tuple[str, ...]], other_name: set[str]) -> float:
    """The share of an order's words that are `other_name`, if the rest is a wording that its likeliest place has heard.

    "The sofa, over on the window side" is very like "the desk, over on the window side", however long the rest is.
    """
    if words in heard or all(len(set(words) - set(wording)) > _REWORDED for wording in heard):
        return 0.0
    return len(other_name) / (len(set(words)) + 1)
