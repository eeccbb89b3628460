"""Decides what a job's weights file holds, under which names, and writes the lines that load it.

The file has the whole `state_dict` of each model that the step uses, so that it loads strictly, and the
parameters that the step trains outside any model. It has no data. The names are always those of the very object
that the lines load into, be it a model, a slice of one or a compiled one.
"""

import gc
import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from torchyard.wire.safe_format import CODES
from torchyard_client.compiled.reachable import Reached, reachable, script_variables
from torchyard_client.core.handle import Handle, Storage
from torchyard_client.core.internals import meta_of, offset_of, storage_of

_FILE = 'safetensors.torch.load_file("weights.safetensors")'
_MOST_TOLD = 5


@dataclass
class Weights:
    tensors: dict[str, Any] = field(default_factory=dict)
    """By their names in the file. Tied ones are there under each."""
    usage: str = ""
    others: dict[str, Any] = field(default_factory=dict)
    """The step's other tensors that the script has a name for."""


def memory_of(tensor: Handle) -> Hashable:
    """Equal for tensors that always have the same values, such as a parameter and its `.data`."""
    meta, offset = meta_of(tensor), offset_of(tensor)
    if offset is None or not meta.plain:
        return id(tensor)
    return storage_of(tensor), offset, meta.form.shape, meta.form.strides, meta.form.dtype


def given_weights(names: Any, used: list[Any]) -> Weights:
    """`names` is a module, or a dict of tensors and modules."""
    if isinstance(names, nn.Module):
        weights = _gathered([Reached(names, _expression_of(names))], used, has_prefixes=False)
    elif isinstance(names, Mapping):
        weights = Weights()
        for name, value in names.items():
            if not isinstance(name, str) or not isinstance(value, Handle | nn.Module):
                raise TypeError(f"names must map text to tensors or modules, but has {name!r}: {type(value)}")
            if isinstance(value, Handle):
                weights.tensors[name] = value
            else:
                weights.tensors |= {f"{name}.{key}": each for key, each in _state_of(value, used)[0].items()}
    else:
        raise TypeError(f"names must be a module or a dict, not {type(names).__name__}")
    if not _storages(weights.tensors.values()) & _storages(used):
        raise ValueError("This step uses none of the tensors in `names`, so they would come back as they are")
    return weights


def found_weights(used: list[Any], changed: list[Any]) -> Weights:
    """The weights of a step that uses these tensors, and changes some of them."""
    named = reachable()
    models = _models(named, _storages(used), _storages(changed))
    held = _storages(each for model in models for each in _state_of(model.value, used)[0].values())
    loose = [tensor for tensor in changed if storage_of(tensor) not in held]
    # Beside trained weights, what else changes is a simulation, a buffer of samples or a count.
    is_training = any(tensor.requires_grad for tensor in changed)
    kept = [tensor for tensor in loose if tensor.requires_grad or not is_training]

    expressions = {id(value): expression for value, expression in named}
    owners = models + [Reached(each, expressions.get(id(each)) or "") for each in kept]
    weights = _gathered(_with_placeholders(owners), used, has_prefixes=len(owners) > 1)
    unkept = [id(each) for each in loose if is_training and not each.requires_grad]
    if left := [expressions[each] for each in unkept if each in expressions]:
        told = ", ".join(left[:_MOST_TOLD]) + (" and more" if len(left) > _MOST_TOLD else "")
        weights.usage += f"\n# Changed by the job too, but no model's, and so not in the file: {told}"
    identities = set(map(id, used))
    weights.others = {each.label: each.value for each in named if id(each.value) in identities}
    return weights


def _storages(tensors: Any) -> set[Storage]:
    return {storage_of(tensor) for tensor in tensors if isinstance(tensor, Handle)}


def _models(named: list[Reached], used: set[Storage], changed: set[Storage]) -> list[Reached]:
    """As few modules as hold the step's weights, and as small, since loading one overwrites all of it.

    A module whose only tensors are constant buffers, such as a loss with a `weight`, is no model.
    """

    def weights_in(module: Any) -> set[Storage]:
        return _storages(module.parameters()) & used | _storages(module.buffers()) & changed

    candidates = [(each, weights_in(each.value)) for each in named if isinstance(each.value, nn.Module)]
    candidates.sort(key=lambda candidate: _size(candidate[0].value))
    in_named = set().union(*(held for _, held in candidates))
    unnamed = [(Reached(module, ""), weights_in(module)) for module in _outermost_modules()]
    candidates += [(each, held) for each, held in unnamed if held - in_named]

    models = []
    wanted = set().union(*(held for _, held in candidates))
    while wanted:
        best, held = max(candidates, key=lambda candidate: len(candidate[1] & wanted))
        models.append(best)
        wanted -= held
    return models


