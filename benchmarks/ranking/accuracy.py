"""Held-out error of each method, and the coverage of models whose votes played no part in the calibration."""

import argparse
import warnings
from pathlib import Path

import numpy as np

from askwise.errors import AskwiseWarning
from askwise.ranking import Battles, rank, read_battles
from askwise.ranking.anchors import Tally
from askwise.ranking.bradley_terry import ELO_MEAN, ELO_SCALE
from benchmarks.ranking.arenas import Arena


def refitted_coverage(battles: Battles, hidden: int, alpha: float, exact: bool, rng: np.random.Generator) -> float:
    """Hide some models' votes, make the whole calibration without them, and see whether their intervals hold."""
    names = rng.choice(battles.models, hidden, replace=False).tolist()
    board = rank(battles.without_votes_on(names), alpha, exact=exact, resamples=50, seed=int(rng.integers(2**31)))
    assert board.calibration and np.isfinite(board.calibration.quantile())
    human = Tally(battles).fold(np.isin(battles.models, list(board.calibration.anchors)))[1].human
    truth = dict(zip(battles.models, ELO_MEAN + ELO_SCALE * human, strict=True))
    return float(np.mean([r.low <= truth[r.model] <= r.high for r in board.models if r.role == "new"]))


def _with_error(values: list[float]) -> str:
    return f"{np.mean(values):.3f} (SE {np.std(values, ddof=1) / len(values) ** 0.5:.3f})"


def real_judges(folder: Path, splits: int, rng: np.random.Generator) -> None:
    for name, hidden, alpha in (
        ("lmarena_1k_battles", 5, 0.2),
        ("wmt23_25k_battles", 10, 0.1),
        ("wmt23_items", 0, 0.1),
    ):
        battles = read_battles(folder / f"{name}.csv")
        board = rank(battles, alpha)
        each = ", ".join(f"{method} {mae:.2f}" for method, mae in board.mae_by_method.items())
        print(f"{name}, alpha {alpha}: {each}, auto {board.held_out_mae:.2f} ({board.method}); {board.splits}")
        if hidden:
            covered = [refitted_coverage(battles, hidden, alpha, False, rng) for _ in range(splits)]
            print(f"  refitted without {hidden} models, {splits} times: coverage {_with_error(covered)}", flush=True)


def exact_intervals(folder: Path, splits: int) -> None:
    """Of WMT23's 20 models, 6 are anchors, 9 calibrate and 5 are new."""
    battles, rng = read_battles(folder / "wmt23_25k_battles.csv"), np.random.default_rng(0)
    covered = [refitted_coverage(battles, 5, 0.1, True, rng) for _ in range(splits)]
    print(f"wmt23_25k_battles, exact, refitted without 5 models, {splits} times: coverage {_with_error(covered)}")


def generated_judges(arenas: int, rng: np.random.Generator) -> None:
    for models, alpha in ((6, 0.2), (9, 0.2), (14, 0.2), (19, 0.1)):
        ratios = []
        for _ in range(arenas):
            board = rank(Arena.random(models, rng).draw(rng), alpha, resamples=2)
            ratios.append((board.held_out_mae or 0) / min(board.mae_by_method["hard"], board.mae_by_method["soft"]))
        over = np.mean(np.array(ratios) > 1.1)
        print(f"{models} models: auto / better plain method {_with_error(ratios)}, above 1.1 in {over:.0%}", flush=True)
    for models, exact in ((9, False), (19, False), (18, True)):
        draws = (Arena.random(models + 10, rng).draw(rng) for _ in range(arenas))
        covered = [refitted_coverage(battles, 10, 0.1, exact, rng) for battles in draws]
        print(f"{models} models with votes, exact {exact}: new models' coverage {_with_error(covered)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judges", type=Path, help="the folder of the LMArena and WMT23 files; else generated arenas")
    parser.add_argument("--repeats", type=int, help="by default 150 splits of each file, or 50 arenas of each size")
    given, rng = parser.parse_args(), np.random.default_rng(2)
    warnings.simplefilter("ignore", AskwiseWarning)
    if given.judges:
        real_judges(given.judges, given.repeats or 150, rng)
        exact_intervals(given.judges, given.repeats or 150)
    else:
        generated_judges(given.repeats or 50, rng)


if __name__ == "__main__":
    main()
