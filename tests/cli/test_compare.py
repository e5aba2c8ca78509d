import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from askwise import RolloutWriter, calibrate, evaluate, read_rollouts
from askwise.intervals import paired_interval


def write(path, skill, routes=range(60), order=1):
    """Two episodes a route, and a route is hard or easy for every policy."""
    with RolloutWriter(path, policy=f"skill {skill}") as writer:
        for route in list(routes)[::order]:
            ease = np.random.default_rng(route).uniform(-1, 4)
            for twin in "ab":
                for logits in np.random.default_rng([route, ord(twin), int(10 * skill)]).normal(size=(3, 4)):
                    writer.step(
                        f"{route}{twin}", logits + (ease + skill) * np.eye(4)[0], 0, route=route, asked=skill < 2
                    )
                writer.end(f"{route}{twin}", metrics={"success": float(skill < 2 or route % 4 > 0)})
    return path


def test_the_tables_hold_evaluates_figures_and_a_paired_t_interval_by_route(askwise):
    files = write("old.jsonl", 1), write("new_5%|.jsonl.gz", 2, order=-1)
    others = [write(f"cal{skill}.jsonl", skill, range(100, 160)) for skill in (1, 2)]
    given = [part for other in others for part in ("--calibrate-on", other)]
    result = askwise("compare", *files, *given, "-o", "tables", "--json").json()
    assert result == json.loads(Path("tables/comparison.json").read_text()) and len(result["rows"]) == 18
    old, new = (row for row in result["rows"] if (row["score"], row["alpha"]) == ("thr", 0.1))
    asks = []
    for row, file, other in zip((old, new), files, others, strict=True):
        made, rollouts = calibrate(other), read_rollouts(file)
        expected = evaluate(made, rollouts)
        assert row["measures"] == {
            name: {"value": getattr(expected, name), "interval": [*pair]} for name, pair in expected.intervals.items()
        }
        routes = np.array([int(name.route) for name in rollouts.names])
        asks.append([evaluate(made, rollouts.select(routes == route)).asks_per_episode for route in range(60)])
    gap = new["differences"]["asks_per_episode"]
    assert gap["interval"] == pytest.approx(stats.ttest_rel(*asks[::-1]).confidence_interval())
    assert np.ptp(gap["interval"]) < 0.8 * np.ptp(stats.ttest_ind(*asks).confidence_interval())
    for name, one in new["differences"].items():
        assert one["value"] == pytest.approx(new["measures"][name]["value"] - old["measures"][name]["value"])
    cell = "{:+.2f} ({:+.2f} to {:+.2f})".format(gap["value"], *gap["interval"])
    text, tex = (Path(f"tables/comparison.{suffix}").read_text() for suffix in ("md", "tex"))
    assert r"| APS | new_5%\| minus old |" in text and cell in text.partition("## Asks per episode")[2]
    assert r"APS & new\_5\%\textbar{} minus old &" in tex and tex.count(r"\end{tabular}") == 5


def test_the_same_half_calibrates_each_policy_and_unshared_episodes_are_left_out(askwise):
    finished = askwise("compare", write("a.jsonl", 1), write("b.jsonl", 1, range(62), -1), "--scores", "THR", "--json")
    result = finished.json()
    assert (result["routes"], result["episodes"]) == (30, 60) and "4 of 124 episodes" in finished.err
    for first, second in zip(result["rows"][::2], result["rows"][1::2], strict=True):
        assert first["threshold"] == second["threshold"]
        assert second["differences"]["episode_coverage"] == {
            "value": 0,
            "interval": pytest.approx([-0.1157, 0.1157], 1e-3),
        }


def test_a_paired_interval_of_ratios_covers_the_true_difference():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(600):
        steps, hard = rng.integers(1, 12, (2, 40)), rng.uniform(0, 0.6, 40)
        asks = rng.binomial(steps, [hard + 0.1, hard])
        low, high = paired_interval(*np.stack([asks, steps], 1), share=True)[1]
        covered += low <= 0.1 <= high
    assert stats.binomtest(covered, 600, 0.95).pvalue > 0.001


def test_slips(askwise):
    files = write("a.jsonl", 1, range(4)), write("b.jsonl", 2, range(4))
    askwise("compare", files[0]).refused("at least two")
    askwise("compare", files[0], write("c.jsonl", 2, range(9, 12))).refused("no episode is in all")
    askwise("compare", *files, "--alphas", "10").refused("alpha")
    askwise("compare", *files, "--scores", "lac").refused("--scores")
    askwise("compare", *files, "--calibrate-on", files[0]).refused("once for each")
    askwise("compare", *files, "--calibrate-on", files[1], "--calibrate-on", files[0]).refused("a: ", "another model")


def test_rank_counts_asks_at_a_price(askwise):
    files = write("asking.jsonl", 1), write("alone.jsonl", 2)

    def best(*options):
        models = askwise("rank", *files, *options, "--json").json()["models"]
        return max(models, key=lambda model: model["elo"])["model"]

    assert best("--metric", "success") == "asking" and best("--metric", "asks") == "alone"
    assert best("--metric", "success - 0.4 * asks") == "alone"
    askwise("rank", *files, "--metric", "success + 0.4 * asks").refused("reward asking")
