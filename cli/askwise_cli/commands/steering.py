"""`askwise steering`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from askwise.errors import InputError, warn
from askwise_cli import options
from askwise_cli.output import print_json, print_table

_SETS = (
    "After a cold start: calibrate sets from the audited trips, and write the calibration here. Later ones come from "
    "`askwise recalibrate`."
)


def steering(
    journal: Annotated[Path, Argument(help="The folder that a steered navigator writes.")],
    report: Annotated[Path | None, Option(help="Write an HTML page with success and asks over time here.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=_SETS)] = None,
    alpha: options.Alpha = 0.1,
    as_json: options.Json = False,
) -> None:
    """Say how each steered robot has done against its target."""
    from askwise.monitoring.steering.controller import read_accounts

    for path in filter(None, (report, output)):
        if path.resolve().parent == journal.resolve() and ".jsonl" in path.suffixes:
            raise InputError(f"{path}: would be part of the journal. Choose another name.")
    found = [
        (last.robot, account.status(last.level, last.next_rule, last.next_always))
        for account, last in read_accounts(journal)
    ]
    if not found:
        raise InputError(f"{journal}: holds no steered trips. Give the folder in the navigator's parameter 'journal'.")
    statuses = {
        f"Robot {robot or '/'}, target {one.target_success:g}, verdicts on {one.verdict_share * 100:.3g}%": one
        for robot, one in found
    }
    for caution in (caution for _, status in found for caution in status.warnings):
        warn(caution)
    sets = _first_sets(journal, alpha, output) if output else None
    if report:
        from askwise.monitoring.steering.report import steering_report

        steering_report(statuses).save(report)
    if as_json:
        print_json({"robots": [{"robot": robot, **vars(status)} for robot, status in found], "sets": sets})
        return
    for heading, status in statuses.items():
        print(f"{heading}\n{status.statement}")
        print_table([("asks a trip", status.asks_per_episode), ("rule now", status.rule)])
    if sets and output:
        print(f"\nSets from {sets['episodes']} audited trips. {sets['statement']}\nSaved to {output}")
        print(f"To use it, run between trips: ros2 param set /navigator calibration {output.resolve()}")
    if report:
        print(f"Report: {report}")


def _first_sets(journal: Path, alpha: float, output: Path) -> dict[str, Any]:
    from askwise.monitoring.recalibration import recalibrate
    from askwise.monitoring.steering.ladder import cold_gate

    result = recalibrate(cold_gate().calibration, journal, alpha)
    result.calibration.save(output)
    return {"episodes": result.episodes, "statement": result.calibration.guarantee.statement}


COMMANDS = (steering,)
