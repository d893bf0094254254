"""Draws a figure as PNG and PDF. The layout is worked out in inches, which is much faster than solving for it."""

import io
import math
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from PIL import Image

from tood_bench.report.blocks import ColourScale, Figure
from tood_bench.report.names import one_line

WIDTH = 3.3
DPI = 300
EDGE = 0.07
LONE_PANEL_HEIGHT = 1.5
LINE = 0.15
LETTERS_ACROSS = 56
"""How many letters of the legend's size fit into the width."""

Box = tuple[float, float, float, float]

STYLE = {
    # Both ship with matplotlib. STIX suits a paper set in Times, and embeds three times as fast as DejaVu Sans.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.edgecolor": "#444444",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.35,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 1.6,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse matplotlib's default, Type 3.
}


@dataclass(frozen=True)
class Picture:
    png: bytes
    pdf: bytes
    preview: bytes
    """The PNG in 256 colours, at a third of the size."""
    size: tuple[int, int]
    """In pixels."""


class _VisibleTicks(MaxNLocator):
    """matplotlib would also build a tick beyond each end of an axis, and ticks are the dearest part of a panel."""

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        slack = 1e-9 * abs(vmax - vmin)
        return [
            tick
            for tick in super().tick_values(vmin, vmax)
            if min(vmin, vmax) - slack <= tick <= max(vmin, vmax) + slack
        ]


