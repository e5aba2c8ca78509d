"""`askwise certify` and `askwise plan`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, print_table, protect_inputs
from askwise_cli.world_options import collision_count, policy_for, takes_world

if TYPE_CHECKING:
    from askwise.certification.selection import Verdict
    from askwise_sim import WorldSpec

Families = Annotated[str, Option(help="The families of rules to fit. Cross-validation picks the one that is tested.")]
SplitDelta = Annotated[
    bool, Option("--split-delta", help="Test every family, each at a share of delta. That needs more routes.")
]
Test = Annotated[
    Literal["betting", "hoeffding-bentkus"],
    Option(help="The test where a route or building has several episodes. With one each, it is the exact binomial."),
]
_ALL = "set_size,confidence,fitted"


@takes_world(split="certification")
def certify(
    spec: "WorldSpec",
    output: Annotated[Path, Option("--output", "-o", help="The calibration file to write.")],
    success: Annotated[float, Option(help="The success rate to certify, with help.")] = 0.9,
    delta: Annotated[float, Option(help="The chance that the certificate is wrong.")] = 0.05,
    alpha: options.Alpha = 0.1,
    unit: Annotated[
        Literal["episode", "scene"], Option(help="scene splits by building, and certifies the mean over new buildings.")
    ] = "episode",
    families: Families = _ALL,
    split_delta: SplitDelta = False,
    test: Test = "betting",
    operator_error: Annotated[float, Option(help="The share of the operator's answers that are wrong.")] = 0.0,
    answers: options.Answers = "step",
    pointing_range: options.PointingRange = options.POINTING_RANGE,
    report: Annotated[Path | None, Option(help="Write an HTML page with success against asks here.")] = None,
    policy: options.Bundle = None,
    max_steps: options.MaxSteps = None,
    pacing: options.Pacing = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Find the least-asking rule whose success can be certified. Exits with 1 if there is none.

    If it is killed, the same command goes on from the plays that it kept in OUTPUT.partial.
    """
    import askwise_sim
    from askwise.io.files import cannot_write, prepare_target
    from askwise_sim.parallel.job import world_digest

    checkpoint = Path(f"{output}.partial")
    protect_inputs([output, checkpoint, report], [spec.episodes, spec.features])
    for path in filter(None, (output, report)):
        with cannot_write(path):
            prepare_target(path)  # fail before the work, not after it
    chosen_families, oracle = _families(families), askwise_sim.Oracle(operator_error, seed, answers, pointing_range)
    spec, follower = policy_for(spec, policy, device, threads)
    world = spec.open()
    result = askwise_sim.certify(
        world,
        follower,
        success,
        delta,
        alpha=alpha,
        families=chosen_families,
        oracle=oracle,
        max_steps=max_steps,
        pacing=pacing,
        unit=unit,
        test=test,
        split_delta=split_delta,
        checkpoint=checkpoint if follower.fingerprint else None,
        world_name=world_digest(spec, world.conditions().look),
        seed=seed,
        say=lambda text: print(text, file=sys.stderr),
    )
    made, verdict, chosen = result.calibration, result.verdict, result.verdict.chosen
    statement, needed = (made.guarantee.statement, None) if made else _refusal(verdict, success, delta)
    if made:
        made.save(output)
    if follower.fingerprint:
        checkpoint.unlink(missing_ok=True)
    if report:
        from askwise.certification.report import certification_report

        certification_report(verdict, result.sweeps, success, statement, result.warnings).save(report)
    tests = [
        {"family": t.family, "rule": t.label, "success": t.success, "asks_per_episode": t.asks}
        | {"p_value": t.p_value, "passed": t.passed}
        for t in verdict.trials
    ]
    collisions = collision_count(world.collisions)
    if as_json:
        print_json(
            {
                **collisions,
                "certified": made is not None,
                "success_lower_bound": verdict.success_lower_bound,
                "asks_per_episode": chosen and chosen.asks,
                "asks_interval": chosen and chosen.asks_interval,
                "observed_success": chosen and chosen.success,
                "family": chosen and chosen.family,
                "rule": chosen and chosen.label,
                "statement": statement,
                "routes": result.routes,
                "plays": result.plays,
                "plays_per_episode": result.plays_per_episode,
                "resumed": result.resumed,
                "routes_needed": None if verdict.scenes else needed,
                "scenes_needed": needed if verdict.scenes else None,
                "tests": tests,
                "warnings": result.warnings,
            }
        )
    else:
        _show_tests(verdict)
        print(result.describe_plays())
        if collisions:
            print(f"The robot collided {world.collisions} times in the plays that this command made.")
        print(f"\nThe certified rule is: {chosen.label}.\n{statement}" if chosen else f"\n{statement}")
        print(f"\nSaved to {output}" if made else f"\n{output} was not written.")
        if report:
            print(f"The report is in {report}")
    if not made:
        raise Exit(1)


