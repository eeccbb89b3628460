"""Runs cases on whichever `torch` is imported, and reduces what happened to plain data.

The same code runs natively and in the client, so two outcomes are equal only if PyTorch and Torchyard
agree on every value, form, gradient and exception.
"""

import builtins
import cmath
import hashlib
import marshal
import operator
import pickle
import types
import warnings

import torch

# Their values are unspecified.
UNINITIALISED = ("empty", "resize_")
# On another device these draw from its generator.
DROPPING = ("dropout", "attention")

exact = True
"""False on another device, whose kernels add in another order and have other names."""


class Near:
    """Values that equal others within a small part of the largest."""

    def __init__(self, values):
        self.values = values

    def __eq__(self, other):
        pairs = [(a, b) for a, b in zip(self.values, other.values, strict=True) if repr(a) != repr(b)]
        scale = max([1, *(abs(value) for value in self.values if cmath.isfinite(value))])
        return all(abs(a - b) <= 1e-4 * scale for a, b in pairs)

    def __repr__(self):
        return repr(self.values)


def resolve(path):
    return operator.attrgetter(path.removeprefix("torch."))(torch)


def _tensor(spec, other_values):
    data, dtype, shape, strides, offset, requires_grad, layout = spec
    dtype = getattr(torch, dtype)
    flat = torch.frombuffer(bytearray(data), dtype=dtype).clone() if data else torch.zeros(0, dtype=dtype)
    if other_values and dtype.is_floating_point:
        flat = flat.flip(0)
    tensor = flat.as_strided(shape, strides, offset).detach()
    if layout != "strided":
        tensor = getattr(tensor, f"to_{layout}")()
    return tensor.requires_grad_() if requires_grad else tensor


def build(value, tensors, other_values=False):
    """The object that `samples.encode` wrote down. `tensors` collects the tensors made, by number."""
    tag, content = value

    def each(items):
        return [build(item, tensors, other_values) for item in items]

    if tag == "tensor":
        number, spec, is_parameter = content
        if number not in tensors:
            made = _tensor(spec, other_values)
            tensors[number] = torch.nn.Parameter(made, made.requires_grad) if is_parameter else made
        return tensors[number]
    if tag == "object":
        made = object.__new__(resolve(content[0]))
        vars(made).update(build(content[1], tensors, other_values))
        return made
    return {
        "plain": lambda: content,
        "named": lambda: resolve(content),
        "device": lambda: torch.device(content),
        "size": lambda: torch.Size(content),
        "slice": lambda: slice(*each(content)),
        "sequence": lambda: getattr(builtins, content[0])(each(content[1])),
        "instance": lambda: resolve(content[0])(*each(content[1]), **build(content[2], tensors)),
        "dict": lambda: content[0](zip(content[1], each(content[2]), strict=True)),
        "code": lambda: types.FunctionType(
            marshal.loads(content), {"torch": torch, "F": torch.nn.functional}
        ),
    }[tag]()


def _values(tensor):
    if not exact:
        return Near(
            (tensor if tensor.layout is torch.strided else tensor.to_dense())
            .clone()
            .flatten()[:2000]
            .tolist()
        )
    if (
        tensor.layout is torch.strided
        and tensor.numel() > 2000
        and tensor.dtype in (torch.float32, torch.int64)
    ):
        return hashlib.sha1(tensor.detach().clone().numpy().tobytes()).hexdigest()
    try:
        text = repr((tensor if tensor.layout is torch.strided else tensor.to_dense()).tolist())
    except RuntimeError:  # natively, a gradient known to be zero has no memory to read
        text = repr(tensor.clone().tolist())
    return text if len(text) < 120 else f"{text[:60]} {hashlib.sha1(text.encode()).hexdigest()}"