def _size(module: Any) -> int:
    return len([*module.parameters(), *module.buffers()])


def _outermost_modules() -> list[Any]:
    """The largest first, so that a model comes before its slices."""
    gc.collect()
    modules = [
        each for each in gc.get_objects() if issubclass(type(each), nn.Module) and "_modules" in vars(each)
    ]
    models = [module for module in modules if "_orig_mod" not in module._modules]
    inner = {id(child) for module in models for child in module.children()}
    outermost = [module for module in models if id(module) not in inner]
    return sorted(outermost, key=lambda module: -len(list(module.modules())))


def _expression_of(module: Any) -> str:
    found = next((each.expression for each in reachable() if each.value is module), "")
    return found or _unused("model", script_variables())


def _with_placeholders(owners: list[Reached]) -> list[Reached]:
    """What only a function holds gets a name that the script lacks, so that nothing else is loaded in its place."""
    taken = set(script_variables())
    complete = []
    for value, expression in owners:
        name = expression or _unused("model" if isinstance(value, nn.Module) else "tensor", taken)
        taken.add(name)
        complete.append(Reached(value, name))
    return complete


def _unused(name: str, taken: Any) -> str:
    numbered = (f"{name}{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def _gathered(owners: list[Reached], used: list[Any], has_prefixes: bool) -> Weights:
    if not owners:
        return Weights(usage="# This step has no weights.")
    variables = script_variables()
    loaded = _unused("trained", variables) if has_prefixes else _FILE
    lines = ["import safetensors.torch", *([f"{loaded} = {_FILE}"] if has_prefixes else [])]
    tensors: dict[str, Any] = {}
    labels: set[str] = set()
    for owner in owners:
        label = _unused(owner.label, labels)
        labels.add(label)
        if isinstance(owner.value, Handle):
            tensors[label] = owner.value
            line = f'{owner.expression}.detach().copy_({loaded}["{label}"])'
            what = f"tensor of shape {list(meta_of(owner.value).shape)}"
        else:
            prefix = f"{label}." if has_prefixes else ""
            state, unsaved = _state_of(owner.value, used)
            tensors |= {prefix + key: tensor for key, tensor in state.items()}
            line, what = _loading(owner.expression, loaded, prefix, unsaved), type(owner.value).__name__
        is_placeholder = owner.expression.isidentifier() and owner.expression not in variables
        lines.append(line + (f"  # put your {what} in place of {owner.expression}" if is_placeholder else ""))
    return Weights(tensors, "\n".join(lines))


def _loading(model: str, loaded: str, prefix: str, unsaved: list[str]) -> str:
    if prefix:
        loaded = f'{{k.removeprefix("{prefix}"): v for k, v in {loaded}.items() if k.startswith("{prefix}")}}'
    if unsaved:
        loaded += f" | {{k: {model}.state_dict()[k] for k in {unsaved!r}}}"
    return f"{model}.load_state_dict({loaded})"


def _state_of(module: Any, used: list[Any]) -> tuple[dict[str, Any], list[str]]:
    """Its `state_dict`, and apart from that the keys of what no file can hold and no job changes."""
    registered, state, unsaved = _storages(_registered(module)) | _storages(used), {}, []
    for key, value in module.state_dict(keep_vars=True).items():
        if not _is_storable(value) or (key.endswith("_extra_state") and storage_of(value) not in registered):
            unsaved.append(key)
        elif storage_of(value) in registered:
            state[key] = value
        else:
            raise ValueError(
                f"This step cannot become a job: the state_dict of {type(module).__name__} computes {key}, which "
                "would not follow the training. Use request(steps, names=dict(model.named_parameters()))."
            )
    return state, unsaved


def _registered(module: Any) -> Iterator[Any]:
    """With the plain attributes, which a `state_dict` of the script's own may add."""
    yield from (*module.parameters(), *module.buffers())
    for part in module.modules():
        yield from vars(part).values()


def _is_storable(value: Any) -> bool:
    if nn.parameter.is_lazy(value) or not isinstance(value, Handle):
        return False
    meta = meta_of(value)
    return meta.dense and meta.dtype.name in CODES and meta.device.type != "meta"
