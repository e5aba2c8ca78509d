"""The robot's way to one step's set, against the batch that calibrates. The threshold is itself one of the scores."""

import numpy as np
import pytest

from askwise import calibrate
from askwise.conformal.scores import Scorer, in_set, ranking
from askwise.distribution import from_logits, from_step
from samples import in_memory, random_episodes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weight", ["confidence", "none", "learned"])
@pytest.mark.parametrize("score", ["thr", "aps", "raps"])
def test_the_same_bits_at_each_score_and_just_below_it(score, weight):
    rng = np.random.default_rng(0)
    logits = np.asfortranarray(rng.normal(size=(300, 9)) * rng.choice([0.1, 3, 500], (300, 1)))
    logits[::3] = logits[::3].round()  # ties
    logits[:, 1:][rng.random((300, 8)) < 0.3] = -np.inf
    scorer = Scorer(score=score, weight=weight) if weight != "learned" else None
    scorer = scorer or calibrate(in_memory(random_episodes(30)), 0.3, score=score, weight=weight).method
    probabilities, valid = from_logits(logits)
    scores = scorer.scores(probabilities, valid, np.arange(300) % 5)
    for row, order in enumerate(ranking(probabilities).tolist()):
        alone = from_step(logits[row])
        assert np.array_equal(alone[0], probabilities[row]) and np.array_equal(alone[1], valid[row])
        some = rng.choice(scores[row])
        for threshold in (some, np.nextafter(some, -1), np.inf):
            expected = [action for action in order if in_set(scores[row, action], threshold)]
            assert scorer.step_set(*alone, row % 5, threshold) == (expected, order[0])
