"""Turns the samples in PyTorch's own `op_db`, `module_db` and `optim_db` into cases of plain data."""

import contextlib
import dataclasses
import marshal
import types
from collections import OrderedDict

import torch
from torch.overrides import TorchFunctionMode, resolve_name

from conformance.probe import resolve

_PLAIN = (bool, int, float, complex, str, range, type(None), type(...))


def _path(value):
    if isinstance(value, type):
        return f"{value.__module__}.{value.__name__}"
    path = resolve_name(value) or f"{value.__module__}.{value.__name__}"
    return path.replace("_C.TensorBase", "Tensor").replace("aten.", "torch.ops.aten.")


def _tensor(tensor):
    dense = tensor.detach() if tensor.layout is torch.strided else tensor.detach().to_dense()
    dense = dense.resolve_conj().resolve_neg()
    data = torch.empty(0, dtype=torch.uint8).set_(dense.untyped_storage()).numpy().tobytes()
    dtype, layout = (str(each).removeprefix("torch.") for each in (dense.dtype, tensor.layout))
    return (
        data,
        dtype,
        tuple(dense.shape),
        dense.stride(),
        dense.storage_offset(),
        tensor.requires_grad,
        layout,
    )


def encode(value, seen):
    def each(items):
        return [encode(item, seen) for item in items]

    if isinstance(value, torch.Tensor):
        number = seen.setdefault(id(value), len(seen))
        return "tensor", (number, _tensor(value), isinstance(value, torch.nn.Parameter))
    if isinstance(value, _PLAIN) or type(value).__module__ == "numpy" or value in (int, float, bool, complex):
        return "plain", value
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return "named", str(value)
    if isinstance(value, torch.device):
        return "device", str(value)
    if isinstance(value, torch.Size):
        return "size", tuple(value)
    if isinstance(value, slice):
        return "slice", each((value.start, value.stop, value.step))
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        return "instance", (_path(type(value)), each(value), encode({}, seen))
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return "sequence", (kind.__name__, each(value))
    if isinstance(value, dict):
        return "dict", (
            OrderedDict if isinstance(value, OrderedDict) else dict,
            list(value),
            each(value.values()),
        )
    if isinstance(value, types.FunctionType) and value.__name__ == "<lambda>":
        return "code", marshal.dumps(value.__code__)
    if isinstance(value, types.FunctionType | types.BuiltinFunctionType):
        return "named", _path(value)
    if dataclasses.is_dataclass(value):
        return "instance", (_path(type(value)), each(()), encode(dataclasses.asdict(value), seen))
    if isinstance(value, torch.nn.Module):
        state = {name: item for name, item in vars(value).items() if name != "_flat_weight_refs"}
        return "object", (_path(type(value)), encode(state, seen))
    raise TypeError(f"A sample holds a {type(value)}")


class _LastCall(TorchFunctionMode):
    """Many entries wrap the public function in a lambda. This finds the call that the lambda makes."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "") != "__get__" or not hasattr(self, "call"):
            self.call = (func, args, kwargs or {})
        return func(*args, **(kwargs or {}))


def _public_call(entry, sample):
    args, kwargs = (sample.input, *sample.args), sample.kwargs
    if entry.name.startswith("jiterator"):  # compiles CUDA source text
        return "torch.cuda.jiterator", args, kwargs
    if entry.name == "linalg.lstsq" and kwargs.get("driver") in (None, "gelsy"):
        # Natively, that driver's last digits differ from one call to the next.
        return "torch.linalg.lstsq", args, kwargs | {"driver": "gelsd"}
    for path in (f"torch.{entry.name}", f"torch.Tensor.{entry.name}"):
        with contextlib.suppress(AttributeError):
            if resolve(path) is entry.op:
                return path, args, kwargs
    with _LastCall() as mode, contextlib.suppress(Exception):
        entry.op(*args, **kwargs)
    if not hasattr(mode, "call"):
        return f"torch.{entry.name}", args, kwargs
    function, args, kwargs = mode.call
    return _path(function), args, kwargs


def _operation_case(path, args, kwargs, in_place=False):
    seen = {}
    parts = {"args": encode(list(args), seen), "kwargs": encode(kwargs, seen)}
    return {"kind": "operation", "function": path, "in_place": in_place, **parts}


def _operation_cases(entry, pick):
    gradients = entry.supports_autograd and torch.float32 in entry.supported_backward_dtypes("cpu")
    samples = pick(list(entry.sample_inputs("cpu", torch.float32, requires_grad=gradients)))
    for index, sample in enumerate(samples):
        yield _operation_case(*_public_call(entry, sample), in_place=entry.name[-1] == "_" != entry.name[0])
        args = (sample.input, *sample.args)
        if index < 3 and isinstance(sample.input, torch.Tensor):
            for name, variant in (
                (entry.name, entry.method_variant),
                (f"{entry.name}_", entry.inplace_variant),
            ):
                if variant is not None and getattr(torch.Tensor, name, None) is variant:
                    yield _operation_case(f"torch.Tensor.{name}", args, sample.kwargs, name != entry.name) | {
                        "extra": True
                    }
    for error in pick(list(entry.error_inputs("cpu"))) if entry.error_inputs_func else ():
        with contextlib.suppress(
            TypeError, NotImplementedError, RuntimeError
        ):  # one that cannot be written down
            yield _operation_case(*_public_call(entry, error.sample_input)) | {"extra": True}


def _module_cases(entry, pick):
    for training in (True, False):
        options = {"device": "cpu", "dtype": torch.float32, "requires_grad": True, "training": training}
        for sample in pick(entry.module_inputs_func(entry, **options)):
            if sample.forward_input is not None:
                parts = {"constructor": sample.constructor_input, "forward": sample.forward_input}
                encoded = {name: encode([part.args, part.kwargs], {}) for name, part in parts.items()}
                yield {"kind": "module", "function": _path(entry.module_cls), "training": training, **encoded}


def _optimizer_cases(entry, pick):
    from torch.testing._internal.common_optimizers import _get_optim_inputs_including_global_cliquey_kwargs

    name = entry.optim_cls.__name__
    inputs = _get_optim_inputs_including_global_cliquey_kwargs(
        "cpu", torch.float32, entry, skip=("differentiable",)
    )
    for sample in pick(inputs):
        kwargs = encode(sample.kwargs, {})
        yield {
            "kind": "optimizer",
            "function": f"torch.optim.{name}",
            "kwargs": kwargs,
            "bias": name != "Muon",
        }


def entries():
    """Each public entry by (kind, name), as a function from a way of picking samples to its cases."""
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db
    from torch.testing._internal.common_optimizers import optim_db

    found = {}
    for entry in op_db:
        private = entry.name.startswith(("_", "torch.ops")) and not entry.name.startswith("__")
        if torch.float32 in entry.supported_dtypes("cpu") and not private:
            found["operation", entry.full_name] = lambda pick, entry=entry: _operation_cases(entry, pick)
    for entry in module_db:
        found["module", entry.name] = lambda pick, entry=entry: _module_cases(entry, pick)
    for entry in optim_db:
        if not entry.only_supports_sparse_grads:
            found["optimizer", entry.name] = lambda pick, entry=entry: _optimizer_cases(entry, pick)
    return found
