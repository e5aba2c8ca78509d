"""How alike two orders are in their words. It needs no model, and learns which words matter from the orders."""

import re
import unicodedata
from array import array
from collections.abc import Collection
from itertools import pairwise

import numpy as np

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese: a character counts as a word
_PUNCTUATION = r"\s!-/:-@\[-`{-~¡¿«»\u2000-\u206f\u3000-\u303f"
_WORD = re.compile(f"[{_UNSPACED}]|[^{_PUNCTUATION}{_UNSPACED}]+")
_CONTRACTION = re.compile(r"['\u2019](s|d|m|ll|re|ve)\b")
# Words that say nothing of where to go. In a young memory, counting cannot yet tell them from those that do.
_FILLERS = frozenset(
    """
    the an to into in inside at of and then now please thanks thank you your i me my we us our it there
    can could would will should shall need want like let just kindly again robot hey hi hello ok okay
    go going goes get head walk drive move come take bring lead guide navigate proceed travel roll run return visit
    find show make way meet over toward towards enter stop wait park stand stay is be for time
    by near next beside this that these here
    geh gehe fahr fahre komm bitte zum zur zu ins der die das dem nach
    va vas allez aller dans vers la le les au à l ve vete ir al el los las por favor
    vai vá para nel nella alla il per favore ga naar de het alsjeblieft
    """.split()  # noqa: SIM905
)
# An order of these alone, and numbers, depends on where the robot stands.
_DIRECTIONS = frozenset("forward ahead straight back backward left right around turn reverse closer further".split())  # noqa: SIM905
_AMOUNTS = frozenset(
    "a one two three four five six seven eight nine ten half bit little more few m cm metre meter foot feet step "  # noqa: SIM905
    "degree".split()
)
_DESTINATION = re.compile(r".*(?<!next)(?<!close)(?<!adjacent) (?:in)?to (.+)", re.DOTALL)
_NAMED_PLACE = re.compile(
    r"""\b(?:to|into|at|by|in|enter) \s+ (?:(?:the|a|my|our|your)\s | (?=\w+['\u2019]s\s))
    (.+?)
    (?:[,.;:!?] | \s(?:and|then|on|with|that|which|where|near|next|by|at|in|to|of|from|for)\b | $)""",
    re.VERBOSE | re.DOTALL,
)
_NEGATION = re.compile(r"\b(not|never|no)\b|n['\u2019]t\b")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def words_of(text: str) -> tuple[str, ...]:
    """The words that may say where to go, in order, with no plural s."""
    words = (word for word in _WORD.findall(_CONTRACTION.sub("", _folded(text))) if word not in _FILLERS)
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words)


def is_number(word: str) -> bool:
    """Whether a word holds a digit."""
    return any(map(str.isdigit, word))


def names_a_place(words: Collection[str]) -> bool:
    """False for orders such as "come" and "go two metres forward"."""
    if _DIRECTIONS.isdisjoint(words):
        return bool(words)
    return not all(word in _DIRECTIONS or word in _AMOUNTS or is_number(word) for word in words)


def destination_of(text: str) -> tuple[str, ...]:
    """The words after an English order's last "to", as in "carry this cup to the kitchen". Otherwise none."""
    folded = " ".join(_folded(text).split())
    found = _DESTINATION.fullmatch(folded)
    return words_of(found[1]) if found and not _NEGATION.search(folded) else ()


def first_place_of(text: str) -> tuple[str, ...]:
    """The words of the first place that an English order names, as in "wait by the sofa, near me". Otherwise none."""
    found = _NAMED_PLACE.search(_folded(text))
    return words_of(found[1]) if found else ()


def _terms(words: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


class WordIndex:
    """The cosine of TF-IDF over words and pairs of words. Orders are numbered as they are added."""

    def __init__(self) -> None:
        self._columns: dict[str, int] = {}
        self._count = 0
        # One entry for each term of each order.
        self._rows = array("q")
        self._terms = array("q")

    def add(self, words: tuple[str, ...]) -> None:
        """Index the words of one more order."""
        for term in _terms(words):
            self._rows.append(self._count)
            self._terms.append(self._columns.setdefault(term, len(self._columns)))
        self._count += 1

    def similarities(self, words: tuple[str, ...], counted: np.ndarray) -> np.ndarray:
        """To each order. Only those that the mask `counted` picks decide how rare a term is."""
        rows, columns = np.array(self._rows), np.array(self._terms)
        unheard = len(self._columns)  # the column of every term that no order holds
        holders = np.bincount(columns, counted[rows], unheard + 1)
        weights = (np.log((1 + counted.sum()) / (1 + holders)) + 1) ** 2
        own = [self._columns.get(term, unheard) for term in _terms(words)]
        shared = np.zeros(unheard + 1)
        shared[own] = weights[own]
        lengths = np.bincount(rows, weights[columns], self._count) * weights[own].sum()
        return np.asarray(np.bincount(rows, shared[columns], self._count) / np.sqrt(np.maximum(lengths, 1e-12)))
