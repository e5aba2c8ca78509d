"""`askwise compare`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, protect_inputs, strict

_SAME = "As in calibrate."


def compare(
    files: Annotated[
        list[Path], Argument(help="One rollout file for each policy. The others are compared with the first.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A folder for the tables (.md, .tex, .json) and the figure (.pdf, .svg)."),
    ] = None,
    calibrate_on: Annotated[
        list[Path] | None,
        Option(help="Rollouts to calibrate on, once for each policy in the same order. [default: half of the routes]"),
    ] = None,
    splits: Annotated[
        int | None, Option(min=1, max=10_000, help="Random halvings of the routes to average over. [default: 100]")
    ] = None,
    scores: Annotated[str, Option("--scores", "--score", help="The scores, with commas.")] = "thr,aps,raps",
    alphas: Annotated[str, Option("--alphas", "--alpha", help="The miss rates, with commas.")] = "0.1,0.2,0.3",
    weight: Annotated[Literal["confidence", "none", "learned", "auto"], Option(help=_SAME)] = "confidence",
    unit: Annotated[Literal["episode", "step", "scene", "route"], Option(help=_SAME)] = "episode",
    span: Annotated[Literal["episode", "helped"], Option(help=_SAME)] = "episode",
    delta: Annotated[float | None, Option(help=_SAME)] = None,
    tau: Annotated[int | None, Option(min=0, help="Ask when the set is larger. [default: 1]")] = None,
    on_empty: Annotated[Literal["ask", "argmax"] | None, Option(help=_SAME)] = None,
    raps_penalty: Annotated[float, Option(min=0, help=_SAME)] = 0.1,
    raps_free_ranks: Annotated[int, Option(min=0, help=_SAME)] = 2,
    mask_value: Annotated[float | None, Option(help=_SAME)] = None,
    allow_other_policy: options.AllowOtherPolicy = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Make a paper's tables and figure of coverage, set sizes and asks, for one policy or several."""
    from askwise import read_rollouts
    from askwise.comparison import measuring, tables
    from askwise.io.files import write_text
    from askwise.ranking.episodes import policy_names

    targets = [output / f"comparison.{suffix}" for suffix in ("md", "tex", "json", "pdf", "svg")] if output else []
    protect_inputs(targets, [*files, *(calibrate_on or ())])
    chosen, levels = _scores(scores), _alphas(alphas)
    if calibrate_on and len(calibrate_on) != len(files):
        raise InputError(f"give --calibrate-on once for each of the {len(files)} policies, in the same order.")
    if calibrate_on and splits:
        raise InputError("with --calibrate-on the routes are not split. Leave out --splits.")
    names = policy_names(files)

    def read(paths: list[Path]) -> dict[str, Any]:
        return {name: read_rollouts(path, mask_value) for name, path in zip(names, paths, strict=True)}

    result = measuring.compare(
        read(files),
        read(calibrate_on) if calibrate_on else None,
        chosen,
        levels,
        seed,
        splits or 100,
        allow_other_policy,
        weight=weight,
        unit=unit,
        span=span,
        delta=delta,
        tau=tau,
        on_empty=on_empty,
        raps_penalty=raps_penalty,
        raps_free_ranks=raps_free_ranks,
    )
    texts = tables.markdown(result), tables.latex(result), json.dumps(strict(result), indent=1) + "\n"
    if output:
        from askwise.comparison.figure import save_figure

        for path, text in zip(targets, texts, strict=False):
            write_text(path, text)
        save_figure(result, targets[len(texts) :])
    if as_json:
        print_json(result)
        return
    print(texts[0], end="")
    if output:
        print(f"\nSaved to {output}: {', '.join(path.name for path in targets)}")


def _scores(text: str) -> list[Any]:
    names = [name.strip().lower() for name in text.split(",")]
    if set(names) - {"thr", "aps", "raps"}:
        raise InputError(f"--scores takes one or more of thr,aps,raps, not {text!r}.")
    return names


def _alphas(text: str) -> list[float]:
    from askwise.conformal.quantile import check_alpha

    try:
        levels = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--alphas takes numbers such as 0.1,0.2, not {text!r}.") from None
    for level in levels:
        check_alpha(level)
    return levels


COMMANDS = (compare,)
