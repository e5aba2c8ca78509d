import json
from pathlib import Path

import numpy as np
import pytest
from benchmarks.stated_rates.comparisons import found_differences
from scipy import stats

from askwise import Gate, RolloutWriter, calibrate, evaluate, read_rollouts
from askwise.comparison import curves
from askwise.comparison.estimates import Draws
from askwise.comparison.measuring import compare
from askwise.intervals import paired_interval
from askwise.rollouts.names import Names
from samples import in_memory, random_episodes, write_lines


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


def test_the_tables_hold_evaluates_figures_and_intervals_that_are_paired_by_route(askwise):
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
        assert row["threshold"] == made.threshold
        for name, (low, high) in expected.intervals.items():
            found = row["measures"][name]
            assert found["value"] == pytest.approx(getattr(expected, name))
            assert found["interval"][0] - 1e-9 <= low <= high <= found["interval"][1] + 1e-9
        routes = np.array([int(name.route) for name in rollouts.names])
        asks.append([evaluate(made, rollouts.select(routes == route)).asks_per_episode for route in range(60)])
    gap = new["differences"]["asks_per_episode"]
    fixed = stats.ttest_rel(*asks[::-1]).confidence_interval()  # as if the thresholds had no luck of their own
    assert gap["interval"][0] < fixed.low and fixed.high < gap["interval"][1]
    pooled = evaluate(calibrate(others[0], unit="step", weight="none"), read_rollouts(files[0]))
    assert result["pooled"][0]["measures"]["mean_set_size"]["value"] == pytest.approx(pooled.mean_set_size)
    for name, one in new["differences"].items():
        assert one["value"] == pytest.approx(new["measures"][name]["value"] - old["measures"][name]["value"])
    cell = "{:+.2f} ({:+.2f} to {:+.2f})".format(gap["value"], *gap["interval"])
    text, tex = (Path(f"tables/comparison.{suffix}").read_text() for suffix in ("md", "tex"))
    assert r"| APS | new_5%\| minus old |" in text and cell in text.partition("## Asks per episode")[2]
    assert r"APS & new\_5\%\textbar{} minus old &" in tex and tex.count(r"\end{tabular}") == 6
    assert f"| THR | old | 0.1 | {pooled.episode_coverage:.3f} | {pooled.step_coverage:.3f} |" in text
    assert all("ENCP (the confidence weight, tau 1)" in line for line in tex.splitlines() if "caption" in line)
    pdf, svg = (Path(f"tables/comparison.{suffix}").read_bytes() for suffix in ("pdf", "svg"))
    assert pdf.startswith(b"%PDF") and b"/Subtype /Image" not in pdf and b"/Type3" not in pdf and b"new_5%|" in svg


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"score": "raps", "unit": "route", "tau": 2, "span": "helped"},
        {"score": "aps", "unit": "scene", "alpha": 0.4, "tau": 0},
        {"unit": "step", "weight": "none", "alpha": 0.4, "on_empty": "argmax"},
        {"weight": "none", "alpha": 0.5, "tau": 20},
    ],
)
def test_each_split_is_what_calibrate_and_evaluate_give(options):
    episodes = random_episodes(90, per_route=3)[::-1][:80]
    episodes[5]["steps"][0]["teacher"] = []
    rollouts = in_memory(episodes)
    names = Names.of(rollouts.names)
    groups = names.scene_numbers() if options.get("unit") == "scene" else names.route_numbers()
    draws = Draws.shared(groups.max() + 1, (groups.max() + 1) // 2, 4, seed=0)
    made = [calibrate(rollouts.select(chosen[groups] > 0), **options) for chosen in draws.calibrating[:4]]
    one = made[0]
    method = curves.Method(one.method, one.alpha, one.unit, one.span, None, 0)
    at = curves.thresholds(method, rollouts, groups, draws.calibrating)
    found = curves.measures(Gate(one), rollouts, one.method.score_rollouts(rollouts), groups, at, draws.testing)
    for split, calibration in enumerate(made):
        expected = evaluate(calibration, rollouts.select(draws.testing[split][groups] > 0))
        assert at[split] == calibration.threshold
        assert {name: values[split] for name, values in found.items()} == pytest.approx(
            {name: getattr(expected, name) for name in expected.intervals}
        )


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
@pytest.mark.parametrize("other_files", [False, True])
def test_like_policies_do_not_differ_and_unlike_ones_do(other_files):
    rng = np.random.default_rng(0)
    assert found_differences(rng, 150, 20, other_files)["mean_set_size"].sum() <= 3  # fixed thresholds give about 10
    assert found_differences(rng, 150, 3, other_files, better=1.0)["mean_set_size"].all()


@pytest.mark.filterwarnings("ignore::askwise.AskwiseWarning")
def test_one_policy_is_averaged_over_splits_and_fitted_weights_get_routes_of_their_own():
    rollouts = {"only": in_memory(random_episodes(238, awkward=False))}
    result = compare(rollouts, None, ["thr"], [0.1], splits=400)
    assert result.rows[0].measures["episode_coverage"].value == pytest.approx(108 / 120, abs=0.006)
    assert result.pooled[0].measures["episode_coverage"].value < 0.8 and not result.rows[0].differences
    assert compare(rollouts, None, ["thr"], [0.1], splits=1).routes == 119
    assert compare(rollouts, None, ["thr"], [0.1], weight="auto").routes == 238 - 119 // 4


def test_it_takes_the_options_that_its_warnings_advise(askwise, tmp_path):
    episodes = random_episodes(120, per_route=3, awkward=False)
    for episode in episodes:
        episode["steps"][0]["logits"].append(-1e9)
    one = ("compare", write_lines(tmp_path / "mine.jsonl", episodes), "--score", "thr", "--alpha", 0.2)
    warned = askwise(*one)
    assert "--unit route" in warned.err and "--mask-value" in warned.err and "| THR | mine | 0.2 |" in warned.out
    mended = askwise(*one, "--unit", "route", "--mask-value=-1e9", "--span", "helped", "--raps-penalty", 0.01)
    assert not mended.err and "each route weighing the same, coverage through the first wrong step" in mended.out
    cautious = askwise(*one, "--mask-value=-1e9", "--delta", 0.1, "--json").json()
    assert cautious["rows"][0]["measures"]["episode_coverage"]["value"] > 0.85


def test_the_same_halves_calibrate_each_policy_and_unshared_episodes_are_left_out(askwise):
    finished = askwise("compare", write("a.jsonl", 1), write("b.jsonl", 1, range(62), -1), "--scores", "THR", "--json")
    result = finished.json()
    assert (result["routes"], result["episodes"]) == (60, 120) and "4 of 124 episodes" in finished.err
    for first, second in zip(result["rows"][::2], result["rows"][1::2], strict=True):
        assert first["threshold"] == second["threshold"]
        assert second["differences"]["episode_coverage"] == {
            "value": 0,
            "interval": pytest.approx([-0.0596, 0.0596], 1e-3),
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
    askwise("compare", files[0], "--calibrate-on", files[0], "--splits", 3).refused("Leave out --splits")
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
