"""The inspector's numbers are native PyTorch's, and looking changes nothing."""

import json
import re

import pytest

from support.scripts import ROOT, native, yard

SHOWN = """
    import json, ui
    from torchyard_client.stage.screen import NoDisplay, screen
    class Display(NoDisplay):
        def send(self, message):
            print(json.dumps(message))
    screen.attach(Display())
"""
NETWORK = """
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Dropout(0.3), nn.Linear(3, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    x, y = torch.randn(4, 2), torch.tensor([0, 1, 1, 0])
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
"""


def numbers(reading):
    return [float(each) for each in re.findall(r"-?\d[\d.e+-]*", reading["detail"].rpartition(",")[0])]


def nodes_of(line):
    return {node["name"]: node for node in json.loads(line)["view"]["nodes"]}


def test_the_documented_graph_prints_as_documented():
    source, output = re.findall(
        r"```\w+\n(.*?)```", (ROOT / "docs/learn/inspector.md").read_text("utf-8"), re.S
    )
    assert yard(source).lines == output.splitlines()


def test_a_graph_finds_names_and_says_what_is_not_known():
    source = """
    import ui
    x = torch.tensor(5.0, requires_grad=True)
    def parabola(x):
        square = x**2
        return 3 * square - 4 * x + 5
    with ui.record():
        y = parabola(x)
    print(ui.describe(y, names={"height": y}))

    x.grad = None
    kept, spoiled = x * 2, x * 3
    kept.retain_grad()
    z = (kept + spoiled + 1).square()
    with torch.no_grad():
        spoiled.zero_()
    print(ui.describe(z).splitlines()[1])
    z.backward()
    print(ui.describe(z))
    """
    assert [re.sub(r"(?<=[^│ ]) {2,}", "; ", line) for line in yard(source).lines] == [
        "height = t3 + 5; value 60; grad none",
        "└ t3 = t1 - t2; value 55; grad none",
        "  ├ t1 = 3 * square; value 75; grad none",
        "  │ └ square = x ** 2; value 25; grad none",
        "  │   └ x; value 5; grad none",
        "  └ t2 = 4 * x; value 20; grad none",
        "    └ x (see above)",
        "└ t2 = add(t1); value 26; grad not kept",  # which autograd has saved, until the backward pass
        "z = pow(t2); value 676; grad not kept",
        "└ t2 = add(t1); value not kept; grad not kept",
        "  └ t1 = add(kept, spoiled); value not kept; grad not kept",
        "    ├ kept = mul(x); value 10; grad 52",
        "    │ └ x; value 5; grad 260",
        "    └ spoiled = mul(x); value not kept; grad not kept",
        "      └ x (see above)",
        "This is autograd's graph, which leaves out constants and inputs. "
        "Compute it inside `with ui.record():` to keep every value and gradient.",
    ]


def test_every_recorded_value_and_gradient_and_every_histogram_is_pytorchs():
    graph = """
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3
        @staticmethod
        def backward(ctx, gradient):
            return 3 * gradient * ctx.saved_tensors[0] ** 2
    w, x = torch.randn(2, 4, requires_grad=True), torch.randn(3, 2)
    layer = nn.Linear(4, 50)
    with recording:
        product = keep("product", x @ w)
        shifted = keep("shifted_1", product + 0.5)
        shifted = keep("shifted", shifted.relu_())
        left, right = shifted.chunk(2, dim=1)
        keep("left", left), keep("right", right)
        cubed = keep("cubed", Cube.apply(left))
        loss = keep("loss", (cubed * right).sum() + layer(product).square().mean())
    loss.backward(retain_graph=True)
    loss.backward()
    """
    expected, (counts, mean) = map(
        json.loads,
        native(f"""
    import contextlib, json
    recording, kept = contextlib.nullcontext(), {{}}
    def keep(name, tensor):
        kept[name] = [tensor.flatten().tolist(), torch.zeros(tensor.numel())]
        tensor.register_hook(lambda gradient: kept[name][1].add_(gradient.flatten()) is None or None)
        return tensor
    {graph}
    kept["w"] = [w.flatten().tolist(), w.grad.flatten()]
    print(json.dumps({{name: [value, gradient.tolist()] for name, (value, gradient) in kept.items()}}))
    print(json.dumps([layer.weight.grad.double().histc(31).tolist(), layer.weight.mean().item()]))
    """).lines,
    )
    shown, layers, chain = yard(f"""{SHOWN}
    recording, keep = ui.record(), lambda name, tensor: tensor
    {graph.replace('keep("shifted_1", product + 0.5)', "product + 0.5")}
    ui.inspect(loss)
    ui.inspect(layer, args=product)
    with ui.record():
        for _ in range(500):
            w = w * 1.0
    ui.inspect(w)
    """).lines

    nodes = nodes_of(shown)
    for name, (value, gradient) in expected.items():
        assert numbers(nodes[name]["value"]) == pytest.approx(value, rel=1e-6), name
        assert numbers(nodes[name]["gradient"]) == pytest.approx(gradient, rel=1e-6), name
    assert (nodes["cubed"]["expression"], nodes["product"]["expression"]) == ("cube(left)", "x @ w")
    assert (nodes["x"]["gradient"]["text"], nodes["layer.bias"]["role"]) == ("not needed", "parameter")
    assert "w.grad += MmBackward0(product.grad)" in json.loads(shown)["view"]["code"]

    (layer,) = json.loads(layers)["view"]["layers"]
    weight = layer["parameters"][0]
    assert (layer["output"], layer["count"], weight["shape"]) == ("[3, 50]", 250, "[50, 4]")
    assert weight["gradients"]["counts"] == counts
    assert weight["weights"]["caption"].startswith(f"mean {mean:.3g},")

    assert len(nodes_of(chain)) == 400
    assert json.loads(chain)["notes"][0].startswith("Only the 400 nodes nearest")


