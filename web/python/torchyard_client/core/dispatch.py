"""Every tensor operation passes through `call`: ask once, then stream.

The first call with a given key is defined and asked, and waits for the engine's answer or PyTorch's
exception. Later calls with that key are queued and follow the remembered answer at once. The engine
holds each of them to that answer, so a wrong prediction is an error and never a wrong result.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torchyard.wire import catalog, messages
from torchyard.wire.answers import Answer, read_answer
from torchyard.wire.messages import CALL, Definition
from torchyard_client.core import keys, labels, lost_history, overrides, rehearsal, signature_cache
from torchyard_client.core.catalog import OPERATIONS, Operation
from torchyard_client.core.keys import KEYWORDS, split
from torchyard_client.core.modes import modes
from torchyard_client.core.plans import Plan
from torchyard_client.core.values import device
from torchyard_client.interpreter.origins import script_line, users_line
from torchyard_client.interpreter.reentry import reentering
from torchyard_client.transport import catching
from torchyard_client.transport.session import MAX_SKIPPED_CALLS, session
from torchyard_client.transport.turns import in_turn

Predictor = Callable[[list[Any]], Answer | None]
"""Works out a call's answer from its handles, however they alias, so that even its first use need not wait."""


class Signature:
    __slots__ = ("definition", "key", "label", "line", "name", "number", "numbers", "plan", "ranges")

    def __init__(self, number: int, key: tuple[Any, ...], definition: Definition, label: device) -> None:
        self.number = number
        self.key = key
        self.definition = definition
        self.label = label
        self.line = users_line()  # of its first call
        self.name = b""  # what another run would know it by
        self.plan: Plan | None = None  # None for a call that is asked every time
        self.numbers: list[Any] = []  # of its last call
        self.ranges: set[tuple[Any, ...]] = set()  # that its numbers have been in


signatures: dict[tuple[Any, ...], Signature] = {}
forget_too: list[Callable[[], None]] = []
"""Called when the signatures are dropped, by whatever remembers their numbers."""
watchers: list[Any] = []
"""Each sees every call, through `before(handles, plan)` and `after(signature, plan, handles, numbers)`."""
on_definition: list[Callable[[], None]] = []
"""Called whenever a call has a new key."""
interceptors: list[Callable[..., Any]] = []
"""A DataLoader's. Each sees a call first, with its signature if it has one, and may give its result instead."""


@reentering
@in_turn
def call(
    operation: Operation,
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    predict: Predictor | None = None,
    kind: int = CALL,
) -> Any:
    """Run an operation. A `kind` of ASK waits even if the answer is known."""
    tokens: list[Any] = [operation, modes.key]
    handles: list[Any] = []
    numbers: list[Any] = []
    try:
        split(args, operation.flags, tokens, handles, numbers)
        if kwargs:
            sent = _placed(kwargs) if "device" in kwargs or "pin_memory" in kwargs else kwargs
            tokens += KEYWORDS, tuple(sent)
            split(sent.values(), operation.flags, tokens, handles, numbers)
    except keys.Overridden:
        return overrides.handle_call(operation.public, args, kwargs or {})
    except keys.Unsendable as error:
        name = operation.name.rpartition(".")[2]
        if str(error) == "numpy.ndarray":
            problem = "argument must be Tensor, not numpy.ndarray. Convert it with torch.from_numpy(array)"
            raise TypeError(f"{name}(): {problem}") from None
        raise TypeError(f"{name}() received an invalid argument: a {error}") from None
    if predict is None and len(handles) > 1 and len({handle._storage for handle in handles}) < len(handles):
        tokens.append(_aliasing(handles))
    else:
        tokens.append(None)
    key = tuple(tokens)
    if interceptors:
        known = signatures.get(key) if kind == CALL else None
        for intercept in reversed(interceptors):
            if (result := intercept(operation, args, kwargs, known, handles, numbers)) is not None:
                return result
    ids = [handle._known_id or handle._id for handle in handles]
    if watchers:
        known = signatures.get(key)
        for watcher in watchers:
            watcher.before(handles, known and known.plan)
    signature = signatures.get(key) or _define(key, handles, numbers, predict, kind)
    plan = signature.plan
    first = session.next_id
    if plan is None or kind != CALL:
        return _ask(signature, handles, ids, numbers, kind)
    if (plan.raises or (numbers and predict is None and numbers != signature.numbers)) and _must_wait(
        signature, plan, numbers
    ):
        return _ask(signature, handles, ids, numbers, kind)
    session.next_id = first + plan.count
    freed, session.freed = session.freed, []
    session.commands.append((CALL, signature.number, ids, numbers, first, freed))
    session.lines.append(script_line())
    result = plan.follow(handles, first)
    if lost_history.tensors:
        lost_history.follow(operation, handles, plan.writes, result)
    if watchers:
        for watcher in watchers:
            watcher.after(signature, plan, handles, numbers)
    if len(session.lines) >= session.batch:
        session.flush()
        if session.failures and session.position - session.failures[-1].position > MAX_SKIPPED_CALLS:
            session.raise_failures()
    return result


def _must_wait(signature: Signature, plan: Plan, numbers: list[Any]) -> bool:
    """Whether the call could fail, where the script could catch that."""
    raises, ranges = plan.raises, catching.ranges_of(numbers)
    if ranges not in signature.ranges:
        raises = [*raises, "RuntimeError"]
    if raises and catching.could_catch(raises):
        return True
    signature.numbers = numbers if len(ranges) > len(numbers) else []  # and never data, which may be large
    signature.ranges.add(ranges)
    return False


