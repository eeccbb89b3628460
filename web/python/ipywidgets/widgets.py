"""Every public name. One that has no control here can be imported, and raises when it is made."""

from typing import Any, NoReturn

from ipywidgets._base import Box, DOMWidget, Layout, Widget, dlink, link
from ipywidgets._inputs import (
    Button,
    Checkbox,
    Dropdown,
    FloatLogSlider,
    FloatSlider,
    FloatText,
    IntSlider,
    IntText,
    Text,
    ValueWidget,
)
from ipywidgets._interaction import fixed, interact, interact_manual, interactive, interactive_output
from ipywidgets._outputs import HTML, FloatProgress, HTMLMath, Label, Output

Accordion = GridBox = HBox = Tab = VBox = Box
RadioButtons = Select = SelectionSlider = ToggleButtons = Dropdown
BoundedFloatText, BoundedIntText, Textarea, ToggleButton = FloatSlider, IntSlider, Text, Checkbox
IntProgress = FloatProgress
jsdlink, jslink = dlink, link

# fmt: off
__all__ = [
    "HTML", "Accordion", "BoundedFloatText", "BoundedIntText", "Box", "Button", "Checkbox", "DOMWidget", "Dropdown",
    "FloatLogSlider", "FloatProgress", "FloatSlider", "FloatText", "GridBox", "HBox", "HTMLMath", "IntProgress",
    "IntSlider", "IntText", "Label",
    "Layout", "Output", "RadioButtons", "Select", "SelectionSlider", "Tab", "Text", "Textarea", "ToggleButton",
    "ToggleButtons", "VBox", "ValueWidget", "Widget", "dlink", "fixed", "interact", "interact_manual", "interactive",
    "interactive_output", "jsdlink", "jslink", "link",
]
_UNMAPPED = {
    "AppLayout", "Audio", "ColorPicker", "ColorsInput", "Combobox", "Controller", "DatePicker", "DatetimePicker",
    "FileUpload", "FloatRangeSlider", "FloatsInput", "GridspecLayout", "Image",
    "IntRangeSlider", "IntsInput", "NaiveDatetimePicker", "Password", "Play", "SelectMultiple",
    "SelectionRangeSlider", "Stack", "TagsInput", "TimePicker", "TwoByTwoLayout", "Valid", "Video",
}
# fmt: on
__all__ += sorted(_UNMAPPED)


def __getattr__(name: str) -> type:
    if name not in _UNMAPPED:
        raise AttributeError(f"Torchyard's ipywidgets has no attribute {name!r}")

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"Torchyard cannot show ipywidgets.{name}. It has sliders, menus, checkboxes, text boxes, buttons, "
            "progress bars and Output."
        )

    return type(name, (Widget,), {"__init__": refuse})
