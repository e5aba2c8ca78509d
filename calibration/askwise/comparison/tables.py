"""A comparison as tables, in Markdown and LaTeX."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from askwise.comparison.measuring import POOLED, Comparison, Estimate
from askwise.io.text import visible

TITLES = {
    "episode_coverage": "Episode coverage",
    "step_coverage": "Step coverage",
    "mean_set_size": "Mean set size",
    "ask_rate": "Share of steps that ask",
    "asks_per_episode": "Asks per episode",
}
_COMPACT = {"episode_coverage": "Episode", "step_coverage": "Step", "mean_set_size": "Set", "asks_per_episode": "Asks"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {c: f"\\{c}" for c in "&%$#_{}"}


class _Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    body: list[list[str]]  # each row begins with a score and a policy
    groups: tuple[str, ...] = ()  # the names of equal runs of columns, which end the table

    @property
    def grouped_from(self) -> int:
        return len(self.header) - len(self.groups) * len(_COMPACT)


def _number(value: float, measure: str, sign: str = "") -> str:
    digits = 2 if measure in ("mean_set_size", "asks_per_episode") else 3
    return f"{value:{sign}.{digits}f}"


def _cell(estimate: Estimate | None, measure: str, sign: str = "") -> str:
    if estimate is None:
        return "n/a"
    return "{} ({} to {})".format(*(_number(value, measure, sign) for value in (estimate.value, *estimate.interval)))


def _protocol(comparison: Comparison) -> str:
    measured = f"{comparison.episodes} episodes of {comparison.routes} routes"
    if comparison.splits > 1:
        return (
            f"Means over {comparison.splits} splits of {measured}, calibrated on {comparison.calibrated_on} and "
            "measured on the others."
        )
    return f"Measured on {measured}, and calibrated on {comparison.calibrated_on}."


def _compact(comparison: Comparison) -> _Table:
    """The paper's table: the pooled baseline beside the method."""
    body = []
    for pooled, row in zip(comparison.pooled, comparison.rows, strict=True):
        cells = [
            _number(one.measures[measure].value, measure) if measure in one.measures else "n/a"
            for one in (pooled, row)
            for measure in _COMPACT
        ]
        body.append([row.score.upper(), row.policy, f"{row.alpha:g}", *cells])
    caption = (
        f"The baseline ({POOLED}, no weight) beside {comparison.method} ({comparison.settings}). Episode and Step are "
        "the coverage of episodes and of steps, Set is the mean set size, and Asks are per episode. "
        f"{_protocol(comparison)}"
    )
    header = ["Score", "Policy", "alpha", *_COMPACT.values(), *_COMPACT.values()]
    return _Table("Coverage, sets and asks", caption, header, body, ("Baseline", comparison.method))


def _with_intervals(comparison: Comparison, measure: str) -> _Table:
    """Scores and policies down, and alphas across."""
    lines: dict[tuple[str, str, bool], list[str]] = {}
    for row in comparison.rows:
        lines.setdefault((row.score, row.policy, False), []).append(_cell(row.measures.get(measure), measure))
        if row.policy != comparison.baseline:
            gap = _cell(row.differences.get(measure), measure, "+")
            lines.setdefault((row.score, row.policy, True), []).append(gap)
    body = [
        [score.upper(), f"{policy} minus {comparison.baseline}" if is_gap else policy, *cells]
        for (score, policy, is_gap), cells in lines.items()
    ]
    caption = (
        f"With {comparison.method} ({comparison.settings}). The 95% intervals resample the {comparison.resampled} "
        "that calibrate and those that test, alike for all policies."
    )
    alphas = dict.fromkeys(f"alpha {row.alpha:g}" for row in comparison.rows)
    return _Table(TITLES[measure], caption, ["Score", "Policy", *alphas], body)


def _tables(comparison: Comparison) -> Iterator[_Table]:
    yield _compact(comparison)
    for measure in TITLES:
        yield _with_intervals(comparison, measure)


def one_line(text: str) -> str:
    """The text on one line, with control characters spelt out."""
    return " ".join(visible(text).split())


def markdown(comparison: Comparison) -> str:
    """The comparison's tables in Markdown."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|~&$]|\b_|_\b)", r"\\\1", one_line(text))

    parts = [f"Warning: {escaped(text)}" for text in comparison.warnings]
    for table in _tables(comparison):
        header = table.header[: table.grouped_from]
        header += [f"{group}: {name}" for group in table.groups for name in _COMPACT.values()]
        lines = ["| " + " | ".join(map(escaped, row)) + " |" for row in (header, ["---"] * len(header), *table.body)]
        parts += [f"## {table.title}", table.caption, "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def latex(comparison: Comparison) -> str:
    """The comparison's tables in LaTeX."""
    lines = [r"% Needs \usepackage{booktabs}.", *(f"% Warning: {one_line(text)}" for text in comparison.warnings)]
    for table in _tables(comparison):
        lines += [
            "",
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{table.title}. {_for_latex(table.caption)}}}",
            rf"\begin{{tabular}}{{ll{'c' * (len(table.header) - 2)}}}",
            r"\toprule",
            *_latex_groups(table),
            _latex_row(table.header),
            r"\midrule",
            *map(_latex_row, table.body),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def _for_latex(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def _latex_row(row: list[str]) -> str:
    cells = [*map(_for_latex, row[:2])]
    for cell in row[2:]:
        cell = re.sub(r"^alpha (.*)", r"$\\alpha = \1$", cell) if cell != "alpha" else r"$\alpha$"
        cells.append(re.sub(r"(^|[ (])-", r"\1$-$", cell))
    return " & ".join(cells) + r" \\"


def _latex_groups(table: _Table) -> list[str]:
    if not table.groups:
        return []
    width = len(_COMPACT)
    names = [rf"\multicolumn{{{width}}}{{c}}{{{group}}}" for group in table.groups]
    starts = range(table.grouped_from + 1, len(table.header), width)
    rules = [rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts]
    return [" & ".join([""] * table.grouped_from + names) + r" \\", " ".join(rules)]
