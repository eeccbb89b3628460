"""Files that are written here, and then run by ONNX Runtime and native PyTorch beside the same model."""

import textwrap
from importlib.util import find_spec

import pytest

from support.datasets import ours, real
from support.scripts import yard
from support.second_device import GPUS

MODELS = """
import io, math

class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.Dropout())
        self.head = nn.Linear(36, 3)
        self.features(torch.randn(5, 1, 8, 8))
    def forward(self, image):
        return self.head(self.features(image).view(len(image), -1)).softmax(1)

class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True), nn.Linear(10, 2)
    def forward(self, x):
        states, last = self.lstm(x)
        return self.head(states[:, -1]), last

class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.mix = nn.Embedding(9, 8), nn.Embedding(20, 8), nn.Linear(8, 24)
        self.head = nn.Linear(8, 9, bias=False)
        self.head.weight = self.words.weight
        self.register_buffer("causal", torch.ones(20, 20).tril(), persistent=False)
    def forward(self, tokens):
        B, T = tokens.shape
        assert T <= 20
        x = self.words(tokens) + self.places(torch.arange(T, device=tokens.device))
        q, k, v = (each.view(B, T, 2, -1).transpose(1, 2) for each in self.mix(x).split(8, 2))
        scores = (q @ k.mT / math.sqrt(k.size(-1))).masked_fill(self.causal[:T, :T] == 0, -math.inf)
        x = (scores.softmax(-1) @ v).transpose(1, 2).reshape(x.size()[:-1] + (8,))
        return {"logits": self.head(x[:, -2:]), "mean": x.sum(1) * (1 / T) + torch.tensor([0.5])}

class Selecting(nn.Module):
    def forward(self, x):
        y = torch.empty(x.size(0), 2)
        y[:, 0], y[:, 1] = x.data.sum(1), x[:, x.size(1) // 2]
        y[:, 1] += x.numel()
        return y, x[x > 0].mean()

class Pooling(nn.Sequential):
    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.size(1))
        return F.adaptive_avg_pool2d(self[1](self[0](x, mask))[:, None], (3, 5))

layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
# Each with what makes its input, and the axes that may have other sizes.
cases = {
    "mlp": (nn.Sequential(nn.Flatten(), nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 2)),
            lambda n, t: torch.randn(n, 2, 3), [0]),
    "cnn": (Convolutional(), lambda n, t: torch.randn(n, 1, 8, 8), [0]),
    "lstm": (Recurrent(), lambda n, t: torch.randn(n, t, 3), [0, 1]),
    "encoder": (nn.TransformerEncoder(layer, 2), lambda n, t: torch.randn(n, t, 8), [0, 1]),
    "pooling": (Pooling(nn.TransformerEncoder(layer, 1), nn.RMSNorm(8)), lambda n, t: torch.randn(n, t, 8), [0, 1]),
    "gpt": (Attending(), lambda n, t: torch.randint(9, (n, t)), [0, 1]),
    "selecting": (Selecting(), lambda n, t: torch.rand(n, t) - 0.1, [0, 1]),
}
"""
WRITE = """
for name, (model, make, axes) in cases.items():
    example = make(2, 4)
    torch.onnx.export(model, (example,), f"{name}.onnx", input_names=["x"], dynamic_axes={"x": axes})
    torch.jit.trace(model.eval(), example).save(f"{name}.traced")
    torch.jit.save(torch.jit.script(model), f"{name}.scripted")
"""
NATIVE = """
import onnx, onnxruntime, warnings
from torch.utils._pytree import tree_leaves
warnings.simplefilter("ignore")

def session(path):
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path)

def run_onnx(path, *inputs):
    loaded = session(path)
    feed = {each.name: value.numpy() for each, value in zip(loaded.get_inputs(), inputs, strict=True)}
    return list(map(torch.from_numpy, loaded.run(None, feed)))

def error_of(function, *args):
    try:
        return f"no error: {function(*args)}"
    except Exception as error:
        return str(error).strip().splitlines()[-1]
"""
COMPARE = """
for name, (model, make, axes) in cases.items():
    for sizes in ((2, 4), (1, 7), (5, 3)):
        expected = model.eval()(x := make(*sizes))
        torch.testing.assert_close(run_onnx(f"{name}.onnx", x), tree_leaves(expected), rtol=1e-4, atol=1e-5)
        for kind in ("traced", "scripted"):
            loaded = torch.jit.load(f"{name}.{kind}")
            torch.testing.assert_close(loaded(x), expected)
            torch.testing.assert_close(dict(loaded.named_parameters()), dict(model.named_parameters()))
    print(name)
"""


