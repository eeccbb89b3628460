"""tqdm's text bar, for a console or a notebook's cell, and in place of its bar of widgets."""

import sys
from types import ModuleType
from typing import Any


def use_text_bars(package: Any) -> None:
    package.tqdm.monitor_interval = 0  # the monitor is a thread, which not every browser can start
    # The console can redraw only its last line, so nested bars take turns on it.
    package.tqdm.moveto = lambda bar, lines: None
    notebook = package.notebook = sys.modules["tqdm.notebook"] = ModuleType("tqdm.notebook")
    vars(notebook).update(
        tqdm=package.tqdm, tqdm_notebook=package.tqdm, trange=package.trange, tnrange=package.trange
    )
