"""Writes one call of a model down as a program whose sizes follow its inputs, and undoes the call."""

import builtins
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from torchyard.wire import program as program_format
from torchyard_client.compiled.recorder import Abandoned, Recorder
from torchyard_client.core import dispatch, indexing
from torchyard_client.core.handle import Handle, Storage
from torchyard_client.core.internals import id_of, meta_of, storage_of
from torchyard_client.core.modes import modes
from torchyard_client.core.observers import ObservedCall
from torchyard_client.core.plans import Plan
from torchyard_client.core.tensor import Tensor
from torchyard_client.exporting.sizes import Shape, Sizes
from torchyard_client.exporting.structures import flatten

# PyTorch's tracer and exporter follow a size into these operations. Any other would freeze it unseen.
_TAKING_NUMBERS = frozenset("add div mul radd rmul rsub rtruediv sub truediv iadd imul isub itruediv".split())  # noqa: SIM905
_TAKING_SIZES = _TAKING_NUMBERS | frozenset(
    """
    arange broadcast_to clamp constant_pad_nd empty eq expand eye floordiv full ge getitem gt le lt masked_fill mod
    narrow ne new_empty new_full new_ones new_zeros ones pad rand randn repeat reshape setitem tile topk tril triu
    unflatten upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d upsample_trilinear3d view zeros
    """.split()  # noqa: SIM905
)
_INTRINSICS = ("alias", "from_bytes", "from_list", "make_leaf")
_LEFT_OUT = ("require", "set_requires_grad")
_ON_SIZES = ("size", "arithmetic")


class ExportError(RuntimeError):
    __module__ = "torch.yard"


class Recording(NamedTuple):
    program: dict[str, Any]
    tensors: list[Any]
    """Those that the program takes, in its order."""
    result: Any
    """How the model's result is made of the program's outputs."""
    rank_matters: bool
    dtype_matters: bool
    has_shapes_from_values: bool

    def is_like(self, other: "Recording") -> bool:
        """A program names tensors by their order, so equal programs may still use different ones."""
        same_tensors = [*map(id_of, self.tensors)] == [*map(id_of, other.tensors)]
        return same_tensors and (self.program, self.result) == (other.program, other.result)


