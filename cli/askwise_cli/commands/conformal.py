"""`askwise calibrate` and `askwise evaluate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import askwise
from askwise_cli import options
from askwise_cli.output import print_json, print_table, protect_inputs

if TYPE_CHECKING:
    from askwise import Calibration
    from askwise.conformal.evaluation import Evaluation

_SCENES_SHOWN = 15
RolloutsFile = Annotated[Path, Argument(help="JSON Lines, a table with one row per action, or .npz.")]
_MASK = "A finite logit that stands for a masked or padded action, such as -1e9."
_ON_EMPTY = "What to do when the set is empty; argmax reproduces the paper."


def calibrate(
    rollouts: Annotated[
        list[Path], Argument(help="JSON Lines, a table with one row per action, or .npz; several for a run in shards.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The calibration file to write.")],
    alpha: options.Alpha = 0.1,
    score: Annotated[Literal["thr", "aps", "raps"], Option(help="The nonconformity score.")] = "thr",
    weight: Annotated[
        Literal["confidence", "none", "learned", "auto"],
        Option(
            help="Scales each step's scores. auto picks confidence or none, whichever gives smaller sets on a quarter "
            "of the routes, which then do not set the threshold. Smaller sets can mean more asks."
        ),
    ] = "confidence",
    unit: Annotated[
        Literal["episode", "step", "scene", "route"],
        Option(
            help="What weighs the same: route suits routes that were driven unequally often, and scene covers a new "
            "building. step, with weight none, is the pooled baseline."
        ),
    ] = "episode",
    span: Annotated[
        Literal["episode", "helped"],
        Option(
            help="helped is for a robot that will be helped, and asks less. It scores and covers each episode only up "
            "to and including the policy's first wrong step."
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
    protect_inputs([output], rollouts)
    made = askwise.calibrate(
        rollouts,
        alpha,
        score=score,
        weight=weight,
        unit=unit,
        span=span,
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
            made.model_dump(include={"threshold", "rank", "alpha", "unit", "span", "delta", "guarantee", "warnings"})
            | {"episodes": episodes, "weight": made.method.weight}
        )
    else:
        _show_calibration(made, chose_weight=weight == "auto")
        print(f"\nSaved to {output}")


def _show_calibration(made: "Calibration", chose_weight: bool) -> None:
    ranked = "step" if made.unit == "step" else "route" if made.delta else "episode"
    found = f"The threshold is {made.threshold:.6g}, which is the {ranked} score of rank {made.rank}."
    if math.isinf(made.threshold):
        found = "The threshold is infinite."
    print(f"Calibrated on {len(made.sample.scores)} episodes. {found}")
    if chose_weight:
        print(f"The weight '{made.method.weight}' gave the smaller sets, on routes that were set aside for the choice.")
        if made.method.weight == "none":
            print("It may ask more often than the default weight. `askwise evaluate` counts the asks of each.")
    if "sets" not in made.ask_rule.needs:
        print(f"The robot keeps the ask rule that drove these rollouts: {made.ask_rule.describe()}.")
    elif tau := made.ask_rule.settings()["tau"]:
        print(f"The robot asks when the set holds more than {tau} action{'s' * (tau > 1)} (tau {tau}).")
    else:
        print("The robot asks at every step (tau 0).")
    print(f"\n{made.guarantee.statement}")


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
    from askwise.monitoring.alarms import recorded_alarm

    protect_inputs([report], [calibration, rollouts])
    gate = askwise.Gate.load(calibration, mask_value=mask_value)
    episodes = askwise.read_rollouts(rollouts, gate.mask_value)
    alarmed = bool(recorded_alarm(rollouts, gate.calibration))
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
    _show_evaluation(result, gate.calibration)
    if report:
        print(f"\nThe report is in {report}")


def _show_evaluation(result: "Evaluation", made: "Calibration") -> None:
    print(f"Measured on {result.episodes} episodes of {result.steps} steps, at alpha {result.alpha:g}.")
    print(f"The ask rule is {result.rule}. The brackets hold 95% intervals.\n")
    print_table(result.rows())
    if result.short_by_luck:
        print(f"\nCoverage is below {result.guarantee.coverage:g} here, by no more than luck explains.")
        print("That rate is an average over calibrations and tests, and a single pair falls on either side of it.")
    if result.full_set_share is not None:
        print(
            f"\nA step has {result.mean_candidates:.1f} candidates on average, and at {result.full_set_share:.0%} of "
            "the asks the set holds all of them."
        )
        if result.full_set_share > 0.5 and made.method.weight == "confidence" and math.isfinite(made.threshold):
            print("`calibrate --weight none` usually gives shorter lists, at the price of more asks.")
    if any(figures.episodes > 1 for figures in result.scenes.values()):  # one episode says nothing of its scene
        worst = sorted(result.scenes.items(), key=lambda item: item[1].episode_coverage or 0)[:_SCENES_SHOWN]
        print(f"\nThe {len(worst)} least covered of {len(result.scenes)} scenes:")
        rows = [
            (name, f.episodes, f.with_interval("episode_coverage"), f.mean_set_size, f.ask_rate) for name, f in worst
        ]
        print_table([("scene", "episodes", "episode coverage", "mean set", "ask rate"), *rows])
    print(f"\n{result.guarantee.statement}")


COMMANDS = (calibrate, evaluate)
