"""Our `safetensors`, against the real library, which native scripts import."""

import json
import struct

from client.files.exchange import assert_exchanged
from support.scripts import same, yard
from torchyard.wire.catalog import DTYPES
from torchyard.wire.messages import CHUNK_BYTES

NAMES = [name for name in DTYPES if name not in ("complex32", "complex128")]


def test_files_are_the_real_librarys_byte_for_byte(tmp_path):
    write = f"""
        import numpy as np, safetensors.numpy
        from safetensors.torch import save_file
        tensors = {{name: (torch.rand(2, 3) * 9).to(getattr(torch, name)) for name in {NAMES}}}
        base = torch.arange(12.0)
        tensors |= dict(
            é=torch.tensor(3), empty=torch.zeros(0, 2), head=base[:4], tail=base[6:],
            learns=nn.Parameter(torch.ones(2)), large=torch.arange({5 * CHUNK_BYTES // 8 + 3}),
        )
        save_file(tensors, "all.safetensors", {{"made": "here"}})
        arrays = dict(a=np.arange(3.0), b=np.ones((2, 2), "int8"))
        safetensors.numpy.save_file(arrays, "arrays.safetensors")
    """
    read = """
        import safetensors.numpy
        from safetensors import safe_open
        from safetensors.torch import load, load_file, save
        for name, tensor in sorted(load_file("all.safetensors").items()):
            print(name, tensor)
        with safe_open("all.safetensors", framework="pt", device="cpu") as file:
            part = file.get_slice("float32")
            print(file.keys(), file.metadata(), file.get_tensor("tail"))
            print(part.get_shape(), part.get_dtype(), part[:, 1:])
        print(load(save({"x": torch.ones(2)})))
        print(sorted(safetensors.numpy.load_file("arrays.safetensors").items()))
    """
    assert_exchanged(tmp_path, write, read)
    for name in ("all.safetensors", "arrays.safetensors"):
        identical = (tmp_path / "ours" / name).read_bytes() == (tmp_path / "native" / name).read_bytes()
        assert identical, name


def test_a_model_with_tied_weights_is_stored_once(tmp_path):
    model = """
        from safetensors import safe_open
        from safetensors.torch import load_model, save_model
        model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
        model[1].weight = model[0].weight
    """
    read = """
        nn.init.zeros_(model[0].weight)
        print(load_model(model, "tied.safetensors"), model[1].weight)
        with safe_open("tied.safetensors", "pt") as file:
            print(file.keys(), file.metadata())
        other = nn.Sequential(nn.Embedding(5, 3), nn.ReLU(), nn.Linear(1, 1, bias=False))
        print(load_model(other, "tied.safetensors", strict=False))
        try:
            load_model(other, "tied.safetensors")
        except RuntimeError as error:
            print(error)
    """
    assert_exchanged(tmp_path, model + "\n        save_model(model, 'tied.safetensors')\n", model + read)


def test_what_the_real_library_refuses_is_refused():
    def file(header, data=b""):
        text = header if isinstance(header, bytes) else json.dumps(header).encode()
        return struct.pack("<Q", len(text)) + text + data

    def entry(**changes):
        return {"x": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]} | changes}

    damaged = [
        b"", b"\xff" * 16, file(b"{nope"), file([]), file(entry(), b"12"), file(entry(), b"123456"),
        file(entry(shape=[2]), b"1234"), file(entry(shape=[-1, -1]), b"1234"),
        file(entry(dtype="X"), b"1234"), file(entry(data_offsets=[4, 8]), b"12345678"),
        file({"__metadata__": {"a": 1}}),
    ]  # fmt: skip
    lines = same(f"""
        from safetensors.torch import load, save
        x = torch.ones(2, 3)
        actions = [lambda data=data: load(data) for data in {damaged}]
        refused = [x], dict(a=1), dict(a=x, b=x[0]), dict(a=x.t()), dict(a=x.to_sparse())
        actions += [lambda bad=bad: save(bad) for bad in refused]
        for action in [*actions, lambda: save(dict(a=x), dict(steps=1))]:
            try:
                print(action())
            except Exception as error:
                print(type(error).__name__)
    """)
    assert lines[: len(damaged)] == ["SafetensorError"] * len(damaged)


def test_tensors_load_under_the_label_asked_for():
    run = yard("""
        from safetensors.torch import load_file, save_file
        save_file({"x": torch.ones(2).cuda()}, "x.safetensors")
        print(load_file("x.safetensors")["x"], load_file("x.safetensors", "cuda")["x"], end=" ")
        print(torch.load("x.safetensors"))
    """)
    assert run.lines == ["tensor([1., 1.]) tensor([1., 1.], device='cuda:0') {'x': tensor([1., 1.])}"]
