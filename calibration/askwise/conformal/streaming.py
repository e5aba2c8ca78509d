"""Passes over rollouts that come piece by piece, keeping a number for each step and a few for each episode."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from askwise.conditions import Conditions
from askwise.conformal.evidence import count_evidence
from askwise.conformal.scores import Scorer, episode_doubts, episode_maxima, opening_doubts
from askwise.conformal.weight_network import WeightNetwork, fit_weight_network, regression_examples
from askwise.errors import InputError
from askwise.rollouts.data import Rollouts
from askwise.rollouts.names import Names
from askwise.rollouts.slips import Slips

Pieces = Callable[[], Iterator[Rollouts]]  # starts a pass. The last piece has the facts of the whole
NO_TEACHER = "no step has a teacher. Give each step the index of its right action as 'teacher'."
TRIED = 1000
_FITTED_STEPS = 100_000  # the network has 1,313 parameters, and more would only cost time


@dataclass(frozen=True)
class Scored:
    """The scores of the episodes that have a label. Counting one with none as covered would lower the threshold."""

    names: Names
    scores: np.ndarray
    doubts: np.ndarray
    lengths: np.ndarray
    unweighted_steps: np.ndarray  # the labelled steps' scores, in rising order
    weighted_steps: np.ndarray  # the same with the weight, if they were asked for
    all_episodes: int
    all_steps: int
    conditions: Conditions
    training_scenes: frozenset[str]
    ignored_labels: int
    evidence: Counter[str]
    slips: Slips
    head: list[Rollouts]  # the pieces that hold the first TRIED steps, on which to try the result


class _Selection:
    """The labelled episodes of each piece in turn, and of those the ones in `keep`."""

    def __init__(self, keep: np.ndarray | None) -> None:
        self._keep, self._seen = keep, 0

    def __call__(self, piece: Rollouts) -> Rollouts:
        chosen = episode_maxima(piece.labelled, piece)
        if self._keep is not None:
            start, self._seen = self._seen, self._seen + int(chosen.sum())
            if self._seen > len(self._keep):
                raise InputError("the rollouts grew while they were read. Calibrate once they are complete.")
            chosen[chosen.copy()] = self._keep[start : self._seen]
        return piece.select(chosen)


def score_pieces(pieces: Pieces, scorer: Scorer, weighted_steps: bool, keep: np.ndarray | None = None) -> Scored:
    """Score the rollouts in one pass. `keep` selects among the labelled episodes."""
    # Arrays of the standard library grow in place, where joining NumPy's would hold everything twice.
    scores, doubts, lengths, unweighted, weighted = (array("d") for _ in range(5))
    episodes: list[str] = []
    scenes: list[str | None] = []
    routes: list[str | None] = []
    select, all_episodes, all_steps = _Selection(keep), 0, 0
    evidence: Counter[str] = Counter()
    head: list[Rollouts] = []
    for piece in pieces():
        all_episodes, all_steps = all_episodes + len(piece), all_steps + len(piece.valid)
        if not len(usable := select(piece)):
            continue
        per_step, base = scorer.of_teacher(usable)
        labelled, names = base > -np.inf, Names.of(usable.names)
        scores.frombytes((maxima := episode_maxima(per_step, usable)).tobytes())
        evidence += count_evidence(usable, maxima < np.inf)
        if sum(len(one.valid) for one in head) < TRIED:
            head.append(usable)
        doubts.frombytes(episode_doubts(usable).tobytes())
        lengths.frombytes(usable.lengths.astype(float).tobytes())
        unweighted.frombytes(base[labelled].tobytes())
        if weighted_steps and scorer.weight != "none":
            weighted.frombytes(per_step[labelled].tobytes())
        episodes += names.episodes
        scenes += names.scenes
        routes += names.routes
    if all_episodes and piece.label_bias:
        raise InputError(piece.label_bias)
    if not episodes:
        raise InputError(NO_TEACHER)
    steps = [np.frombuffer(unweighted), np.frombuffer(weighted)]
    for column in steps:
        column.sort()
    return Scored(
        Names(episodes, scenes, routes),
        np.frombuffer(scores),
        np.frombuffer(doubts),
        np.frombuffer(lengths),
        steps[0],
        steps[scorer.weight != "none"],
        all_episodes,
        all_steps,
        piece.conditions,
        piece.training_scenes,
        piece.ignored_labels,
        evidence,
        piece.slips,
        head,
    )


def score_openings(pieces: Pieces, scorer: Scorer, threshold: float, keep: np.ndarray | None) -> np.ndarray:
    """`opening_doubts` of the episodes that `score_pieces` scored."""
    kept = map(_Selection(keep), pieces())
    return np.concatenate([opening_doubts(piece, scorer, threshold) for piece in kept if len(piece)])


def kept_pieces(pieces: Pieces, keep: np.ndarray) -> list[Rollouts]:
    """Load those of the labelled episodes that are in `keep`."""
    return [piece for piece in map(_Selection(keep), pieces()) if len(piece)]


def fit_network(pieces: Pieces, found: Scored, keep: np.ndarray, alpha: float, seed: int) -> WeightNetwork:
    """Fit the learned weight on the labelled steps of the episodes in `keep`, or on a random share of very many."""
    max_steps = found.conditions.max_steps or int(found.lengths[keep].max())
    share = _FITTED_STEPS / (len(found.unweighted_steps) * keep.mean())
    select, rng, examples = _Selection(keep), np.random.default_rng(seed), []
    for piece in pieces():
        if len(fitting := select(piece)):
            rows = np.flatnonzero(fitting.labelled)
            rows = rows[rng.random(len(rows)) < share]
            arrays = (fitting.probabilities, fitting.valid, fitting.right, fitting.step_numbers)
            probabilities, valid, right, steps = (values[rows] for values in arrays)
            examples.append(regression_examples(probabilities, valid, right, steps / max_steps, alpha))
    features, targets = map(np.concatenate, zip(*examples, strict=True))
    return fit_weight_network(features, targets, max_steps, alpha, seed)
