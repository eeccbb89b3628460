from examples.playing import plays


@plays("classifier_lab")
def test_every_data_set_is_learned(example, user):
    yield from user.until(lambda: example.losses)
    assert example.losses[0][2] > 0.6
    yield from user.until(lambda: example.losses[-1][2] < 0.1, frames=200)

    yield from user.choose({"Steps a frame": 100, "Optimizer": "Adam", "Batch size": 32})
    yield from user.choose({"Layer 1 size": 8, "Layer 2 size": 8, "Learning rate": "0.01"})
    yield from user.choose({"sin x": True, "sin y": True})
    tasks = [("Rings", 3), ("Blobs", 5)] + [(kind, 2) for kind in example.data.KINDS]
    for kind, classes in tasks:
        yield from user.choose({"Data set": kind, "Classes": classes})
        ((_, _, untrained),) = example.losses
        goal = untrained / 4
        yield from user.until(lambda goal=goal: example.losses[-1][2] < goal, frames=30)
        assert example.picture.sizes[-1] == (1 if "regression" in kind else classes)


@plays("classifier_lab")
def test_every_option_acts_and_a_restart_repeats_the_run(example, user):
    def losses_with(choices):
        yield from user.choose({**choices, "Restart, same weights": True})
        yield from user.wait(2)
        assert len(example.losses) == 3
        return tuple(row[1:] for row in example.losses)

    first = yield from losses_with({})
    assert (yield from losses_with({})) == first
    changes = [
        *({"Optimizer": name} for name in ("Momentum", "RMSprop", "Adam")),
        {"Learning rate": "0.01"},
        {"Batch size": 1},
        {"Dropout": 0.5},
        *({"Regularisation": name} for name in ("L1", "L2")),
        {"Regularisation rate": "0.1"},
    ]
    same_start = len(changes)
    changes += [
        *({"Activation": name} for name in ("ReLU", "GELU", "Sigmoid", "Linear")),
        *({name: True} for name in ("x²", "y²", "xy", "sin x", "sin y")),
        *({"Hidden layers": depth} for depth in (6, 0)),
        {"Noise": 50},
        {"Training %": 10},
        {"New data": True},
        {"Restart, new weights": True},
        dict.fromkeys(("x", "y", "x²", "y²", "xy", "sin x", "sin y"), False),
    ]
    seen = {first}
    for index, choices in enumerate(changes):
        losses = yield from losses_with(choices)
        assert losses not in seen, choices
        assert (losses[0] == first[0]) == (index < same_start), choices
        seen.add(losses)


@plays("classifier_lab")
def test_points_are_added_weights_dragged_and_steps_taken_one_at_a_time(example, user):
    plots = example.plots
    yield from user.wait(5)
    yield from user.choose({"Train": False, "A click adds": "orange", "Show test data": True})
    step, weights = example.step, example.picture.weights
    yield from user.drag((plots.LEFT + 0.75 * plots.SIDE, plots.TOP + 0.25 * plots.SIDE))
    assert (example.train.places[250:].tolist(), example.train.targets[250:].tolist()) == ([[3, 3]], [1])
    assert (example.step, example.picture.weights) == (step, weights)
    yield from user.choose({"One step": True})
    yield
    assert example.step == step + 1

    link = (0, 0, 0)
    x, y = plots.curves(example.picture.sizes)[link][9]
    before = example.picture.weight(link)
    yield from user.drag((x, y), (x, y - 40))
    assert abs(example.picture.weight(link) - before - 1) < 1e-5

    assert len(example.picture.result["map"][0].unique()) > 2
    yield from user.choose({"Discretise output": True})
    assert len(example.picture.result["map"][0].unique()) <= 2

    yield from user.choose({"A click adds": "green"})
    yield from user.drag((plots.LEFT + 9, plots.TOP + 9))
    assert example.picture.sizes[-1] == 3

    # A run that blows up is still drawn, and a restart recovers from it.
    yield from user.choose({"Data set": "Slope (regression)", "Activation": "Linear", "Learning rate": "10"})
    yield from user.choose({"Train": True, "Inspect the layers": True})
    yield from user.until(lambda: example.losses[-1][1] != example.losses[-1][1], frames=20)
    yield from user.choose({"Learning rate": "0.01", "Restart, same weights": True})
    yield from user.until(lambda: example.losses[-1][1] < 0.01, frames=100)
