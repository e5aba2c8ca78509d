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
from askwise.io.phone_figures import restack
from askwise.io.text import visible

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # distinct for colour-blind readers
PLOT_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "askwise",
    "text.parse_math": False,  # a user's "$" is a dollar sign
    "text.usetex": False,
}
_LONG = 15  # rows, from which a table scrolls in a box of its own
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="askwise.report version 1"><title>{title}</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; color: #222 }}
p {{ white-space: pre-line }} img {{ max-width: 100% }} figure {{ margin: 1rem 0 }} figcaption {{ color: #555 }}
.table {{ overflow: auto }} .long {{ max-height: 70vh; border: 1px solid #bbb; border-radius: 4px }}
.cue {{ margin-bottom: .2rem; color: #555; font-size: .9rem }} th {{ position: sticky; top: 0; background: white }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: right }}
th:first-child, td:first-child {{ text-align: left }}
.warning {{ background: #fff4e0; border-left: 4px solid #d55e00; padding: .5rem 1rem }}
@media (max-width: 40rem) {{
body {{ margin-top: 1rem; overflow-wrap: anywhere }} h1 {{ font-size: 1.5rem }} th, td {{ padding: .25rem .4rem }}
td:first-child {{ min-width: 7rem }}
.cards, .cards tbody {{ display: block }} .cards tr:first-child {{ display: none }}
.cards tr {{ display: grid; grid-template-columns: repeat(3, 1fr); border-bottom: 1px solid #ddd; padding: .3rem 0 }}
.cards td {{ border: 0; text-align: left; padding: 0 .4rem .2rem 0 }} .cards td:empty {{ display: none }}
.cards td::before {{ content: attr(data-label); display: block; font-size: .8rem; font-weight: 400; color: #555 }}
.cards td:first-child {{ grid-column: 1 / -1; font-weight: 600 }}
}}
</style></head><body><h1>{title}</h1>{notice}
{body}
</body></html>
"""


def _escape(text: str) -> str:
    return html.escape(visible(text))


def _address(figure: Figure) -> str:
    image = io.StringIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(visible(image.getvalue()).encode()).decode()


class Report:
    """An HTML page with this `title`, built from top to bottom.

    It gives results first, so a caveat is shown after the next table or figure.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []
        self._caveats: list[str] = []  # that wait for their result
        self._warnings = 0

    def heading(self, text: str) -> None:
        """Add a heading."""
        self._parts.append(f"<h2>{_escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        """Add a paragraph."""
        self._parts.append(f"<p>{_escape(text)}</p>")

    def statement(self, text: str) -> None:
        """Add a statement whose first line is its result, and whose other lines are caveats."""
        result, _, rest = text.partition("\n")
        self.paragraph(result)
        if rest:
            self._caveats.append(f"<p>{_escape(rest)}</p>")

    def warning(self, text: str) -> None:
        """Add a highlighted caveat."""
        self._warnings += 1
        self._caveats.append(f'<p class="warning">{_escape(text)}</p>')

    def _add_result(self, markup: str) -> None:
        self._parts += [markup, *self._caveats]
        self._caveats = []

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Add a table. On a phone, each row of a wide table becomes a card, so that no column is out of view."""
        wide = len(header) > 3
        labels = [f' data-label="{_escape(name)}"' if wide else "" for name in header]

        def line(cells: Sequence[object]) -> str:
            texts = (f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells)
            return "".join(f"<td{label}>{_escape(text)}</td>" for label, text in zip(labels, texts, strict=False))

        head = "".join(f"<th>{_escape(name)}</th>" for name in header)
        body = list(map(line, rows))
        lines = "\n".join(f"<tr>{cells}</tr>" for cells in (head, *body))
        table = f'<table class="{"cards" if wide else ""}">{lines}</table>'
        if len(body) < _LONG:
            self._add_result(f'<div class="table">{table}</div>')
        else:
            cue = f'<p class="cue">{len(body)} rows. Scroll within the box to see them all.</p>'
            self._add_result(f'{cue}<div class="table long" tabindex="0">{table}</div>')

    @contextmanager
    def figure(self, caption: str, size: tuple[float, float] = (9, 3.6)) -> Iterator[Figure]:
        """Draw on the figure inside the block; it joins the page when the block ends."""
        with matplotlib.rc_context(PLOT_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure(figsize=size, layout="constrained")
            yield figure
            wide = _address(figure)
            restack(figure)
            narrow = _address(figure)
        text = _escape(caption)
        self._add_result(
            f'<figure><picture><source media="(max-width: 40rem)" srcset="{narrow}"><img alt="{text}" src="{wide}">'
            f"</picture><figcaption>{text}</figcaption></figure>"
        )

    def save(self, path: PathLike) -> None:
        """Write the page as one self-contained file."""
        count = "warning" if self._warnings == 1 else f"{self._warnings} warnings"
        notice = f'<p class="warning">Read the {count} below.</p>' if self._warnings else ""
        body = "\n".join([*self._parts, *self._caveats])
        write_text(path, _PAGE.format(title=_escape(self._title), notice=notice, body=body))
