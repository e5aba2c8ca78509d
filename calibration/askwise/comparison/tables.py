"""A comparison as tables, in Markdown and LaTeX."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from askwise.comparison.measuring import MEASURES, Comparison, Estimate
from askwise.io.text import visible

_TITLES = ("Episode coverage", "Step coverage", "Mean set size", "Share of steps that ask", "Asks per episode")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {c: f"\\{c}" for c in "&%$#_{}"}


class _Table(NamedTuple):
    title: str
    rows: list[list[str]]  # the header first


def _cell(estimate: Estimate | None, sign: str, digits: int) -> str:
    if estimate is None:
        return "n/a"
    return "{} ({} to {})".format(*(f"{x:{sign}.{digits}f}" for x in (estimate.value, *estimate.interval)))


def _tables(comparison: Comparison) -> Iterator[_Table]:
    """One for each measure: scores and policies down, and alphas across."""
    alphas = list(dict.fromkeys(row.alpha for row in comparison.rows))
    for measure, title in zip(MEASURES, _TITLES, strict=True):
        lines: dict[tuple[str, str, bool], list[str]] = {}
        digits = 2 if measure in ("mean_set_size", "asks_per_episode") else 3
        for row in comparison.rows:
            lines.setdefault((row.score, row.policy, False), []).append(_cell(row.measures.get(measure), "", digits))
            if row.policy != comparison.baseline:
                cell = _cell(row.differences.get(measure), "+", digits)
                lines.setdefault((row.score, row.policy, True), []).append(cell)
        body = [
            [score.upper(), f"{policy} minus {comparison.baseline}" if gap else policy, *cells]
            for (score, policy, gap), cells in lines.items()
        ]
        yield _Table(title, [["Score", "Policy", *(f"alpha {alpha:g}" for alpha in alphas)], *body])


def _note(comparison: Comparison) -> str:
    return (
        f"Measured on {comparison.episodes} episodes of {comparison.routes} routes, and calibrated on "
        f"{comparison.calibrated_on}. The 95% intervals take routes as independent and the thresholds as fixed. "
        "Those of differences are paired by route."
    )


def _one_line(text: str) -> str:
    return " ".join(visible(text).split())


def markdown(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|~&$]|\b_|_\b)", r"\\\1", _one_line(text))

    parts = [_note(comparison), *(f"Warning: {escaped(text)}" for text in comparison.warnings)]
    for title, (header, *body) in _tables(comparison):
        lines = ["| " + " | ".join(map(escaped, row)) + " |" for row in (header, ["---"] * len(header), *body)]
        parts += [f"## {title}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def latex(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(_LATEX))

    def line(row: list[str]) -> str:
        numbers = (re.sub(r"^alpha (.*)", r"$\\alpha = \1$", cell).replace("(-", "($-$") for cell in row[2:])
        cells = [*map(escaped, row[:2]), *(re.sub(r"(^| )-", r"\1$-$", cell) for cell in numbers)]
        return " & ".join(cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}.", *(f"% Warning: {_one_line(text)}" for text in comparison.warnings)]
    for title, (header, *body) in _tables(comparison):
        lines += [
            "", r"\begin{table*}", r"\centering\small", rf"\caption{{{title}. {escaped(_note(comparison))}}}",
            rf"\begin{{tabular}}{{ll{'c' * (len(header) - 2)}}}", r"\toprule", line(header), r"\midrule",
            *map(line, body), r"\bottomrule", r"\end{tabular}", r"\end{table*}",
        ]  # fmt: skip
    return "\n".join(lines) + "\n"