def both(folder, shared, here, natively):
    """What the two halves print."""
    written = ours(textwrap.dedent(shared) + textwrap.dedent(here), folder=folder).lines
    return written + real(NATIVE + textwrap.dedent(shared) + textwrap.dedent(natively), folder).lines


def test_the_files_give_the_models_outputs_for_other_inputs_and_sizes(tmp_path):
    assert both(tmp_path, MODELS, WRITE, COMPARE) == [
        "mlp",
        "cnn",
        "lstm",
        "encoder",
        "pooling",
        "gpt",
        "selecting",
    ]


@pytest.mark.long
def test_resnet18_leaves_too(tmp_path):
    shared = "cases = {'resnet': (torchvision.models.resnet18(), lambda n, t: torch.randn(n, 3, 9 * t, 32), [0, 2])}\n"
    assert both(tmp_path, shared, WRITE, COMPARE) == ["resnet"]


@pytest.mark.skipif(find_spec("onnxruntime") is None, reason="`pytest -m gpu` may have only PyTorch")
@pytest.mark.parametrize("device", GPUS)
def test_a_model_on_a_gpu_is_saved_for_the_cpu(tmp_path, device):
    shared = MODELS + "cases = {'cnn': cases['cnn']}\n"
    on_gpu = WRITE.replace("make(2, 4)", "make(2, 4).cuda()\n    model.cuda()")
    assert yard(shared + on_gpu, tmp_path, device).lines == []
    assert real(NATIVE + shared + COMPARE, tmp_path).lines == ["cnn"]


def test_the_usual_arguments_are_honoured(tmp_path):
    shared = """
    import io, pathlib
    class Two(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleDict({"größe": nn.Linear(3, 3)})
        def forward(self, x, state, scale=1.0, mask=None):
            y = self.layers["größe"](x) * scale + state[0] - state[1]
            return y if mask is None else y * mask, state[0]
        def double_it(self, x):
            return [x * 2, x]
    model, x, y = Two(), torch.randn(2, 3), torch.randn(4, 3)
    """
    here = """
    from torch.export import Dim
    rows = {0: Dim("rows")}
    shapes = {"x": rows, "state": (rows, [Dim.AUTO, None]), "scale": None, "mask": rows}
    torch.onnx.export(model, (x, (x, x), 2.0), kwargs={"mask": x}, dynamic_shapes=shapes).save("shapes.onnx")
    file = io.BytesIO()
    axes = {"in:0": {0: "n"}, "out": {0: "n"}}
    names = {"input_names": ["in:0"], "output_names": ["out"]}
    torch.onnx.export(model.layers["größe"], x, file, **names, dynamic_axes=axes, opset_version=11)
    pathlib.Path("old.onnx").write_bytes(file.getvalue())
    torch.onnx.export(model, (x, (x, x), {"scale": 3.0}), pathlib.Path("static.onnx"), opset_version=21, dynamo=False)
    with open("two.pt", "wb") as file:
        traced = torch.jit.trace_module(model, {"forward": (x, (x, x)), "double_it": x})
        torch.jit.save(traced, file, _extra_files={"note.txt": "kept"})
    torch.jit.trace(lambda a, b: a @ b["w"].T, (x, {"w": x})).save("function.pt")
    """
    natively = """
    for path in ("shapes.onnx", "old.onnx", "static.onnx"):
        ends = [*session(path).get_inputs(), *session(path).get_outputs()[:1]]
        print(onnx.load(path).opset_import[0].version, *(f"{each.name}={each.shape[0]}" for each in ends))
    close = torch.testing.assert_close
    close(run_onnx("shapes.onnx", y, y + 1, y + 3, -y), model(y, (y + 1, y + 3), 2.0, -y))
    close(run_onnx("old.onnx", y), [model.layers["größe"](y)])
    close(run_onnx("static.onnx", -x, x + 1, x), model(-x, (x + 1, x), 3.0))
    loaded = torch.jit.load("two.pt", _extra_files=(extra := {"note.txt": ""}))
    close([loaded(y, state=(y, -y)), loaded.double_it(y)], [model(y, (y, -y)), model.double_it(y)])
    close(torch.jit.load("function.pt")(y, {"w": x}), y @ x.T)
    print(extra)
    """
    lines = both(tmp_path, shared, here, natively)
    assert lines[0].startswith("20 x=rows state_0=rows state_1=state_1_dim_0 mask=rows output=")
    assert lines[1:] == ["11 in:0=n out=n", "21 x=2 state_0=2 state_1=2 output=2", "{'note.txt': b'kept'}"]


