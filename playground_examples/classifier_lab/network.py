"""The network and its parts. An entry added to a table gets its control."""

from functools import partial

import torch
from torch import nn

FEATURES = {
    "x": lambda x, y: x,
    "y": lambda x, y: y,
    "x²": lambda x, y: x * x,
    "y²": lambda x, y: y * y,
    "xy": lambda x, y: x * y,
    "sin x": lambda x, y: x.sin(),
    "sin y": lambda x, y: y.sin(),
}
ACTIVATIONS = {
    "Tanh": nn.Tanh,
    "ReLU": nn.ReLU,
    "GELU": nn.GELU,
    "Sigmoid": nn.Sigmoid,
    "Linear": nn.Identity,
}
OPTIMIZERS = {
    "SGD": torch.optim.SGD,
    "Momentum": partial(torch.optim.SGD, momentum=0.9),
    "RMSprop": torch.optim.RMSprop,
    "Adam": torch.optim.Adam,
}


class Network(nn.Module):
    def __init__(self, features, widths, activation, outputs):
        super().__init__()
        self.features = {name: FEATURES[name] for name in features}
        self.features = self.features or {"none": lambda x, y: 0 * x}
        self.outputs = outputs
        sizes = [len(self.features), *widths, outputs]
        self.layers = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self.activation = ACTIVATIONS[activation]()

    def forward(self, places, dropout=0.0):
        """The values in every layer, from the features to the output."""
        x, y = places.unbind(1)  # (B, 2) -> (B,), (B,)
        columns = [feature(x, y) for feature in self.features.values()]
        values = [torch.stack(columns, dim=1)]  # (B, features)
        *hidden, last = self.layers
        for layer in hidden:
            neurons = self.activation(layer(values[-1]))  # (B, width)
            values.append(nn.functional.dropout(neurons, dropout))
        return [*values, last(values[-1])]


def penalty(model, kind, rate):
    """A price on large weights. L1 drives some to zero; L2 shrinks them all."""
    if kind == "None":
        return 0.0
    weights = torch.cat([layer.weight.flatten() for layer in model.layers])
    return rate * (weights.abs() if kind == "L1" else weights**2 / 2).sum()
