"""Digits as a mouse draws them, in several styles: strokes through points of a 10 by 10 box, y downwards."""

import math
import random

STYLES = [
    (0, "5,0 3,1 2,4 2,7 4,10 6,10 8,7 8,3 7,1 5,0"),
    (0, "6,0 3,0.5 1,3 1,7 3,9.5 6,10 9,7 9,3 7,0.5 4,0.5"),
    (1, "5,0 5,10"),
    (1, "6,0 4,10"),
    (1, "3.5,2 5.5,0 5.5,10"),
    (1, "3.5,2 5,0 5,10 | 3,10 7,10"),
    (2, "2,2 3,0.5 5,0 7,1 7.5,3 6,6 2,10 8.5,10"),
    (2, "2,2 4,0 7,1 7,5 4,9 2,9.5 1.5,8 3,7 6,8.5 9,10"),
    (3, "2,1 5,0 7,1 7,3 4.5,4.7 7,5.5 8,7.5 7,9.3 4.5,10 2,9"),
    (3, "2,0 7.5,0 4,4 7,5 8,7 6.5,9.5 4,10 2,9"),
    (4, "3,0 2,6 8.5,6 | 7,0 7,10"),
    (4, "6.5,0 1.5,6.5 9,6.5 | 6.5,0 6.5,10"),
    (5, "8,0 3,0 2.5,4.5 5,4 7,5 8,7 7,9 5,10 2,9"),
    (5, "3,0 3,4 6,4.3 7.5,7 6,9.6 2.5,9.6 | 3,0 8,0"),
    (6, "7,0 4,2 2.5,5 2.5,8 4,10 6.5,9.7 7.7,7.5 6.5,5.3 4.5,5.3 2.5,7"),
    (6, "7.5,1 5.5,0 3,1.5 2,5 2.5,9 5,10 7.5,9 8,6.5 6,4.7 4,5 2,6.5"),
    (7, "1.5,0 8.5,0 4,10"),
    (7, "2,0 8,0 4.5,10 | 3.5,5 8.5,5"),
    (8, "7,1 5,0 3,1 3,3 7,6.5 7.5,8.5 5,10 2.5,8.5 3,6.5 7,3 7,1"),
    (8, "5,0 3,1 3,3.5 5,4.5 7,3.5 7,1 5,0 | 5,4.5 2.5,6 2.5,9 5,10 7.5,9 7.5,6 5,4.5"),
    (9, "7.5,1.5 5.5,0 3,0.7 2.3,3 4,4.8 6,4.5 7.5,2 7,10"),
    (9, "7.5,3 6,4.8 3.5,4.8 2.3,2.5 3.5,0.4 6,0 7.5,2 7.5,6 6.5,9 4.5,10 2.5,9"),
]


def scribbles(left, top, side, seed=0):
    """Each style as (digit, strokes), with a size, place, slant and tremor of its own inside a square."""
    chance = random.Random(seed)
    for digit, style in STYLES:
        size = chance.uniform(0.3, 0.7) * side
        x0, y0 = (corner + chance.uniform(0.12 * side, 0.88 * side - size) for corner in (left, top))
        slant = math.tan(chance.uniform(-0.1, 0.2))
        strokes = []
        for stroke in style.split("|"):
            points = ([chance.gauss(float(n), 0.12) for n in point.split(",")] for point in stroke.split())
            strokes.append([(x0 + (x + slant * (5 - y)) * size / 10, y0 + y * size / 10) for x, y in points])
        yield digit, strokes
