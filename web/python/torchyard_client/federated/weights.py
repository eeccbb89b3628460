"""A model's weights on their way to an experiment and back."""

from typing import Any

import torch

from safetensors.torch import load, save
from torchyard_client.federated import rest


def checked_model(model: Any) -> Any:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"An experiment takes a torch.nn.Module, not {type(model).__name__}.")
    return model


def weights_of(model: Any) -> bytes:
    state = model.state_dict()
    for name, value in state.items():
        if not isinstance(value, torch.Tensor):
            raise TypeError(
                f"Only tensors can be averaged, and the model's {name} is {type(value).__name__}."
            )
    # Copies, since safetensors takes neither tied nor strided tensors.
    return save({name: tensor.detach().contiguous().clone() for name, tensor in state.items()})


def load_weights(experiment: str, model: Any) -> None:
    """All or nothing: `load_state_dict` alone would convert dtypes, and load what fits before it complains."""
    weights = load(rest.send("GET", f"{experiment}/weights"))
    theirs, ours = _forms(weights), _forms(model.state_dict())
    for name in sorted(theirs.keys() | ours.keys()):
        if theirs.get(name) != ours.get(name):
            raise rest.Refused(
                "other-model",
                f"The experiment has another model: {name} is {theirs.get(name, 'missing')} there, and "
                f"{ours.get(name, 'missing')} here. If its manager has changed it, open the link again.",
            )
    model.load_state_dict(weights)


def _forms(state: dict[str, Any]) -> dict[str, str]:
    return {name: f"{tensor.dtype} {list(tensor.shape)}" for name, tensor in state.items()}
