"""`torch.jit`, which runs Python where PyTorch runs a graph."""

from support.scripts import same, yard


def test_a_scripted_traced_or_frozen_module_has_a_life_of_its_own():
    same("""
        import copy, warnings
        warnings.simplefilter("ignore")
        def show(*tensors): print([t.detach().round(decimals=4).tolist() for t in tensors])
        x = torch.randn(4, 3)
        model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        torch.jit.trace(model, x), torch.jit.trace(model, x, check_trace=False), torch.jit.trace(nn.Dropout(), x)
        show(model[1].running_mean, torch.rand(1))

        model.append(nn.Dropout()).eval()
        traced, scripted = torch.jit.trace(model, x), torch.jit.script(model)
        frozen = torch.jit.freeze(scripted)
        model.train(), traced.train()
        model[0].weight.data = torch.ones(3, 3)
        show(traced(x[:2]), scripted(x), frozen(x), copy.deepcopy(traced).double()(x.double()))
        print(list(traced.state_dict()) == list(model.state_dict()), scripted.training, frozen(x).requires_grad)
        traced(x).sum().backward()
        show(model[0].bias.grad, torch.jit.trace(lambda a, b: a.view(len(a), -1) * b, (x, x))(x, x))
    """)


def test_a_traced_call_that_would_not_repeat_its_trace_raises():
    source = """
        x, scale = torch.ones(2), 1.0
        branching = torch.jit.trace(lambda a: a + 1 if a.sum() > 0 else -a, x)
        scaling = torch.jit.trace(lambda a: a * scale, x)
        print(branching(x * 2).tolist(), scaling(x).tolist())
        scale = 2.0
        for function in (branching, scaling):
            try: function(-x)
            except NotImplementedError: print("refused")
    """
    assert yard(source).lines == ["[3.0, 3.0] [1.0, 1.0]", "refused", "refused"]
