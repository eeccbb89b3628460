"""The network on the left; the map and the losses on the right."""

import math
from functools import lru_cache

import torch
import ui
from data import REACH

BACK, GRID, LABEL, BRIGHT = "#11141b", "#2b3242", "#929bad", "#e6e9ef"
COLORS = ["#5ea4ff", "#ff8a4c", "#5fd69b", "#c6a6ff", "#f2d36b"]
SIGNS = [COLORS[0], "#1b202b", COLORS[1]]  # negative, zero, positive
LEFT, TOP, SIDE = 480, 44, 300  # the map
FINE_CELLS, COARSE_CELLS = 75, 24


def grid(cells):
    """The middle of each cell, (cells * cells, 2), in rows from the top."""
    axis = ((torch.arange(cells) + 0.5) / cells * 2 - 1) * REACH
    return torch.cartesian_prod(-axis, axis).flip(1)


def rgb(color):
    return [part / 255 for part in bytes.fromhex(color[1:])]


FINE, COARSE = grid(FINE_CELLS), grid(COARSE_CELLS)
PALETTE = torch.tensor([rgb(color) for color in COLORS])  # (5, 3)
DARK = torch.tensor(rgb(BACK))


def shade(output, discrete):
    """The map: the likeliest class's colour, darker where there is doubt."""
    if output.shape[1] == 1:  # regression
        sure, winner = (
            output[:, 0].abs().clamp(max=1),
            (output[:, 0] > 0).long(),
        )
    else:
        chances, classes = output.softmax(1).topk(2)
        sure, winner = chances[:, 0] - chances[:, 1], classes[:, 0]
    sure = torch.ones_like(sure) if discrete else sure.nan_to_num()
    colors = DARK.lerp(PALETTE[winner], 0.06 + 0.44 * sure[:, None])  # (N, 3)
    return colors.T.reshape(3, FINE_CELLS, FINE_CELLS).contiguous()


def maps(layers):
    """Each (N, width) -> (width, cells, cells), scaled to fit from -1 to 1."""
    *layers, output = layers
    layers.append(output.softmax(1) if output.shape[1] > 1 else output)
    fitted = (layer / layer.abs().amax(0).clamp(min=1) for layer in layers)
    side = COARSE_CELLS
    return [layer.T.reshape(-1, side, side).contiguous() for layer in fitted]


def place_at(x, y):
    """The place in the data under a point of the canvas, if there is one."""
    across, down = (x - LEFT) / SIDE, (y - TOP) / SIDE
    if 0 <= across <= 1 and 0 <= down <= 1:
        return (2 * across - 1) * REACH, (1 - 2 * down) * REACH
    return None


@lru_cache(4)
def dots(points):
    """Where each point is on the canvas, and its colour."""
    scale = SIDE / 2 / REACH
    places = [
        (LEFT + (REACH + x) * scale, TOP + (REACH - y) * scale)
        for x, y in points.places.tolist()
    ]
    targets = points.targets.tolist()
    if points.outputs > 1:
        return places, [COLORS[label] for label in targets]
    opacity = [40 + round(21.5 * round(10 * abs(v))) for v in targets]
    signs = [COLORS[value > 0] for value in targets]
    return places, [f"{s}{o:02x}" for s, o in zip(signs, opacity, strict=True)]


