"""All that a job's next step depends on: loaded from a bundle, and saved as one.

That is the program's tensors, the gradients that outlast a step, the optimizers' state and the generators.
"""

import hashlib
from typing import Any

import torch

from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.programs.flat import blaming
from torchyard.engine.programs.program import Program
from torchyard.engine.tensors import values
from torchyard.engine.tensors.arguments import named
from torchyard.engine.tensors.describe import is_dense, storage_key
from torchyard.engine.tensors.devices import CPU, name_of
from torchyard.wire import bundles
from torchyard.wire.bundles import Bundle, Packed
from torchyard.wire.jobs import tensor_names
from torchyard.wire.messages import CHUNK_BYTES
from torchyard.wire.program import expect_fields
from torchyard.wire.safe_format import CODES


def _from_lists(description: Any, field: str, device: torch.device) -> torch.Tensor:
    """Nested lists are float32, so that `1` and `1.0` mean the same; an object can name another dtype."""
    if not isinstance(description, dict):
        description = {"values": description}
    expect_fields(description, {"values", "dtype"}, field)
    dtype = named("dtype", description.get("dtype", "float32"))
    exact = torch.tensor(description.get("values"), dtype=None if dtype.is_floating_point else torch.float64)
    tensor = torch.tensor(description["values"], dtype=dtype)
    if not (dtype.is_floating_point or dtype.is_complex) and not torch.equal(tensor.double(), exact):
        raise ValueError(f"holds a value that {dtype} cannot represent")
    return tensor.to(device)


def _unpacked(packed: Packed, device: torch.device) -> torch.Tensor:
    return values.from_bytes(bytes(packed.data), named("dtype", packed.dtype), packed.shape, device)


def _dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def packed_tensors(tensors: dict[str, torch.Tensor]) -> Bundle:
    """Leaves out the dtypes that safetensors lacks."""
    bundle = {}
    for name, tensor in tensors.items():
        if _dtype_name(tensor) in CODES:
            flat, count = tensor.detach().to_dense().reshape(-1), CHUNK_BYTES // tensor.element_size()
            data = b"".join(values.read(flat, 0, start, count)[0] for start in range(0, len(flat), count))
            bundle[name] = Packed(_dtype_name(tensor), list(tensor.shape), data)
    return bundle


def _digest(packed: Packed) -> tuple[str, list[int], bytes]:
    return packed.dtype, packed.shape, hashlib.sha256(packed.data).digest()


