"""`askwise monitor`, `askwise recalibrate` and `askwise console`."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, print_table, protect_inputs

CalibrationFile = Annotated[Path, Argument(help="The calibration in force.")]
_TIMES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]


def monitor(
    calibration: CalibrationFile,
    rollouts: Annotated[Path, Argument(help="Rollouts in the order in which they ran, a journal, or a bag.")],
    false_alarm: Annotated[float, Option(help="The probability of ever raising a false alarm.")] = 0.01,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Test whether episodes have drifted away from those of a calibration."""
    from askwise import Calibration
    from askwise.monitoring.alarms import recorded_alarm
    from askwise.monitoring.drift import monitor_pieces
    from askwise.rollouts.reading import read_pieces

    reference = Calibration.load(calibration)
    pieces = read_pieces(rollouts, reference.guarantee.conditions.mask_value)
    result = monitor_pieces(reference, pieces, false_alarm, seed, alarmed=bool(recorded_alarm(rollouts, reference)))
    if as_json:
        print_json(result)
        return
    if result.alarm_at is None:
        print(f"No alarm in {result.episodes} episodes. That does not prove that nothing has changed.")
    else:
        name = result.alarm_episode
        print(f"Alarm at episode {result.alarm_at} ({name}), counting from 0, of {result.episodes}.\n{result.cause}")
    rows = [(key, count, result.log10_peaks[key], result.log10_limit) for key, count in result.counted.items()]
    print_table([("statistic", "episodes counted", "peak (log10)", "alarm at (log10)"), *rows])
    if result.guarantee:
        print(f"\n{result.guarantee.statement}")


def recalibrate(
    calibration: CalibrationFile,
    journal: Annotated[Path, Argument(help="The recorder's folder, or a bag.")],
    output: Annotated[Path, Option("--output", "-o", help="The new calibration file to write.")],
    alpha: Annotated[float | None, Option(help="The share that may go uncovered. [default: the calibration's]")] = None,
    since: Annotated[
        datetime | None, Option(formats=_TIMES, metavar="TIME", help="Only audits from then on, as 2030-01-31T14:00.")
    ] = None,
    scene: Annotated[str | None, Option(help="Only audits in this scene.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Make a new calibration from a journal's audited episodes, and compare it with the old."""
    from askwise import Calibration
    from askwise.monitoring.recalibration import recalibrate as from_audits

    protect_inputs([output], [calibration, journal])
    if output.resolve().parent == journal.resolve() and ".jsonl" in output.suffixes:
        raise InputError(f"{output}: would be part of the journal. Choose a name that ends in .json.")
    result = from_audits(Calibration.load(calibration), journal, alpha, since=since, scene=scene, seed=seed)
    if result.unfinished == result.episodes:
        raise InputError(
            f"{journal}: none of its {result.episodes} audits can be used, so no calibration was saved. Each lacks "
            "labels, was cut short or was taken over. Label them in the console."
        )
    made = result.calibration
    made.save(output)
    if as_json:
        figures = {name: value for name, value in vars(result).items() if name != "calibration"}
        print_json(made.model_dump(include={"threshold", "rank", "alpha", "guarantee", "warnings"}) | figures)
        return
    print(f"Recalibrated on {result.episodes} audited episodes.")
    if result.unfinished:
        print(f"{result.unfinished} of them are unfinished, and count as misses.")
    rows = [(name.replace("_", " "), old, getattr(result.new, name)) for name, old in vars(result.old).items()]
    print_table([("", "old", "new"), *rows])
    print("The rates are measured on the finished audits.")
    print("The new calibration was made from the same audits, so its coverage here is not a fair test.")
    if made.guarantee.conditions.driver == "assisted":
        print("The robot keeps the ask rule of these audits, so only the sets change.")
    print(f"\n{made.guarantee.statement}\n\nSaved to {output}")
    if made.guarantee.kind != "none":
        path = shlex.quote(str(output.resolve()))
        print(f"To use it, start the robot with calibration:={path}, or `askwise console` with --calibration {path}")
        print("A running robot also takes it between trips, as its navigator's parameter `calibration`.")


def console(
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8765,
    style: options.Style = "home",
    houses: Annotated[
        int | None, Option(min=1, help="Tour this many generated houses, calibrated and with no memory.")
    ] = None,
    audit_share: Annotated[
        float | None, Option(min=0, max=1, help="The share of episodes picked for audit. [default: 0.3 on a tour]")
    ] = None,
    calibration: Annotated[
        Path | None, Option(help="Tour with this calibration. [default: one made now, on generated homes]")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="Where the files go.")] = Path("build/console"),
    as_json: options.Json = False,
    target_success: Annotated[
        float,
        Option(
            min=0, max=0.999, help="Steer the asking to this success, from your verdicts; 0 is 0.9, or none on a tour."
        ),
    ] = 0.0,
) -> None:
    """Be a simulated robot's operator, in a web page, until Ctrl-C. It lives in one house, and remembers it."""
    from askwise_cli.demos.console import run_console_demo

    def ready(url: str) -> None:
        if as_json:
            print_json({"url": url, "journal": output / "journal"})
            print(end="", flush=True)
        else:
            print(f"A simulated robot is waiting for you at {url}\nIts journal is {output / 'journal'}.")
            print("Ctrl-C stops it.", flush=True)

    run_console_demo(port, style, houses, audit_share, calibration, output, ready, target_success)


COMMANDS = (monitor, recalibrate, console)
