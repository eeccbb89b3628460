"""Small jobs: the simplest way to make a real engine do something. Needs only msgpack."""


def job(*ops, steps=1):
    """A body whose program is `ops`, the last of which gives `out`, a single number."""
    return {"program": {"version": 1, "ops": list(ops), "outputs": ["out"]}, "steps": steps}


def op(name, *args, out="out"):
    return {"op": name, "args": list(args), "out": out}


RANDOM_NUMBER = job(op("torch.rand", []))

ENDLESS_OPERATION = job(
    op("torch.ones", [1, 1, 1500, 1500], out="image"),
    op("torch.max_pool2d", {"ref": "image"}, 750, 1, out="pooled"),  # 3e11 comparisons in one call
    op("torch.sum", {"ref": "pooled"}),
)

ENDLESS_STEPS = job(
    op("torch.ones", [200, 200], out="square"),
    op("torch.matmul", {"ref": "square"}, {"ref": "square"}, out="product"),
    op("torch.mean", {"ref": "product"}),
    steps=1_000_000,
)


def filling(mebibytes):
    return job(op("torch.ones", [mebibytes, 2**18], out="big"), op("torch.sum", {"ref": "big"}), steps=1000)
