"""A tensor's computation graph: from a tape if it was recorded, and otherwise from what autograd has kept."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import id_of, meta_of, upload_changes
from torchyard_client.core.keys import Loose
from torchyard_client.inspecting import spelling
from torchyard_client.inspecting.names import Names, fresh
from torchyard_client.inspecting.report import Reading, Report, Summary, reading_of, table, unknown
from torchyard_client.inspecting.tape import Entry, Tape, recorded
from torchyard_client.interpreter.bytecode import assigned_at

MAX_NODES = 400
MAX_EDGES = 2000
TREE_EXPRESSION_CHARS = 40

_RECORD = "Compute it inside `with ui.record():` to keep every value and gradient."
_CUT = f"Only the {MAX_NODES} nodes nearest to the result are shown."
_NOT_KEPT = unknown("not kept", f"Autograd has not kept this. {_RECORD}")
_NOT_NEEDED = unknown("not needed", "It does not require a gradient.")
_BYPASSED = unknown(
    "not kept", "This view's memory was written to, so any gradient goes straight to its base."
)
_NONE_YET = unknown("none", "No backward pass has reached it, or its .grad has been cleared.")


@dataclass
class Node:
    name: str
    role: str  # "parameter", "input" or "result"
    operation: str
    shape: str
    value: Reading
    gradient: Reading
    parents: list[int] = field(default_factory=list)
    expression: str = ""
    was: str = ""


def report(tensor: Handle, names: Names) -> Report:
    found = recorded(tensor)
    nodes, code, notes = _from_tape(tensor, *found, names) if found else _from_autograd(tensor, names)
    room = MAX_EDGES
    for node in reversed(nodes):
        node.parents = list(dict.fromkeys(node.parents))
        if len(node.parents) > room:
            notes.append(f"Only {MAX_EDGES:,} of the edges are shown.")
        del node.parents[room:]
        room -= len(node.parents)
    if any("±" in reading.text for node in nodes for reading in (node.value, node.gradient)):
        notes.append("A larger tensor shows its mean ± its standard deviation.")
    view = {"kind": "graph", "nodes": list(map(asdict, nodes)), "code": code}
    return Report(names.of(tensor) or "tensor", view, _tree(nodes), list(dict.fromkeys(notes)))


def _from_tape(root: Handle, tape: Tape, start: int, names: Names) -> tuple[list[Node], str, list[str]]:
    reached, seen = [start], {start}
    for index in reached:
        reached += (new := [each for each in dict.fromkeys(tape.entries[index].parents) if each not in seen])
        seen.update(new)
    order = sorted(reached[:MAX_NODES])
    places = {index: place for place, index in enumerate(order)}
    called = _called(tape, order, names)
    entries = [tape.entries[index] for index in order]
    probes = query("read_probes", root, Loose([id_of(entry.probe) for entry in entries]))["each"]
    nodes, backward = [], []
    for index, entry, probe in zip(order, entries, probes, strict=True):
        node = _node(called[index], probe.get("value"), probe.get("gradient"), entry.requires_grad)
        node.parents = [places[parent] for parent in entry.parents if parent in places]
        if entry.may_be_bypassed and not node.gradient.known:
            node.gradient = _BYPASSED
        if entry.parents:
            node.role = "result"
            node.operation, node.expression = _operation(entry, lambda at: called.get(at, "…"))
        elif not entry.is_leaf:
            node.role, node.operation = "input", "made earlier"
        if (was := probe.get("was")) and reading_of(was) != node.value:
            node.was = reading_of(was).text
        if entry.flows:
            receivers = ", ".join(f"{called.get(each, '…')}.grad" for each in entry.flows)
            backward.append(f"{receivers} += {entry.backward}({node.name}.grad)")
        nodes.append(node)
    notes = [_CUT] * (len(reached) > MAX_NODES)
    if any(node.was for node in nodes):
        notes.append("Parameters have changed since the forward pass; the other values are from that pass.")
    return nodes, _code(nodes, backward), notes


def _called(tape: Tape, order: list[int], names: Names) -> dict[int, str]:
    """A name for each entry: its tensor's, or else that of the variable which took it, or else a number."""
    entries = tape.entries
    called = {
        index: name
        for index in order
        if tape.latest[entries[index].tensor_id] == index and (name := names.of_id(entries[index].tensor_id))
    }
    taken = set(called.values())
    for index in order:
        if index in called:
            continue
        call = entries[index].call
        following = next((each.call for each in entries[index + 1 : index + 20] if each.call), None)
        # One call in the script can be several operations, and the variable gets only the last one's result.
        is_last = call is not None and (following is None or following.line != call.line)
        stem = (assigned_at(*call.line) if call and is_last else None) or names.of_id(
            entries[index].tensor_id
        )
        called[index] = (
            fresh("t", taken) if stem is None else fresh(f"{stem}_", taken) if stem in taken else stem
        )
        taken.add(called[index])
    return called


