"""Each example learns, by a measure that it fails before training."""

import math
import re
import shutil
import subprocess

import pytest
import torch

from examples.playing import EXAMPLES, copy_example, on_each_device, plays, run_example
from support.server import TORCHYARD, checkout_environment


def numbers_after(word, lines):
    return [float(number) for number in re.findall(rf"{word} +([\d.]+)", "\n".join(lines))]


@on_each_device
def test_the_curve_is_fitted_down_to_its_noise(tmp_path, device):
    losses = numbers_after("loss", run_example("curve_fit", tmp_path, device=device))
    assert losses[0] > 0.3
    assert losses[-1] < 0.01


def test_the_lessons_network_separates_the_rings_that_one_neuron_cannot(tmp_path):
    shutil.copytree(EXAMPLES / "first_network", tmp_path, dirs_exist_ok=True)
    command = [*TORCHYARD, "run", "lesson.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, env=checkout_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    by_hand, untrained, *_, trained = map(int, re.findall(r"(\d+)%", done.stdout))
    assert max(by_hand, untrained) < 80
    assert trained >= 95


@plays("backpropagation")
def test_gradients_by_hand_equal_autograds_at_every_step_downhill(example, user):
    board = example.board
    yield from user.choose({"Play": False})
    example.moved_at -= 60
    yield
    assert example.move == ("forward", "product")
    yield from user.choose({"Next": True})
    assert example.move == ("forward", "total")

    example.moved_at -= 60
    yield from user.choose({"Play": True})
    assert example.move == ("forward", "guess")

    yield from user.choose({"Play": False, "Learning rate": 0.15})
    for step in range(1, 13):
        while example.move != ("backward", "w"):
            yield from user.choose({"Next": True})
        assert len(board.trail) == step
        for name, node in example.backward_by_autograd().items():
            assert abs(board.grads[name] - node.grad.item()) < 1e-5, name
        yield from user.choose({"Next": True})
    assert board.trail[0][1] > 1 > 0.001 > board.trail[-1][1], board.trail

    places, f, slopes = board.curves
    for index in range(1, 99):
        rise = (f[index + 1] - f[index - 1]) / (places[index + 1] - places[index - 1])
        assert abs(rise - slopes[index]) < 0.02
    yield from user.choose({"Start again": True})
    assert [loss > 1 for _, loss in board.trail] == [True]


@on_each_device
def test_backpropagation_prints_the_graph_around_a_step_and_the_step_as_a_program(tmp_path, device):
    lines = run_example("backpropagation", tmp_path, source="import example", device=device)
    before, stepped, again = numbers_after("value", [line for line in lines if line.startswith("loss =")])
    assert abs(before - (math.tanh(-0.6 * 1.5 + 0.3) - 0.6) ** 2) < 1e-3
    assert before == stepped > again
    assert "    optimizer.step()" in lines


@plays("prepared_spirals")
def test_the_spirals_are_learned_alike_in_every_mode_and_nearly_so_in_half_precision(example, user):
    losses = {}
    for precision in example.precisions:
        for mode in example.modes:
            yield from user.choose({"Mode": mode, "Precision": precision})
            yield from user.until(lambda: example.step == 20)
            losses[mode, precision] = example.loss
    assert set(example.times) == set(losses)
    assert losses["Eager", "float32"] > 0.6
    for precision in example.precisions:
        assert losses["Compiled", precision] == losses["Eager", precision]
        assert abs(losses["Prepared", precision] - losses["Eager", precision]) < 1e-3, losses
    assert len({losses["Eager", precision] for precision in example.precisions}) == 3, losses

    for precision in ("float32", "float16"):
        yield from user.choose({"Precision": precision})
        yield from user.until(lambda: example.step == 500)
        assert example.loss < 0.05, (precision, example.loss)


@plays("digit_reader")
def test_the_digit_reader_reads_unseen_digits_and_those_drawn_with_a_mouse(example, user):
    from examples.handwriting import scribbles

    example.steps = 400
    yield from user.until(lambda: example.exam)
    assert example.exam[0].item() < 0.3
    yield from user.until(lambda: example.step == example.steps)
    yield
    assert example.exam[0].item() > 0.95, example.exam[0]

    plots, wrong = example.plots, []
    for digit, strokes in scribbles(plots.LEFT, plots.TOP, plots.SIDE):
        for stroke in strokes:
            yield from user.drag(*stroke)
        assert example.strokes == strokes
        if (answer := example.reading[2].argmax().item()) != digit:
            wrong.append((digit, answer))
        yield from user.drag((plots.LEFT + plots.SIDE - 20, 25))  # the Clear button
    assert len(wrong) <= 2, wrong

    yield from user.drag((100, 100))  # a dot has no size to scale
    assert abs(example.reading[2].sum().item() - 1) < 1e-4


@plays("tiny_transformer")
def test_the_transformer_goes_from_noise_to_words_of_the_book(example, user):
    page, known = example.page, set(example.text.split())

    def real_words(lines):
        words = [word for _, line in lines for word in line.split() if len(word) > 1]
        return sum(word in known for word in words) / len(words)

    yield from user.until(lambda: len(page.lines) > 1)
    assert page.loss > 4
    assert real_words(page.lines[:1]) < 0.1
    yield from user.choose({"Write": False})
    yield from user.until(lambda: example.step == 300)
    yield from user.choose({"Write": True, "Train": False, "Temperature": 0.5})
    assert page.loss < 2.1, page.loss  # counting pairs of characters scores 2.4
    yield from user.until(lambda: len(page.lines) == 6)
    assert real_words(page.lines[2:]) > 0.5, page.lines
    assert example.step == 300


@plays("latent_map")
def test_the_autoencoder_draws_unseen_digits_and_maps_like_beside_like(example, user):
    torch, labels = example.torch, example.labels[4000:]

    def neighbours_alike():
        codes = example.encoder(example.test_images)[:, :2]
        nearest = torch.cdist(codes, codes).topk(2, largest=False).indices[:, 1]
        return (labels[nearest] == labels).float().mean().item()

    assert neighbours_alike() < 0.3
    yield from user.until(lambda: example.step == 600)
    assert neighbours_alike() > 0.45, neighbours_alike()
    assert example.picture[2].item() < 170, example.picture[2]

    yield from user.pointer("move", 20 + 280 * 0.75, 40 + 280 * 0.25)
    assert example.asked[0] == (1.5, 1.5)
    spread = example.picture[0].std(0).max().item()
    yield from user.choose({"KL weight": 30.0})
    yield from user.wait(15)
    assert example.picture[0].std(0).max().item() < 0.7 * spread


@plays("diffusion")
def test_diffusion_turns_noise_into_all_of_the_shape(example, user):
    yield from user.choose({"Train": False})
    yield from user.until(lambda: example.view.share is not None)
    assert example.view.share < 0.3
    yield from user.choose({"Train": True})
    yield from user.until(lambda: example.step > 500 and example.level == 0)
    assert example.view.share > 0.85, example.view.share
    reached = example.torch.cdist(example.data, example.cloud).amin(1) < 0.1
    assert reached.float().mean().item() > 0.95

    for shape in ("Heart", "Face", "Flower"):
        yield from user.choose({"Shape": shape})
        assert example.step == example.steps_per_frame
        assert 1.5 < example.data.abs().max().item() < 2.2, shape


@plays("cart_pole")
def test_the_cart_learns_to_keep_its_pole_up_and_can_be_shoved(example, user):
    yield from user.until(lambda: example.scores)
    assert example.scores[0] < 50, example.scores
    yield from user.until(lambda: example.scores[-1] > 180, frames=600)

    yield from user.choose({"Train": False})
    updates = len(example.scores)
    for x, sign in ((1, 1), (639, -1)):
        yield from user.wait(20)
        spin = example.seen[0][3]
        yield from user.pointer("down", x, 100)
        assert sign * (example.seen[0][3] - spin) > 0.3, (spin, example.seen[0])
    assert len(example.scores) == updates


@on_each_device
def test_both_precisions_learn_the_picture_and_resume_from_checkpoints_that_pytorch_loads(tmp_path, device):
    first = run_example("mixed_precision", tmp_path, "--steps", "1", device=device)
    later = run_example(
        "mixed_precision", tmp_path, "--steps", "100", "--seconds", "300", "--resume", device=device
    )
    assert numbers_after("step", later) == [101, 101]
    before, after = (numbers_after("test loss", lines) for lines in (first, later))
    assert min(before) > 5 * max(after)
    assert all(milliseconds > 0 for milliseconds in numbers_after("(?:forward|loss|backward|update)", later))
    full, mixed = (torch.load(tmp_path / f"{name}.pt", "cpu") for name in ("float32", "mixed"))
    assert full["optimizer"]["state"][0]["step"] == 101
    assert mixed["scaler"]["scale"] > 1
    assert not torch.equal(*(saved["model"]["layers.0.weight"] for saved in (full, mixed)))


@on_each_device
def test_the_plain_loop_learns_to_sort(tmp_path, device):
    lines = run_example("training_loop", tmp_path, device=device)
    assert numbers_after("loss", lines)[0] > 2
    assert int(lines[-1].partition("%")[0]) >= 90


def run_on(server, script):
    """A confined engine, as a GPU's is, can get replicas only from a server."""
    command = [*TORCHYARD, "run", script, "--server", server.link]
    return subprocess.check_output(command, env=checkout_environment(), text=True).splitlines()


@on_each_device
def test_every_exchange_learns_the_spiral_and_each_saves_bytes(request, tmp_path, device):
    if device == "cpu":
        lines = run_example("data_parallel", tmp_path)
    else:
        lines = run_on(request.getfixturevalue("second_server"), copy_example("data_parallel", tmp_path))
    plain, *others = numbers_after("bytes", lines)
    assert [loss < 0.2 for loss in numbers_after("loss", lines)] == [True] * 5  # guessing gives 1.1
    assert max(others) <= plain / 2


def test_every_exchange_begins_on_the_second_device_as_on_the_cpu(server, second_server, tmp_path):
    script = copy_example("data_parallel", tmp_path, steps=3)
    expected, found = (numbers_after("loss", run_on(each, script)) for each in (server, second_server))
    assert len(expected) == 5
    assert found == pytest.approx(expected, abs=2e-4)
