"""A comparison as a vector figure: coverage and set size against alpha, with a column for each score."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from askwise.comparison.measuring import POOLED, Comparison, Row
from askwise.comparison.tables import TITLES, one_line
from askwise.io.files import atomic_write
from askwise.io.report import BLUE, GREEN, GREY, ORANGE, PLOT_STYLE

_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^v"
_MEASURES = ("episode_coverage", "mean_set_size")
_STYLE = PLOT_STYLE | {"font.size": 8, "pdf.fonttype": 42}  # publishers refuse matplotlib's Type 3 fonts


def save_figure(comparison: Comparison, paths: Sequence[Path]) -> None:
    """Write the figure to each path, as PDF or SVG by its suffix."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = _draw(comparison)
        for path in paths:
            undated = {"CreationDate": None} if path.suffix == ".pdf" else {"Date": None}
            with atomic_write(path) as stream:
                figure.savefig(stream, format=path.suffix[1:], metadata=undated)


def _draw(comparison: Comparison) -> Figure:
    scores = list(dict.fromkeys(row.score for row in comparison.rows))
    alphas = np.unique([row.alpha for row in comparison.rows])
    looks: dict[str, dict[str, Any]] = {
        policy: {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)], "ms": 3.5}
        for number, policy in enumerate(dict.fromkeys(row.policy for row in comparison.rows))
    }
    figure = Figure(figsize=(max(2.3 * len(scores), 3.4), 4.4), layout="constrained")
    panels = figure.subplots(len(_MEASURES), len(scores), sharex=True, sharey="row", squeeze=False)
    for score, column in zip(scores, panels.T, strict=True):
        for policy, look in looks.items():
            for rows, line in ((comparison.rows, {}), (comparison.pooled, {"linestyle": "--", "mfc": "white"})):
                own = [row for row in rows if (row.score, row.policy) == (score, policy)]
                _plot(column, sorted(own, key=lambda row: row.alpha), look | line)
        column[0].plot(alphas, 1 - alphas, ":_", color=GREY, zorder=3)
        column[0].set(title=score.upper())
        column[-1].set(xlabel="alpha", xticks=alphas)
    for axes, measure in zip(panels[:, 0], _MEASURES, strict=True):
        axes.set(ylabel=TITLES[measure])
    keys: list[tuple[str, dict[str, Any]]] = [
        (one_line(policy), look | {"linestyle": ""}) for policy, look in looks.items()
    ]
    keys += [
        (comparison.method, {"color": "black"}),
        (f"baseline ({POOLED})", {"color": "black", "linestyle": "--"}),
        ("target, 1 - alpha", {"color": GREY, "linestyle": ":"}),
    ]
    handles = [Line2D([], [], **look) for _, look in keys]
    figure.legend(handles, [name for name, _ in keys], loc="outside lower center", ncols=len(scores) + 1)
    return figure


def _plot(column: Sequence[Any], rows: Sequence[Row], look: dict[str, Any]) -> None:
    for axes, measure in zip(column, _MEASURES, strict=True):
        values = np.array([row.measures[measure].value for row in rows])
        ends = np.array([row.measures[measure].interval for row in rows]).T
        margins = np.nan_to_num(np.abs(ends - values), posinf=0)
        axes.errorbar([row.alpha for row in rows], values, margins, linewidth=1, elinewidth=0.6, capsize=1.5, **look)
