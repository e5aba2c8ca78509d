"""`askwise compare`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, protect_inputs, strict


def compare(
    files: Annotated[list[Path], Argument(help="One rollout file for each policy. The first is the baseline.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for comparison.md, comparison.tex and comparison.json.")
    ] = None,
    calibrate_on: Annotated[
        list[Path] | None,
        Option(help="Rollouts to calibrate on, once for each policy in the same order. [default: half of the routes]"),
    ] = None,
    scores: Annotated[str, Option(help="The nonconformity scores, with commas.")] = "thr,aps,raps",
    alphas: Annotated[str, Option(help="The miss rates, with commas.")] = "0.1,0.2,0.3",
    weight: Annotated[Literal["confidence", "none", "learned"], Option(help="As in calibrate.")] = "confidence",
    unit: Annotated[Literal["episode", "step", "scene"], Option(help="As in calibrate.")] = "episode",
    tau: Annotated[int | None, Option(min=0, help="Ask when the set is larger. [default: 1]")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Tabulate several policies' coverage, set sizes and asks on the same episodes, with paired intervals."""
    from askwise import read_rollouts
    from askwise.comparison import measuring, tables
    from askwise.conformal.quantile import check_alpha
    from askwise.io.files import write_text
    from askwise.ranking.episodes import policy_names

    targets = [output / f"comparison.{suffix}" for suffix in ("md", "tex", "json")] if output else []
    protect_inputs(targets, [*files, *(calibrate_on or ())])
    chosen: list[Any] = [name.strip().lower() for name in scores.split(",")]
    if set(chosen) - {"thr", "aps", "raps"}:
        raise InputError(f"--scores takes one or more of thr,aps,raps, not {scores!r}.")
    try:
        levels = [float(text) for text in alphas.split(",")]
    except ValueError:
        raise InputError(f"--alphas takes numbers such as 0.1,0.2, not {alphas!r}.") from None
    for level in levels:
        check_alpha(level)
    if len(files) < 2:
        raise InputError("comparing needs the rollouts of at least two policies, one file each.")
    if calibrate_on and len(calibrate_on) != len(files):
        raise InputError(f"give --calibrate-on once for each of the {len(files)} policies, in the same order.")
    names = policy_names(files)
    testing = dict(zip(names, map(read_rollouts, files), strict=True))
    calibrating = dict(zip(names, map(read_rollouts, calibrate_on), strict=True)) if calibrate_on else None
    result = measuring.compare(testing, calibrating, chosen, levels, seed, weight=weight, unit=unit, tau=tau)
    texts = tables.markdown(result), tables.latex(result), json.dumps(strict(result), indent=1) + "\n"
    for path, text in zip(targets, texts, strict=False):
        write_text(path, text)
    if as_json:
        print_json(result)
    else:
        print(texts[0] + (f"\nSaved to {', '.join(map(str, targets))}\n" if output else ""), end="")


COMMANDS = (compare,)
