"""Reads a module's code, to tell a part that was forgotten from one that is used at times."""

import dis
import inspect
import itertools
import linecache
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from torchyard_client.core.handle import Handle
from torchyard_client.explaining.modules import Link, parameters_of
from torchyard_client.interpreter.origins import Line, is_scripts

_LOOKING_UP = {"getattr", "children", "named_children", "modules", "_modules", "get_submodule", "no_grad"}
_BUNDLING = {"BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP"}
_KEEPING = ("RETURN_VALUE", "STORE_FAST", "BINARY_OP")
_BUNDLE = re.compile(r"dict|(?!Variable$)[A-Z].*[a-z].*")
"""A class of results, or a distribution."""


def is_used_at_times(link: Link, idle: set[int], is_computed: bool, line: Line | None) -> bool:
    """Whether the script might come to use this part, or its holder hands its result out beside others.

    `idle` has the `id` of each parameter that no gradient has reached, and `line` is the optimizer's step.
    """
    kinds = [kind for kind in type(link.holder).__mro__ if is_scripts(kind)]
    if not kinds:  # a list or dict of layers is there to choose from
        return not (type(link.holder).__name__ == "Sequential" and is_computed and _may_be_cut(link, idle))
    members = (
        each.fget if isinstance(each, property) else each for kind in kinds for each in vars(kind).values()
    )
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    making, working = list[CodeType](), list[CodeType]()
    for each in functions:
        (making if each.__name__ == "__init__" else working).extend(_codes(each.__code__))
    if any(not _LOOKING_UP.isdisjoint(code.co_names) for code in working):
        return True
    if users := [code for code in working if link.name in code.co_names]:
        # A `forward` that has never computed with it is not what the script calls, so far.
        return not is_computed or any(code.co_name != "forward" or _chooses(code) for code in users)
    if not any(
        link.name in code.co_names for code in making
    ):  # it is a library's layer, which a subclass drops
        return True
    is_layer = not isinstance(getattr(link.holder, link.name), Handle)
    if is_layer and any(_passes_on(code, link.name) for code in making):
        return True
    paths = {code.co_filename for code in (*making, *([line[0]] if line else []))}
    use = re.compile(rf"(?<!self)\.{re.escape(link.name)}" + (r"[(\[]" if is_layer else r"\b(?!\.grad)"))
    return any(use.search(text) for path in paths for text in linecache.getlines(path))


def _may_be_cut(link: Link, idle: set[int]) -> bool:
    """Whether a layer of the script's own lies between this one of a Sequential and one that learns."""
    layers = link.holder._modules
    is_cut = False
    for layer in list(layers.values())[list(layers).index(link.name) :] if link.name in layers else ():
        is_cut |= any(is_scripts(type(each)) for each in layer.modules())
        if any(id(each) not in idle and each.requires_grad for each in parameters_of(layer)):
            return is_cut
    return False


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes(each)


def _pairs(code: CodeType) -> Iterator[tuple[Any, Any]]:
    return itertools.pairwise(dis.get_instructions(code))


def _passes_on(code: CodeType, name: str) -> bool:
    """As the layer is that `nn.TransformerEncoder` makes copies of."""
    return any(
        each.opname == "LOAD_ATTR"
        and each.argval == name
        and after.opname not in ("LOAD_ATTR", "LOAD_METHOD")
        for each, after in _pairs(code)
    )


def _chooses(code: CodeType) -> bool:
    """Whether it branches, or has several results."""
    return any(
        ("JUMP" in each.opname and "_IF_" in each.opname)
        or each.opname == "STORE_ATTR"
        or (each.opname in _BUNDLING and after.opname.startswith(_KEEPING))
        or (each.opname == "LOAD_GLOBAL" and bool(_BUNDLE.fullmatch(each.argval)))
        for each, after in _pairs(code)
    )
