"""What all the pictures share: axes, colours, and labels that stay text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import matplotlib.axes

    type Axes = matplotlib.axes.Axes
else:
    Axes = Any  # Matplotlib is slow to import, so that waits for the first picture.


SIZE = (6.4, 4.4)  # Inches.
LONGEST_LABEL = 36
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#777777"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", RED, "#56B4E9", "#F0E442", GREY)
SPLITS = {"training": BLUE, "validation": ORANGE, "test": GREEN, "new": GREEN}


def axes(ax: Axes | None, size: tuple[float, float] = SIZE, **settings: Any) -> Axes:
    """`ax`, or those of a new figure of `size`, with `settings` such as the title."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    elif not hasattr(ax, "get_xlim"):
        raise ValueError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    ax.set(**settings)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def expect[Kind](value: Any, kind: type[Kind], picture: str, source: str) -> Kind:
    """Refuse, by name, what a picture cannot show."""
    if not isinstance(value, kind):
        raise ValueError(f"plot.{picture} needs {source}, not a {type(value).__name__}.")
    return value


def literal(name: Any) -> str:
    """A user's name on one line, where Matplotlib will not take it for mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > LONGEST_LABEL:
        text = f"{text[: LONGEST_LABEL - 13]}…{text[-12:]}"
    return text.replace("$", r"\$")


def input_label(name: Any) -> str:
    """A column's name, or for one that has only a number, "input" and that."""
    return literal(name) if isinstance(name, str) else f"input {name}"


def colour(index: int, count: int) -> Any:
    """One of `count` distinct colours."""
    from matplotlib import colormaps

    return PALETTE[index] if count <= len(PALETTE) else colormaps["turbo"](index / (count - 1))


def legend(ax: Axes, entries: Mapping[str, Any] | None = None, **settings: Any) -> None:
    """A legend. Users' labels go in `entries`, as `label=` hides one that starts with "_"."""
    handles = () if entries is None else (list(entries.values()), list(entries))
    ax.legend(*handles, **{"fontsize": "small", "framealpha": 0.8} | settings)


def log_if_wide(ax: Axes, values: Any) -> None:
    """Make the y axis logarithmic if the values are positive and span over a factor of 20."""
    from matplotlib.ticker import LogLocator, NullFormatter

    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite) & (finite != 0)]
    if len(finite) and finite.min() > 0 and finite.max() / 20 > finite.min():
        ax.set_yscale("log", nonpositive="mask")
        if finite.max() / 1000 < finite.min():  # Powers of ten alone would be too few.
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter(NullFormatter())


def whole_ticks(ax: Axes) -> None:
    """Put the x axis' ticks at whole numbers."""
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True, min_n_ticks=1))
