"""Pictures as PNG files, drawn without a display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnue.files import write_atomically


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Sizes are in inches."""
    drawn = Figure(figsize=(width, height), layout="constrained")
    yield drawn
    for axes in drawn.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.title.set_parse_math(False)  # titles hold users' names
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as file:
        drawn.savefig(file, format="png", dpi=120)


@contextmanager
def chart(path: Path, across: str, up: str) -> Iterator[Axes]:
    with figure(path, 7, 4) as drawn:
        yield drawn.add_subplot(xlabel=across, ylabel=up)
