"""The ENCP paper's experiments: calibrate on val-seen, test on val-unseen."""

import warnings
from statistics import fmean
from typing import Any

import numpy as np

from askwise import AskwiseWarning, Gate, Rollouts, calibrate, evaluate, read_rollouts
from askwise.conformal.evaluation_report import evaluation_report
from askwise.conformal.guarantee import Unit
from askwise.conformal.scores import Score, Weight
from askwise_cli.demos.through_ros import run_through_ros
from askwise_cli.demos.traces import Trace
from askwise_cli.output import print_table
from askwise_policies import Policy, load_policy
from askwise_sim import Driving, World, record_runs, run_episodes
from benchmarks.r2r.datasets import Dataset

_SCORES: tuple[Score, ...] = ("thr", "aps", "raps")
_ALPHAS = (0.1, 0.2, 0.3)
_METHODS: dict[str, tuple[Unit, Weight]] = {
    "pooled": ("step", "none"),
    "ENCP": ("episode", "confidence"),
    "learned": ("episode", "learned"),
}
_TAUS = (1, 2, 3, 4, 5, 6, 8)
_SPLITS = 300
_THROUGH_ROS = 100


def reproduce(dataset: Dataset) -> dict[str, Any]:
    policy = load_policy(dataset.bundle)
    worlds = {split: dataset.world(split).open() for split in ("val_seen", "val_unseen")}
    rollouts, navigation = {}, {}
    for split, world in worlds.items():
        path = dataset.folder / f"{split}.jsonl.gz"
        runs, conditions = run_episodes(world, policy), Driving().conditions(world, policy)
        navigation[split] = record_runs(runs, conditions, path, dataset.folder / f"{split}_trajectories.json")
        rollouts[split] = read_rollouts(path)
    print(f"\n== {dataset.name}: without help")
    _show([{"split": split, **figures} for split, figures in navigation.items()])

    seen, unseen = rollouts.values()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)  # val-seen is training buildings: the paper's protocol
        gate = Gate(calibrate(seen))
        table = [_table_row(seen, unseen, score, alpha) for score in _SCORES for alpha in _ALPHAS]
        exchangeable = _exchangeable(unseen)
    gate.calibration.save(dataset.folder / "calibration.json")
    result = evaluate(gate.calibration, unseen)
    evaluation_report(gate, unseen, result).save(dataset.folder / "report.html")
    print(f"\n== {dataset.name}: val-seen to val-unseen (step coverage / episode coverage / mean set)")
    _show([row | {name: "{:.3f} / {:.3f} / {:.1f}".format(*row[name].values()) for name in _METHODS} for row in table])
    print(f"\n== {dataset.name}: mean episode coverage over {_SPLITS} random halvings of val-unseen by route (THR)")
    _show(exchangeable)
    sweep = [_closed_loop(worlds["val_unseen"], policy, Gate(gate.calibration, tau)) for tau in _TAUS]
    print(f"\n== {dataset.name}: closed loop on val-unseen with an oracle (THR, alpha 0.1, calibrated on val-seen)")
    _show(sweep)
    return {
        "val_unseen_success": navigation["val_unseen"]["success_rate"],
        "exchangeable_episode_coverage": exchangeable[0]["ENCP"],
        "pooled_episode_coverage": table[0]["pooled"]["episode_coverage"],
        "seen_to_unseen_episode_coverage": result.episode_coverage,
        "seen_to_unseen_interval": result.intervals["episode_coverage"],
        "training": dataset.training_record(),
        "navigation": navigation,
        "table": table,
        "exchangeable": exchangeable,
        "tau_sweep": sweep,
    }


def _show(rows: list[dict[str, Any]]) -> None:
    print_table([list(rows[0]), *(list(row.values()) for row in rows)])


def _table_row(seen: Rollouts, unseen: Rollouts, score: Score, alpha: float) -> dict[str, Any]:
    row: dict[str, Any] = {"score": score, "alpha": alpha}
    for name, (unit, weight) in _METHODS.items():
        result = evaluate(calibrate(seen, alpha, score=score, unit=unit, weight=weight), unseen)
        row[name] = {
            measure: getattr(result, measure) for measure in ("step_coverage", "episode_coverage", "mean_set_size")
        }
    return row


def _exchangeable(unseen: Rollouts) -> list[dict[str, Any]]:
    coverages: dict[tuple[float, str], list[float]] = {}
    for seed in range(_SPLITS):
        first, second = unseen.split(0.5, seed)
        for alpha in _ALPHAS:
            for name in ("pooled", "ENCP"):
                unit, weight = _METHODS[name]
                result = evaluate(calibrate(first, alpha, unit=unit, weight=weight), second)
                coverages.setdefault((alpha, name), []).append(result.episode_coverage or 0.0)
    return [
        {
            "alpha": a,
            "pooled": fmean(coverages[a, "pooled"]),
            "ENCP": fmean(coverages[a, "ENCP"]),
            "ENCP_sd": float(np.std(coverages[a, "ENCP"])),
        }
        for a in _ALPHAS
    ]


def _closed_loop(world: World, policy: Policy, gate: Gate) -> dict[str, Any]:
    driving = Driving("assisted", gate)
    means = record_runs(run_episodes(world, policy, driving), driving.conditions(world, policy))
    kept = {name: means[name] for name in ("success_rate", "spl", "asks_per_episode")}
    return {"tau": gate.tau, **kept, "ask_rate": means["asks_per_episode"] / means["steps_per_episode"]}


def through_ros(dataset: Dataset) -> dict[str, Any]:
    """Val-unseen episodes through the nodes, against the offline loop."""
    spec, calibration = dataset.world("val_unseen"), dataset.folder / "calibration.json"
    world = spec.open()
    episodes = world.episodes[:: len(world.episodes) // _THROUGH_ROS or 1][:_THROUGH_ROS]
    live = list(
        run_through_ros(spec, episodes, {"bundle": dataset.bundle, "calibration": calibration}, dataset.folder / "logs")
    )
    offline = run_episodes(world, load_policy(dataset.bundle), Driving("assisted", Gate.load(calibration)), episodes)
    result = {
        "episodes": len(live),
        "success_rate": fmean(trace.success for trace in live),
        "same_decisions_as_offline": sum(
            a.decisions == Trace.of(b).decisions for a, b in zip(live, offline, strict=True)
        ),
    }
    print(f"\n== {dataset.name}: val-unseen through the ROS 2 nodes (tau 1)\n{live[0].in_full()}")
    _show([result])
    return result
