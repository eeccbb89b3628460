"""The script's own code inside a backward pass: tensor hooks, grad_fn hooks and `grad_fn` itself.

The engine calls back with a hook's number and waits, serving the hook's calls meanwhile. A hook is owned
by a node of the shadow graph, so it lives exactly as long as a backward pass could reach it.
"""

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, cast

from torchyard.wire import messages
from torchyard.wire.answers import read_answer
from torchyard_client.core import gradients, read_only, views
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import ask, call, query, tell
from torchyard_client.core.handle import Handle, Node, Remote, leaves, new_remote
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.plans import Plan
from torchyard_client.core.values import device
from torchyard_client.transport.session import session

_numbers = itertools.count()
_callbacks: weakref.WeakValueDictionary[int, "Callback"] = weakref.WeakValueDictionary()


class Callback:
    def __init__(self, label: device) -> None:
        self.number = next(_numbers)
        self.label = label
        _callbacks[self.number] = self

    def __call__(self, *args: Any) -> Any:
        raise NotImplementedError


class _Chain(Callback):
    """Hooks in the order they were registered. What one returns replaces the next one's first argument."""

    def __init__(self, label: device, subject: Handle | None = None) -> None:
        super().__init__(label)
        self.hooks: OrderedDict[int, Callable[..., Any]] = OrderedDict()
        self._subject = subject is not None and weakref.ref(subject)

    def add(self, hook: Callable[..., Any]) -> Any:
        from torch.utils.hooks import RemovableHandle

        handle = RemovableHandle(self.hooks)
        self.hooks[handle.id] = hook
        return handle

    def __call__(self, *args: Any) -> Any:
        if self._subject:
            for hook in list(self.hooks.values()):
                if hook(self._subject()) is not None:
                    raise RuntimeError("Tensor post accumulate grad hooks should return None.")
            return None
        replaced = None
        for hook in list(self.hooks.values()):
            result = hook(*args)
            if result is not None:
                replaced, args = result, (result, *args[1:])
        return replaced


def _run_hook(number: int, answer: Any, first: int, grad: bool) -> None:
    callback = _callbacks.get(number)
    tensors: list[Any] = []
    label = callback.label if callback else modes.default_device
    args = Plan(read_answer(answer), label, []).follow(tensors, first)
    for tensor in tensors:
        gradients.make_opaque(tensor, [node for roots in gradients.active_roots for node in roots])
    outer = modes.grad
    session.hook_depth += 1
    modes.set_grad(grad)
    try:
        result = callback(*args) if callback else None
        call(OPERATIONS["hook_result"], (result, None), kind=messages.RETURN)
    except BaseException as error:
        gradients.hook_errors[:] = [error]
        failure = f"A hook raised {type(error).__name__}"
        call(OPERATIONS["hook_result"], (None, failure), kind=messages.RETURN)
    finally:
        modes.set_grad(outer)
        session.hook_depth -= 1


session.run_hook = _run_hook


def _chain(tensor: Handle, operation: str, subject: Handle | None) -> _Chain:
    if not views.current_meta(tensor).requires_grad or tensor._node is None:
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    if session.recorder is not None:
        session.recorder.refuse_hooks()
    hooks = tensor._node.extended().hooks
    if operation not in hooks:
        hooks[operation] = _Chain(tensor._meta.device, subject)
        tell(operation, tensor, Loose(hooks[operation].number))
    chain: _Chain = hooks[operation]
    return chain


def register_hook(tensor: Handle, hook: Callable[..., Any]) -> Any:
    return _chain(tensor, "hook_tensor", None).add(hook)


def register_post_accumulate_grad_hook(tensor: Handle, hook: Callable[..., Any]) -> Any:
    if not tensor._meta.form.is_leaf:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return _chain(tensor, "hook_accumulation", tensor).add(hook)


class GradFn:
    """A node of the engine's graph. Each kind of node has a subclass with PyTorch's name for it."""

    _remote: Remote

    def attach(self, remote: Remote, anchor: Node, label: device) -> None:
        """`anchor` is the shadow of this node, or of one that every pass through this one starts from."""
        self._remote, self._anchor, self._label = remote, anchor, label

    def name(self) -> str:
        return (
            "torch::autograd::AccumulateGrad"
            if type(self).__name__ == "AccumulateGrad"
            else type(self).__name__
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object at {id(self):#x}>"

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        children, listing = [], new_remote()  # the identities hold for as long as the listing does
        edges = query("next_functions", self._remote, Loose(listing._id))
        for index, (name, identity, output) in enumerate(edges):
            child = _known.get(identity)
            if name is not None and child is None:
                child, remote = _grad_fn_class(name)(), new_remote()
                child.attach(remote, self._anchor, self._label)
                tell("keep_next_function", self._remote, index, Loose(remote._id))
                _known[identity] = child
            children.append((child, output))
        return tuple(children)

    @property
    def variable(self) -> Any:
        if type(self).__name__ != "AccumulateGrad":
            raise AttributeError(f"'{type(self).__name__}' object has no attribute 'variable'")
        return ask("accumulates_into", self._remote, list(leaves.values()))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_saved_"):
            known = list(leaves.values())
            return self._guarded(query("saved_value", self._remote, name, known), known)
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def _guarded(self, saved: Any, known: list[Any]) -> Any:
        """A saved tensor that is no leaf comes as a copy, which neither a write nor a gradient gets through."""
        for each in saved if isinstance(saved, tuple) else (saved,):
            if isinstance(each, Handle) and not any(each is leaf for leaf in known):
                read_only.mark(each, each._storage, "what the graph has saved")
                if each._meta.requires_grad:
                    cast(Any, each).register_hook(_refuse_gradient)
        return saved

    def _register(self, hook: Callable[..., Any], before: bool) -> Any:
        if session.recorder is not None:
            session.recorder.refuse_hooks()
        hooks, key = self._anchor.extended().hooks, f"{self._remote._id} {before}"
        if key not in hooks:
            hooks[key] = _Chain(self._label)
            tell("hook_node", self._remote, Loose(hooks[key].number), before)
        return hooks[key].add(hook)

    def register_hook(self, hook: Callable[..., Any]) -> Any:
        return self._register(hook, before=False)

    def register_prehook(self, hook: Callable[..., Any]) -> Any:
        return self._register(hook, before=True)


_classes: dict[str, type[GradFn]] = {}
_known: weakref.WeakValueDictionary[int, GradFn] = weakref.WeakValueDictionary()


def _grad_fn_class(name: str) -> type[GradFn]:
    if name not in _classes:
        _classes[name] = type(name, (GradFn,), {"__module__": "builtins"})
    return _classes[name]


def grad_fn(tensor: Handle) -> GradFn | None:
    if views.current_meta(tensor).form.is_leaf or tensor._node is None:
        return None
    extras = tensor._node.extended()
    found: GradFn | None = extras.grad_fn and extras.grad_fn()
    if found is None:
        found, remote = _grad_fn_class(tensor._node.source.name)(), new_remote()
        found.attach(remote, tensor._node, tensor._meta.device)
        with session.unrecorded():
            tell("keep_grad_fn", tensor, Loose(remote._id))
        extras.grad_fn = weakref.ref(found)
    return found


def _refuse_gradient(gradient: Any) -> None:
    raise NotImplementedError(
        "A gradient cannot flow through a node's _saved_ tensor in Torchyard. Use the tensor that was saved."
    )
