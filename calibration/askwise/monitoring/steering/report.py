"""The page that shows how steering has gone."""

from collections.abc import Mapping

from askwise.io.report import BLUE, GREY, ORANGE, Report
from askwise.monitoring.steering.account import SteeringStatus


def steering_report(statuses: Mapping[str, SteeringStatus]) -> Report:
    """One section for each status, under its heading."""
    report = Report("Act or ask: steering")
    for heading, status in statuses.items():
        report.heading(heading)
        report.statement(status.statement)
        for caution in status.warnings:
            if caution not in status.statement:
                report.warning(caution)
        rows = [("trips", status.trips), ("success", status.success), ("asks a trip", status.asks_per_episode)]
        report.table(["Measure", "Value"], [*rows, ("missing verdicts", status.missing), ("rule now", status.rule)])
        if not status.trips:
            continue
        estimated = " Success is estimated from the sampled verdicts." if status.verdict_share < 1 else ""
        with report.figure(
            f"Success and asks, each as the mean over all trips up to that one.{estimated}", (9, 5)
        ) as figure:
            above, below = figure.subplots(2, 1, sharex=True)
            above.plot(status.curve_trips, status.curve_success, color=BLUE, label="so far")
            above.axhline(status.target_success, color=GREY, linestyle="--", label="target")
            above.set(ylabel="success")
            above.legend(loc="best")
            below.plot(status.curve_trips, status.curve_asks, color=ORANGE)
            below.set(xlabel="trips", ylabel="asks a trip", ylim=(0, None))
            below.xaxis.get_major_locator().set_params(integer=True)
    return report
