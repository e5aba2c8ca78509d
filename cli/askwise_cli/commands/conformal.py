"""`askwise calibrate` and `askwise evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import askwise
from askwise_cli import options
from askwise_cli.output import print_json, print_table, protect_inputs

RolloutsFile = Annotated[Path, Argument(help="JSON Lines, a table with one row per action, or .npz.")]
_MASK = "A finite logit that stands for a masked or padded action, such as -1e9."
_ON_EMPTY = "What to do when the set is empty; argmax reproduces the paper."


def calibrate(
    rollouts: RolloutsFile,
    output: Annotated[Path, Option("--output", "-o", help="The calibration file to write.")],
    alpha: options.Alpha = 0.1,
    score: Annotated[Literal["thr", "aps", "raps"], Option(help="The nonconformity score.")] = "thr",
    weight: Annotated[
        Literal["confidence", "none", "learned", "auto"],
        Option(
            help="Scales each step's scores. auto picks confidence or none, whichever gives smaller sets on a quarter "
            "of the routes, which then do not set the threshold."
        ),
    ] = "confidence",
    unit: Annotated[
        Literal["episode", "step", "scene", "route"],
        Option(
            help="What weighs the same: route suits routes that were driven unequally often, and scene covers a new "
            "building. step, with weight none, is the pooled baseline."
        ),
    ] = "episode",
    delta: Annotated[
        float | None, Option(help="Make coverage hold for this very calibration, except with this probability.")
    ] = None,
    tau: Annotated[
        int | None, Option(min=0, help="Ask when the set is larger. [default: 1; assisted rollouts keep their rule]")
    ] = None,
    on_empty: Annotated[Literal["ask", "argmax"] | None, Option(help=f"{_ON_EMPTY} [default: ask]")] = None,
    raps_penalty: Annotated[float, Option(min=0, help="RAPS: added for each rank past the free ones.")] = 0.1,
    raps_free_ranks: Annotated[int, Option(min=0, help="RAPS: ranks with no penalty.")] = 2,
    seed: options.Seed = 0,
    mask_value: Annotated[float | None, Option(help=f"{_MASK} The calibration keeps it, for the robot too.")] = None,
    as_json: options.Json = False,
) -> None:
    """Find the conformal threshold from rollouts."""
    protect_inputs([output], [rollouts])
    made = askwise.calibrate(
        rollouts,
        alpha,
        score=score,
        weight=weight,
        unit=unit,
        delta=delta,
        tau=tau,
        on_empty=on_empty,
        raps_penalty=raps_penalty,
        raps_free_ranks=raps_free_ranks,
        seed=seed,
        mask_value=mask_value,
    )
    made.save(output)
    episodes = len(made.sample.scores)
    if as_json:
        print_json(
            made.model_dump(include={"threshold", "rank", "alpha", "unit", "delta", "guarantee", "warnings"})
            | {"episodes": episodes, "weight": made.method.weight}
        )
    else:
        ranked = "step" if unit == "step" else "route" if delta else "episode"
        print(f"Threshold {made.threshold:.6g}: the {ranked} score of rank {made.rank}, from {episodes} episodes.")
        if weight == "auto":
            print(f"Weight: {made.method.weight}, which gave the smaller sets on routes of its own.")
        print(f"Ask rule: {made.ask_rule.describe()}.")
        print(f"{made.guarantee.statement}\nSaved to {output}")


def evaluate(
    calibration: Annotated[Path, Argument(help="A file from `askwise calibrate`.")],
    rollouts: RolloutsFile,
    tau: options.Tau = None,
    on_empty: Annotated[Literal["ask", "argmax"] | None, Option(help=_ON_EMPTY)] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page with plots here.")] = None,
    allow_other_policy: options.AllowOtherPolicy = False,
    mask_value: Annotated[float | None, Option(help=f"{_MASK} [default: the calibration's]")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure coverage, set sizes and asks on other rollouts."""
    from askwise.conformal.asking.gate import overridden
    from askwise.conformal.evaluation import MEASURES
    from askwise.monitoring.alarms import recorded_alarm

    protect_inputs([report], [calibration, rollouts])
    gate = askwise.Gate.load(calibration, mask_value=mask_value)
    episodes = askwise.read_rollouts(rollouts, gate.mask_value)
    alarmed = rollouts.is_dir() and bool(recorded_alarm(rollouts, gate.calibration))
    result = askwise.evaluate(
        gate.calibration, episodes, tau, on_empty=on_empty, allow_other_policy=allow_other_policy, alarmed=alarmed
    )
    if report:
        from askwise.conformal.evaluation_report import evaluation_report

        gate.rule = overridden(gate.rule, tau, on_empty)
        evaluation_report(gate, episodes, result).save(report)
    if as_json:
        print_json(result)
        return
    print(f"{result.episodes} episodes, {result.steps} steps; alpha {result.alpha:g}, {result.rule}; 95% intervals")
    print_table((measure.replace("_", " "), result.with_interval(measure)) for measure in MEASURES)
    if result.full_set_share is not None:
        print(f"{result.full_set_share:.0%} of asks list every candidate; a step has {result.mean_candidates:.1f}.")
    if result.scenes:
        worst = sorted(result.scenes.items(), key=lambda item: item[1].episode_coverage or 0)[:15]
        print(f"\nThe {len(worst)} least covered of {len(result.scenes)} scenes:")
        rows = [
            (name, f.episodes, f.with_interval("episode_coverage"), f.mean_set_size, f.ask_rate) for name, f in worst
        ]
        print_table([("scene", "episodes", "episode coverage", "mean set", "ask rate"), *rows])
    print(f"\n{result.guarantee.statement}")
    if report:
        print(f"Report: {report}")


COMMANDS = (calibrate, evaluate)
