"""Notices change nothing, wait for nothing, and can be switched off."""

from support.scripts import native, yard
from support.second_device import SECOND
from support.waits import count_waits


def notices(run):
    assert run.status == 0, run.err
    return [line for line in run.err.splitlines() if line.startswith("Torchyard: ")]


def test_looking_again_changes_no_number_buffer_generator_or_hook():
    script = """
        own = torch.Generator().manual_seed(3)
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.ReLU(True), nn.Linear(8, 1))
        optimizer = torch.optim.Adam(model.parameters())
        X, count, calls = torch.randn(16, 4), torch.zeros(()), []
        model[0].weight.register_hook(lambda gradient: calls.append("backward"))
        model.register_forward_hook(lambda *_: calls.append("forward"))
        for step in range(9):
            count += 1
            X[:, 0] *= 1.01
            out = model(X + torch.randn(16, 4, generator=own)) * count
            loss = (out * (step != 2)).square().mean().sqrt() + torch.log(count - 6 * (step == 4))
            optimizer.zero_grad()
            loss.backward()
            gradients = [p.grad.nan_to_num_(0, 0, 0).sum().item() for p in model.parameters()]
            optimizer.step()
            print(loss.item(), gradients, count.item(), X.sum().item(), X._version, model[0].weight._version)
        print([each.sum().item() for each in model.state_dict().values()], calls)
        print(torch.rand(1).item(), torch.rand(1, generator=own).item())
    """
    run = yard(script)
    assert run.lines == native(script).lines
    (notice,) = notices(run)
    assert notice.endswith("log at main.py:12 got values down to -1.")


def test_unusual_calls_and_gradients_are_as_in_pytorch():
    script = """
        try:
            torch.randn(3, generator=42)
        except TypeError:
            print("TypeError")
        table, w = nn.Embedding(5, 2, sparse=True), torch.tensor([1e-42, -0.0, 3.0], requires_grad=True)
        for _ in range(3):
            w.grad = None
            (table(torch.tensor([1, 2])).sum() + (w * w.detach()).sum()).backward()
            (wide,) = torch.autograd.grad(w.sum(), w)
            (deep,) = torch.autograd.grad(w.square().sum(), w, create_graph=True)
            print(w.grad.tolist(), w.grad._version, wide.tolist(), deep.grad_fn.name())
            print((table.weight.grad * 2).to_dense().tolist())
    """
    assert yard(script).lines == native(script).lines


def test_a_tape_goes_on_through_dropout_under_no_grad():
    script = """
        import ui
        model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Linear(2, 2), nn.Tanh())
        for is_on in (False, True):
            torch.yard.explain(is_on)
            with ui.record(), torch.no_grad():
                out = model(torch.ones(2))
            print("tanh" in str(ui.describe(out)))
    """
    assert yard(script).lines == ["True", "True"]


def test_the_line_is_the_users_own_through_a_library(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/metrics.py").write_text(
        "def entropy(p, depth=0):\n    return entropy(p, depth - 1) if depth else -(p * p.log()).sum()\n"
    )
    script = """
        import sys; sys.path.append("site-packages"); import metrics
        p = torch.ones(3, requires_grad=True)
        metrics.entropy(p * 1).backward()
        metrics.entropy(p - 2).backward()
        p.grad = None; metrics.entropy(p * 1).backward()
        metrics.entropy(p[:2] - 3, depth=20).backward()
    """
    near, deep = notices(yard(script, tmp_path))
    assert near.endswith("log at main.py:5 got values down to -1.")
    assert deep.endswith("log at main.py:7 got values down to -2.")


def test_what_is_no_fault_gets_no_notice():
    script = """
        import ui
        w = torch.ones(3, requires_grad=True)
        scores = w.masked_fill(torch.tensor([True, False, False]), -torch.inf)
        ui.log("least", scores.min())
        ui.log("best", float("inf"))
        print(torch.tensor(0.0).log().item(), torch.tensor(-1.0).sqrt())
        scores.log_softmax(0)[1].backward()
        (w.sum() * torch.tensor(3e38)).backward()  # as a scaled loss overflows
        w.grad = None
        (w - 1).norm().sqrt().backward()
        print(w.grad.norm().item())
    """
    assert notices(yard(script)) == []


def test_notices_can_be_switched_off_and_on():
    script = """
        w = torch.ones(2, 3, requires_grad=True)
        for is_on in (False, True, True):
            torch.yard.explain(is_on)
            for _ in range(3):
                F.cross_entropy((-w).sqrt().softmax(1), torch.tensor([0, 1])).backward()
            print(w.grad.sum().item(), flush=True)
    """
    told = notices(yard(script))
    assert sorted(line[11:24] for line in told) == ["The loss is n", "The loss is n", "cross_entropy"]


def test_a_hook_that_spoils_a_gradient_is_blamed_on_its_pass():
    script = """
        w = torch.ones(3, requires_grad=True)
        optimizer = torch.optim.SGD([w], lr=0.1)
        w.register_hook(lambda gradient: gradient / 0)
        for step in range(3):
            optimizer.zero_grad()
            (w * 2).sum().backward()
            optimizer.step()
    """
    (notice,) = notices(yard(script))
    assert "an earlier backward pass, at main.py:7," in notice


def test_the_engine_keeps_no_large_tensor_for_an_explanation():
    script = """
        import os
        def resident():
            torch.ones(1).item()
            return int(open(f"/proc/{os.environ['ENGINE_PID']}/statm").read().split()[1]) * 4096
        w = torch.ones(1, requires_grad=True)
        data = bytearray(2**22)
        def steps(count):
            for _ in range(count):
                x = torch.frombuffer(data, dtype=torch.float32) + torch.randn(2**20)
                ((x * w).detach() * w).mean().backward()
        steps(8)
        before = resident()
        steps(24)
        print(resident() - before)
    """
    assert int(yard(script).lines[0]) < 32 * 2**20


def test_the_watching_adds_no_round_trip():
    script = """
        torch.yard.explain({})
        model, X = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 3)), torch.randn(8, 4)
        optimizer = torch.optim.SGD(model[0].parameters(), lr=0.01)
        torch.yard.trace(True)
        for step in range(25):
            (model(X) + 5 - 10 * (step == 20)).log().mean().backward()
            optimizer.step()
        torch.ones(1).item()
    """
    watched, unwatched = (yard(script.format(is_on)) for is_on in (True, False))
    assert len(notices(watched)) == 3
    assert watched.err.count("round trip") == unwatched.err.count("round trip") > 0


def test_a_gpu_is_not_waited_for_in_each_step_and_its_graph_is_captured():
    script = """
        w, x = torch.ones(3, device="cuda", requires_grad=True), torch.rand(3, device="cuda")
        optimizer = torch.optim.SGD([w], lr=0.001)
        def step():
            optimizer.zero_grad()
            (w * x).norm().backward()
            optimizer.step()
        for _ in range({0}):
            step()
        prepared = torch.compile(step).prepare()
        prepared.run({0})
        print(prepared.stats["replay"], w.sum().item() > 0)
    """
    few, many = (yard(script.format(n), device=SECOND, before=count_waits) for n in (8, 72))
    assert few.lines == many.lines == ["graph True"]
    assert 0 < many.err.count("wait") - few.err.count("wait") < 16
