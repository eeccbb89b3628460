"""Photographs the examples that are named, or all of them, for the gallery. `scripts/thumbnails` runs this."""

import base64
import io
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from browser.tab import Tab
from examples.visits import MOMENTS, visit
from support.mirror import online_server
from torchyard.assets import EXAMPLES
from torchyard.assets.examples import thumbnail_path

SIZE = (640, 400)


def photograph(tab):
    """The canvas, or the console of an example that draws nothing."""
    data = base64.b64decode(tab.canvas.last.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    if Image.open(io.BytesIO(data)).getbbox() is None:
        box = tab.console.bounding_box()
        data = tab.page.screenshot(clip=box | {"width": min(box["width"], box["height"] * 1.6)})
    picture = Image.open(io.BytesIO(data)).convert("RGB")
    return ImageOps.pad(picture, SIZE, Image.Resampling.LANCZOS, color=picture.getpixel((2, 2)))


def main(names):
    with TemporaryDirectory() as data, online_server(Path(data)) as server, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=os.environ["TORCHYARD_BROWSER"])
        viewport = {"width": 1440, "height": 900}
        context = chromium.new_context(viewport=viewport, color_scheme="dark")
        tab = Tab(context, f"{server.url}/examples/curve_fit#token={server.token}")
        for name in names:
            visit(tab, server, name)
            path = thumbnail_path(EXAMPLES, name)
            path.parent.mkdir(exist_ok=True)
            photograph(tab).save(path, quality=80, method=6)
            print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(MOMENTS):
        sys.exit(f"There is no example {min(unknown)!r} in tests/examples/visits.py.")
    main(sys.argv[1:] or MOMENTS)
