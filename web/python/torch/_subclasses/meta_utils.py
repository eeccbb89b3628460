from typing import Any


def is_sparse_any(t: Any) -> bool:
    return bool(t.layout.name.startswith("sparse"))