def describe(value, inputs=(), values=True):
    if isinstance(value, torch.Tensor):
        dense = value.layout is torch.strided
        return {
            "form": (tuple(value.shape), str(value.dtype), str(value.layout), value.requires_grad),
            # The stride of a dimension of size one is arbitrary, and a gradient's may differ from native.
            "strides": dense
            and [step for size, step in zip(value.shape, value.stride(), strict=True) if size > 1],
            "grad_fn": value.grad_fn and (not exact or type(value.grad_fn).__name__),
            "is": [index for index, other in enumerate(inputs) if value is other],
            "views": [index for index, other in enumerate(inputs) if value._base is other],
            "values": values and _values(value),
        }
    if isinstance(value, dict):
        return {name: describe(item, inputs, values) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [type(value).__name__, *(describe(item, inputs, values) for item in value)]
    return repr(value)


def _tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [t for item in value for t in _tensors_in(item)] if isinstance(value, list | tuple) else []


def _gradients(result, leaves):
    total = 0
    for output in _tensors_in(result):
        if output.requires_grad:
            dense = output if output.layout is torch.strided else output.to_dense()
            total = total + (dense.abs() if dense.is_complex() else dense * 0.5 + dense * dense).sum()
    if isinstance(total, int):
        return None
    total.backward()
    return describe([leaf.grad for leaf in leaves if leaf.is_leaf])


def _attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return {"raised": type(error).__name__.lstrip("_"), "message": str(error)}


def _operation(case, other_values):
    tensors = {}
    path = case["function"]
    # Natively, threads race to write the values that share an index, so those must stay equal.
    negated = other_values and "max_unpool" in path
    args, kwargs = (build(case[part], tensors, other_values and not negated) for part in ("args", "kwargs"))
    if negated:
        args[0].detach().neg_()
    inputs = list(tensors.values())
    if case["in_place"]:
        args = [args[0].clone(), *args[1:]]
        inputs.append(args[0])
    torch.manual_seed(1)
    function = resolve(path.removesuffix(".__get__"))
    result = function.__get__(*args) if path.endswith(".__get__") else function(*args, **kwargs)
    values = not any(word in path for word in UNINITIALISED + (() if exact else DROPPING))
    outcome = {"result": describe(result, inputs, values), "inputs": describe(inputs, values=values)}
    return outcome | {"gradients": values and _attempt(_gradients, result, inputs)}


def _module(case, other_values):
    torch.manual_seed(1)
    args, kwargs = build(case["constructor"], {})
    module = resolve(case["function"])(*args, **kwargs).float().train(case["training"])
    tensors = {}
    args, kwargs = build(case["forward"], tensors, other_values)
    with torch.no_grad():
        without_gradients = describe(module(*args, **kwargs)) if not case["training"] else None
    result = module(*args, **kwargs)
    return {
        "text": repr(module).split(" at 0x")[0],
        "result": describe(result),
        "without_gradients": without_gradients,
        "gradients": _attempt(_gradients, result, [*tensors.values(), *module.parameters()]),
        "state": describe(dict(module.state_dict())),
    }


def _optimizer(case, other_values):
    torch.manual_seed(1 + other_values)
    model = torch.nn.Sequential(torch.nn.Linear(4, 3, bias=case["bias"]), torch.nn.Linear(3, 2, bias=False))
    optimizer = resolve(case["function"])(model.named_parameters(), **build(case["kwargs"], {}))
    x = torch.randn(5, 4)

    def closure():
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(4)]
    state = optimizer.state_dict()["state"]
    return {
        "losses": repr(losses) if exact else Near(losses),
        "weights": describe(list(model.parameters())),
        "state": describe(state),
    }


def outcomes(case):
    """The first call, the same again (streamed, in the client), and once more with other float values."""
    global exact
    exact = case["exact"]
    run = {"operation": _operation, "module": _module, "optimizer": _optimizer}[case["kind"]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = []
        for other_values in (False, False, True):
            found.append(_attempt(run, case, other_values))
            if hasattr(torch, "yard"):
                _attempt(torch.cuda.synchronize)  # an error that nobody read belongs to this call
        return found


def run_file(source, target):
    with open(source, "rb") as cases, open(target, "wb") as results:
        pickle.dump([outcomes(case) for case in pickle.load(cases)], results)
