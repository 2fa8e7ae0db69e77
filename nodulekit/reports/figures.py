"""One look for all figures. They are drawn without pyplot, so no window system is touched."""

import contextlib
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from PIL import Image

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.pages import data_uri
from nodulekit.reports.findings import figure_files
from nodulekit.storage import atomic_path, when_free

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
BLUE, VERMILION, GREEN, ORANGE = COLOURS[:4]
GREY = "#6B7280"
DOTS_PER_INCH = 150
LIMITS, TICKS = (-0.02, 1.02), (0, 0.25, 0.5, 0.75, 1)
MARGINS = (0.56, 0.42)

# 85 and 175 mm: a journal's column, and two of them.
COLUMN_INCHES, PAGE_INCHES = 3.35, 6.9
JOURNAL_DOTS_PER_INCH = 300
# Lines differ in their dashes too, so that they stay apart in grey print.
DASHES = ("-", (0, (4, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1, 1)), (0, (7, 2)), (0, (2, 2)))
# For users' text that matplotlib's own font lacks.
_EAST_ASIAN_FONTS = sorted(
    {"Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP"}.intersection(
        fontManager.get_font_names()
    )
)
_JOURNAL_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.family": ["sans-serif", *_EAST_ASIAN_FONTS],
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 8,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=DASHES),
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    # Text stays text, which an editor can change, and the same figure gives the same bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "nodulekit",
    "text.usetex": False,
}


@contextlib.contextmanager
def drawing(
    height: float = 3.0,
    width: float = COLUMN_INCHES,
    rows: int = 1,
    columns: int = 1,
    margins: tuple[float, float] | None = None,
    **options: Any,
) -> Iterator[Any]:
    """Yield axes to draw on, as `Figure.subplots` returns them. Sizes are in inches.

    `margins`, left and bottom, spare the automatic layout, which takes as long as the drawing.
    """
    with mpl.rc_context(_JOURNAL_STYLE), warnings.catch_warnings():
        # The SVG and the CSV keep such a letter, and the PNG shows a box for it.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        layout: Any = "none" if margins else "constrained"
        figure = Figure((width, height), JOURNAL_DOTS_PER_INCH, facecolor="white", layout=layout)
        axes = figure.subplots(rows, columns, **options)
        if margins:
            left, bottom, top = margins[0] / width, margins[1] / height, 1 - 0.08 / height
            figure.subplots_adjust(left, bottom, 1 - 0.12 / width, top)
            # Otherwise the labels are placed by measuring every tick, for each format again.
            for each in figure.axes:
                box = each.get_position()
                across, up = box.width * width, box.height * height
                each.xaxis.set_label_coords(0.5, -0.26 / up)
                each.yaxis.set_label_coords((0.15 - margins[0]) / across, 0.5)
        yield axes


@contextlib.contextmanager
def journal_figure(
    stem: Path, numbers: Mapping[str, Iterable[Any]], *size: Any, **options: Any
) -> Iterator[Any]:
    """A `drawing` that is saved as SVG and PNG, with the columns of `numbers` as CSV."""
    svg, png, csv = figure_files(stem.parent, [stem.name])
    with drawing(*size, **options) as axes:
        yield axes
        _save(np.ravel(axes)[0].figure, svg, png)
    write_rows(csv, list(numbers), zip(*numbers.values(), strict=True))


def _save(figure: Figure, svg: Path, png: Path) -> None:
    """`savefig` would lay the figure out again for each format, and compress more slowly."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    with atomic_path(png) as draft:
        pixels.convert("RGB").save(draft, dpi=(JOURNAL_DOTS_PER_INCH,) * 2, compress_level=1)
    figure.set_layout_engine("none")
    with atomic_path(svg) as draft:
        FigureCanvasSVG(figure).print_svg(draft, metadata={"Date": None, "Creator": None})


def picture(stem: Path) -> str:
    """A saved journal figure as the `src` of an `<img>`."""
    return data_uri("image/svg+xml", when_free(stem.with_name(f"{stem.name}.svg").read_bytes))


def embed(figure: Figure) -> str:
    """A `drawing` that has no files, as the `src` of an `<img>`."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return data_uri("image/png", picture.getvalue())


def as_columns(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def unit_square(axes: Any, across: str, up: str, diagonal: bool = False) -> None:
    if diagonal:
        axes.plot((0, 1), (0, 1), color=GREY, linestyle=DASHES[3], linewidth=0.8)
    axes.set(xlabel=across, ylabel=up, xlim=LIMITS, ylim=LIMITS, xticks=TICKS, yticks=TICKS)


def roc_room(entries: int) -> dict[str, Any]:
    """The size of a ROC figure. Inside the axes, its legend would hide a weak model's curve."""
    below = MARGINS[1] + 0.15 * (entries + 0.5)
    return {"height": 2.73 + below, "margins": (MARGINS[0], below)}


def draw_rocs(axes: Any, curves: Iterable[tuple[str, Any, Mapping[str, Any]]]) -> None:
    """Each is a label, the false and true positive rates, and the style of its line."""
    lines = [axes.plot(*rates, label=label, **style)[0] for label, rates, style in curves]
    unit_square(axes, "1 \N{MINUS SIGN} specificity", "Sensitivity", diagonal=True)
    # Given outright, as matplotlib would skip a user's name that starts with an underscore.
    axes.figure.legend(lines, [line.get_label() for line in lines], loc="lower center")


def literal(text: str) -> str:
    """Users' text for a label: matplotlib would read what stands between dollars as a formula."""
    return text.replace("$", r"\$")
