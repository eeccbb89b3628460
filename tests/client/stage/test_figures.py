"""The figure backend, under CPython with real Matplotlib."""

import pytest

from support.scripts import yard

BACKEND = """
import io, os
os.environ["MPLBACKEND"] = "module://torchyard_client.stage.figures"
import matplotlib
from PIL import Image
from torchyard_client.stage.screen import screen
def display(number, png, width, title):
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    print(number, title, picture.size, width, (255, 0, 0) in {color for _, color in picture.getcolors(2**24)})
screen.display.show_figure = display
import torchyard_client.stage.figures
matplotlib.use("TkAgg")
import matplotlib.pyplot as plt
plt.rcParams["figure.figsize"] = (3, 2)
"""


@pytest.mark.long
def test_show_pause_savefig_and_the_scripts_end_present_figures(tmp_path):
    source = """
x = torch.linspace(0, 1, 20)
plt.plot(x, x.sin(), color="#ff0000"); plt.title("curve")
figure, axes = plt.subplots(1, 4)
axes[0].imshow(torch.zeros(4, 4)); axes[1].scatter(x, x, c=x); axes[2].hist(x); axes[3].plot(list(x[:3]))
plt.show()
print("shown", plt.get_fignums())

plt.ion()
for step in range(2):
    plt.clf(); plt.title(f"step {step}"); plt.draw()
    plt.pause(0.001)
plt.title("flushed"); plt.gcf().canvas.flush_events()
plt.ioff(); plt.show()

plt.figure(figsize=(100, 1)); plt.title("saved")
plt.savefig(io.BytesIO(), format="svg")
print("buffered")
plt.savefig("saved.png")
plt.figure(); plt.title("never shown"); plt.figure()
"""
    assert yard(BACKEND + source, tmp_path).lines == [
        "0 curve (600, 400) 300.0 True",
        "1 Figure (600, 400) 300.0 False",
        "shown []",
        "2 step 0 (600, 400) 300.0 False",
        "2 step 1 (600, 400) 300.0 False",
        "2 flushed (600, 400) 300.0 False",
        "buffered",
        "3 saved (4096, 40) 10000.0 False",
        "4 never shown (600, 400) 300.0 False",
    ]
    assert (tmp_path / "saved.png").read_bytes().startswith(b"\x89PNG")