def _operation(entry: Entry, name_of: Callable[[Any], str]) -> tuple[str, str]:
    call = entry.call
    if call is None:
        return "shared write", f"written_through_a_view({', '.join(map(name_of, entry.parents))})"
    definition = call.definition
    if "." not in definition.operation:
        function = _forward_name(entry.backward)
        return function, f"{function}({', '.join(map(name_of, entry.flows))})"

    def resolve(tag: str, place: int) -> Any:
        return call.numbers[place] if tag == "number" else spelling.Name(name_of(call.arguments[place]))

    expression = spelling.spell(definition.operation, definition.args, definition.kwargs, resolve)
    is_statement = re.search(r" \S*(?<![=!<>])= ", expression)
    return spelling.short_name(definition.operation), f"({expression})" if is_statement else expression


def _from_autograd(root: Handle, names: Names) -> tuple[list[Node], str, list[str]]:
    named = [
        handle
        for handle, (_, tensor) in names.tensors.items()
        if meta_of(tensor).requires_grad or tensor is root
    ]
    for tensor in (root, *(names.tensors[handle][1] for handle in named)):
        upload_changes(tensor)
    graph = query("autograd_graph", root, Loose(named), MAX_NODES)
    found = graph["nodes"]
    order = _parents_first([each["parents"] for each in found])
    places = {index: place for place, index in enumerate(order)}
    taken = {name for name, _ in names.tensors.values()}
    nodes: list[Node] = []
    backward = []
    for facts in map(found.__getitem__, order):
        name = names.of_id(facts["tensor"]) or fresh("t", taken)
        node = _node(name, facts["value"], facts["gradient"], meta_of(root).requires_grad)
        node.parents = [places[parent] for parent in facts["parents"]]
        if function := facts["function"]:
            parents = [nodes[parent].name for parent in node.parents]
            node.role, node.operation = "result", _forward_name(function)
            node.expression = f"{node.operation}({', '.join(parents)})"
            backward.append(f"{', '.join(f'{each}.grad' for each in parents)} += {function}({name}.grad)")
        if not facts["keeps_gradient"]:
            node.gradient = _NOT_KEPT
        nodes.append(node)
    if not meta_of(root).requires_grad:
        notes = [
            "It requires no gradient, so autograd has no graph for it. Compute it inside `with ui.record():` to see one."
        ]
    else:
        notes = [f"This is autograd's graph, which leaves out constants and inputs. {_RECORD}"] * (
            len(nodes) > 1
        )
    return nodes, _code(nodes, backward), [_CUT] * (not graph["is_whole"]) + notes


def _parents_first(parents: Sequence[Sequence[int]]) -> list[int]:
    order, seen, path = [], {0}, [(0, iter(parents[0]))]
    while path:
        parent = next((each for each in path[-1][1] if each not in seen), None)
        if parent is None:
            order.append(path.pop()[0])
        else:
            seen.add(parent)
            path.append((parent, iter(parents[parent])))
    return order


def _forward_name(backward: str) -> str:
    """Such as "mse_loss" for "MseLossBackward0"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"Backward\d*$", "", backward)).lower()


def _node(name: str, value: Summary | None, gradient: Summary | None, requires_grad: bool) -> Node:
    """As a leaf."""
    role = "parameter" if requires_grad else "input"
    shape = str(value["shape"]) if value and value["shape"] else ""
    missing = _NONE_YET if requires_grad else _NOT_NEEDED
    return Node(
        name,
        role,
        role,
        shape,
        reading_of(value) if value else _NOT_KEPT,
        reading_of(gradient) if gradient else missing,
    )


def _code(nodes: list[Node], backward: list[str]) -> str:
    forward = [f"{node.name} = {node.expression}" for node in nodes if node.expression]
    if not backward:
        return "\n".join(["# forward", *forward])
    return "\n".join(
        [
            "# forward",
            *forward,
            "",
            "# backward: each gradient is passed on by the chain rule",
            *reversed(backward),
        ]
    )


def _tree(nodes: list[Node]) -> str:
    rows, shown = [], set()
    waiting = [(len(nodes) - 1, "", "")]
    while waiting:
        index, branch, stem = waiting.pop()
        node = nodes[index]
        if index in shown:
            rows.append((f"{branch}{node.name} (see above)", "", "", ""))
            continue
        shown.add(index)
        expression = (
            node.expression if len(node.expression) <= TREE_EXPRESSION_CHARS else f"{node.operation}(…)"
        )
        title = f"{node.name} = {expression}" if expression else node.name
        change = " (changed slightly)" if node.was == node.value.text else f" (was {node.was})"
        value = f"value {node.value.text}{node.was and change}"
        rows.append((branch + title, node.shape, value, f"grad {node.gradient.text}"))
        for place, parent in enumerate(reversed(node.parents)):
            waiting.append(
                (parent, f"{stem}├ ", f"{stem}│ ") if place else (parent, f"{stem}└ ", f"{stem}  ")
            )
    return table(rows)
