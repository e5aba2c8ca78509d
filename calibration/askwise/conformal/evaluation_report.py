"""The page that `askwise evaluate --report` writes."""

from collections.abc import Sequence

import numpy as np

from askwise.conformal.asking.gate import Gate
from askwise.conformal.asking.rules import SetSizeRule, Situation
from askwise.conformal.calibration import Calibration
from askwise.conformal.evaluation import MEASURES, Evaluation, tally
from askwise.conformal.scores import in_set
from askwise.io.report import BLUE, GREY, ORANGE, Report
from askwise.rollouts.data import Rollouts


def evaluation_report(gate: Gate, rollouts: Rollouts, result: Evaluation) -> Report:
    """The page for an evaluation."""
    report = Report("Act or ask: evaluation")
    add_evaluation(report, gate, rollouts, result)
    return report


def add_evaluation(
    report: Report, gate: Gate, rollouts: Rollouts, result: Evaluation, measures: Sequence[str] = MEASURES
) -> None:
    """Add an evaluation's measures and plots to a page."""
    calibration, method = gate.calibration, gate.calibration.method
    report.paragraph(
        f"{method.score.upper()} score, {method.weight} weight, alpha {calibration.alpha:g}, {result.rule}. "
        f"The threshold, {calibration.threshold:.6g}, was calibrated by {calibration.unit} on "
        f"{len(calibration.sample.scores)} episodes and is tested here on {result.episodes}."
    )
    report.statement(result.guarantee.statement)
    for caution in (*(f"At calibration: {text}" for text in calibration.warnings), *result.warnings):
        report.warning(caution)
    report.table(["Measure", "Value (95% interval)"], result.rows(measures))
    report.paragraph(
        "Intervals treat routes as independent and the threshold as fixed. They do not cover the luck of the "
        "calibration sample, nor the step to other buildings."
    )
    report.heading("Coverage against alpha")
    _plot_coverage(report, calibration, rollouts)
    report.heading("Sets and asks")
    _plot_sets(report, gate, rollouts)
    if any(figures.episodes > 1 for figures in result.scenes.values()):  # one episode says nothing of its scene
        report.heading("Scenes, least covered first")
        report.paragraph("The guarantee is an average over episodes. It does not hold in each scene.")
        scenes = sorted(result.scenes.items(), key=lambda item: item[1].episode_coverage or 0)
        report.table(
            ["Scene", "Episodes", "Episode coverage", "Step coverage", "Mean set", "Ask rate"],
            [
                (name, f.episodes, f.with_interval("episode_coverage"), f.step_coverage, f.mean_set_size, f.ask_rate)
                for name, f in scenes
            ],
        )


def _plot_coverage(report: Report, calibration: Calibration, rollouts: Rollouts) -> None:
    alphas = np.array([point.alpha for point in calibration.sweep])
    curves = (
        ("ENCP", BLUE, calibration.method, [point.episode for point in calibration.sweep]),
        (
            "steps pooled (baseline)",
            ORANGE,
            calibration.method.unweighted(),
            [point.pooled for point in calibration.sweep],
        ),
    )
    caption = "Coverage here, at the thresholds that each alpha gives on the calibration episodes, with 95% bands."
    with report.figure(caption) as figure:
        panels = dict(zip(MEASURES[:2], figure.subplots(1, 2, sharey=True), strict=True))
        for label, colour, scorer, thresholds in curves:
            scores = scorer.score_rollouts(rollouts)
            points = [tally(Gate(calibration), rollouts, scores, threshold).figures() for threshold in thresholds]
            for measure, axes in panels.items():
                axes.plot(alphas, [getattr(point, measure) for point in points], "o-", ms=4, color=colour, label=label)
                axes.fill_between(
                    alphas, *np.array([p.intervals[measure] for p in points]).T, color=colour, alpha=0.15, lw=0
                )
        for measure, axes in panels.items():
            axes.plot(alphas, 1 - alphas, "--", color=GREY, label="target, 1 - alpha")
            axes.set(xlabel="alpha", title=measure.replace("_", " ").capitalize())
        panels["step_coverage"].legend(loc="lower left")


def _plot_sets(report: Report, gate: Gate, rollouts: Rollouts) -> None:
    calibration = gate.calibration
    sizes = in_set(calibration.method.score_rollouts(rollouts), calibration.threshold).sum(axis=1)
    situation = Situation(rollouts.probabilities, rollouts.valid, rollouts.step_numbers, sizes)
    in_force = "sets" in gate.rule.needs
    rule = SetSizeRule(**gate.rule.settings()) if in_force else SetSizeRule()
    taus = np.arange(1, max(sizes.max(), rule.tau, 2) + 1)
    rates = [rule.model_copy(update={"tau": int(tau)}).asks(situation).mean() for tau in taus]
    with report.figure("How many actions the sets hold, and the share of steps at which each tau would ask.") as figure:
        left, right = figure.subplots(1, 2)
        left.bar(np.arange(sizes.max() + 1), np.bincount(sizes) / len(sizes), color=BLUE)
        left.set(xlabel="set size", ylabel="share of steps", title="Set sizes")
        right.plot(taus, rates, "o-", color=BLUE)
        if in_force:
            right.axvline(rule.tau, color=GREY, linestyle=":")
        right.set(xlabel="tau", ylim=(0, None), title="Ask rate against tau")
        for axes in (left, right):
            axes.xaxis.get_major_locator().set_params(integer=True)
