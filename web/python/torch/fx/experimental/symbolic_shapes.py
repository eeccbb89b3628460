"""Questions about symbolic shapes. Every shape is known here, so each condition is a plain bool."""

import sys

from torch._refusals import missing_from, refused

guard_or_false = guard_or_true = guard_size_oblivious = statically_known_true = bool
compute_unbacked_bindings, rebind_unbacked = (
    refused(f"{__name__}.{name}", "no shape is symbolic")
    for name in ("compute_unbacked_bindings", "rebind_unbacked")
)
__getattr__ = missing_from(__name__)


def has_static_value(a: object) -> bool:
    return True


def uninteresting_files() -> set[str]:
    """Those whose lines a node's stack trace leaves out."""
    files = (
        vars(module).get("__file__") for name, module in sys.modules.items() if name.startswith("torch.fx")
    )
    return {file for file in files if file}
