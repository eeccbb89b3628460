"""The second device's generators. A seed gives other numbers than on the CPU, and neither takes the other's."""

import contextlib
import functools

import torch

from support.second_device import tensors
from torchyard.engine.allowlist import words

_CpuGenerator = torch.Generator
_KEY = "TESTING_ONLY_GenericMode"
_DRAWS = words("""
    rand randn randint randperm normal normal_ uniform_ random_ bernoulli bernoulli_ multinomial poisson binomial
    exponential_ cauchy_ geometric_ log_normal_ rrelu _standard_gamma
""")
_MARK = torch.tensor([1], dtype=torch.uint8)


class Generator(_CpuGenerator):
    capturing = False

    def __new__(cls):
        return super().__new__(cls).manual_seed(0)

    @property
    def device(self):
        return tensors.DEVICE

    def manual_seed(self, seed):
        self._seed = seed
        super().manual_seed(seed ^ 0x5EED)
        return self

    def initial_seed(self):
        return self._seed

    def get_state(self):
        return torch.cat([super().get_state(), _MARK])

    def set_state(self, state):
        if state.shape != self.get_state().shape or not state.is_cpu:
            raise RuntimeError("RNG state is wrong size")
        super().set_state(state[:-1].clone())
        return self


default = Generator()


class _ByDevice(type):
    def __call__(cls, device="cpu"):
        return Generator() if torch.device(device).type == tensors.NAME else _CpuGenerator(device)

    def __instancecheck__(cls, value):
        return isinstance(value, _CpuGenerator)


def _swap_defaults():
    state = torch.default_generator.get_state()
    torch.default_generator.set_state(_CpuGenerator.get_state(default))
    _CpuGenerator.set_state(default, state)


@functools.cache
def _draws(op):
    return torch.Tag.nondeterministic_seeded in op.tags


@contextlib.contextmanager
def drawing(op, args, kwargs):
    """Inside, a CPU kernel draws from the device's default generator."""
    if not _draws(op):
        yield
        return
    if default.capturing and not torch.cuda.is_current_stream_capturing():
        raise RuntimeError("Offset increment outside graph capture encountered unexpectedly.")
    _swap_defaults()
    try:
        with _unchecked():
            yield
    finally:
        _swap_defaults()


def _unchecked():
    return torch._C._SetExcludeDispatchKeyGuard(torch._C._dispatch_key_parse(_KEY), True)


def _check_generator(op, *args, **kwargs):
    values = tensors.leaves((args, kwargs))
    ours = any(tensors.is_ours(value) or getattr(value, "type", None) == tensors.NAME for value in values)
    for value in values:
        if isinstance(value, _CpuGenerator) and isinstance(value, Generator) != ours:
            wanted, found = ("cuda", "cpu") if ours else ("cpu", "cuda")
            raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'")
    with _unchecked():
        return op(*args, **kwargs)


def install():
    torch.Generator = _ByDevice("Generator", (), {})
    tensors.backend.manual_seed_all = default.manual_seed
    tensors.library("_").fallback(torch.library.fallthrough_kernel, _KEY)
    kernels = tensors.library("aten")
    for name in _DRAWS:
        packet = getattr(tensors.aten, name)
        for op in (getattr(packet, overload) for overload in packet.overloads()):
            if "Generator" in str(op._schema):
                kernels.impl(op, functools.partial(_check_generator, op), _KEY)
    torch._C._dispatch_tls_set_dispatch_key_included(torch._C._dispatch_key_parse(_KEY), True)
