"""The leaderboard in words and tables, and as an HTML page."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from askwise.io.report import BLUE, GREEN, GREY, ORANGE, Report
from askwise.ranking.calibration import EXCHANGEABILITY, SIMULATED, Rating
from askwise.ranking.leaderboard import Leaderboard

Rows = list[tuple[object, ...]]
_BIASES = {"position": "the first answer", "length": "the longer answer", "self_preference": "its own family"}


def cautions(simulated_votes: bool) -> list[str]:
    """What every leaderboard must say about its intervals."""
    return [*([SIMULATED] if simulated_votes else []), EXCHANGEABILITY]


def rating_rows(ratings: Sequence[Rating], simulated_votes: bool) -> Rows:
    """A header, and a row for each model."""
    rows: Rows = [("model", "Elo", "SE", "interval", f"{_voter(simulated_votes)} Elo", "battles", "role")]
    for r in ratings:
        interval = (
            f"{r.low:.0f} to {r.high:.0f}" if math.isfinite(r.high) else None if r.role == "anchor" else "infinite"
        )
        human = None if r.human_elo is None else f"{r.human_elo:.0f}"
        rows.append((r.model, f"{r.elo:.0f}", f"{r.se:.1f}", interval, human, r.battles, r.role))
    return rows


def figure_rows(board: Leaderboard, auto: bool) -> Rows:
    """A row for each figure about the judge. `auto` says that the method was chosen automatically."""
    slope = f", slope {board.calibration.slope:.3f}" if board.calibration and "rescaled" in board.method else ""
    rows: Rows = [("method", f"{board.method}{slope}{', chosen by auto' if auto else ''}")]
    if board.beta is not None:
        rows.append(("beta", f"{board.beta:.4g}"))
    if board.held_out_mae is not None:
        each = ", ".join(f"{method} {mae:.2f}" for method, mae in board.mae_by_method.items())
        rows.append(("held-out MAE", f"{board.held_out_mae:.2f} Elo, the mean error for a model with its votes hidden"))
        rows.append(("MAE of each method", each))
        if auto:
            counts = ", ".join(f"{method} for {count} models" for method, count in board.choices.items())
            rows.append(("methods chosen", f"{counts}, each time without the model's own votes"))
    if board.spearman is not None:
        rows.append(("rank correlation", f"Spearman {board.spearman:.3f}, Kendall {board.kendall:.3f}"))
    if (splits := board.splits) and math.isfinite(splits.median_width):
        rows.append(("median interval width", f"{splits.median_width:.1f} Elo"))
    for name, bias in board.biases.items():
        size = f"{bias.effect:+.3f} (95%: {bias.low:+.3f} to {bias.high:+.3f})"
        title = "self-preference" if name == "self_preference" else f"{name} bias"
        rows.append((title, f"{size} of the wins go to {_BIASES[name]}, beyond what {bias.against} explain"))
    if board.error_by_battles:
        curve = ", ".join(f"{point['chosen']:.1f} with {point['battles']}" for point in board.error_by_battles)
        rows.append(("MAE with fewer battles", curve))
    return rows


def ratings_report(ratings: Sequence[Rating], statement: str, simulated_votes: bool) -> Report:
    """A page with the ratings and their intervals."""
    report, voter = Report("Leaderboard"), _voter(simulated_votes)
    report.statement(statement)
    for caution in cautions(simulated_votes):
        report.warning(caution)
    caption = f"Elo from the judge, with the interval for {voter} Elo where it is finite."
    with report.figure(caption, (9, 1.3 + 0.26 * len(ratings))) as figure:
        axes = figure.subplots()
        for new, colour, label in ((False, BLUE, "judge"), (True, GREEN, "judge, no votes")):
            shown = [(row, r) for row, r in enumerate(ratings) if (r.human_elo is None) == new]
            if shown:
                axes.plot([r.elo for _, r in shown], [row for row, _ in shown], "o", color=colour, label=label)
            for row, r in shown:
                if math.isfinite(r.high):
                    axes.plot([r.low, r.high], [row, row], color=colour)
        if voted := [(r.human_elo, row) for row, r in enumerate(ratings) if r.human_elo is not None]:
            axes.plot(*zip(*voted, strict=True), "x", color=ORANGE, label=voter)
        axes.set_yticks(range(len(ratings)), [r.model if len(r.model) < 45 else f"...{r.model[-41:]}" for r in ratings])
        axes.set(xlabel="Elo", ylim=(len(ratings) - 0.3, -0.7))
        axes.grid(axis="y", color="#eeeeee")
        figure.legend(loc="outside upper center", ncols=3)
    header, *rows = rating_rows(ratings, simulated_votes)
    report.table([*map(str, header)], rows)
    return report


def leaderboard_report(board: Leaderboard, auto: bool = False) -> Report:
    """The page of the ratings, with the figures about the judge."""
    report, voter = ratings_report(board.models, board.statement, board.simulated_votes), _voter(board.simulated_votes)
    report.heading("The judge")
    report.table(("figure", "value"), figure_rows(board, auto))
    if held := [r for r in board.models if r.role == "held-out"]:
        with report.figure(f"Held-out models: the judge's Elo against {voter} Elo, and the error.", (9, 4.2)) as figure:
            scatter, curve = figure.subplots(1, 2)
            human = [r.human_elo or 0.0 for r in held]
            margins = [r.high - r.elo if math.isfinite(r.high) else 0.0 for r in held]
            scatter.errorbar(human, [r.elo for r in held], margins, fmt="o", color=BLUE, elinewidth=0.8)
            scatter.axline((human[0], human[0]), slope=1, color=GREY, linestyle="--", linewidth=1)
            scatter.set(xlabel=f"{voter} Elo", ylabel="judge Elo")
            _draw_errors(curve, board, auto)
    report.heading("Ratings on the judge's own scale")
    report.paragraph("All models in one fit, with bootstrap standard errors.")
    report.table(
        ["model", *(f"{target} Elo (SE)" for target in board.joint)],
        ((r.model, *("{:.0f} ({:.1f})".format(*fit[r.model]) for fit in board.joint.values())) for r in board.models),
    )
    return report


def _draw_errors(axes: Axes, board: Leaderboard, auto: bool) -> None:
    if not (points := board.error_by_battles):
        axes.set_visible(False)
        return
    sizes = [point["battles"] for point in points]
    lines = [("hard", "hard", ORANGE), ("soft", "soft", GREEN)]
    if auto or "rescaled" in board.method:
        lines.append(("chosen", "auto" if auto else board.method, BLUE))
    for key, label, colour in lines:
        if key in points[0]:
            axes.plot(
                sizes, [point[key] for point in points], "x--" if key == "chosen" else "o-", color=colour, label=label
            )
    axes.set(xscale="log", xlabel="battles of the held-out model", ylabel="mean absolute error, Elo", ylim=(0, None))
    ticks = sizes[:: 1 + len(sizes) // 9]
    axes.set_xticks(ticks, [*map(str, ticks)])
    axes.minorticks_off()
    axes.legend()


def _voter(simulated_votes: bool) -> str:
    return "simulated" if simulated_votes else "human"
