"""The text, lit by attention; each head's weights; the next token's odds."""

import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#1d2230", "#929bad", "#e6e9ef"
ORANGE = "#ff8a4c"
GLOW = [CARD, "#3a68b0", "#82b8ff", "#ffffff"]
COLUMNS, ROWS, LETTER = 46, 9, 8.43  # a letter's width, in 14-point mono
ODDS_LEFT, ODDS_TOP, ODDS_ROWS, PITCH = 436, 44, 12, 28


def printable(word):
    return word.replace("\n", "¶").replace("<|endoftext|>", "■")


def text(words, given, heads, layer):
    ui.font(14)
    ui.text(20, 30, f"Where the last token looks, in layer {layer}", BRIGHT)
    ui.rect(20, 44, 400, 228, CARD)
    weights = [sum(column) for column in zip(*heads, strict=True)]
    # A head with nothing to look for rests on the first token.
    brightest = max(weights[1:], default=1)
    places, row, column = [], 0, 0
    for word in map(printable, words):
        if column + len(word) > COLUMNS and word.startswith(" "):
            row, column, word = row + 1, 0, word[1:]
        elif column + len(word) > COLUMNS:
            row, column = row + 1, 0
        places.append((row, column, word))
        column += len(word)
    hidden = max(0, row + 1 - ROWS)
    for index, (row, column, word) in enumerate(places):
        if row < hidden:
            continue
        x, y = 26 + LETTER * column, 50 + 24.2 * (row - hidden)
        gap = LETTER * (len(word) - len(word.lstrip()))
        glow = min(weights[index] / brightest, 1) if index else 0
        wide = LETTER * len(word) - gap + 2
        ui.rect(x + gap - 1, y, wide, 21, f"rgb(66 122 210 / {glow:.2f})")
        if index == len(words) - 1:
            ui.rect(x + gap - 1, y + 19, wide, 2, ORANGE)
        color = "#b9c1d0" if index < given else "#ffffff"
        ui.text(x + gap, y + 15, word.lstrip(), color, mono=True)


def each_head(heads):
    ui.font(13)
    words = f"Each of its {len(heads)} heads, from the first token to the last"
    ui.text(20, 296, words, LABEL)
    style = {"low": 0, "high": 0.5, "colors": GLOW, "smooth": False}
    ui.heatmap(20, 306, 400, 72, heads, **style)


def rows_with(drawn):
    """The likeliest candidates. The last row gives way to a rarer draw."""
    return [*range(ODDS_ROWS - 1), max(drawn, ODDS_ROWS - 1)]


def candidate_at(x, y, drawn):
    row = int((y - ODDS_TOP) // PITCH)
    is_inside = ODDS_LEFT <= x <= 620 and 0 <= row < ODDS_ROWS
    return rows_with(drawn)[row] if is_inside else None


def odds(candidates, drawn):
    ui.font(14)
    ui.text(ODDS_LEFT, 30, "What may come next", BRIGHT)
    pointed = candidate_at(*ui.mouse()[:2], drawn)
    ui.font(13)
    for row, index in enumerate(rows_with(drawn)):
        _, word, chance = candidates[index]
        y, is_drawn = ODDS_TOP + PITCH * row, index == drawn
        ui.rect(ODDS_LEFT, y, 184, 26, "#2b3245" if index == pointed else CARD)
        bar = "#a8552b" if is_drawn else "#3a4763"
        ui.rect(ODDS_LEFT, y, 184 * chance, 26, bar)
        if is_drawn:
            ui.rect(ODDS_LEFT, y, 3, 26, ORANGE)
        word = printable(word).strip()[:16] or "␣"
        ui.text(ODDS_LEFT + 8, y + 17, word, BRIGHT, mono=True)
        ui.text(614, y + 17, f"{chance:.0%}", BRIGHT, align="right")