def draw(figure: Figure) -> Picture:
    """The user's own matplotlib settings are set aside, and no date is stamped, so the bytes repeat."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = Canvas((0.1, 0.1), DPI)  # Measuring text takes a raster, which would be wasted at full size.
        raster, png, pdf = FigureCanvasAgg(canvas), io.BytesIO(), io.BytesIO()
        _compose(canvas, figure)
        raster.draw()
        image = Image.fromarray(np.asarray(raster.buffer_rgba())).convert("RGB")
        image.save(png, "png", dpi=(DPI, DPI), compress_level=3)
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Title": one_line(figure.title)})
    return Picture(png.getvalue(), pdf.getvalue(), _preview(image), image.size)


def _preview(image: Image.Image) -> bytes:
    reduced, file = image.quantize(method=Image.Quantize.FASTOCTREE), io.BytesIO()
    # Averaging leaves the background just off white, which would show against the page.
    palette, background = reduced.getpalette() or [], 3 * reduced.crop((0, 0, 1, 1)).tobytes()[0]
    palette[background : background + 3] = [255] * 3
    reduced.putpalette(palette)
    reduced.save(file, "png", compress_level=3)
    return file.getvalue()


def _compose(canvas: Canvas, figure: Figure) -> None:
    """Stacks the parts upward from the bottom edge, in inches, and makes the canvas as tall as they come to."""
    notes = _paragraph(canvas, EDGE, EDGE, " ".join(figure.notes), 80, size=7, color="#555555", va="bottom")
    middle = (figure.left_margin + WIDTH - EDGE) / 2
    x_label = _write(canvas, middle, _top(notes) + 0.06, one_line(figure.x), size=9, ha="center", va="bottom")

    bottom = _top(x_label) + 0.19
    boxes, top = _panel_boxes(figure, bottom)
    panels = _draw_panels(canvas, figure, boxes)
    _write(canvas, 0.04, (bottom + top - LINE) / 2, one_line(figure.y), size=9, rotation=90, ha="left", va="center")
    top = _add_keys(canvas, figure, _legend_entries(panels), _vacancy(figure, boxes), top + 0.03)
    title = _paragraph(canvas, WIDTH / 2, top, figure.title, 56, size=9.5, ha="center", va="bottom")

    height = round(_top(title) + EDGE, 2)
    canvas.set_size_inches(WIDTH, height)
    for axes in canvas.axes:
        axes.set_position(tuple(np.divide(axes.get_position().bounds, [WIDTH, height, WIDTH, height])))


def _columns(figure: Figure) -> int:
    return min(figure.columns, len(figure.panels))


def _panel_title(figure: Figure, title: str) -> str:
    return _wrapped(title, (LETTERS_ACROSS - 10) // _columns(figure))


def _panel_boxes(figure: Figure, bottom: float) -> tuple[list[Box], float]:
    columns = _columns(figure)
    rows = math.ceil(len(figure.panels) / columns)
    gap = 0.14 if figure.same_y else 0.36
    width = (WIDTH - figure.left_margin - EDGE - 0.04 - gap * (columns - 1)) / columns
    heading = 0.05 + LINE * max(len(_panel_title(figure, panel.title).splitlines()) for panel in figure.panels)
    height = figure.panel_height if len(figure.panels) > 1 else max(figure.panel_height, LONE_PANEL_HEIGHT)
    step = height + heading + 0.05
    boxes = [
        (figure.left_margin + column * (width + gap), bottom + (rows - 1 - row) * step, width, height)
        for row, column in (divmod(position, columns) for position in range(len(figure.panels)))
    ]
    return boxes, bottom + rows * step - 0.05


def _draw_panels(canvas: Canvas, figure: Figure, boxes: list[Box]) -> list[Axes]:
    panels: list[Axes] = []
    for position, (panel, box) in enumerate(zip(figure.panels, boxes, strict=True)):
        first = panels[0] if panels else None
        axes = canvas.add_axes(box, sharex=first, sharey=first if figure.same_y else None)
        axes.xaxis.set_major_locator(_VisibleTicks(7 // _columns(figure) + 1, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(_VisibleTicks(4, steps=[1, 2, 5, 10]))
        axes.set_title(_panel_title(figure, panel.title), linespacing=1.15)
        axes.tick_params(
            labelbottom=position + _columns(figure) >= len(boxes),
            labelleft=not figure.same_y or position % _columns(figure) == 0,
        )
        # matplotlib would measure every tick label to place axis labels, which these axes do not have.
        axes.xaxis.set_label_coords(0, 0)
        axes.yaxis.set_label_coords(0, 0)
        panel.draw(axes)
        panels.append(axes)
    return panels


def _vacancy(figure: Figure, boxes: list[Box]) -> Box | None:
    """The place of the last panel in a grid that is not full."""
    columns = _columns(figure)
    return (boxes[columns - 1][0], *boxes[-1][1:]) if len(boxes) % columns else None


def _add_keys(canvas: Canvas, figure: Figure, entries: dict[str, Artist], vacancy: Box | None, top: float) -> float:
    """The legend and the colour scale go above the panels, unless one of them fits into a gap in their grid."""
    scale = figure.scale
    if vacancy:
        left, bottom, width, height = vacancy
        if scale:
            _add_scale(canvas, scale, (left + 0.1, bottom + 0.4 * height, width - 0.2, 0.07))
            _write(canvas, left + width / 2, bottom + 0.4 * height + 0.12, scale.label, ha="center", va="bottom")
            scale = None
        elif entries and len(entries) * LINE <= height and max(map(len, entries)) + 5 <= LETTERS_ACROSS * width / WIDTH:
            _place_legend(canvas, entries, (left + width / 2, bottom + height / 2), loc="center")
            entries = {}
    if entries:
        top = _add_legend(canvas, entries, top)
    if scale:
        _add_scale(canvas, scale, (1.35, top + 0.17, 1.6, 0.07))
        _write(canvas, 1.25, top + 0.2, scale.label, ha="right", va="center")
        top += 0.31
    return top


def _legend_entries(panels: list[Axes]) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(_wrapped(label, LETTERS_ACROSS - 6), handle)
    return entries


def _add_legend(canvas: Canvas, entries: dict[str, Artist], bottom: float) -> float:
    widths = [len(label) + 5 for label in entries]
    columns = len(widths) if sum(widths) <= LETTERS_ACROSS else max(LETTERS_ACROSS // max(widths), 1)
    rows = math.ceil(len(entries) / columns)
    columns = math.ceil(len(entries) / rows)
    return _top(_place_legend(canvas, entries, (WIDTH / 2, bottom), loc="lower center", ncols=columns)) + 0.06


def _place_legend(canvas: Canvas, entries: dict[str, Artist], anchor: tuple[float, float], **layout: Any) -> Artist:
    inches = canvas.dpi_scale_trans
    return canvas.legend(entries.values(), entries.keys(), bbox_to_anchor=anchor, bbox_transform=inches, **layout)


def _add_scale(canvas: Canvas, scale: ColourScale, box: Box) -> None:
    bar = canvas.add_axes(box, yticks=[], frame_on=False)
    bar.imshow([np.linspace(0, 1, 256)], scale.colours, aspect="auto", extent=(scale.low, scale.high, 0, 1))
    bar.xaxis.set_major_locator(_VisibleTicks(round(3 * box[2]), integer=True, steps=[1, 2, 5, 10]))


def _write(canvas: Canvas, x: float, y: float, text: str, **style: Any) -> Text:
    return canvas.text(x, y, text, transform=canvas.dpi_scale_trans, linespacing=1.15, **style)


def _paragraph(canvas: Canvas, x: float, y: float, text: str, letters: int, **style: Any) -> Text:
    """With at most so many letters in a line, and fewer if they are too wide for the figure."""
    written = _write(canvas, x, y, _wrapped(text, letters), **style)
    while (excess := written.get_window_extent().width / DPI / (WIDTH - 2 * EDGE)) > 1 and letters > 8:
        letters = int(letters / excess)
        written.set_text(_wrapped(text, letters))
    return written


def _top(artist: Artist) -> float:
    return artist.get_window_extent().y1 / DPI


def _wrapped(text: str, letters: int) -> str:
    return textwrap.fill(one_line(text), letters)
