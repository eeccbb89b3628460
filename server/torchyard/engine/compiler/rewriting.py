"""Makes a traced step fit to compile: it draws nothing itself, writes only if sound, and holds no user's text."""

import operator
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves

from torchyard.engine.compiler import pictures, products
from torchyard.engine.compiler.calls import arguments_of, written_by
from torchyard.engine.compiler.tracing import Traced
from torchyard.engine.ops.allowlist import words
from torchyard.engine.programs.draws import FILLS, MADE_ANEW, Draw, spell
from torchyard.engine.programs.forms import Uncompilable
from torchyard.engine.tensors.describe import storage_key

aten = torch.ops.aten

MAX_CALLS = 20_000
_MAX_SMALL_VALUES = 2**13
"""If no tensor has more, the step's loops get one thread, since waking another would take longer than they do."""
_KEYWORDS = words("""
    add amax amin circular constant floor left mean multiply none prod reflect replicate right same sum tanh trunc
    valid
""")
"""The strings that ATen's operators take."""


def rewrite(traced: Traced, request: dict[str, Any]) -> dict[str, Any]:
    """Afterwards the graph also takes the draws. Gives the manifest."""
    module = traced.graph
    graph = module.graph
    operands = list(graph.find_nodes(op="placeholder"))[:-1]
    _check(graph)
    is_random = any(map(_is_random, graph.nodes))
    draws = _hoist_draws(module)
    storages = {storage_key(node.meta["val"]) for call in graph.nodes for node in written_by(call)}
    written = [at for at, node in enumerate(operands) if storage_key(node.meta["val"]) in storages]
    (output,) = graph.find_nodes(op="output")
    for position, _ in traced.gradients:
        if (old := request["arguments"][position][1]) is not None and _is_used(operands[old]):
            raise Uncompilable("it replaces a gradient that it has used, and has not cleared first")
    is_small = request["device"] == "cpu" and _is_small(graph)
    if request["device"] == "cpu":
        pictures.lay_out(graph)
        products.reroute(graph, is_small)
    drafts = [_draft_of(graph, operands[at]) for at in written]
    with graph.inserting_before(output):
        targets = [operands[at] for at in written]
        results = list(output.args[0])
        strides = [_dense_strides(result.meta["val"]) for result in results]
        committed = graph.call_function(_commit, (targets, drafts, results, strides))
        output.args = (
            tuple(graph.call_function(operator.getitem, (committed, i)) for i in range(len(results))),
        )
    for node in graph.nodes:
        node.meta.pop("stack_trace", None)
    module.recompile()
    return {
        "written": written,
        "draws": draws,
        "is_random": is_random,
        "output_count": traced.output_count,
        "gradients": traced.gradients,
        "threads": 1 if is_small else request["threads"],
    }


def _is_small(graph: Graph) -> bool:
    values = tree_leaves([node.meta.get("val") for node in graph.nodes])
    return all(it.numel() <= _MAX_SMALL_VALUES for it in values if isinstance(it, torch.Tensor))


def _commit(
    targets: list[torch.Tensor],
    drafts: list[torch.Tensor],
    results: list[torch.Tensor],
    strides: list[tuple[int, ...]],
) -> list[torch.Tensor]:
    sound = torch.ops._inductor_test.realize(results[0])
    # An output may be a view of an operand, and must not follow what later steps do to that.
    copies = [
        it.new_empty_strided(it.shape, each).copy_(it) for it, each in zip(results, strides, strict=True)
    ]
    for target, draft in zip(targets, drafts, strict=True):
        target.copy_(torch.where(sound, draft, target))
    return [sound, *copies[1:]]


def _dense_strides(tensor: torch.Tensor) -> tuple[int, ...]:
    """A gradient must have the strides that autograd gives it, whatever the layout that it was computed in."""
    return torch.empty_like(tensor).stride()


