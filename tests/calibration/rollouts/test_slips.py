"""Slips in logging: each is named, a declared mask value mends it, and a clean file gets no word."""

import math
import warnings

import numpy as np
import pytest

from askwise import AskwiseWarning, Gate, InputError, Rollouts, RolloutWriter, calibrate, evaluate, read_rollouts
from askwise_sim import Driving, as_rollouts, run_episodes
from samples import in_memory, random_episodes, write_lines

pytestmark = pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
CLEAN = random_episodes(60, awkward=False)
SLIPS = {"finite_mask", "padded_logits", "probabilities_as_logits", "one_hot_teacher", "one_based_teacher"}


def codes(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AskwiseWarning)
        call(*arguments, **options)
    return [one.message.code for one in caught if one.message.code in SLIPS]


def logged(change):
    return [episode | {"steps": [step | change(step) for step in episode["steps"]]} for episode in CLEAN]


def padded(value, added=False):
    return logged(
        lambda step: {"logits": step["logits"] + [value + added * n for n in range(12 - len(step["logits"]))]}
    )


def softmax(step):
    return {"logits": (np.exp(step["logits"]) / np.exp(step["logits"]).sum()).round(4).tolist()}


def as_arrays(episodes, **options):
    steps = [step for episode in episodes for step in episode["steps"]]
    logits = [step["logits"] + [-math.inf] * (13 - len(step["logits"])) for step in steps]
    lengths = [len(episode["steps"]) for episode in episodes]
    return Rollouts.from_arrays(logits, [step["teacher"] for step in steps], lengths, **options)


MASKS = [(-1e4, True), (-1e9, False), (-65504.0, False), (float(np.finfo(np.float32).min), False)]


@pytest.mark.parametrize("form", [in_memory, as_arrays])
@pytest.mark.parametrize(
    ("episodes", "code"),
    [
        (logged(softmax), "probabilities_as_logits"),
        (padded(0), "padded_logits"),
        (padded(-100), "padded_logits"),
        *((padded(*mask), "finite_mask") for mask in MASKS),
        (
            logged(lambda s: {"logits": [*s["logits"], -3 - s["logits"][0] ** 2], "teacher": s["teacher"] + 1}),
            "one_based_teacher",
        ),
    ],
)
def test_a_slip_is_named_and_the_statement_says_so(form, episodes, code):
    rollouts = form(episodes)
    assert codes(calibrate, rollouts) == codes(evaluate, calibrate(form(CLEAN)), rollouts) == [code]
    assert code in calibrate(rollouts).guarantee.statement


def test_a_teacher_that_is_one_hot_or_past_the_end_is_refused():
    for kind in (int, float, bool):
        with pytest.raises(InputError, match="looks one-hot"):
            in_memory([{"steps": [{"logits": [0, 1, 2], "teacher": [*map(kind, (0, 0, 1))]}]}])
    with pytest.raises(InputError, match=r"one-hot, give teacher\.astype"):
        Rollouts.from_arrays([[0, 1]], [[0, 1]], [1])
    with pytest.raises(InputError, match="count from 1, subtract 1"):
        in_memory([{"steps": [{"logits": [0, 1], "teacher": 2}]}])
    pairs = [{"steps": [{"logits": [n, 3], "teacher": [n % 2, 1 - n % 2]}]} for n in range(12)]
    assert codes(calibrate, in_memory(pairs)) == ["one_hot_teacher"]


@pytest.mark.parametrize(("value", "added"), [(0.0, False), *MASKS])
def test_a_declared_mask_value_gives_the_clean_result_offline_and_on_board(askwise, tmp_path, value, added):
    clean, episodes = calibrate(in_memory(CLEAN)), padded(value, added)
    path = write_lines(tmp_path / "padded.jsonl", episodes)
    made = askwise("calibrate", path, "-o", "made.json", f"--mask-value={value}", "--json").json()
    assert (made["threshold"], tuple(made["warnings"])) == (clean.threshold, clean.warnings)
    sizes = askwise("evaluate", "made.json", path, "--json").json()["mean_set_size"]
    assert sizes == evaluate(clean, in_memory(CLEAN)).mean_set_size
    with RolloutWriter(tmp_path / "written.jsonl", mask_value=value) as writer:
        for episode in episodes:
            for step in episode["steps"]:
                writer.step(episode["episode"], step["logits"], step["teacher"])
    for rollouts in (read_rollouts(tmp_path / "written.jsonl"), as_arrays(episodes, mask_value=value)):
        assert calibrate(rollouts).threshold == clean.threshold and not codes(calibrate, rollouts)
    for gate in (Gate.load("made.json"), Gate(clean, mask_value=value)):
        episode = gate.episode()
        decision = episode.decide([0.1, 0.2, value])
        assert (decision.actions, decision.valid.tolist()) == ([1, 0], [True, True, False])
        with pytest.raises(InputError, match="unmasked"):
            episode.executed(2)


def test_a_mask_is_declared_after_reading_only_where_it_can_still_be_told():
    rollouts = in_memory(padded(-1e9))
    made = calibrate(rollouts, mask_value=-1e9)
    assert not made.evidence.slips and not codes(evaluate, made, rollouts)
    assert evaluate(made, rollouts).mean_set_size == evaluate(made, in_memory(CLEAN)).mean_set_size
    with pytest.raises(InputError, match="when rollouts are read"):
        calibrate(in_memory(padded(0)), mask_value=0)


@pytest.mark.parametrize(
    ("episodes", "found"),
    [
        (CLEAN, []),
        (padded(-1e9), ["finite_mask"]),
        (padded(0), ["padded_logits"]),
        (logged(softmax), ["probabilities_as_logits"]),
    ],
)
def test_a_gate_names_a_slip_once(episodes, found):
    episode = Gate(calibrate(in_memory(CLEAN))).episode()
    assert codes(lambda: [episode.decide(step["logits"]) for one in episodes for step in one["steps"]]) == found


def test_clean_rollouts_get_no_word(demo_policy, test_houses):
    for driving in (Driving(), Driving("teacher")):
        runs = list(run_episodes(test_houses, demo_policy, driving))
        assert not codes(calibrate, as_rollouts(runs, driving.conditions(test_houses, demo_policy)))
    for seed in range(20):  # with ties, whole numbers, masks and several right actions
        assert not codes(calibrate, in_memory(random_episodes(10 + 5 * seed, seed)))
    assert not codes(
        calibrate, in_memory(logged(lambda step: {"logits": np.log(softmax(step)["logits"]).clip(-20).tolist()}))
    )
    stop_at_zero = logged(lambda step: {"logits": [x - step["logits"][-1] for x in step["logits"]]})
    assert not codes(calibrate, in_memory(stop_at_zero))
