"""The second device's generators. A seed gives other numbers than on the CPU, and neither takes the other's."""

import contextlib
import functools
import struct
import weakref
import zlib

import torch

from support.second_device import tensors
from torchyard.engine.ops.allowlist import words

_CpuGenerator = torch.Generator
_KEY = "TESTING_ONLY_GenericMode"
_DRAWS = words("""
    rand randn randint randperm normal normal_ uniform_ random_ bernoulli bernoulli_ multinomial poisson binomial
    exponential_ cauchy_ geometric_ log_normal_ rrelu _standard_gamma
""")
_ours = weakref.WeakValueDictionary()
"""By address, since a generator comes out of the dispatcher as a new object of the plain class."""


class Generator(_CpuGenerator):
    """Like CUDA's, its state is a seed and an offset, which each kernel moves on."""

    capturing = False

    def __new__(cls):
        self = super().__new__(cls)
        _ours[self._cdata] = self
        return self.manual_seed(0)

    @property
    def device(self):
        return tensors.DEVICE

    def manual_seed(self, seed):
        self._seed, self._offset = seed % 2**64, 0
        return self

    def initial_seed(self):
        return self._seed

    def get_state(self):
        return torch.tensor([*struct.pack("QQ", self._seed, self._offset)], dtype=torch.uint8)

    def set_state(self, state):
        if state.shape != (16,) or not state.is_cpu:
            raise RuntimeError("RNG state is wrong size")
        self._seed, self._offset = struct.unpack("QQ", bytes(state.tolist()))
        return self

    def next_seed(self):
        self._offset += 4
        return zlib.crc32(struct.pack("QQ", self._seed, self._offset))


default = Generator()


class _ByDevice(type):
    def __call__(cls, device="cpu"):
        return Generator() if torch.device(device).type == tensors.NAME else _CpuGenerator(device)

    def __instancecheck__(cls, value):
        return isinstance(value, _CpuGenerator)


@functools.cache
def _draws(op):
    return torch.Tag.nondeterministic_seeded in op.tags


@contextlib.contextmanager
def drawing(op, args, kwargs):
    """Inside, a CPU kernel draws as the device's generator has it."""
    if not _draws(op):
        yield
        return
    if default.capturing and not torch.cuda.is_current_stream_capturing():
        raise RuntimeError("Offset increment outside graph capture encountered unexpectedly.")
    named = next(
        (_ours[it._cdata] for it in tensors.leaves((args, kwargs)) if isinstance(it, _CpuGenerator)), None
    )
    state = torch.default_generator.get_state()
    _CpuGenerator.manual_seed(named or torch.default_generator, (named or default).next_seed())
    try:
        with _unchecked():
            yield
    finally:
        torch.default_generator.set_state(state)


def _unchecked():
    return torch._C._SetExcludeDispatchKeyGuard(torch._C._dispatch_key_parse(_KEY), True)


def _check_generator(op, *args, **kwargs):
    values = tensors.leaves((args, kwargs))
    ours = any(tensors.is_ours(value) or getattr(value, "type", None) == tensors.NAME for value in values)
    for value in values:
        if isinstance(value, _CpuGenerator) and (value._cdata in _ours) != ours:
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