def _check(graph: Graph) -> None:
    if len(graph.nodes) > MAX_CALLS:
        raise Uncompilable(f"it makes more than {MAX_CALLS:,} calls, with its backward pass and its update")
    for node in graph.nodes:
        if node.op != "call_function" or node.target is operator.getitem:
            continue
        if getattr(node.target, "namespace", None) == "profiler":
            continue
        values = tree_leaves(node.meta.get("val"))
        if node.target is aten._local_scalar_dense.default or any(map(_is_unknown, values)):
            raise Uncompilable("it needs the value of a tensor, or of a number that changes, on the host")
        if any(isinstance(value, torch.Tensor) and value.is_complex() for value in values):
            raise Uncompilable("it uses complex numbers")
        if any(isinstance(it, str) and it not in _KEYWORDS for it in tree_leaves((node.args, node.kwargs))):
            raise Uncompilable(f"the compiler does not take {node.target} with that option")
    for node in reversed(graph.nodes):
        if getattr(node.target, "namespace", None) == "profiler":  # around an optimizer's step
            graph.erase_node(node)


def _is_unknown(value: Any) -> bool:
    parts = value.shape if isinstance(value, torch.Tensor) else [value]
    return any(isinstance(part, torch.SymInt | torch.SymFloat | torch.SymBool) for part in parts)


def _add_input(graph: Graph, name: str, example: torch.Tensor) -> Node:
    with graph.inserting_after(list(graph.find_nodes(op="placeholder"))[-1]):
        node = graph.placeholder(name)
    node.meta["val"] = example
    return node


def _is_random(node: Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    return bool(arguments_of(node).get("dropout_p", "attention" not in str(node.target)))


def _hoist_draws(module: GraphModule) -> list[Draw]:
    """The engine makes each draw with PyTorch's own call, and passes it in.

    A draw that depends on values cannot be made beforehand. Then all stay, and Inductor calls PyTorch for them.
    """
    graph = module.graph
    nodes = [node for node in graph.nodes if _is_random(node)]
    if not all(map(_is_independent, nodes)):
        if any(arguments_of(node).get("generator") for node in nodes):
            raise Uncompilable("it uses its own generator for a draw that depends on values")
        return []
    draws = []
    for index, node in enumerate(nodes):
        name, arguments = str(node.target).removeprefix("aten."), arguments_of(node)
        like = arguments.pop("self" if "self" in arguments else "input", None)
        generator = arguments.pop("generator", None)
        arguments = {
            key: it for key, it in arguments.items() if key not in ("device", "pin_memory", "layout")
        }
        position = generator and getattr(module, generator.target).initial_seed()
        draws.append(Draw(name, like and spell(like.meta["val"]), spell(arguments), position))
        dropout = node.target is aten.native_dropout.default
        form = node.meta["val"][1] if dropout else node.meta["val"]
        drawn = _add_input(graph, f"draw_{index}", form.new_empty_strided(form.shape, form.stride()))
        with graph.inserting_after(node):
            if dropout:
                drawn = graph.call_function(_drop, (like, drawn, arguments["p"]))
            elif name in FILLS:
                drawn = graph.call_function(aten.copy_.default, (like, drawn))
            else:
                drawn = graph.call_function(aten.clone.default, (drawn,))
        drawn.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(drawn)
        graph.erase_node(node)
        if generator and not generator.users:
            graph.erase_node(generator)
    module.delete_all_unused_submodules()
    return draws


def _drop(values: torch.Tensor, mask: torch.Tensor, chance: float) -> tuple[torch.Tensor, torch.Tensor]:
    return values * mask * (1 / (1 - chance)), mask


def _is_independent(node: Node) -> bool:
    name = str(node.target).removeprefix("aten.")
    others = [it for key, it in arguments_of(node).items() if key not in ("self", "input", "generator")]
    return name in FILLS | MADE_ANEW and not any(isinstance(it, Node) for it in tree_leaves(others))


def _is_used(node: Node) -> bool:
    return any(user.target is not aten.detach.default or _is_used(user) for user in node.users)


def _draft_of(graph: Graph, operand: Node) -> Node:
    """The step works on a copy, which Inductor never makes."""
    if not torch._prims_common.is_non_overlapping_and_dense_or_false(operand.meta["val"]):
        raise Uncompilable("it writes to a tensor that is a part of another")
    with graph.inserting_after(list(graph.find_nodes(op="placeholder"))[-1]):
        draft = graph.call_function(aten.clone.default, (operand,))
    operand.replace_all_uses_with(draft, lambda user: user is not draft)
    return draft