class JobState:
    def __init__(self, program: Program, device: torch.device) -> None:
        self._program, self._device = program, device
        self._names = tensor_names(program.source)
        self._parameters = set(program.source.get("parameters", []))
        self._defaults = {"cpu": torch.default_generator, name_of(device): default_generator(device)}
        self._unchanged: dict[str, tuple[str, list[int], bytes]] = {}

    def load(self, listed: dict[str, Any], bundle: Bundle, stored: list[str]) -> None:
        """The bundle comes before the lists. The server keeps the `stored` tensors apart from checkpoints."""
        self._unchanged = {name: _digest(bundle[name]) for name in stored}
        arguments = {}
        for name in self._names:
            with blaming(f"tensors.{name}"):
                arguments[name] = self._argument(name, listed, bundle)
        optimizer_state: dict[str, list[tuple[str, torch.Tensor]]] = {}
        for name, packed in bundle.items():
            with blaming(f"safetensors.{name}"):
                if name.startswith(bundles.GRADIENT):
                    arguments[name.removeprefix(bundles.GRADIENT)].grad = _unpacked(packed, self._device)
                elif name.startswith(bundles.RANDOM):
                    if generator := self._defaults.get(name.removeprefix(bundles.RANDOM)):
                        generator.set_state(_unpacked(packed, CPU))
                elif name not in arguments and not name.startswith(bundles.GENERATOR):
                    prefix = bundles.without_key(name)
                    entry = (name.removeprefix(prefix), _unpacked(packed, self._device))
                    optimizer_state.setdefault(prefix, []).append(entry)
        entries = []
        for prefix, optimizer, index, parameter in self._optimized():
            for key, tensor in optimizer_state.get(prefix, ()):
                with blaming(f"safetensors.{prefix}{key}"):
                    _check_optimizer_state(self._program, optimizer, arguments[parameter], key, tensor)
                entries.append((optimizer, index, key, tensor))
        self._program.bind(list(arguments.values()), entries)

    def _argument(self, name: str, listed: dict[str, Any], bundle: Bundle) -> Any:
        if packed := bundle.get(bundles.GENERATOR + name):
            # Only the size of a state tells whose it is.
            on_cpu = len(packed.data) == len(torch.default_generator.get_state())
            if not on_cpu and self._device == CPU:
                raise ValueError("this is not the state of a CPU's generator, and the server has no GPU")
            generator = torch.Generator("cpu" if on_cpu else self._device)
            generator.set_state(_unpacked(packed, CPU))
            return generator
        if name in bundle:
            tensor = _unpacked(bundle[name], self._device)
        else:
            tensor = _from_lists(listed[name], f"tensors.{name}", self._device)
        return tensor.requires_grad_(name in self._parameters)

    def _optimized(self) -> list[tuple[str, str, int, str]]:
        """For each parameter of each optimizer: its prefix, the optimizer, its index there and its name."""
        return [
            (bundles.optimizer_prefix(name, optimizer["kind"], parameter), name, index, parameter)
            for name, optimizer in self._program.source.get("optimizers", {}).items()
            for index, parameter in enumerate(p for group in optimizer["groups"] for p in group["params"])
        ]

    def tensors(self) -> dict[str, torch.Tensor]:
        """By their names in a bundle."""
        tensors = {bundles.RANDOM + kind: generator.get_state() for kind, generator in self._defaults.items()}
        for name in self._names:
            value = self._program.value(name)
            if isinstance(value, torch.Generator):
                tensors[bundles.GENERATOR + name] = value.get_state()
                continue
            tensors[name] = value
            if name not in self._program.renewed and value.is_leaf and value.grad is not None:
                tensors[bundles.GRADIENT + name] = value.grad
        for prefix, optimizer, index, _ in self._optimized():
            state = self._program.optimizers[optimizer].state_of(index)
            tensors |= {prefix + key: value for key, value in state.items() if value is not None}
        return tensors

    def is_restorable(self) -> bool:
        """Whether `load` would bring everything back. A bundle holds no strides, aliases or history."""
        tensors = self.tensors()
        plain = all(
            is_dense(tensor)
            and tensor.is_contiguous()
            and tensor.is_leaf
            and tensor.requires_grad == (name in self._parameters)
            and _dtype_name(tensor) in CODES
            for name, tensor in tensors.items()
        )
        return plain and not self.shares_memory()

    def shares_memory(self) -> bool:
        tensors = self.tensors().values()
        return len(set(map(storage_key, tensors))) < len(tensors)

    def save(self) -> Bundle:
        """All but the stored tensors that are unchanged, such as a data set."""
        bundle = packed_tensors(self.tensors())
        self._unchanged = {
            name: digest
            for name, digest in self._unchanged.items()
            if name in bundle and _digest(bundle[name]) == digest
        }
        return {name: packed for name, packed in bundle.items() if name not in self._unchanged}


def _check_optimizer_state(
    program: Program, optimizer: str, parameter: torch.Tensor, key: str, tensor: torch.Tensor
) -> None:
    """The fused kernels trust their state to be as large as the parameter, and would write past its end."""
    if key in ("step", "mu_product", "eta", "mu"):
        if tensor.shape != () or not tensor.is_floating_point():
            raise ValueError("must be one floating-point number, with no dimensions")
    elif program.source["optimizers"][optimizer]["kind"] != "Adafactor" and (
        (tensor.shape, tensor.dtype) != (parameter.shape, parameter.dtype)
    ):
        raise ValueError(
            f"is {tensor.dtype} {list(tensor.shape)}, but its parameter is {parameter.dtype} {list(parameter.shape)}"
        )
