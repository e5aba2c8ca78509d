"""`askwise rank`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from askwise.errors import InputError, warn
from askwise_cli import options
from askwise_cli.output import print_json, print_table, progress, protect_inputs

if TYPE_CHECKING:
    from askwise.ranking.battles import Battles
    from askwise.ranking.calibration import RankCalibration
    from askwise.ranking.leaderboard import Leaderboard

_MANY_MODELS = 30  # fewer are ranked in a moment


def rank(
    files: Annotated[
        list[Path], Argument(help="A table of battles or of per-item scores, or one rollout file for each policy.")
    ],
    method: Annotated[
        Literal["auto", "hard", "soft", "hard-rescaled", "soft-rescaled"] | None,
        Option(help="auto chooses by held-out error. [default: auto]"),
    ] = None,
    alpha: Annotated[
        float | None, Option(help="The share of models that intervals may miss. [default: 0.1, or the calibration's]")
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Keep the calibration models out of all fitting. Needs more models.")
    ] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the calibration here.")] = None,
    calibration: Annotated[Path | None, Option(help="Rate the new models with a saved calibration.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page with plots here.")] = None,
    a_wins: Annotated[int | None, Option(min=0, max=1, help="The numeric vote that means A wins. [default: 1]")] = None,
    judge_a_wins: Annotated[
        int | None, Option(min=0, max=1, help="The same for the judge's verdicts. [default: as --a-wins]")
    ] = None,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="The judge's lower score wins.")] = False,
    human_lower_is_better: Annotated[
        bool, Option("--human-lower-is-better", help="Per-item scores: the lower human score wins.")
    ] = False,
    item: Annotated[str | None, Option(help="Tables: the columns that identify an item, with commas.")] = None,
    judge: Annotated[str | None, Option(help="Tables: models whose names start with this are the judge's own.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="Tables: read a column under another name, as in model_a=first. Repeatable."),
    ] = None,
    missing: Annotated[
        list[str] | None, Option(help="Tables: a value that means no score or vote, as in --missing=-1. Repeatable.")
    ] = None,
    metric: Annotated[
        str | None, Option(help="Rollouts: the judge, such as spl, asks or 'success - 0.1 * asks'. [default: ndtw]")
    ] = None,
    votes: Annotated[
        Path | None, Option(help="Rollouts: people's votes, as model_a, model_b, episode, winner.")
    ] = None,
    simulate_votes: Annotated[str | None, Option(help="Rollouts: let this metric stand in for people.")] = None,
    simulated: Annotated[bool, Option("--simulated", help="Declare that no person cast the votes.")] = False,
    new: Annotated[list[str] | None, Option(help="Ignore this model's votes and rate it as new. Repeatable.")] = None,
    beta: Annotated[float | None, Option(help="Use this beta, and do not fit one.")] = None,
    resamples: Annotated[int | None, Option(min=2, help="For the bootstrap. [default: 100]")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Rank models from a cheap judge, with intervals on the human Elo scale."""
    from askwise.ranking import leaderboard
    from askwise.ranking.calibration import RankCalibration
    from askwise.ranking.episodes import battles_from_rollouts, is_rollouts
    from askwise.ranking.reading import read_battles

    protect_inputs([output, report], [*files, calibration, votes])
    saved = RankCalibration.load(calibration) if calibration else None
    if saved:
        fitting = {"method": method, "exact": exact, "output": output, "new": new, "beta": beta, "resamples": resamples}
        _refuse(fitting, "to making a calibration, and not with --calibration")
        lower_is_better |= saved.lower_is_better
    verdicts_a_wins = next(n for n in (judge_a_wins, a_wins, saved.judge_a_wins if saved else None, 1) if n is not None)
    a_wins = 1 if a_wins is None else a_wins
    if len(files) > 1 or is_rollouts(files[0]):
        tabular = {"item": item, "judge": judge, "judge-a-wins": judge_a_wins, "column": column, "missing": missing}
        _refuse(tabular | {"human-lower-is-better": human_lower_is_better}, "to a table, and not to rollouts")
        battles = battles_from_rollouts(
            files,
            metric or (saved.judge if saved else None) or "ndtw",
            lower_is_better=lower_is_better,
            votes=votes,
            a_wins=a_wins,
            simulate_votes=simulate_votes,
        )
    else:
        _refuse({"metric": metric, "votes": votes, "simulate-votes": simulate_votes}, "to rollouts, and not to a table")
        columns = [name.strip() for name in item.split(",")] if item else []
        battles = read_battles(
            files[0],
            a_wins=a_wins,
            judge_a_wins=verdicts_a_wins,
            human_lower_is_better=human_lower_is_better,
            lower_is_better=lower_is_better,
            item=columns,
            judge=judge,
            columns={role.strip(): name for role, _, name in (pair.partition("=") for pair in column or ())},
            missing=missing or (),
        )
    if saved:
        _rate_new(saved, battles, alpha, seed, report, as_json)
        return
    battles = replace(battles.without_votes_on(new or []), simulated_votes=simulated or battles.simulated_votes)
    board = leaderboard.rank(
        battles,
        0.1 if alpha is None else alpha,
        method or "auto",
        exact=exact,
        beta=beta,
        resamples=resamples or 100,
        seed=seed,
        progress=progress if len(battles.models) > _MANY_MODELS else None,
    )
    if output:
        if not board.calibration:
            raise InputError(f"{battles.source}: there are no votes, so there is no calibration to save. Leave out -o.")
        board.calibration.model_copy(update={"judge_a_wins": verdicts_a_wins}).save(output)
    _show(board, method in (None, "auto"), report, as_json)
    if output and not as_json:
        print(f"Saved to {output}")


