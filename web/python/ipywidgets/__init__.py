"""The part of ipywidgets that lessons use, shown with the stage's controls. The real one needs Jupyter's front end."""

from ipywidgets import widgets
from ipywidgets.widgets import *  # noqa: F403
from ipywidgets.widgets import __getattr__  # noqa: F401

__version__ = "8.1.0"
version_info = (8, 1, 0)
__all__ = ["widgets"]
__all__ += widgets.__all__
