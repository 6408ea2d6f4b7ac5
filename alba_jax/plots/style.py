"""The look that the pictures share: a journal's page width, and colours that all can tell apart."""

import io
import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # users' labels stay text
    "text.usetex": False,
}


class _Picture(Figure):
    """A notebook shows it even if pyplot, with its global state, was never loaded."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def panels(
    count: int, columns: int, size: tuple[float, float], **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    inches = max(3.8, size[0] * columns + 0.4), size[1] * rows + 0.6
    figure = _Picture(figsize=inches, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing).ravel().tolist()
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def draw_intervals(axes: Axes, x: Any, quantiles: Any, shade: str) -> None:
    """A thin line over 95%, and a thick one over 50%, from the quantiles at `INTERVAL`."""
    axes.vlines(x, quantiles[0], quantiles[4], shade, linewidth=0.9)
    axes.vlines(x, quantiles[1], quantiles[3], shade, linewidth=3)
