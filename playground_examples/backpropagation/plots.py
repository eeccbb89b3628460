"""The graph above, and the loss as a function of w below."""

import ui

BACK, CARD, GRID = "#11141b", "#1d2230", "#343c4f"
LABEL, BRIGHT, BLUE, ORANGE = "#929bad", "#e6e9ef", "#82b8ff", "#ff8a4c"
PASSES = {"forward": BLUE, "backward": ORANGE, "update": "#5fd69b"}
WIDE, HIGH = 76, 56

# A node's top left corner, the node that it feeds, and its two rules.
NODES = {
    "w": (20, 50, "product", "", "grad product × x"),
    "x": (20, 122, "product", "", ""),
    "product": (125, 50, "total", "w × x", "grad total × 1"),
    "b": (125, 122, "total", "", "grad total × 1"),
    "total": (230, 50, "guess", "product + b", "grad guess × (1 − guess²)"),
    "guess": (335, 50, "error", "tanh(total)", "grad error × 1"),
    "y": (335, 122, "error", "", ""),
    "error": (440, 50, "loss", "guess − y", "grad loss × 2 × error"),
    "loss": (545, 50, None, "error²", "1"),
}


class Board:
    def __init__(self, x, y):
        self.given = {"x": x, "y": y}
        self.trail = []  # (w, loss) before each step

    def begin(self, value, places, f, slopes):
        self.values = {**self.given, "w": value["w"], "b": value["b"]}
        self.grads = {}
        self.curves = places, f, slopes
        self.trail.append((value["w"], value["loss"]))

    def draw(self, phase, active):
        ui.clear(BACK)
        color = PASSES[phase]
        rule = {
            "forward": f"{active} = {NODES[active][3]}",
            "backward": f"grad {active} = {NODES[active][4]}",
            "update": "take learning rate × grad from w and b",
        }
        ui.font(15)
        ui.text(20, 30, phase.capitalize(), color)
        ui.text(125, 30, rule[phase], BRIGHT)
        ui.text(620, 30, f"step {len(self.trail)}", LABEL, align="right")
        for name, (x, y, target, _, _) in NODES.items():
            if target:
                lit = {"forward": target, "backward": name}.get(phase) == active
                edge(x, y, *NODES[target][:2], color if lit else GRID)
        for name in NODES:
            lit = name in ("w", "b") if phase == "update" else name == active
            self.node(name, color if lit else GRID)
        ui.font(12)
        ui.text(620, 150, "value", BLUE, align="right")
        ui.text(620, 168, "gradient of the loss", ORANGE, align="right")
        self.plot()

    def node(self, name, rim):
        x, y = NODES[name][:2]
        ui.rect(x - 1.5, y - 1.5, WIDE + 3, HIGH + 3, rim)
        ui.rect(x, y, WIDE, HIGH, CARD)
        ui.font(13)
        ui.text(x + WIDE / 2, y + 16, name, BRIGHT, align="center")
        rows = (self.values, 33, BLUE), (self.grads, 49, ORANGE)
        for numbers, down, color in rows:
            if name in numbers:
                number = f"{numbers[name]:.3f}"
                ui.text(x + WIDE / 2, y + down, number, color, align="center")

    def plot(self):
        places, f, slopes = self.curves
        low, high = min(*slopes, -0.5), max(*f, *slopes)

        def at(w, height):
            return 320 + 150 * w, 380 - 176 * (height - low) / (high - low)

        ui.line(*at(-2, 0), *at(2, 0), GRID)
        ui.font(12)
        for tick in (-1, 0, 1):
            x, y = at(tick, 0)
            ui.line(x, y - 3, x, y + 3, LABEL)
            ui.text(x, y + 17, f"w = {tick}", LABEL, align="center")
        ui.polyline(list(map(at, places, slopes)), ORANGE, 2)
        ui.polyline(list(map(at, places, f)), BLUE, 2)
        ui.font(13)
        ui.text(
            620, 214, "f(w), the loss with b held still", BLUE, align="right"
        )
        ui.text(620, 372, "f′(w), its slope", ORANGE, align="right")

        ui.points([at(*place) for place in self.trail[-40:]], 2.5, LABEL)
        w, loss = self.trail[-1]
        if "w" in self.grads:
            slope = self.grads["w"]
            ends = (
                at(w - 0.3, loss - 0.3 * slope),
                at(w + 0.3, loss + 0.3 * slope),
            )
            ui.polyline(ends, BRIGHT)
            ui.line(*at(w, loss), *at(w, slope), GRID)
            ui.circle(*at(w, slope), 4.5, ORANGE)
        if self.values["w"] != w:
            ui.polyline(
                [at(w, 0), at(self.values["w"], 0)], PASSES["update"], 5
            )
        ui.circle(*at(w, loss), 5.5, BRIGHT)


def edge(x0, y0, x1, y1, color):
    """From a node's right side to the left side of the next."""
    start, end = (x0 + WIDE, y0 + HIGH / 2), (x1, y1 + HIGH / 2)
    if y0 == y1:
        ui.polyline([start, end], color, 2)
    else:
        middle, low = (start[0] + x1) / 2, end[1] + 14
        ui.polyline(
            [start, (middle, start[1]), (middle, low), (x1, low)], color, 2
        )
