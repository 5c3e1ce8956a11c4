"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sim2real_bridge.contract.errors import printable
from sim2real_bridge.contract.quantities import Array

COLOURS = ("#0b62a4", "#e07b39", "#2e8b57", "#a23b72", "#6f6f6f", "#b39400", "#17a2b8", "#5b3fb5")
MAX_POINTS = 1500
MAX_LABEL_CHARACTERS = 48
# A user's label is not a formula; the salt makes the same plot the same bytes.
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}


@dataclass(frozen=True)
class Series:
    """`low` and `high` are an interval around `y`. For bars, `x` holds the names."""

    label: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Plot:
    """Bars lie on their side, along `y_label`. `marks` are named values on the horizontal axis."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    kind: Literal["lines", "points", "bars"] = "lines"
    marks: Mapping[str, float] = field(default_factory=dict)


def draw(plot: Plot) -> bytes:
    import matplotlib  # slow to import
    from matplotlib.figure import Figure

    bars = sum(np.size(series.y) for series in plot.series) * (plot.kind == "bars")
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(9.5, 1.0 + 0.22 * bars if bars else 2.6), layout="constrained")
        axes = figure.subplots()
        handles = _bars(axes, plot) if plot.kind == "bars" else _curves(axes, plot)
        for name, place in plot.marks.items():
            axes.axvline(place, color="black", linestyle="--", linewidth=0.8)
            where = axes.get_xaxis_transform()
            axes.text(place, 1, f" {_label(name)}", transform=where, verticalalignment="top")
        if len(handles) > 1:
            labels = [_label(series.label) for series in plot.series]
            figure.legend(handles, labels, loc="outside upper right", ncols=4, frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(stream := io.BytesIO(), format="svg", metadata={"Date": None})
    return stream.getvalue()


def _label(text: object) -> str:
    """XML cannot hold control characters."""
    if len(label := printable(text)) <= MAX_LABEL_CHARACTERS:
        return label
    return f"{label[: MAX_LABEL_CHARACTERS - 1]}\N{HORIZONTAL ELLIPSIS}"


def _curves(axes: Any, plot: Plot) -> list[Any]:
    handles = []
    for index, series in enumerate(plot.series):
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        shown, colour = _extremes(y), COLOURS[index % len(COLOURS)]
        marker = "o" if plot.kind == "points" else ""
        handles += axes.plot(x[shown], y[shown], color=colour, linewidth=1.1, marker=marker, ms=4)
        if series.low is not None and series.high is not None:
            low, high = (np.broadcast_to(end, y.shape)[shown] for end in (series.low, series.high))
            axes.fill_between(x[shown], low, high, color=colour, alpha=0.18, linewidth=0)
    axes.set(xlabel=_label(plot.x_label), ylabel=_label(plot.y_label))
    return handles


def _extremes(y: Array) -> Any:
    """Which samples to draw. Each stretch keeps its lowest and highest, so no spike is lost."""
    if len(y) <= MAX_POINTS:
        return slice(None)
    width = -(-2 * len(y) // MAX_POINTS)
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    picks = np.sort([stretches.argmin(axis=1), stretches.argmax(axis=1)], axis=0)
    return (picks + np.arange(len(stretches)) * width).T.ravel()


def _bars(axes: Any, plot: Plot) -> list[Any]:
    handles, height = [], 0.8 / len(plot.series)
    for index, series in enumerate(plot.series):
        y, errors = np.asarray(series.y, float), None
        if series.low is not None and series.high is not None:
            errors = np.abs([y - np.asarray(series.low), np.asarray(series.high) - y])
        places, colour = np.arange(len(y)) + (index + 0.5) * height - 0.4, index % len(COLOURS)
        handles.append(axes.barh(places, y, height, xerr=errors, color=COLOURS[colour]))
    names = [_label(name) for name in np.ravel(plot.series[0].x)]
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set(xlabel=_label(plot.y_label), ylabel=_label(plot.x_label))
    return handles
