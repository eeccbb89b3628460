"""torch.utils.checkpoint gives native gradients, and really runs its function again."""

import pytest

from support.scripts import same, yard

IMPORTS = "from torch.utils.checkpoint import checkpoint, checkpoint_sequential"


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradients_dropout_and_statistics_are_native(reentrant):
    same(f"""
        {IMPORTS}
        block = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.ReLU(True))
        block.append(nn.Linear(4, 4))
        stack = nn.Sequential(*(layer for _ in range(3) for layer in (nn.Linear(4, 4), nn.Tanh())))
        optimizer = torch.optim.SGD([*block.parameters(), *stack.parameters()], 0.1)
        def region(x, scale):
            print("ran")
            return block(x) * scale, x.argmax()
        for step in range(3):
            optimizer.zero_grad()
            x = torch.randn(8, 4, requires_grad=True)
            with torch.autocast("cpu", enabled=step == 2):
                y, _ = checkpoint(region, x, 2.0, use_reentrant={reentrant})
            checkpoint_sequential(stack, 3, y.float(), use_reentrant={reentrant}).square().sum().backward()
            optimizer.step()
            print(x.grad.tolist(), block[0].weight.grad.tolist(), block[1].running_mean.tolist())
            print(torch.rand(1))
        print(checkpoint(block, torch.ones(2, 4), use_reentrant={reentrant}).requires_grad)
    """)


def test_regions_nest_and_are_differentiated_twice():
    same(f"""
        {IMPORTS}
        w = torch.randn(3, requires_grad=True)
        def inner(x, *, power):
            return dict(y=(x * w).sin() ** power)
        def outer(x):
            return checkpoint(inner, x.exp(), power=2, use_reentrant=False)["y"].cos()
        loss = checkpoint(outer, torch.rand(3), use_reentrant=False).sum()
        print(loss)
        (slope,) = torch.autograd.grad(loss, w, create_graph=True)
        slope.square().sum().backward()
        print(slope.tolist(), w.grad.tolist())
    """)


def test_a_function_that_changes_or_fails_is_reported_and_autograd_carries_on():
    run = yard(f"""
        {IMPORTS}
        x = torch.ones(4, requires_grad=True)
        for sizes in ([2, 4], [4]):
            try:
                checkpoint(lambda x: x[: sizes.pop()].exp(), x, use_reentrant=False).sum().backward()
            except (RuntimeError, IndexError) as error:
                print(error)
        x.square().sum().backward()
        print(x.grad)
    """)
    assert "did something different" in run.lines[0]
    assert run.lines[1:] == ["pop from empty list", "tensor([2., 2., 2., 2.])"]


def test_compiled_and_prepared_steps_accept_it():
    source = f"""
        {IMPORTS}
        model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
        optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.ones(3, 2)
        def step(x):
            optimizer.zero_grad()
            loss = checkpoint(model, x, use_reentrant=False).square().sum()
            loss.backward(); optimizer.step()
            return loss
        %s
        print(f"{{model[0].weight.sum():.5f}}")
    """
    expected = same(source % "for _ in range(4): step(x)")
    assert yard(source % "step = torch.compile(step); [step(x) for _ in range(4)]").lines == expected
    assert yard(source % "torch.compile(step).prepare(x).run(4)").lines == expected
