"""The lesson's drawing: points in a plane, over what a model makes of it."""

import torch
import ui

SIDE = 300
REACH = 1.5  # the plane is shown from -REACH to REACH
CELLS = 48
SHADES = ["#1f5fae", "#171b24", "#b8500f"]
DOTS = ["#8cc2ff", "#ffb070"]

_ticks = (torch.arange(CELLS) + 0.5) / CELLS * 2 * REACH - REACH
_rows, _columns = torch.meshgrid(-_ticks, _ticks, indexing="ij")
_plane = torch.stack([_columns, _rows], dim=2).view(-1, 2)  # [CELLS², 2]


@torch.no_grad()
def show(points, labels, *maps):
    """Each map is a title, and a function from points to values in 0 to 1."""
    ui.canvas(SIDE * len(maps), SIDE)
    ui.clear("#11141b")
    spots = (points * torch.tensor([1, -1]) + REACH) / (2 * REACH)
    colors = [DOTS[int(label)] for label in labels.tolist()]
    for index, (title, function) in enumerate(maps):
        left = index * SIDE
        values = function(_plane).view(CELLS, CELLS)
        box = left + 4, 4, SIDE - 8, SIDE - 8
        ui.heatmap(*box, values, low=0, high=1, colors=SHADES)
        ui.points(spots * (SIDE - 8) + torch.tensor([left + 4, 4]), 2.5, colors)
        ui.text(left + 12, 22, title)
