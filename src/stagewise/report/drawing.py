"""Turn a plot into a picture for the page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

SIZE, _PANEL_SIZE = (5.2, 3.6), (3.8, 3.0)  # in inches
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stagewise",
    "text.usetex": False,
    "text.parse_math": True,
}

Plot = Callable[..., Any]  # a function of `plot`, which lacks only `ax`


class Picture(NamedTuple):
    title: str
    explanation: str
    svgs: list[str]  # in base 64
    layout: str  # "half" of a wide page; "wide"; or "panels", which flow across it


def picture(title: str, explanation: str, draw: Plot, size: tuple[float, float] = SIZE) -> Picture:
    return Picture(title, explanation, [_svg(draw, size)], "wide" if size[0] > 6 else "half")


def panels(title: str, explanation: str, draws: list[Plot]) -> Picture:
    return Picture(title, explanation, [_svg(draw, _PANEL_SIZE) for draw in draws], "panels")


def _svg(draw: Plot, size: tuple[float, float]) -> str:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure, svg = Figure(figsize=size, layout="constrained"), io.BytesIO()
        for dots in draw(ax=figure.subplots()).findobj(PathCollection):
            dots.set_rasterized(True)  # as shapes, they would take megabytes
        figure.savefig(
            svg,
            format="svg",
            dpi=150,
            bbox_inches="tight",
            pad_inches=0.15,
            transparent=True,
            metadata={"Date": None},
        )
    return base64.b64encode(svg.getvalue()).decode()
