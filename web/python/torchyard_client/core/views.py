"""Keeps a view's history in step with its base's.

Writing into a tensor in place gives it, and every view of it, a new history. The base counts such
changes, and a view catches up when it is next used.
"""

from torchyard.wire import answers
from torchyard_client.core.handle import LEAF, Handle, Meta, Node, Source, become_leaf, meta_for

_REGENERATED = Source("AsStridedBackward0")
_COPY_SLICES = Source("CopySlices")
_UNKNOWN = Source("AsStridedBackward0", irregular=True)
_REGENERATED.proven = _COPY_SLICES.proven = True


def current_meta(tensor: Handle) -> Meta:
    if tensor._base is not None and tensor._base._epoch != tensor._epoch:
        catch_up(tensor)
    return tensor._meta


def catch_up(view: Handle) -> None:
    base = view._base
    assert base is not None
    view._epoch = base._epoch
    form = view._meta.form
    differentiable = view._meta.dtype.is_floating_point or view._meta.dtype.is_complex
    if (
        base._node is not None
        and not base._meta.form.is_leaf
        and form.view == answers.VIEW
        and differentiable
    ):
        view._meta = view._meta.but(requires_grad=True, is_leaf=False)
        view._node = Node(_REGENERATED, [base._node])
        return
    from torchyard_client.core.dispatch import query  # which uses this module

    change_form(view, meta_for(answers.read_form(query("form", view)["form"]), view._meta.device))
    if not view._meta.form.is_leaf:
        view._node = Node(_UNKNOWN, [node for node in (view._node, base._node) if node is not None])


def change_form(tensor: Handle, meta: Meta) -> None:
    before, tensor._meta = tensor._meta.form, meta
    if (before.requires_grad, before.is_leaf) == (meta.requires_grad, meta.form.is_leaf):
        return
    if tensor._base is None:
        tensor._epoch += 1
    if meta.form.is_leaf and not (tensor._node is not None and tensor._node.source is LEAF):
        tensor._node = None
        if meta.requires_grad:
            become_leaf(tensor)


def change_history(tensor: Handle, meta: Meta, node: Node) -> None:
    """An in-place call has given `tensor` the grad_fn that `node` stands for."""
    tensor._meta = meta
    base = tensor._base
    if base is None:
        tensor._node = node
        tensor._epoch += 1
        return
    base._meta = base._meta.but(requires_grad=True, is_leaf=False)
    base._node = Node(_COPY_SLICES, [node] if base._node is None else [node, base._node])
    base._epoch += 1
    tensor._epoch = base._epoch
    tensor._node = Node(_REGENERATED, [base._node])