@lru_cache(4)
def layout(sizes):
    """The side of a neuron's square, and the middle of each, by layer."""
    side = min(46, 330 // max(sizes), 230 // len(sizes))
    pitch = min(side + 26, 410 / max(sizes))
    first, last = 62 + side / 2, 452 - side / 2
    return side, [
        [
            (
                first + (last - first) * layer / (len(sizes) - 1),
                250 + pitch * (row - (size - 1) / 2),
            )
            for row in range(size)
        ]
        for layer, size in enumerate(sizes)
    ]


def ease(part):
    return part * part * (3 - 2 * part)


@lru_cache(4)
def curves(sizes):
    """The line of each weight, by (layer, to, source)."""
    side, columns = layout(sizes)
    parts = [index / 12 for index in range(13)]
    return {
        (layer, to, source): [
            (x0 + side / 2 + (x1 - x0 - side) * t, y0 + (y1 - y0) * ease(t))
            for t in parts
        ]
        for layer in range(len(sizes) - 1)
        for to, (x1, y1) in enumerate(columns[layer + 1])
        for source, (x0, y0) in enumerate(columns[layer])
    }


class Picture:
    """What the network was like at one moment."""

    def __init__(self, result, model, train, test):
        self.result, self.train, self.test = result, train, test
        self.names = list(model.features)
        self.neurons = [list(layer) for layer in result["neurons"]]
        self.weights = [layer.tolist() for layer in result["weights"]]
        self.sizes = tuple(map(len, self.neurons))

    def weight(self, link):
        layer, to, source = link
        return self.weights[layer][to][source]

    def link_at(self, x, y):
        near = {}
        for link, ((x0, y0), *_, (x1, y1)) in curves(self.sizes).items():
            if x0 < x < x1:
                near[link] = abs(
                    y0 + (y1 - y0) * ease((x - x0) / (x1 - x0)) - y
                )
        link = min(near, key=near.get, default=None)
        return link if link and near[link] < 7 else None

    def draw(self, show_test, held):
        ui.clear(BACK)
        ui.font(14)
        x, y, _ = ui.mouse()
        link = held or self.link_at(x, y)
        self.draw_weights(link)
        neuron = self.draw_neurons(x, y)
        self.draw_map(neuron, show_test)
        hint = "Blue is negative, orange positive. Thick lines weigh more."
        if link:
            hint = (
                f"Weight {self.weight(link):.3f}. Drag up or down to change it."
            )
        elif neuron and neuron[0]:
            bias = self.result["biases"][neuron[0] - 1].tolist()[neuron[1]]
            hint = f"This neuron's bias is {bias:.3f}."
        if not math.isfinite(self.result["train"].tolist()[0]):
            hint = "The loss blew up. Rewind, lower the rate and branch."
        ui.font(13)
        ui.text(20, 484, hint, BRIGHT if link or neuron else LABEL)

    def draw_weights(self, chosen):
        for link, curve in curves(self.sizes).items():
            weight = self.weight(link)
            size = min(3, abs(weight)) if math.isfinite(weight) else 0
            color = f"{COLORS[weight > 0]}{round(80 + 55 * size):02x}"
            width = 0.7 + 1.5 * size
            ui.polyline(curve, BRIGHT if link == chosen else color, width)

    def draw_neurons(self, pointer_x, pointer_y):
        """Gives the neuron under the pointer, as (layer, row)."""
        side, columns = layout(self.sizes)
        chosen, last = None, len(columns) - 1
        for layer, column in enumerate(columns):
            title = {0: "Features", last: "Output"}.get(layer, f"Layer {layer}")
            title = layer if last > 5 and 0 < layer < last else title
            ui.text(column[0][0], 30, title, LABEL, align="center")
            for row, (x, y) in enumerate(column):
                edge = GRID
                if max(abs(pointer_x - x), abs(pointer_y - y)) <= side / 2:
                    chosen, edge = (layer, row), BRIGHT
                left, top = x - side / 2, y - side / 2
                ui.rect(left - 2, top - 2, side + 4, side + 4, edge)
                self.draw_neuron(left, top, side, layer, row)
                if layer == 0:
                    name = self.names[row]
                    ui.text(left - 9, y + 5, name, BRIGHT, align="right")
        return chosen

    def draw_map(self, neuron, show_test):
        ui.font(14)
        if neuron:
            ui.text(LEFT, 30, "What this neuron gives", BRIGHT)
            self.draw_neuron(LEFT, TOP, SIDE, *neuron)
        else:
            ui.text(LEFT, 30, "Prediction", BRIGHT)
            ui.image(LEFT, TOP, SIDE, SIDE, self.result["map"], smooth=True)
        if self.train.outputs > 1:
            right = self.result["test"].tolist()[1]
            words = f"{right:.0%} of test right"
            ui.text(LEFT + SIDE, 30, words, LABEL, align="right")
        rims = [(self.train, BACK), (self.test, BRIGHT)]
        for points, rim in rims[: 1 + show_test]:
            places, colors = dots(points)
            ui.points(places, 3.8, rim)
            ui.points(places, 2.8, colors)

    def draw_neuron(self, x, y, side, layer, row):
        """An output neuron shows the chance of its class, in that colour."""
        low, colors = -1, SIGNS
        if layer == len(self.sizes) - 1 and self.sizes[-1] > 1:
            low, colors = 0, [SIGNS[1], COLORS[row]]
        values = self.neurons[layer][row]
        ui.heatmap(x, y, side, side, values, low=low, high=1, colors=colors)


def losses(rows, earlier):
    """This run's two losses, over the test loss of the run before."""
    if not rows:
        return
    epoch, train, test = rows[-1]
    now, before = (run[:: 1 + len(run) // 150] for run in (rows, earlier))
    span = max(epoch, 20)
    before = [row for row in before if row[0] <= span]
    values = [v for row in now + before for v in row[1:] if math.isfinite(v)]
    highest = max([*values, 1e-6])

    def trace(run, column, color):
        line = [
            (LEFT + SIDE * row[0] / span, 462 - 78 * row[column] / highest)
            for row in run
            if row[column] <= highest
        ]
        ui.polyline(line, color)

    ui.line(LEFT, 463, LEFT + SIDE, 463, GRID)
    trace(before, 2, "#4b5468")
    trace([*now, rows[-1]], 1, COLORS[2])
    trace([*now, rows[-1]], 2, BRIGHT)
    ui.font(14)
    ui.text(LEFT, 370, f"Train loss {train:.3f}", COLORS[2])
    ui.text(LEFT + SIDE, 370, f"Test loss {test:.3f}", BRIGHT, align="right")
    ui.font(13)
    ui.text(LEFT + SIDE, 484, f"epoch {epoch:,.1f}", LABEL, align="right")
    if before:
        ui.text(LEFT, 484, "grey: the run before", LABEL)
