"""Drawing and logging tensors: what is shown is what they held at the call, and nothing waits."""

import json

from support.scripts import yard

NOTED = """
    import array, json, ui
    from torchyard_client import scalars
    from torchyard_client.stage.screen import NoDisplay, screen
    from torchyard_client.stage.shapes import Bulk
    pictures, logged = [], []
    class Display(NoDisplay):
        def show(self, batch):
            grids = [detail.grid for detail in batch.details if isinstance(detail, Bulk)]
            pictures.append([array.array("B" if grid.are_levels else "f", grid.data).tolist() for grid in grids])
    screen.attach(Display())
    scalars.listeners.append(lambda scalar: logged.append(scalar[1:4]))
    def spent(key, before={}):
        now = torch.yard.stats()[key]
        since, before[key] = now - before.get(key, 0), now
        return since
"""


def test_only_a_frames_whole_and_equal_picture_is_a_repeat():
    source = """
    Display.show = lambda _, batch: print(int(batch.is_repeat), end="")
    values = torch.zeros(2, 2)
    def frame(clear=True, x=0, color="red", xy=[(0, 0), (1, 1)], dots=["red", "red", "blue"], high=1):
        if clear: ui.clear()
        ui.rect(x, 0, 1, 1, color)
        ui.polyline(xy)
        ui.points([(0, 0)] * 3, 1, dots)
        ui.heatmap(0, 0, 9, 9, values, low=0, high=high)
        screen.settle()
    frame(), frame(), print()
    screen.has_frames = True
    changes = dict(clear=False, x=1, color="blue", xy=[(0, 0), (1, 2)], dots=["red", "blue", "blue"], high=2)
    for change in (dict([item]) for item in changes.items()):
        frame(), print(end=" "), frame(**change), frame(**change), print()
    frame(), values.add_(0.5), frame(), frame(), screen.turn_to("another cell"), frame()
    """
    assert yard(NOTED + source).lines == ["00", "0 00", *["0 01"] * 5, "0010"]


def test_tensors_are_drawn_and_logged_as_they_were_with_hardly_a_round_trip_or_byte():
    source = """
    maps, xy, count = torch.zeros(12, 100, 100), torch.tensor([[1, 2], [3, 4]]), torch.zeros((), dtype=torch.float16)
    maps.add_(0.0), count.add_(0), xy.add_(0), count.double(), maps[0]
    spent("round_trips"), spent("bytes_received")
    maps.add_(0.5)
    for k in range(12):
        ui.heatmap(0, 0, 9, 9, maps[k], low=0, high=1)
    ui.points(xy, 2, "red")
    maps.add_(0.5), xy.add_(10)
    print(spent("round_trips"), len(pictures))
    screen.settle()
    levels = {level for each in pictures[0][:12] for level in each}
    print(spent("round_trips"), spent("bytes_received") // 10_000, levels, pictures[0][12])

    for _ in range(2):
        spent("bytes_received")
        ui.image(0, 0, 9, 9, maps[3])
        screen.settle()
        print(spent("bytes_received") // 10_000, set(pictures[-1][0]))

    spent("round_trips")
    for step in range(1000):
        ui.log("count", count.add_(1))
        ui.log("plain", step / 2, step=2 * step)
    trips = spent("round_trips")
    screen.settle()
    print(trips, logged == [each for n in range(1000) for each in (("count", n, n + 1), ("plain", 2 * n, n / 2))])

    odd = torch.tensor([[-1.0, 0.0, 3.0, torch.nan, torch.inf, -torch.inf]]) * 1
    ui.heatmap(0, 0, 9, 9, odd), ui.image(0, 0, 9, 9, odd), ui.heatmap(0, 0, 9, 9, odd * 0 + 2)
    ui.image(0, 0, 9, 9, (xy * 10).byte())
    screen.settle()
    print(json.dumps(pictures[-1]))

    for call in (
        "image(0, 0, 9, 9, torch.zeros(5, 5, 3))", "heatmap(0, 0, 9, 9, torch.zeros(5))", "image(0, 0, 9, 9, [[1], [1, 2]])",
        "heatmap(0, 0, 9, 9, [[1]], colors=['red', 'blue'])", "points(xy, 2, ['red'])", "polyline([1, 2, 3], 'red')",
        "image(0, 0, 9, 9, torch.zeros(2000, 2000))", "log('loss', xy)", "log(1.5, 'loss')", "log('loss', 1, 0.5)",
    ):
        try:
            eval(f"ui.{call}")
        except (TypeError, ValueError) as error:
            print(error)
    """
    queued, shown, first, again, logs, levels, *errors = yard(NOTED + source).lines
    assert (queued, shown) == ("0 0", "1 12 {127} [1.0, 2.0, 3.0, 4.0]")  # a byte for each pixel
    assert (first, again, logs) == ("1 {255}", "0 {255}", "0 True")
    assert json.loads(levels) == [
        [0, 64, 254, 255, 254, 0],
        [0, 0, 255, 0, 255, 0],
        [127, 127, 127, 255, 255, 255],
        [110, 120, 130, 140],
    ]
    endings = [
        "Put the channels first, with .permute(2, 0, 1).",
        "but got [5]. Use .reshape(rows, columns).",
        "needs rows of one length",
        "but got ['red', 'blue']",
        "got 2 points but 1 colours",
        "torch.stack([x, y], dim=1) makes them.",
        "but got 2000 by 2000",
        "but got shape [2, 2]. Log its .mean(), perhaps.",
        "takes a name first, such as 'loss', but got float",
        "takes a whole number as its step, but got 0.5",
    ]
    assert [error[-len(ending) :] for error, ending in zip(errors, endings, strict=True)] == endings