def _refuse(given: dict[str, Any], applies: str) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise InputError(f"--{name} applies {applies}.")


def _show(board: "Leaderboard", auto: bool, report: Path | None, as_json: bool) -> None:
    from askwise.ranking.leaderboard_report import cautions, figure_rows, leaderboard_report, rating_rows

    if report:
        leaderboard_report(board, auto).save(report)
    notes, saved, splits = cautions(board.simulated_votes), board.calibration, board.splits
    if as_json:
        result = {name: value for name, value in vars(board).items() if name not in ("calibration", "joint")}
        result["models"] = [
            vars(rating)
            | {
                f"{target}_{name}": value
                for target, fitted in board.joint.items()
                for name, value in zip(("elo", "se"), fitted[rating.model], strict=True)
            }
            for rating in board.models
        ]
        result |= {"coverage": splits and splits.coverage, "median_width": splits and splits.median_width}
        print_json(result | _about(saved, None) | {"cautions": notes})
        return
    print_table(rating_rows(board.models, board.simulated_votes))
    print()
    print_table(figure_rows(board, auto))
    print("", board.statement, *notes, *([f"The report is in {report}"] if report else []), sep="\n")


def _about(saved: "RankCalibration | None", alpha: float | None) -> dict[str, Any]:
    return {
        "intervals": saved and ("exact" if saved.exact else "approximate"),
        "level": saved and saved.level(alpha),
        "quantile": saved and saved.quantile(alpha),
        "slope": saved and saved.slope,
        "calibration_models": len(saved.scores) if saved else 0,
    }


def _rate_new(
    saved: "RankCalibration", battles: "Battles", alpha: float | None, seed: int, report: Path | None, as_json: bool
) -> None:
    from askwise.ranking.leaderboard_report import cautions, rating_rows, ratings_report

    ratings = saved.rate(battles, alpha, seed)
    statement, notes = saved.statement(alpha), cautions(saved.simulated_votes)
    if saved.quantile(alpha) == float("inf"):
        warn(statement, "no_guarantee")
    if report:
        ratings_report(ratings, statement, saved.simulated_votes).save(report)
    if as_json:
        result = saved.model_dump(include={"method", "beta", "simulated_votes"}) | _about(saved, alpha)
        result |= dict.fromkeys(("held_out_mae", "coverage", "median_width"))  # they need votes
        print_json(
            result | {"alpha": alpha or saved.alpha, "models": ratings, "statement": statement, "cautions": notes}
        )
        return
    print_table(rating_rows(ratings, saved.simulated_votes))
    print(
        "",
        f"The method is {saved.method}.",
        statement,
        *notes,
        *([f"The report is in {report}"] if report else []),
        sep="\n",
    )


COMMANDS = (rank,)
