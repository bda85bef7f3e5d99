"""What all plots share."""

from typing import Any
from unicodedata import east_asian_width

from matplotlib.axes import Axes


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(value: Any, most: int = 32) -> str:
    """The user's text on one short line, which Matplotlib will not read as mathematics."""
    text = " ".join("".join(each if each.isprintable() else " " for each in str(value)).split())
    width = sum(2 if east_asian_width(each) in "WF" else 1 for each in text)
    most = most * len(text) // (width or 1)
    if len(text) > most:
        text = f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
    return text.replace("$", r"\$")