def test_looking_in_every_way_leaves_training_exactly_as_it_is_natively():
    ending = """
        print(loss.item())
    print([tensor.tolist() for tensor in (*model.state_dict().values(), model[0].weight.grad, torch.rand(1))])
    """
    expected = native(f"{NETWORK}\n    for _ in range(3):\n        loss = step(x, y){ending}").lines
    actual = yard(f"""{NETWORK}
    import ui
    for _ in range(3):
        with ui.record():
            loss = step(x, y)
            ui.inspect(loss)
        ui.inspect(model, args=(x[:1],))
        ui.inspect(torch.compile(step), args=(x, y))
        ui.time_step(model, F.cross_entropy, optimizer, x, y, steps=2)
        assert model.training{ending}""").lines
    assert actual == expected


def test_looking_puts_back_what_a_model_and_its_hooks_change_in_python():
    lines = yard("""
        import random, ui
        class Counting(nn.Linear):
            def forward(self, x):
                self.calls += 1
                self.total.add_(random.random())
                return super().forward(x) / self.calls
        model, x, seen = Counting(2, 1), torch.ones(3, 2), []
        model.calls, model.total = 0, torch.zeros(())
        model.register_forward_hook(lambda module, given, out: seen.append(out))
        draws = random.getstate()
        print("[3, 1]" in ui.describe(model, args=(x,)))
        ui.time_step(model, F.mse_loss, torch.optim.SGD(model.parameters()), x, x[:, :1], steps=2)
        print(model.calls, model.total.item(), seen, random.getstate() == draws, len(model._forward_hooks))
    """).lines
    assert (lines[0], lines[-1]) == ("True", "0 0.0 [] True 1")


def test_a_program_reads_as_python_a_step_is_timed_on_the_engine_and_mistakes_are_explained():
    *lines, timing = yard(f"""{SHOWN}
    import time
    w, x = torch.zeros(2, requires_grad=True), torch.ones(3, 2)
    sgd = torch.optim.SGD([w], lr=0.1)
    @torch.compile
    def train(x):
        sgd.zero_grad()
        loss = (1 - x[1:] @ w).square().mean(dim=0)
        loss.backward()
        sgd.step()
        return loss
    prepared = train.prepare(x)
    assert ui.describe(prepared) == ui.describe(train, args=(x,)).replace("train", "prepared")
    print(ui.describe(train, args=(x,)))
    for mistake in (lambda: ui.inspect(train), lambda: ui.inspect(1.5), lambda: ui.time_step(sgd, x, w, 1, 2)):
        try:
            mistake()
        except TypeError as error:
            print(getattr(error, "__notes__", [error])[0])

    def dawdling_loss(output, target):
        until = time.perf_counter() + 0.05
        while time.perf_counter() < until:
            pass
        return output.sum()
    layer = nn.Linear(2, 2)
    ui.time_step(layer, dawdling_loss, torch.optim.SGD(layer.parameters()), x, None, steps=3)
    """).lines
    assert [line for line in lines if not line.startswith("    # main.py, line")] == [
        "#  input      x    float32 [3, 2]",
        "#  parameter  w    float32 [2]",
        "#  optimizer  sgd  SGD(lr=0.1)",
        "def train(x):",
        "    clear_grads([w])",
        "    t1 = x[1:3]",
        "    t2 = t1 @ w",
        "    t3 = 1 - t2",
        "    t4 = t3.square()",
        "    t5 = t4.mean(dim=0)",
        "    t5.backward()",
        "    sgd.step()",
        "    return t5",
        "A program depends on the step's arguments. Give them: ui.inspect(train, args=(x, y))",
        "A tensor, a module, or a compiled or prepared step can be inspected, but not a float. "
        "Pass the tensor itself, not its .item().",
        "ui.time_step() takes a model, a loss function, an optimizer, an input and a target, in that order",
    ]
    phases = {phase["name"]: phase for phase in json.loads(timing)["view"]["phases"]}
    assert list(phases) == ["forward", "loss", "backward", "update"]
    assert all(phase["least"] > 0 for phase in phases.values())
    assert phases["loss"]["least"] < 50  # the script's own dawdling is not the engine's time