def _show_tests(verdict: "Verdict") -> None:
    if not verdict.trials:
        return
    print(f"These rules were tested on the {verdict.counted}, from the most cautious on:\n")
    rows = [
        (t.family, t.label, t.success, t.asks, f"{t.p_value:.2g}", "passed" if t.passed else "failed")
        for t in verdict.trials
    ]
    print_table([("family", "rule", "success", "asks per episode", "p-value", "result"), *rows])
    print()


def _families(text: str) -> list[Any]:
    names = list(dict.fromkeys(name.strip().replace("-", "_") for name in text.split(",")))
    if set(names) - set(_ALL.split(",")):
        raise InputError(f"--families takes one or more of {_ALL}, not {text!r}.")
    return names


def _refusal(verdict: "Verdict", success: float, delta: float) -> tuple[str, int | None]:
    """Why nothing was certified, and the routes or scenes that a world would need."""
    from askwise.certification.planning import world_routes

    kind, unit = ("buildings", " --unit scene") if verdict.scenes else ("routes", "")
    needed = verdict.routes_needed and world_routes(verdict.routes_needed)
    lines = [f"Nothing can be certified at success {success:g} and delta {delta:g}."]
    if verdict.trials:
        best = max(trial.success for trial in verdict.trials)
        proven = verdict.success_lower_bound
        lines.append(
            f"The most cautious rules reached {best:.3f} on {verdict.counted}, which proves only {proven:.3f}."
        )
        if needed:
            lines.append(f"If that rate is the true one, {verdict.routes_needed} certifying {kind} would likely do.")
    else:
        lines.append(f"There are {verdict.counted}, and even a rule that never fails needs {verdict.routes_needed}.")
    if needed:
        lines.append(
            f"Half of the {kind} fit the rule and calibrate the sets, so give at least {needed} {kind} in all."
        )
        lines.append(f"`askwise plan --success {success:g}{unit}` has the counts for other rates.")
    else:
        lines.append(f"At that rate more {kind} will not help: lower --success, or mend the operator or policy.")
    return "\n".join(lines), needed


def plan(
    success: Annotated[float | None, Option(help="Plan for `askwise certify` at this success rate.")] = None,
    alpha: Annotated[float | None, Option(help="Plan for `askwise calibrate` at this alpha. [default: 0.1]")] = None,
    delta: Annotated[float | None, Option(help="As in those commands. [default: 0.05 with --success]")] = None,
    unit: Annotated[
        Literal["episode", "scene"], Option(help="scene plans for a guarantee in a new building.")
    ] = "episode",
    families: Families = _ALL,
    split_delta: SplitDelta = False,
    test: Test = "betting",
    episodes_per_route: Annotated[int, Option(min=1, help="With --success: 3 for R2R.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Say how many routes or scenes a guarantee needs."""
    from askwise.certification.planning import plan_coverage, plan_success

    if success is not None:
        if alpha is not None:
            raise InputError("plan one guarantee at a time: --success for a certificate, or --alpha for coverage.")
        delta, tested = 0.05 if delta is None else delta, len(_families(families))
        planned = plan_success(success, delta, tested if split_delta else 1, episodes_per_route, test, unit)
        kind = planned.unit
        if as_json:
            keys = ("true_success", f"certifying_{kind}", kind)
            rows = [dict(zip(keys, vars(row).values(), strict=True)) for row in planned.rows]
            print_json(vars(planned) | {"rows": rows, kind: planned.needed})
            return
        print(f"Certifying success {success:g} at delta {delta:g} needs at least {planned.needed} {kind}.")
        print(f"More {kind} certify rules closer to the target, which ask less. To pass four times in five:\n")
        print_table(
            [("true success", f"certifying {kind}", f"{kind} in all"), *([*vars(r).values()] for r in planned.rows)]
        )
        return
    alpha = 0.1 if alpha is None else alpha
    cover = plan_coverage(alpha, unit, delta)
    if as_json:
        print_json(vars(cover) | {cover.unit: cover.needed})
        return
    confidence = f" at delta {delta:g}" if delta else ""
    print(f"Coverage {1 - alpha:.6g}{confidence} needs at least {cover.needed} {cover.unit}.")
    if unit == "scene":
        print("With few, the threshold is cautious, and the robot asks more:\n")
        print_table([("scenes", "share of their episodes covered"), *((r.count, r.mean) for r in cover.rows)])
    else:
        print("With more, a calibration's true coverage lies closer to the target:\n")
        print_table(
            [("routes", "5th percentile", "mean", "95th percentile"), *([*vars(r).values()] for r in cover.rows)]
        )


COMMANDS = (certify, plan)
