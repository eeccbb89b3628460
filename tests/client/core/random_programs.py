"""Interprets small programs of views, in-place writes, reads and backward passes on any `torch`."""

import json
import sys
import warnings

import torch

VIEWS = [
    lambda t, n: t[n % len(t)],
    lambda t, n: t[n % len(t) :],
    lambda t, n: t[..., :: 1 + n % 2],
    lambda t, n: t.transpose(0, -1),
    lambda t, n: t.reshape(-1),
    lambda t, n: t.contiguous(),
    lambda t, n: t.unsqueeze(n % 2),
    lambda t, n: t.narrow(-1, n % t.shape[-1], 1),
    lambda t, n: t.diagonal(n % 2),
    lambda t, n: t.unbind()[n % len(t)],
    lambda t, n: t[torch.tensor(n % len(t))],
    lambda t, n: t[[n % len(t), 0]],
    lambda t, n: t.detach(),
    lambda t, n: t.data,
]
COMPUTE = [
    lambda a, b: a + b.sum(),
    lambda a, b: a * b.mean(),
    lambda a, b: a.clone(),
    lambda a, b: torch.cat([a.flatten(), b.flatten()])[:6],
    lambda a, b: torch.ones_like(a) * b.detach().sum(),
    lambda a, b: a.type_as(b),
    lambda a, b: a.sort().values,
]
WRITES = [
    lambda a, b, n: a.add_(n),
    lambda a, b, n: a.add_(b.sum()),
    lambda a, b, n: a.copy_(b.flatten()[0].clone()),
    lambda a, b, n: a.zero_(),
    lambda a, b, n: a.__setitem__(n % len(a), b.sum()),
    lambda a, b, n: a.__setitem__(a > n, 1.0),
    lambda a, b, n: a.clamp_(max=n),
]


def _step(pool, leaves, kind, which, first, second, n):
    a, b = pool[first % len(pool)], pool[second % len(pool)]
    if kind == "view":
        pool.append(VIEWS[which % len(VIEWS)](a, n))
    elif kind == "compute":
        pool.append(COMPUTE[which % len(COMPUTE)](a, b))
    elif kind in ("write", "quiet write"):
        with torch.set_grad_enabled(kind == "write"):
            WRITES[which % len(WRITES)](a, b, n)
    elif kind == "backward":
        a.sum().backward(retain_graph=n % 2 == 0)
    elif kind == "clear":
        leaves[first % len(leaves)].grad = None
    elif kind == "take grad" and leaves[first % len(leaves)].grad is not None:
        pool.append(leaves[first % len(leaves)].grad)
    elif kind == "read":
        return [a.tolist(), a.requires_grad]
    return [leaf.grad is None for leaf in leaves]


def run(program):
    """What each step showed, up to the first error. An error may come late, so only its type counts."""
    leaves = [(torch.arange(6.0).view(2, 3) + n).requires_grad_() for n in range(3)]
    pool, shown = [*leaves, leaves[0] * 2, torch.zeros(2, 3), torch.ones(3, 2)], []
    try:
        for step in program:
            seen = _step(pool, leaves, *step)
            if hasattr(torch, "yard"):
                torch.cuda.synchronize()
            shown.append(seen)
    except (RuntimeError, IndexError, TypeError, ZeroDivisionError) as error:
        return [*shown, type(error).__name__, "mispredicted" in str(error)]
    gradients = [leaf.grad if leaf.grad is None else leaf.grad.tolist() for leaf in leaves]
    return [*shown, [tensor.tolist() for tensor in pool], gradients]


def serve():
    """Answer each line of standard input. The second run of a program streams what the first asked."""
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        print(json.dumps([run(json.loads(line)) for _ in range(2)]), flush=True)