def test_a_frozen_size_is_an_error_and_never_a_wrong_result(tmp_path):
    shared = """
    import math
    class Of(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function
        def forward(self, x):
            return self.function(x)
    frozen = {
        "int": lambda x: x / int(x.size(0)),
        "root": lambda x: x / math.sqrt(len(x)),
        "range": lambda x: sum(x[row] for row in range(x.shape[0])),
        "iterated": lambda x: sum(row for row in x),
        "listed": lambda x: x * torch.tensor([len(x)]),
        "pooled": lambda x: F.avg_pool1d(x.T, len(x)),
        "branch": lambda x: x + 1 if len(x) < 4 else x - 1,
        "shapes": lambda x: x + int(x.shape == (2, 3)),
    }
    x, other = torch.randn(2, 3), torch.randn(5, 3)
    """
    here = """
    for name, function in frozen.items():
        torch.jit.trace(Of(function), x).save(f"{name}.pt")
        try:
            torch.onnx.export(Of(function), x, f"{name}.onnx", dynamic_axes={"x": [0]})
        except RuntimeError as error:
            print(name, str(error).split(": ")[1].split(", it")[0])
    torch.jit.trace(lambda x: x * x.dim(), x).save("rank.pt")
    torch.jit.trace(lambda x: x * x.squeeze().dim(), x).save("squeezed.pt")
    torch.jit.trace(lambda x: x.squeeze(), x).save("free.pt")
    """
    natively = """
    for name, function in frozen.items():
        torch.testing.assert_close(torch.jit.load(f"{name}.pt")(-x), function(-x))
        assert "as a constant" in error_of(torch.jit.load(f"{name}.pt"), other), name
    for name in ("branch", "shapes"):
        torch.testing.assert_close(run_onnx(f"{name}.onnx", -x), [frozen[name](-x)])
        assert "has_a_size_that_the_model_was_not_exported_for" in error_of(run_onnx, f"{name}.onnx", other)
    assert "as a constant" in error_of(torch.jit.load("rank.pt"), x[None])
    assert "as a constant" in error_of(torch.jit.load("squeezed.pt"), x[:1])
    assert torch.jit.load("free.pt")(x[:1]).shape == (3,)
    """
    lines = both(tmp_path, shared, here, natively)
    assert [line.split()[0] for line in lines] == ["int", "root", "range", "iterated", "listed", "pooled"]
    assert len({line.partition("at main.py, line ")[2] for line in lines} - {""}) == 6


def test_a_scripted_module_keeps_both_modes_and_saving_changes_nothing(tmp_path):
    shared = """
    def build():
        return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(18, 2))
    model, x = build(), torch.randn(3, 1, 5, 5)
    model(x)
    unused = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
    """
    after = "print(model[1].running_mean.tolist(), model.training, torch.rand(1).item())"
    here = f"""
    torch.jit.script(model).save("model.pt"), torch.onnx.export(model, x, "model.onnx")
    torch.jit.script(unused).save("unused.pt")
    {after}
    """
    natively = f"""
    {after}
    loaded = torch.jit.load("model.pt")
    assert loaded.training
    for training in (False, True, False):
        results = [(torch.manual_seed(1), each.train(training)(x[1:]))[1] for each in (loaded, model)]
        torch.testing.assert_close(*results)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    torch.testing.assert_close(torch.jit.load("unused.pt")(x[0, :, :, :3]), unused(x[0, :, :, :3]))
    """
    here_printed, natively_printed = both(tmp_path, shared, here, natively)
    assert here_printed == natively_printed


