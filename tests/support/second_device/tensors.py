"""The second device's tensors. Each call is checked, and then made on CPU tensors over the same memory."""

import functools

import torch
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

NAME = "second"
DEVICE = None
CPU = torch.device("cpu")
aten = torch.ops.aten

_KEYS = {
    layout: torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, f"{prefix}CPU"))
    for layout, prefix in (("dense", ""), ("coo", "Sparse"), ("compressed", "SparseCsr"))
}
# PyTorch would take these apart in a way of its own for an unknown device.
_WHOLE = """convolution convolution_backward native_layer_norm native_group_norm linalg_lstsq _to_copy copy_
    _stack _native_batch_norm_legit_no_training _pack_padded_sequence"""
# These only put a sparse tensor together from its parts, or ask about those.
_SPARSE_PARTS = """_sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors _nnz sparse_dim dense_dim
    is_coalesced _coalesced_ empty copy_sparse_to_sparse_ sparse_resize_ sparse_resize_and_clear_"""
_libraries = []
_block = None


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


backend = Backend()


def library(namespace):
    """A place to register kernels, which last as long as the process."""
    _libraries.append(torch.library.Library(namespace, "IMPL"))
    return _libraries[-1]


def is_ours(value):
    return isinstance(value, torch.Tensor) and value.device.type == NAME


def mapped(value, change):
    if isinstance(value, list | tuple):
        return type(value)([mapped(item, change) for item in value])
    if isinstance(value, dict):
        return {name: mapped(item, change) for name, item in value.items()}
    return change(value)


def leaves(value):
    found = []
    mapped(value, found.append)
    return found


def _sparse(tensor, convert):
    if tensor.is_sparse:
        indices, values = convert(tensor._indices()), convert(tensor._values())
        return torch.sparse_coo_tensor(
            indices, values, tensor.shape, is_coalesced=tensor.is_coalesced(), check_invariants=False
        )
    by_rows = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
    parts = ("crow_indices", "col_indices") if by_rows else ("ccol_indices", "row_indices")
    made = [convert(getattr(tensor.detach(), part)()) for part in (*parts, "values")]
    return torch.sparse_compressed_tensor(
        *made, tensor.shape, layout=tensor.layout, device=made[0].device, check_invariants=False
    )


def _with_bits(tensor, source):
    if source.is_conj() or source.is_neg():
        torch._C._set_conj(tensor, source.is_conj())
        torch._C._set_neg(tensor, source.is_neg())
    return tensor


def on_host(tensor):
    if tensor.layout is not torch.strided:
        return _sparse(tensor, on_host)
    storage = vars(tensor.untyped_storage()).get("host")
    host = torch.empty(0, dtype=tensor.dtype)
    host.set_(torch.UntypedStorage(0) if storage is None else storage, *_geometry(tensor))
    return _with_bits(host, tensor)


def _geometry(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _over(host_storage):
    storage = torch._C._construct_storage_from_data_pointer(
        host_storage.data_ptr(), torch.device(NAME, 0), host_storage.nbytes()
    )
    storage.host, storage.block = host_storage, _block(host_storage.nbytes())
    return storage


def _point(tensor, host):
    storage, wanted = tensor.untyped_storage(), host.untyped_storage()
    if vars(storage).get("host") is not wanted or storage.nbytes() != wanted.nbytes():
        storage = _over(wanted)
    aten.set_.source_Storage_storage_offset.redispatch(_KEYS["dense"], tensor, storage, *_geometry(host))
    return tensor


def on_device(host):
    if host.layout is not torch.strided:
        return _sparse(host, on_device)
    if host._is_zerotensor():  # which has no memory
        host = torch.zeros(host.shape, dtype=host.dtype)
    return _with_bits(_point(torch._C._acc.create_empty_tensor((0,), host.dtype), host), host)


@functools.cache
def _facts(op):
    name = op._schema.name.partition("::")[2]
    wants_tensor = [str(argument.type) == "Tensor" for argument in op._schema.arguments]
    return name, op.is_view or name in ("set_", "is_set_to"), wants_tensor


def _kernel(habits, kind, op, *args, **kwargs):
    name, moves_no_values, wants_tensor = _facts(op)
    if moves_no_values or (kind != "dense" and name in _SPARSE_PARTS.split()):
        return op.redispatch(_KEYS[kind], *args, **kwargs)
    habits.check_devices(name, args, kwargs)
    originals = {}

    def lowered(value):
        if is_ours(value):
            host = next((host for given, host in originals.values() if given is value), None)
            host = on_host(value) if host is None else host
            originals[id(host)] = value, host
            return host
        if isinstance(value, torch.Tensor):
            originals[id(value)] = value, value
        return CPU if isinstance(value, torch.device) else value

    host_args, host_kwargs = mapped(list(args), lowered), mapped(kwargs, lowered)
    if not torch._C._should_allow_numbers_as_tensors(name):
        # A kernel in Python is given a wrapped number as the number.
        for index, value in enumerate(host_args):
            if wants_tensor[index] and isinstance(value, int | float | complex):
                other = next(host for _, host in originals.values())
                host_args[index] = torch.tensor(value, dtype=torch.result_type(other, value))
    result = habits.launch(op, name, host_args, host_kwargs)
    if op._schema.is_mutable:
        for tensor, host in originals.values():
            if tensor is host:
                continue
            if tensor.is_sparse and tensor is args[0]:
                aten.copy_sparse_to_sparse_.default.redispatch(_KEYS["coo"], tensor, on_device(host))
            elif tensor.layout is torch.strided and (
                _geometry(tensor) != _geometry(host)
                or tensor.untyped_storage().nbytes() != host.untyped_storage().nbytes()
            ):
                _point(tensor, host)
    if name == "_to_copy" and (target := kwargs.get("device")) is not None and target.type != NAME:
        return result.to(target)
    if name == "_pack_padded_sequence":
        return on_device(result[0]), result[1]

    def raised(value):
        if not isinstance(value, torch.Tensor):
            return value
        return originals[id(value)][0] if id(value) in originals else on_device(value)

    return mapped(result, raised)


def install(habits):
    global DEVICE, _block
    _block = habits.driver.Block
    _setup_privateuseone_for_python_backend(NAME, backend)
    DEVICE = torch.device(NAME)
    everything, some = library("_"), library("aten")
    for kind, prefix in (("dense", ""), ("coo", "Sparse"), ("compressed", "SparseCsr")):
        kernel = functools.partial(_kernel, habits, kind)
        everything.fallback(kernel, f"{prefix}PrivateUse1")
        own = torch._C._dispatch_get_registrations_for_dispatch_key(f"{prefix}CPU")
        names = {name.partition("::")[2] for name in own if name.startswith("aten::")}
        for name in names | set(_WHOLE.split() if kind == "dense" else ["_to_copy"]):
            # The fallback is for operators with no kernel, and comes after any that is made of other calls.
            if any(
                torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", f"CompositeExplicit{key}")
                for key in ("Autograd", "AutogradNonFunctional")
            ):
                packet, _, overload = name.partition(".")
                op = getattr(getattr(aten, packet), overload or "default")
                some.impl(name, functools.partial(kernel, op), f"{prefix}PrivateUse1")

    clone = torch.UntypedStorage.clone
    torch.UntypedStorage.clone = lambda self: _over(clone(self.host)) if "host" in vars(self) else clone(self)