def _placed(kwargs: dict[str, Any]) -> dict[str, Any]:
    """The keywords with the device as a label. Memory on the engine needs no pinning."""
    placed = {name: value for name, value in kwargs.items() if name not in ("device", "pin_memory")}
    return placed if kwargs.get("device") is None else placed | {"device": str(device(kwargs["device"]))}


def _aliasing(handles: list[Any]) -> tuple[int, ...]:
    """Which arguments are one tensor, views of one base, or in one storage. That is part of the key too."""
    places: dict[int, int] = {}
    pattern = []
    for handle in handles:
        for shared in (handle, handle if handle._base is None else handle._base, handle._storage):
            pattern.append(places.setdefault(id(shared), len(places)))
    return tuple(pattern)


def _define(
    key: tuple[Any, ...], handles: list[Any], numbers: list[Any], predict: Predictor | None, kind: int
) -> Signature:
    operation = key[0]
    for listener in on_definition:
        listener()
    args, kwargs = keys.template(key[2:-1])
    label = labels.result_label(operation, handles, kwargs.get("device"))
    if len(signatures) >= messages.MAX_SIGNATURES and not session.hook_depth:
        signatures.clear()
        session.queue((messages.FORGET,))
        for forget in forget_too:
            forget()
    mode = modes.for_label(label.type)
    definition = Definition(operation.name, args, kwargs, len(handles), len(numbers), mode, label.type)
    signature = Signature(len(signatures), key, definition, label)
    answer = predict(handles) if predict else None
    recalled = answer is None and kind == CALL
    if recalled:
        if (answer := rehearsal.answer_for(key)) is None:
            signature.name = signature_cache.name_of(key, definition)
            answer = signature_cache.recall(signature.name, definition, handles)
        if answer is not None:
            rehearsal.look_ahead(key, definition, numbers, answer, signatures)
    signatures[key] = signature
    if answer is not None:
        signature.plan = Plan(answer, label, handles)
    session.trace.names[signature.number] = operation.name
    session.queue((messages.DEFINE, signature.number, definition, answer, recalled))
    return signature


_ID_BLOCK = 2**20
"""Ids set aside for a call's outputs while hooks, which make tensors of their own, may run."""


def _ask(signature: Signature, handles: list[Any], ids: list[int], numbers: list[Any], kind: int) -> Any:
    first = session.next_id
    command = (
        messages.ASK if kind == CALL else kind,
        signature.number,
        ids,
        numbers,
        first,
        session.take_freed(),
    )
    if kind == messages.RETURN:
        session.queue(command, script_line())
        session.flush()
        return None
    session.next_id += _ID_BLOCK
    request = session.request(command, script_line())
    session.wait_for(request)
    answer = read_answer(request.result) if request.failure is None else Answer()
    if session.next_id == first + _ID_BLOCK:
        session.next_id = first + len(answer.outputs)
    if request.failure is not None:
        for handle in handles:  # a call that fails may have written part of an argument
            if handle._storage is not None and handle._storage.mirror is None:
                handle._storage.written()
        session.raise_failures(request)
    plan = signature.plan
    is_new = plan is None
    if plan is None or kind != CALL or plan.answer != answer:
        plan = Plan(answer, signature.label, handles)
    synchronous = OPERATIONS[signature.definition.operation].flags & catalog.SYNCHRONOUS
    if answer.static and kind == CALL and not synchronous:
        signature.ranges.add(catching.ranges_of(numbers))
        signature.plan = plan
        if signature.name:
            signature_cache.remember(signature.name, answer)
        if is_new:
            rehearsal.look_ahead(signature.key, signature.definition, numbers, answer, signatures)
    result = plan.follow(handles, first)
    if lost_history.tensors:
        lost_history.follow(OPERATIONS[signature.definition.operation], handles, plan.writes, result)
    for watcher in watchers:
        watcher.after(signature, plan, handles, numbers)
    session.raise_failures()
    return result


def run(name: str, *args: Any, **kwargs: Any) -> Any:
    return call(OPERATIONS[name], args, kwargs)


def ask(name: str, *args: Any, **kwargs: Any) -> Any:
    return call(OPERATIONS[name], args, kwargs, kind=messages.ASK)


def _nothing(handles: list[Any]) -> Answer:
    return Answer()


def tell(name: str, *args: Any) -> None:
    """Queue an operation that returns nothing and changes no tensor's form or values. Never waits."""
    call(OPERATIONS[name], args, None, _nothing)


def query(name: str, *args: Any, **kwargs: Any) -> Any:
    """Ask for a fact that is no tensor's value, and so is no part of a step being recorded."""
    with session.unrecorded():
        return ask(name, *args, **kwargs)


def function_for(operation: Operation, module: str = "torch") -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        if modes.function_modes and modes.overrides:
            return overrides.handle_call(function, args, kwargs)
        return call(operation, args, kwargs)

    function.__name__ = function.__qualname__ = operation.name.rpartition(".")[2]
    function.__module__ = module
    function.__doc__ = operation.doc
    operation.public = function
    operation.flags = keys.honouring_overrides(operation.flags)
    return function


def functions_in(prefix: str, module: str) -> dict[str, Callable[..., Any]]:
    """A function for each allowed operation in a namespace."""
    return {
        name.partition(".")[2]: operation.public or function_for(operation, module)
        for name, operation in OPERATIONS.items()
        if name.startswith(f"{prefix}.")
    }


def namespace(module: str) -> dict[str, Callable[..., Any]]:
    """The contents of a module such as `torch.fft`, which refuses every other name by name."""

    def refuse(name: str) -> Any:
        raise AttributeError(f"{module}.{name} is not available in Torchyard")

    return functions_in(module.rpartition(".")[2].lstrip("_"), module) | {"__getattr__": refuse}
