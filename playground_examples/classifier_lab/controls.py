"""The lab's settings. Each call shows a control and gives its value."""

from types import SimpleNamespace

import ui
from data import CLASSES, KINDS
from network import ACTIVATIONS, FEATURES, OPTIMIZERS

RATES = [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
WIDTHS = [6, 4, 4, 4, 4, 4]  # of each hidden layer, at first


def read_controls(clicks):
    now = SimpleNamespace(clicks=clicks)

    group = "Run"
    playing = ui.checkbox("Train", True, group=group)
    speed = ui.slider("Steps a frame", 1, 100, 10, group=group)
    one_step = ui.action("One step", group=group)
    same_weights = ui.action("Restart, same weights", group=group)
    now.new_weights = ui.action("Restart, new weights", group=group)
    now.restart = same_weights or now.new_weights
    now.steps = speed if playing else int(one_step)

    group = "Data"
    now.data = {
        "kind": ui.select("Data set", list(KINDS), group=group),
        "classes": ui.slider("Classes", 2, len(CLASSES), 2, group=group),
        "noise": ui.slider("Noise", 0, 50, 5, group=group),
        "share": ui.slider("Training %", 10, 90, 50, group=group),
    }
    now.brush = CLASSES.index(ui.select("A click adds", CLASSES, group=group))
    now.new_data = ui.action("New data", group=group)

    features = [
        name
        for name in FEATURES
        if ui.checkbox(name, name in ("x", "y"), group="Features")
    ]

    group = "Network"
    activation = ui.select("Activation", list(ACTIVATIONS), group=group)
    depth = ui.slider("Hidden layers", 0, len(WIDTHS), 2, group=group)
    widths = [
        ui.slider(f"Layer {n} size", 1, 8, w, group=group, shown=n <= depth)
        for n, w in enumerate(WIDTHS, 1)
    ]
    now.network = {
        "features": features,
        "widths": widths[:depth],
        "activation": activation,
    }

    group = "Learning"
    optimizer = ui.select("Optimizer", list(OPTIMIZERS), group=group)
    now.optimizer = OPTIMIZERS[optimizer]
    now.learning_rate = ui.select("Learning rate", RATES, 0.03, group=group)
    now.step = {
        "batch_size": ui.slider("Batch size", 1, 64, 10, group=group),
        "dropout": ui.slider("Dropout", 0, 0.8, 0, step=0.05, group=group),
        "penalty": (
            ui.select("Regularisation", ["None", "L1", "L2"], group=group),
            ui.select("Regularisation rate", RATES, 0.003, group=group),
        ),
    }

    group = "View"
    now.show_test = ui.checkbox("Show test data", group=group)
    now.discrete = ui.checkbox("Discretise output", group=group)
    now.inspect = ui.action("Inspect the layers", group=group)
    return now
