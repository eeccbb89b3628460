"""The lines written so far, and how the last character was chosen."""

import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#1d2230", "#929bad", "#e6e9ef"
ORANGE = "#ff8a4c"
GLOW = [CARD, "#3a68b0", "#82b8ff", "#ffffff"]
COLUMNS, ROWS = 62, 11


class Page:
    def __init__(self, alphabet):
        self.alphabet = alphabet
        self.lines = [[0, ""]]  # the step at which each began, and its text
        self.loss = self.last = None

    def add(self, step, code, *how):
        character = self.alphabet[code.item()]
        self.lines[-1][1] += character
        length = len(self.lines[-1][1])
        if length == COLUMNS or (length > COLUMNS - 9 and character == " "):
            self.lines.append([step, ""])
        if len(self.lines) > ROWS:
            # The first lines stay, to compare with; the later ones scroll.
            del self.lines[4]
        self.last = character, *how

    def draw(self, step):
        ui.clear(BACK)
        ui.font(13)
        ui.text(56, 28, "step", LABEL, align="right")
        ui.text(72, 28, "what it wrote", LABEL)
        if self.loss is not None:
            words = f"step {step}, test loss {self.loss:.2f}"
            ui.text(620, 28, words, LABEL, align="right")
        for row, (began, line) in enumerate(self.lines):
            y, newest = 54 + 20.5 * row, row == len(self.lines) - 1
            ui.font(12)
            ui.text(56, y, began, ORANGE if newest else LABEL, align="right")
            ui.font(14)
            color = BRIGHT if row >= len(self.lines) - 7 else LABEL
            ui.text(72, y, line + "▏" * newest, color, mono=True)
        if self.last:
            self.choice(*self.last)

    def choice(self, chosen, seen, chances, attention):
        ui.font(13)
        ui.text(20, 296, "Where each head of the last layer looks", LABEL)
        ui.text(460, 296, "What may come next", LABEL)
        style = {"low": 0, "high": 0.7, "colors": GLOW, "smooth": False}
        ui.heatmap(20, 308, 416, 52, attention, **style)
        ui.font(14)
        codes = seen.tolist()
        for index, code in enumerate(codes):
            x = 20 + 416 * (index + 0.5) / len(codes)
            ui.text(
                x, 380, self.alphabet[code], BRIGHT, align="center", mono=True
            )
        ranked = sorted(zip(chances.tolist(), self.alphabet, strict=True))
        for index, (chance, character) in enumerate(ranked[:-9:-1]):
            x, color = (
                460 + 20.5 * index,
                ORANGE if character == chosen else LABEL,
            )
            ui.rect(x, 308, 17, 52, CARD)
            ui.rect(x, 360 - 52 * chance, 17, 52 * chance, color)
            shown = character.replace(" ", "_")
            ui.text(x + 8.5, 380, shown, color, align="center", mono=True)
