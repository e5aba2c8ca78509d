"""Lays a report's figure out again for a phone, where scaling it down would make its text unreadable."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

_WIDTH = 3.7  # inches, which a browser draws 355 px wide
_PANEL = 2.5
_SMALLEST = 8.5  # points
_LINE = 22  # characters of a name on an axis


def restack(figure: Figure) -> None:
    """Put the panels one under another, column by column, with one legend below them."""
    panels = sorted((axes for axes in figure.axes if axes.get_visible()), key=_place)
    legends = [legend for legend in (*figure.legends, *(axes.get_legend() for axes in panels)) if legend]
    keys = {
        text.get_text(): handle
        for legend in legends
        for text, handle in zip(legend.texts, legend.legend_handles, strict=True)
        if handle
    }
    for legend in legends:
        legend.remove()
    labels = [(_shared(axes, "x"), _shared(axes, "y")) for axes in panels]
    grid = figure.add_gridspec(max(len(panels), 1), 1)
    for row, (axes, (across, up)) in enumerate(zip(panels, labels, strict=True)):
        axes.set_subplotspec(grid[row])
        axes.tick_params(labelleft=True, labelbottom=True)
        axes.set(xlabel=textwrap.fill(across, 44), ylabel=textwrap.fill(up, 30))
        if isinstance(axes.yaxis.get_major_locator(), FixedLocator):
            names = [textwrap.fill(label.get_text(), _LINE) for label in axes.get_yticklabels()]
            axes.set_yticks(axes.get_yticks(), names, fontsize=_SMALLEST, linespacing=0.9)
        for note in axes.texts:
            note.set_visible(float(note.get_fontsize()) >= _SMALLEST)
    if keys:
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=2, fontsize=_SMALLEST)
    tall = len(panels) == 1 and panels[0].get_aspect() == "auto"
    height = figure.get_figheight() if tall else _PANEL * len(panels)
    figure.set_size_inches(_WIDTH, max(height, 3) + 0.12 * len(keys))


def _place(axes: Axes) -> tuple[int, int]:
    spot = axes.get_subplotspec()
    return (spot.colspan.start, spot.rowspan.start) if spot else (0, 0)


def _shared(axes: Axes, axis: str) -> str:
    """Panels that shared an axis side by side each need its label once they are apart."""
    group = axes.get_shared_x_axes() if axis == "x" else axes.get_shared_y_axes()
    labels = (other.get_xlabel() if axis == "x" else other.get_ylabel() for other in (axes, *group.get_siblings(axes)))
    return next(filter(None, labels), "")
