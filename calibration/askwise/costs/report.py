"""The threshold's HTML report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from askwise.costs import wording
from askwise.costs.cases import Cases
from askwise.costs.curve import sweep
from askwise.costs.fitting import validation_part
from askwise.costs.model import Costs
from askwise.costs.saved import CostThreshold
from askwise.io.report import BLUE, GREEN, GREY, ORANGE, Report

_POINTS = 1500  # of the cost curve; more are not visible


def threshold_report(result: CostThreshold, cases: Cases) -> Report:
    """A page with the threshold's figures and plots. `cases` are those that `fit_threshold` was given."""
    report = Report("Threshold from error costs")
    for line in (*wording.decision(result).splitlines(), wording.separation(result)):
        report.paragraph(line)
    for caution in result.warnings:
        report.warning(f"Warning: {caution}")
    header, *rows = wording.table(wording.parts(result))
    report.table(header, rows)
    report.heading(f"Other rules, on the {'test data' if result.test else 'validation data (optimistic)'}")
    header, *rows = wording.table(wording.comparison(result), sizes=False)
    report.table(header, rows)

    report.heading("Cost curve")
    caption = "Cost per case at each threshold. The test data judges the chosen one only, so it cannot guide a retune."
    with report.figure(caption if result.test else "Cost per case at each threshold.") as figure:
        _cost_curve(figure, result, validation_part(cases, result.split))

    report.heading("Sensitivity")
    report.paragraph(wording.stability(result))
    with report.figure(
        "If the assumptions are wrong: the best threshold on the validation data, and what keeping the chosen one "
        "costs beside it. The dashed line is the assumption, and the choice stays best in the green range.",
        (9, 5.4),
    ) as figure:
        axes = figure.subplots(2, 2, sharex="col", sharey="row")
        _over_ratios(axes[0, 0], axes[1, 0], result)
        _over_prevalences(axes[0, 1], axes[1, 1], result)
        axes[0, 0].set_ylabel("best threshold")
        axes[1, 0].set_ylabel("cost of keeping it / least cost")

    report.heading("Reliability")
    if result.reliability:
        with report.figure(
            "The share of positives against the score, on the validation data, with 95% intervals. "
            "Calibrated scores lie on the diagonal."
        ) as figure:
            diagram, counts = figure.subplots(1, 2)
            _reliability(diagram, counts, result)
    else:
        report.paragraph("The scores do not look like probabilities, so there is no reliability diagram.")

    report.heading("What this assumes and leaves out")
    for assumption in result.assumptions:
        report.paragraph(assumption)
    return report


def _cost_curve(figure: Figure, result: CostThreshold, validation: Cases) -> None:
    """Also against the share flagged, which spreads out scores that crowd together."""
    thresholds, fp, fn = sweep(validation)
    choice = result.choice
    costs = result.costs.per_case(np.stack([fp, fn, fn[0] - fn, fp[-1] - fp], axis=1))
    chosen = int(((fp == choice.fp) & (fn == choice.fn)).argmax())
    shown = np.unique(np.r_[np.linspace(0, len(fp) - 1, _POINTS).astype(int), chosen])
    thresholds = thresholds.clip(validation.scores.min(), validation.scores.max())
    flagged = (fp + fn[0] - fn) / len(validation)
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, x, style in ((left, thresholds, "steps-post"), (right, flagged, "default")):
        axes.plot(x[shown], costs[shown], color=BLUE, drawstyle=style, label="validation (optimistic)")
        axes.axhline(costs[-1], color=GREY, linestyle="--", linewidth=1, label="always")
        axes.axhline(costs[0], color=GREY, linestyle=":", linewidth=1, label="never")
        axes.plot(x[chosen], costs[chosen], "o", color=GREEN, label="chosen", clip_on=False, zorder=4)
        if result.test and result.test.interval and result.test.cost_per_case is not None:
            cost, (low, high) = result.test.cost_per_case, result.test.interval
            spread = [[cost - low], [high - cost]]
            axes.errorbar(x[chosen], cost, spread, fmt="s", color=ORANGE, capsize=4, label="test, 95%")
    # With a rare class, one of "always" and "never" costs so much that it would flatten the rest.
    needed = max(min(costs[0], costs[-1]), result.test.interval[1] if result.test and result.test.interval else 0)
    left.set(xlabel=f"threshold on {result.meaning.score}", ylabel="cost per case")
    left.set_ylim(0, min(left.get_ylim()[1], 5 * needed or np.inf))
    right.set_xlabel("share of cases decided positive")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _over_ratios(above: Axes, below: Axes, result: CostThreshold) -> None:
    costs = result.costs
    centre = float(np.clip(costs.ratio, 1e-9, 1e9)) if costs.cost_fp and costs.cost_fn else 1.0
    ratios = np.geomspace(centre / 30, centre * 30, 301)
    others = [Costs.of(1, ratio, costs.prevalence) for ratio in ratios.tolist()]
    below.set(xscale="log", xlabel="cost of a false negative / cost of a false positive")
    _sensitivity(above, below, result, ratios, others, costs.ratio, result.stable.cost_ratio)