class _Exporter(Recorder):
    is_of_a_step = False

    def __init__(self, loses_views: bool) -> None:
        self.sizes = Sizes(self._add_on_sizes)
        super().__init__(self.sizes)
        self.varying: set[Storage] = set()
        """The memory of tensors that may be others in another call."""
        self.has_shapes_from_values = self.dtype_matters = False
        self._loses_views = loses_views
        self._stale: set[str] = set()  # tensors whose memory was changed through another

    def _add_on_sizes(self, operation: str, args: list[Any], out: str | None) -> None:
        self._add(operation, {"args": args, "out": out}, modes.for_label("cpu"), "cpu")

    def refuse_read(self) -> NoReturn:
        self.refuse(
            "reads a tensor's value, so other inputs might take another path; compute with the tensor itself, "
            "and choose with torch.where"
        )

    def check_read(self, tensor: Handle) -> None:
        if storage_of(tensor) in self.varying:
            self.refuse_read()

    def check_static(self, operation: str, plan: Plan) -> None:
        self.has_shapes_from_values |= not plan.answer.static

    def after(
        self, signature: dispatch.Signature, plan: Plan, handles: list[Any], numbers: list[Any]
    ) -> None:
        if self.is_paused or signature.definition.operation in _LEFT_OUT:
            return
        count, written = signature.definition.handle_count, [handles[index] for index in plan.writes]
        call = ObservedCall(signature.definition, numbers, handles[:count], handles[count:], written)
        self._check(call)
        varies = self.sizes.is_sent(numbers) or call.is_draw()
        varies = varies or any(storage_of(each) in self.varying for each in call.inputs)
        if not plan.answer.leaves() and not written:  # its result is Python's, and no part of the program
            if varies and not plan.answer.static:
                self.refuse_read()
            self._freeze([] if call.name == "result_type" else call.inputs)
            return
        if call.name == "squeeze":
            self._note_squeeze(call)
        # In the file a float is a tensor of doubles, which would make doubles of integers.
        takes_floats = call.name in _TAKING_NUMBERS and all(each.is_floating_point() for each in call.inputs)
        self.sizes.followed = (int,) * (call.name in _TAKING_SIZES) + (float,) * takes_floats
        if self._loses_views:
            self._watch_views(call)
        super().after(signature, plan, handles, numbers)
        lasting = {entry.storage for entry in self.outside.values()} if written else set()
        self.varying.update(storage_of(each) for each in written if varies or storage_of(each) in lasting)
        self.varying.update(storage_of(each) for each in call.outputs if varies)

    def _check(self, call: ObservedCall) -> None:
        operation = call.definition.operation
        if "." not in operation and operation not in _INTRINSICS:
            self.refuse(f"uses `{operation}`, which only Torchyard's engine can run")
        if not all(isinstance(each, Handle) for each in call.inputs):
            self.refuse("draws from a torch.Generator of its own; leave `generator` out")
        if call.definition.mode.autocast:
            self.refuse("runs under autocast; export it outside the `with` block")

    def _note_squeeze(self, call: ObservedCall) -> None:
        (tensor,) = call.inputs
        if call.written:  # its sizes from before are gone
            self.refuse("calls squeeze_; use squeeze")
        rank = len(meta_of(tensor).shape)
        dims = [each for each in call.constants() if type(each) is int] or range(rank)
        self.sizes.squeezed += [self.size(tensor, dim) for dim in dims if rank]

    def _watch_views(self, call: ObservedCall) -> None:
        """ONNX has no views, so there a change in place reaches only the tensor that it was made to."""
        names = [self.name_of(each) for each in call.inputs]
        storages = {self.forms[name][3] for name in names}
        # `x[i] += 1` ends by assigning the changed view to its place, which makes up for it.
        puts_back = call.name == "setitem" and len(storages) < len(names) and names[-1] not in self._stale
        if not puts_back:
            self.check_fresh(names)
        for name in map(self.name_of, call.written[:1]):  # the rest are arguments that share its memory
            self._stale |= {other for other, form in self.forms.items() if form[3] == self.forms[name][3]}
            self._stale.discard(name)

    def check_fresh(self, names: Sequence[str]) -> None:
        if self._stale.intersection(names):
            self.refuse(
                "uses a tensor that was changed in place through a view of it; assign, as in `x[i] = y`"
            )

    def size(self, tensor: Any, dim: int | None) -> Any:
        """Of one dimension, or with None the number of elements."""
        meta = meta_of(tensor)
        value = meta.numel if dim is None else meta.shape[dim]
        if storage_of(tensor) not in self.varying:
            return value
        return self.sizes.symbol("size", [{"ref": self.name_of(tensor)}, dim], value, meta)

    def shape(self, tensor: Any) -> Any:
        if storage_of(tensor) not in self.varying:
            return meta_of(tensor).shape
        return Shape.of(self.sizes, [self.size(tensor, dim) for dim in range(len(meta_of(tensor).shape))])

    def _freeze(self, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            list(map(int, self.shape(tensor)))

    @contextlib.contextmanager
    def following_sizes(self) -> Iterator[None]:
        """Inside, whatever tells a tensor's sizes, or would take them unseen, goes through this recorder."""
        own, length = dict(vars(Tensor)), len

        def size(tensor: Any, dim: int | None = None) -> Any:
            own["size"](tensor, dim)  # for its errors
            return self.shape(tensor) if dim is None else self.size(tensor, int(dim))

        def iterate(tensor: Any) -> Any:
            len(tensor).__index__()
            return own["__iter__"](tensor)

        def stride(tensor: Any, dim: int | None = None) -> Any:
            self._freeze([tensor])
            return own["stride"](tensor, dim)

        def dtype(tensor: Any) -> Any:
            self.dtype_matters |= storage_of(tensor) in self.varying
            return meta_of(tensor).dtype

        changes = {
            "dtype": property(dtype),
            "is_floating_point": lambda tensor: dtype(tensor).is_floating_point,
            "shape": property(self.shape),
            "size": size,
            **dict.fromkeys(("numel", "nelement"), lambda tensor: self.size(tensor, None)),
            **dict.fromkeys(("dim", "ndimension"), lambda tensor: length(self.shape(tensor))),
            "ndim": property(lambda tensor: length(self.shape(tensor))),
            "nbytes": property(lambda tensor: self.size(tensor, None) * tensor.itemsize),
            "stride": stride,
            "__len__": lambda tensor: (
                self.size(tensor, 0) if meta_of(tensor).shape else own["__len__"](tensor)
            ),
            "__iter__": iterate,
        }
        builtins.len = lambda value: (
            self.size(value, 0) if isinstance(value, Handle) and meta_of(value).shape else length(value)
        )
        for name, change in changes.items():
            setattr(Tensor, name, change)
        try:
            with indexing.as_given():
                yield
        finally:
            builtins.len = length
            for name in changes:
                setattr(Tensor, name, own[name])


def record(call: Callable[[], Any], inputs: Sequence[Any], format: str) -> Recording:
    """`call` runs the model on `inputs`, each a tensor of its own."""
    exporter = _Exporter(loses_views=format == "ONNX")
    outputs: list[Any] = []
    try:
        with exporter, exporter.following_sizes():
            names = [exporter.name_of(each) for each in inputs]
            exporter.varying.update(map(storage_of, inputs))
            result = flatten(call(), outputs, "result")
            exporter.sizes.close()
            given = [exporter.name_of(each) for each in outputs]
            exporter.check_fresh(given)
    except Abandoned:
        pass
    finally:
        exporter.sizes.is_open = False
        exporter.roll_back()
    if refusal := exporter.refusal:
        advice = refusal.what.partition("; ")[2]
        raise ExportError(
            f"This model cannot be saved as {format}: {refusal.reason}." + (advice and f" Instead, {advice}.")
        )
    others = [entry for entry in exporter.outside.values() if entry.name not in names]
    program = exporter.program(names, others, given)
    program["ops"] = _needed(program["ops"])
    by_name = {entry.name: entry.value for entry in exporter.outside.values()}
    tensors = [by_name[name] for role in program_format.NAME_LISTS for name in program[role]]
    matters = exporter.sizes.rank_matters, exporter.dtype_matters
    return Recording(program, tensors, result, *matters, exporter.has_shapes_from_values)


def _needed(ops: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the sizes that nothing uses, and without modes and labels, which a file does not keep."""
    used: set[str] = set()
    kept = []
    for op in reversed(ops):
        if op["op"] not in _ON_SIZES or op["out"] in used:
            used.update(program_format.operation_references(op))
            kept.append({name: value for name, value in op.items() if name not in ("inference", "label")})
    return [op | {"grad": False} for op in reversed(kept)]
