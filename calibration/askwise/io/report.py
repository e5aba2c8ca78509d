"""Self-contained HTML reports: no scripts, nothing fetched, and all text escaped."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from askwise.io.files import PathLike, write_text
from askwise.io.text import visible

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # distinct for colour-blind readers
_PLOT_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "askwise",
    "text.parse_math": False,  # a user's "$" is a dollar sign
    "text.usetex": False,
}
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="askwise.report version 1"><title>{title}</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; color: #222 }}
img {{ max-width: 100% }} figure {{ margin: 1rem 0 }} figcaption {{ color: #555 }}
.table {{ overflow: auto; max-height: 36rem }} th {{ position: sticky; top: 0; background: white }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: right }}
th:first-child, td:first-child {{ text-align: left }}
.warning {{ background: #fff4e0; border-left: 4px solid #d55e00; padding: .5rem 1rem }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def _escape(text: str) -> str:
    return html.escape(visible(text))


class Report:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{_escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{_escape(text)}</p>")

    def warning(self, text: str) -> None:
        self._parts.append(f'<p class="warning">{_escape(text)}</p>')

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        def line(tag: str, cells: Sequence[object]) -> str:
            texts = (f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{_escape(text)}</{tag}>" for text in texts) + "</tr>"

        lines = "\n".join([line("th", header), *(line("td", row) for row in rows)])
        self._parts.append(f'<div class="table"><table>{lines}</table></div>')

    @contextmanager
    def figure(self, caption: str, size: tuple[float, float] = (9, 3.6)) -> Iterator[Figure]:
        """Draw on the figure inside the block; it joins the page when the block ends."""
        with matplotlib.rc_context(_PLOT_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure(figsize=size, layout="constrained")
            yield figure
            image = io.StringIO()
            figure.savefig(image, format="svg", metadata={"Date": None})
        source = "data:image/svg+xml;base64," + base64.b64encode(visible(image.getvalue()).encode()).decode()
        text = _escape(caption)
        self._parts.append(f'<figure><img alt="{text}" src="{source}"><figcaption>{text}</figcaption></figure>')

    def save(self, path: PathLike) -> None:
        write_text(path, _PAGE.format(title=_escape(self._title), body="\n".join(self._parts)))
