"""A Matplotlib backend that draws with Agg and hands each picture to the display.

As in a notebook, `show()` is done with the figures that it shows. `pause()` and interactive mode keep them,
and a figure that is shown again replaces its earlier picture.
"""

import atexit
import io
import itertools
import time
from typing import Any

import matplotlib
from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from torchyard_client.stage.screen import screen

DENSITY = 2
"""Pixels drawn for each of the figure's own, so that it is sharp on a dense screen."""
MAX_SIDE_PIXELS = 4096

_numbers = itertools.count()


def _title(figure: Any) -> str:
    titles = (figure.get_suptitle(), *(axes.get_title() for axes in figure.axes))
    return next(filter(None, titles), "Figure")


class FigureManager(FigureManagerBase):
    canvas: "FigureCanvas"

    def show(self) -> None:
        self.canvas.present()

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        for manager in Gcf.get_all_fig_managers():
            manager.show()
        if not matplotlib.is_interactive() if block is None else block:
            Gcf.destroy_all()


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager

    def __init__(self, figure: Any = None) -> None:
        super().__init__(figure)
        self._number = next(_numbers)
        self._presented = False

    def present(self) -> None:
        """Send the figure's picture, unless the page has it already."""
        figure = self.figure
        if self._presented and not figure.stale:
            return
        inches = figure.get_size_inches()
        png = io.BytesIO()
        super().print_figure(png, format="png", dpi=min(DENSITY * figure.dpi, MAX_SIDE_PIXELS / max(inches)))
        figure.stale, self._presented = False, True
        screen.display.show_figure(
            self._number, png.getvalue(), float(inches[0] * figure.dpi), _title(figure)
        )

    def print_figure(self, filename: Any, *args: Any, **kwargs: Any) -> Any:
        """`savefig`. A figure saved under a name is shown too; one saved into a buffer is only data."""
        result = super().print_figure(filename, *args, **kwargs)
        if not hasattr(filename, "write"):
            self.present()
        return result

    def draw_idle(self, *args: Any, **kwargs: Any) -> None:
        """Interactive mode asks for this at every change. The drawing waits until the figure is presented."""

    def flush_events(self) -> None:
        self.present()

    def start_event_loop(self, timeout: float = 0) -> None:
        self.present()
        time.sleep(max(timeout, 0))


def _keep_backend(backend: str, *, force: bool = True) -> None:
    """`matplotlib.use`. The page is the only window there is, and `savefig` still has every format."""


matplotlib.use = _keep_backend


@atexit.register
def _present_the_rest() -> None:
    """Code from a notebook never calls `show`."""
    for manager in Gcf.get_all_fig_managers():
        if isinstance(manager, FigureManager) and manager.canvas.figure.axes:
            manager.show()
