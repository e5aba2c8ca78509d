"""The demo: rollouts, calibration, evaluation, and then the same episodes with help."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from askwise import Gate, calibrate, evaluate, read_rollouts
from askwise.conformal.evaluation_report import add_evaluation
from askwise.conformal.quantile import check_alpha
from askwise.io.report import BLUE, GREEN, GREY, ORANGE, Report
from askwise_cli.demos.through_ros import ros_python, run_through_ros
from askwise_cli.demos.traces import Trace
from askwise_policies import DEMO_BUNDLE, load_policy
from askwise_sim import Driving, Run, WorldSpec, record_runs, run_episodes
from askwise_sim.worlds.houses.drawing import draw_plan
from askwise_sim.worlds.houses.generate import generate_house

_CALIBRATION_HOUSES = 500
_SHOWN = 54  # the figures need many more episodes than anyone would watch
_SHOWN_IN_FULL = 4
_BRIEFS_A_LINE = 10


def run_demo(
    alpha: float,
    tau: int,
    episodes: int,
    folder: Path,
    ros: bool,
    say: Callable[..., None],
    build: Iterable[str] | None = None,
) -> dict[str, Any]:
    """Runs the demo, and returns its figures. `build` is the output of a ROS build that may still be under way."""
    check_alpha(alpha)
    if ros and build is None:
        ros_python()  # fail before the work, not after it
    policy = load_policy(DEMO_BUNDLE)
    say(
        f"Calibrating on {_CALIBRATION_HOUSES} generated houses that the policy never saw ({policy.provider}) ...",
        flush=True,
    )
    # One route a house makes the episodes independent, as the guarantee assumes.
    seen, test = (WorldSpec(_CALIBRATION_HOUSES, "calibration", routes=1).open(), WorldSpec(episodes, "test", routes=1))
    world, conditions = test.open(), Driving().conditions(seen, policy)

    record_runs(run_episodes(seen, policy), conditions, folder / "calibration_rollouts.jsonl")
    calibration = calibrate(read_rollouts(folder / "calibration_rollouts.jsonl"), alpha, tau=tau)
    calibration.save(folder / "calibration.json")
    gate = Gate.load(folder / "calibration.json")
    alone = list(run_episodes(world, policy))
    unassisted = record_runs(alone, conditions, folder / "test_rollouts.jsonl")
    rollouts = read_rollouts(folder / "test_rollouts.jsonl")
    evaluation = evaluate(calibration, rollouts)

    for line in build or ():
        say(line, end="", flush=True)

    where = ", which run through the ROS 2 nodes" if ros else ""
    shown, rest = world.episodes[:_SHOWN], world.episodes[_SHOWN:]
    say(
        f"The threshold is {calibration.threshold:.4f}. The robot acts when it is sure, and otherwise asks an operator."
    )
    say(f"Here are the first {len(shown)} of {episodes} episodes in other houses{where}:\n")
    helping = Driving("assisted", gate)
    if ros:
        first_houses, navigator = replace(test, houses=len(shown)), {"calibration": folder / "calibration.json"}
        traces = _shown(run_through_ros(first_houses, shown, navigator, folder / "logs"), say)
    else:
        traces = _shown(map(Trace.of, run_episodes(world, policy, helping, shown)), say)
    traces += map(Trace.of, run_episodes(world, policy, helping, rest))

    result = {
        "episodes": episodes,
        "alpha": alpha,
        "tau": tau,
        "episodes_through_ros": len(shown) if ros else 0,
        "episode_coverage": evaluation.episode_coverage,
        "episode_coverage_interval": evaluation.intervals["episode_coverage"],
        "success_unassisted": unassisted["success_rate"],
        "success_assisted": fmean(trace.success for trace in traces),
        "asks_per_episode": fmean(sum(step.asked for step in trace.steps) for trace in traces),
        "steps_per_episode": fmean(len(trace.steps) for trace in traces),
        "guarantee": gate.guarantee(helping.conditions(world, policy)).statement,
        "report": folder / "report.html",
    }
    report = Report("Act or ask: the demo")
    report.table(
        [f"In {episodes} houses", "Result"],
        [
            ("success without help", f"{result['success_unassisted']:.1%}"),
            ("success with help", f"{result['success_assisted']:.1%}"),
            ("asks per episode", f"{result['asks_per_episode']:.2f}"),
        ],
    )
    report.paragraph(f"The houses are generated, and the operator is simulated and always right. {result['guarantee']}")
    rescued = next((i for i, trace in enumerate(traces) if trace.success and not alone[i].metrics["success"]), None)
    if rescued is not None:
        with report.figure(f'The first episode that help rescued: "{traces[rescued].instruction}"', (8, 6)) as figure:
            helped = next(run_episodes(world, policy, helping, [world.episodes[rescued]]))
            draw_rescue(figure, rescued, alone[rescued], helped)
    report.heading("The prediction sets, in the episodes without help")
    add_evaluation(report, gate, rollouts, evaluation, ("episode_coverage", "step_coverage", "mean_set_size"))
    report.save(folder / "report.html")
    return result


def _shown(traces: Iterable[Trace], say: Callable[..., None]) -> list[Trace]:
    kept: list[Trace] = []
    for number, trace in enumerate(traces, 1 - _SHOWN_IN_FULL):
        if number == 1:
            say("The rest have one mark a step:  . it acted   ? it asked   x it ended in the wrong place")
        if number < 1:
            say(trace.in_full() + "\n", flush=True)
        else:
            say(f"{trace.in_brief():10}", end=" " if number % _BRIEFS_A_LINE else "\n", flush=True)
        kept.append(trace)
    say()
    return kept


def draw_rescue(figure: Figure, house: int, alone: Run, helped: Run) -> None:
    """One test house, with the policy's path alone and with help."""
    made, axes = generate_house("test", house, routes=1), figure.subplots()
    draw_plan(axes, made.house)

    def places(names: Iterable[str]) -> list[list[float]]:
        return [[made.building.positions[made.building.node(name)][axis] for name in names] for axis in (0, 1)]

    lost, found = ([name for name, *_ in run.trajectory] for run in (alone, helped))
    asks = [name for name, step in zip(found, helped.steps, strict=False) if step.asked]
    axes.plot(*places(found), "o-", color=BLUE, lw=3, label="with help")
    axes.plot(*places(lost), "X--", color=GREY, lw=2, ms=11, markevery=[-1], label="alone")
    axes.plot(*places(found[:1]), "s", color=BLUE, ms=11, label="start")
    axes.plot(*places(made.episodes[0].path[-1:]), "*", color=GREEN, ms=22, label="goal")
    axes.plot(*places(asks), "o", color=ORANGE, mfc="none", mew=2.5, ms=24, label="asks")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=5, markerscale=0.7, frameon=False)
