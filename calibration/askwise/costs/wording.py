"""A threshold's results in words and rows, for the terminal and the report alike."""

import math
from collections.abc import Mapping

from askwise.costs.figures import Figures
from askwise.costs.saved import CostThreshold, Split


def number(value: float) -> str:
    """A cost as text, with four digits or as a whole number."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def decision(result: CostThreshold) -> str:
    """Say what the rule decides, and under which costs."""
    meaning, costs = result.meaning, result.costs
    sign = ">=" if meaning.direction == "higher" else "<="
    rule = f"when {meaning.score} {sign} {result.threshold!r}" if result.rule == "threshold" else result.rule
    prevalence = "as in the data" if costs.prevalence is None else f"{costs.prevalence:g} in the cost per case"
    return (
        f"{'Ask' if meaning.is_doubt else 'Decide positive'} {rule}. Positive means: {meaning.positive}.\n"
        f"A false positive costs {costs.cost_fp:g} and a false negative {costs.cost_fn:g}; prevalence {prevalence}."
    )


def separation(result: CostThreshold) -> str:
    """Say which cases selected the threshold, and which tested it."""
    split: Split = result.split
    order = f"by {result.meaning.time}" if result.meaning.time else "in the order of the file"
    held = {
        "file": split.test_source,
        "random": f"a random part of {split.source}, stratified by class (seed {split.seed})",
        "group": f"a random part of {split.source}, with each {result.meaning.group} whole (seed {split.seed})",
        "time": f"the latest part of {split.source}, {order}",
    }
    if split.kind == "none":
        return f"Selected on all of {split.source}, so its cost is optimistic. Judge it with --test or --split."
    return f"Tested on {held[split.kind]}; selected on {split.source if split.kind == 'file' else 'the rest'}."


def stability(result: CostThreshold) -> str:
    """Say how far the costs or the prevalence may change before another threshold is better."""
    (low, high), (least, most) = result.stable.cost_ratio, result.stable.prevalence
    ratios = f"{low:.4g} or more" if math.isinf(high) else f"{low:.4g} to {high:.4g}"
    return (
        f"On the validation data it stays best for cost ratios (FN / FP) of {ratios}, "
        f"or for prevalences of {least:.4g} to {most:.4g}."
    )


def parts(result: CostThreshold) -> dict[str, Figures]:
    """The chosen rule's figures on the validation data, and on the test data if there is any."""
    return {"validation (optimistic)": result.validation} | ({"test": result.test} if result.test else {})


def comparison(result: CostThreshold) -> dict[str, Figures]:
    """Each rule on the test data, or on the validation data if there is none."""
    rows = {"chosen": result.test or result.validation}
    for other in result.compared:
        unsaid = other.threshold is not None and other.name != f"{other.threshold:g}"
        rows[f"{other.name} ({other.threshold:g})" if unsaid else other.name] = other.test or other.validation
    return rows


def table(rows: Mapping[str, Figures], sizes: bool = True) -> list[list[str]]:
    """A header and a row for each name. Columns that no row fills are left out."""

    def estimate(value: float | None, interval: tuple[float, float] | None) -> str | None:
        if value is None or interval is None:
            return None
        return f"{number(value)} ({number(interval[0])} to {number(interval[1])})"

    cells = [
        ({"": name, "cases": f.cases, "positives": f.positives, "groups": f.groups} if sizes else {"": name})
        | {"TP": f.tp, "FP": f.fp, "FN": f.fn, "TN": f.tn, "cost": f"{f.cost:.12g}"}
        | {"cost per case (95%)": estimate(f.cost_per_case, f.interval)}
        | {"population's cost (95%)": estimate(f.population_cost, f.population_interval)}
        for name, f in rows.items()
    ]
    header = [column for column in cells[0] if any(row[column] is not None for row in cells)]
    return [header, *(["-" if row[column] is None else str(row[column]) for column in header] for row in cells)]