def test_a_scripted_file_does_not_freeze_what_its_python_would_decide_anew(tmp_path):
    shared = """
    class Scaled(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor, self.calls, self.kept = factor, 0, torch.ones(())
            self.live, self.average = nn.Parameter(torch.tensor(2.0)), nn.Parameter(torch.tensor(5.0))
        def forward(self, x):
            return x * self.factor(self, x)
    def counting(model, x):
        model.calls += 1
        return model.calls
    def replacing(model, x):
        model.kept = model.kept + 1
        return model.kept
    x = torch.ones(1)
    """
    here = """
    def script(factor):
        return torch.jit.script(Scaled(factor), example_inputs=[(x,)])
    script(lambda model, x: model.live if model.training else model.average).save("modes.pt")
    script(lambda model, x: 1 / 255 if x.dtype == torch.uint8 else 3.0).save("dtype.pt")
    for model in (script(counting), script(replacing)):
        try:
            model.save("state.pt")
        except RuntimeError as error:
            print("second call" in str(error), model.calls, model.kept.item())
    """
    natively = """
    modes, by_dtype = torch.jit.load("modes.pt"), torch.jit.load("dtype.pt")
    print(modes(x).item(), modes.eval()(x).item(), by_dtype(x).item())
    try:
        by_dtype(x.byte())
    except torch.jit.Error as error:
        print("looked at the dtype" in str(error))
    """
    assert both(tmp_path, shared, here, natively) == ["True 0 1.0", "True 0 1.0", "2.0 5.0 3.0", "True"]


def test_the_engine_checks_every_name_that_would_be_part_of_the_source():
    lines = yard("""
        from torchyard_client.exporting import files
        files.plain_path, x = str, torch.ones(1)
        for name in ('a" + b', "__class__", "while"):
            model = nn.Sequential(nn.ReLU())
            model[0]._buffers[name] = x
            try:
                torch.jit.trace(model, x).save("file")
            except ValueError as error:
                print(error)
    """).lines
    assert ["letters, digits and underscores, and no keyword" in line for line in lines] == [True] * 3


def test_what_cannot_be_saved_says_why_and_writes_nothing():
    attempts = {
        "scripted(lambda x: x if x.sum() > 0 else -x)": "TorchScript: at <string>, line 1, it reads a tensor's value",
        "scripted(lambda x: x if torch.equal(x, -x) else -x)": "reads a tensor's value",
        "scripted(lambda x: x if torch.rand(1) < 2 else -x)": "reads a tensor's value",
        "traced(lambda x: x * x.max().item())": "reads a tensor's value",
        "onnx(lambda x: x * x.numpy().max())": "ONNX: at <string>, line 1, it reads a tensor's value",
        "onnx(lambda x: (x[0].zero_(), x + 1)[1])": "changed in place through a view",
        "onnx(lambda x: torch.linalg.eigvalsh(x @ x.T))": "aten::linalg_eigvalsh",
        "onnx(lambda x: torchvision.ops.roi_pool(x[None, None], torch.zeros(1, 5), 1))": "uses `roi_pool`",
        "onnx(lambda x: 'text')": "this one has a str",
        "onnx(torch.relu, input_names=['a', 'b'])": "number of input names provided (2)",
        "onnx(torch.relu, dynamic_axes={'nobody': [0]})": "dynamic_axes names 'nobody'",
        "onnx(torch.relu, dynamic_axes={'x': [2]})": "x has 2 dimensions",
        "onnx(torch.relu, opset_version=99)": "opset_version is from 7 to",
        "onnx(torch.relu, colour=1)": "takes no argument 'colour'",
        "traced(lambda x: {'a(); b': x})": "A key or a file's name in TorchScript has letters",
        "torch.jit.script(nn.Flatten()).save('file')": "Call it once first",
        "torch.jit.save(nn.ReLU(), 'file')": "takes what torch.jit.trace gives",
        "torch.jit.load('file')": "Load it in native PyTorch",
    }
    script = f"""
    import os
    class Of(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function
        def forward(self, x):
            return self.function(x)
    x = torch.rand(2, 3)
    scripted = lambda function: torch.jit.script(Of(function), example_inputs=[(x,)]).save("file")
    traced = lambda function: torch.jit.trace(function, x).save("file")
    onnx = lambda function, **options: torch.onnx.export(Of(function), x, "file", **options)
    for source in {list(attempts)}:
        try:
            print("no error:", eval(source))
        except Exception as error:
            print(" ".join(str(error).split()))
    print(os.path.exists("file"), type(x.size(0)), len, torch.is_grad_enabled(), (x.requires_grad_() * 2).requires_grad)
    """
    *lines, last = ours(script).lines
    for line, part in zip(lines, attempts.values(), strict=True):
        assert part in line
    assert last == "False <class 'int'> <built-in function len> True True"
