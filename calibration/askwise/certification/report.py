"""The page that `askwise certify --report` writes."""

from collections.abc import Mapping, Sequence

from askwise.certification.selection import Family, Point, Verdict, frontier
from askwise.io.report import BLUE, GREEN, GREY, ORANGE, Report

_LOOKS = {
    "set_size": ("set size (ENCP)", BLUE),
    "confidence": ("confidence cut-off", ORANGE),
    "fitted": ("fitted", GREEN),
}


def certification_report(
    verdict: Verdict,
    sweeps: Mapping[Family, Sequence[Point]],
    target: float,
    statement: str,
    warnings: Sequence[str] = (),
    swept_on: str = "the fitting routes, which flatter the fitted rule",
) -> Report:
    """The page for a certification: success against asks, and each rule's test."""
    report = Report("Act or ask: certification")
    report.statement(statement)
    for caution in warnings:
        report.warning(caution)
    report.heading("Success against asks")
    caption = (
        f"Lines: each family's best rules on {swept_on}. Dots passed on the {verdict.counted}, and crosses did not."
    )
    with report.figure(caption, (9, 5)) as figure:
        axes = figure.subplots()
        for family, points in sweeps.items():
            (label, colour), front = _LOOKS[family], frontier(points)
            axes.plot([p.asks for p in front], [p.success for p in front], color=colour, label=label)
        for trial in verdict.trials:
            axes.plot(trial.asks, trial.success, "o" if trial.passed else "x", color=_LOOKS[trial.family][1], ms=6)
        if chosen := verdict.chosen:
            axes.plot(chosen.asks, chosen.success, "*", color="black", mfc="none", ms=20, label="certified")
        axes.axhline(target, color=GREY, linestyle="--", label="target")
        axes.set(xlabel="asks per episode", ylabel="success")
        axes.legend(loc="lower right")
    report.heading("The tests, in their order")
    report.paragraph(f"A rule passes at a p-value of at most {verdict.level:.4g}. A family ends at its first failure.")
    report.table(
        ["Rule", "Family", "Success", "Asks per episode", "p-value", "Result"],
        [
            (
                trial.label,
                _LOOKS[trial.family][0],
                trial.success,
                trial.asks,
                f"{trial.p_value:.2g}",
                "certified" if trial is verdict.chosen else "passed" if trial.passed else "failed",
            )
            for trial in verdict.trials
        ],
    )
    return report
