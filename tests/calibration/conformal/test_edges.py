import math
import re

import pytest

from askwise import AskwiseWarning, Gate, InputError, Rollouts, calibrate, evaluate
from samples import in_memory, random_episodes, with_teacher_probabilities


def gate_at(threshold, **overrides):
    made = calibrate(in_memory(with_teacher_probabilities([0.5] * 9)), weight="none")
    return Gate(made.model_copy(update={"threshold": threshold}), **overrides)


@pytest.mark.parametrize(("count", "alpha", "rank"), [(149, 0.18, 123), (9, 0.1, 9)])
def test_rank_in_exact_arithmetic(count, alpha, rank):
    made = calibrate(
        in_memory(with_teacher_probabilities([1 - i / 256 for i in range(1, count + 1)])), alpha, weight="none"
    )
    assert (made.rank, made.threshold) == (rank, rank / 256)


def test_too_few_episodes():
    with pytest.warns(AskwiseWarning, match="at least 9 episodes"):
        made = calibrate(in_memory(with_teacher_probabilities([0.9] * 8)))
    assert (made.threshold, made.guarantee.kind) == (math.inf, "none")


def test_masked_teachers_are_never_covered():
    episodes = with_teacher_probabilities([0.9] * 8) + [{"steps": [{"logits": [None, 1.0], "teacher": 0}]}] * 2
    with pytest.warns(AskwiseWarning, match="no coverage is claimed"):
        made = calibrate(in_memory(episodes))
    assert (made.threshold, made.guarantee.kind) == (math.inf, "none")
    with pytest.warns(AskwiseWarning):
        assert evaluate(made, in_memory(episodes)).episode_coverage == 0.8


def test_unlabelled_episodes_do_not_count_as_covered():
    blank = [{"steps": [{"logits": [1, 0], "teacher": label}]} for label in (None, -100, -1)]
    with pytest.warns(AskwiseWarning, match=r"3 of 12 steps have no teacher \(2 were -100 or -1\)"):
        assert len(calibrate(in_memory(with_teacher_probabilities([0.9] * 9) + blank)).sample.scores) == 9
    with pytest.raises(InputError, match="no step has a teacher"):
        calibrate(in_memory(blank))


@pytest.mark.parametrize("logits", [[1, math.nan], [math.inf, 0], [None, -math.inf], [], [[1, 2]], ["a"]])
def test_unusable_logits_are_an_error(logits):
    with pytest.raises(InputError):
        gate_at(0.5).episode().decide(logits)


def test_an_empty_set_asks_unless_told_otherwise():
    decision = gate_at(0.4).episode().decide([0, 0, 0, 0])
    assert (decision.actions, decision.best, decision.ask) == ([], 0, True)
    assert not gate_at(0.4, on_empty="argmax").episode().decide([0, 0, 0, 0]).ask


def test_the_set_is_ordered_and_never_holds_a_masked_action():
    assert gate_at(math.inf).episode().decide([1, None, 3, -math.inf, 1]).actions == [2, 0, 4]


def test_zero_probability_is_not_a_mask():
    assert gate_at(1.0).episode().decide(probs=[0, 1, None]).actions == [1, 0]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_narrow_floats_are_widened_first(library):
    arrays = pytest.importorskip(library)
    logits = arrays.asarray([20, 0, 0], dtype=getattr(arrays, "bfloat16", arrays.float32))
    assert 1 - gate_at(0.5).episode().decide(logits).probabilities[0] == pytest.approx(2 * math.exp(-20), rel=1e-6)


def test_tau():
    assert [gate_at(0.9, tau=tau).episode().decide([0, 0, -9]).ask for tau in (0, 1, 2)] == [True, True, False]
    with pytest.raises(InputError, match="tau"):
        gate_at(0.9, tau=-1)


def test_history():
    episode = gate_at(0.9).episode()
    episode.decide([0, 1, None])
    with pytest.raises(InputError, match="unmasked"):
        episode.executed(2, helped=True)
    episode.executed(0, helped=True)
    episode.decide([5, 0])
    episode.discard()
    episode.decide([0, 5])
    episode.decide([0, 0])
    assert [(past.executed, past.helped) for past in episode.history] == [(0, True), (1, False)]


def test_alpha_mistaken_for_coverage():
    rollouts = in_memory(with_teacher_probabilities([0.9] * 20))
    with pytest.raises(InputError, match=r"give 0\.1"):
        calibrate(rollouts, 90)
    with pytest.warns(AskwiseWarning, match="only 10% coverage"):
        calibrate(rollouts, 0.9)


def test_reused_episodes_are_noticed_and_equal_names_alone_are_not(recwarn):
    def unnamed(seed):
        return in_memory([{"steps": episode["steps"]} for episode in random_episodes(30, seed, awkward=False)])

    made = calibrate(unnamed(0))
    assert not evaluate(made, unnamed(1)).warnings
    assert "30 of these 30" in evaluate(made, unnamed(0)).warnings[0]
    triples = random_episodes(60, per_route=3, awkward=False)
    assert "20 of these 20" in evaluate(calibrate(in_memory(triples[::3])), in_memory(triples[1::3])).warnings[0]


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        (random_episodes(30, awkward=False) * 2, "repeat an earlier"),
        (random_episodes(30, per_route=3, awkward=False), r"as low as about 0\.848"),
        ([{**e, "training_scene": True} for e in random_episodes(30, awkward=False)], "trained on 4 of these scenes"),
    ],
)
def test_weak_samples_are_warned_of(episodes, message, recwarn):
    assert re.search(message, " ".join(calibrate(in_memory(episodes)).warnings))
    assert recwarn.pop(AskwiseWarning)


def test_the_drift_reference_is_a_geometric_mean_of_doubt():
    steps = [{"probs": [top, 1 - top], "teacher": 0} for top in (0.6, 1.0, 0.1)]
    made = calibrate(in_memory([{"episode": str(n), "steps": steps} for n in range(9)]))
    assert made.sample.doubts == pytest.approx([(0.401 * 0.001 * 0.101) ** (1 / 3)] * 9)


def test_warnings_carry_codes():
    with pytest.warns(AskwiseWarning) as caught:
        made = calibrate(Rollouts.from_arrays([[0.0, 1.0]] * 3, [1, 1, -100], [1, 1, 1]))
    assert [one.message.code for one in caught] == ["unlabelled", "too_few_episodes"]
    assert made.warnings == tuple(str(one.message) for one in caught)