def _over_prevalences(above: Axes, below: Axes, result: CostThreshold) -> None:
    costs = result.costs
    share = float(costs.share(result.curve.positives, result.curve.negatives))
    shares = np.geomspace(max(share / 30, 1e-300), min(share * 30, max(0.99, share)), 301)
    others = [Costs.of(costs.cost_fp, costs.cost_fn, other) for other in shares.tolist()]
    below.set(xscale="log", xlabel="prevalence")
    _sensitivity(above, below, result, shares, others, share, result.stable.prevalence)


def _sensitivity(
    above: Axes,
    below: Axes,
    result: CostThreshold,
    values: np.ndarray,
    others: list[Costs],
    assumed: float,
    stable: tuple[float, float],
) -> None:
    kept, best = result.choice, [result.curve.select(costs) for costs in others]
    counts = np.array([kept.fp, kept.fn, kept.tp, kept.tn])
    above.plot(values, [one.threshold if one.rule == "threshold" else np.nan for one in best], color=BLUE)
    for rule in ("always", "never"):
        if len(span := values[[one.rule == rule for one in best]]):
            above.axvspan(span[0], span[-1], color=GREY, alpha=0.12, linewidth=0)
            middle = np.sqrt(span[0]) * np.sqrt(span[-1])
            above.text(middle, 0.5, rule, transform=above.get_xaxis_transform(), ha="center", va="center", rotation=90)
    regret = [float(one.costs.per_case(counts)) / one.cost_per_case if one.cost_per_case else np.nan for one in best]
    below.plot(values, regret if kept.fp + kept.fn else np.ones(len(values)), color=ORANGE)
    for axes in (above, below):
        axes.axvspan(*np.clip(stable, values[0], values[-1]), color=GREEN, alpha=0.25, linewidth=0)
        if values[0] <= assumed <= values[-1]:
            axes.axvline(assumed, color=GREY, linestyle="--", linewidth=1)
    below.set(xlim=(values[0], values[-1]), ylim=(0.95, 3))
    below.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    below.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    below.xaxis.set_minor_formatter(NullFormatter())


def _reliability(diagram: Axes, counts: Axes, result: CostThreshold) -> None:
    name = result.meaning.score if result.meaning.direction == "higher" else f"1 - {result.meaning.score}"
    diagram.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for faulty, colour, mark, label in ((False, BLUE, "o", "no clear gap"), (True, ORANGE, "s", "miscalibrated")):
        if bins := [one for one in result.reliability if one.miscalibrated == faulty]:
            x, y = np.array([(one.predicted, one.observed) for one in bins]).T
            spread = np.abs(np.array([one.interval for one in bins]).T - y)
            diagram.errorbar(x, y, spread, fmt=mark, color=colour, capsize=3, label=label)
    diagram.set(xlabel=f"mean {name}", ylabel="share of positives")
    diagram.legend()
    centres = [(min(int(one.predicted * 10), 9) + 0.5) / 10 for one in result.reliability]
    counts.bar(centres, [one.cases for one in result.reliability], width=0.09, color=GREY)
    counts.set(xlabel=name, ylabel="cases", xlim=(0, 1))
