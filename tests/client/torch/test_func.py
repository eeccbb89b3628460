"""`torch.func`, whose values agree with PyTorch's up to rounding."""

import textwrap

from support.scripts import same, yard

SHOW = """
from torch.func import *
from torch.utils._pytree import tree_map_only
torch.set_default_dtype(torch.float64)
x, y = torch.randn(2, 3), torch.randn(2, 3)

def show(*values):
    print(tree_map_only(torch.Tensor, lambda t: ((t.round(decimals=8) + 0).tolist(), t.requires_grad), values))
"""


def agree(source):
    same(SHOW + textwrap.dedent(source))


def test_derivatives():
    agree("""
        def energy(a, b):
            return (a.tanh() * b**2).sum()

        show(grad(energy)(x, y), grad(energy, (1, 0))(x, y), grad(energy)(x, b=y))
        show(grad_and_value(energy, 1)(x, y), grad(lambda a: (a.sum(), {"twice": a * 2}), has_aux=True)(x))
        show(grad(grad(grad(torch.cos)))(x[0, 0]), grad(lambda a: y.sum())(x), grad(energy)(x, x))
        show(hessian(energy)(x[0], y[0]), jacrev(torch.outer, (0, 1))(x[0], y[0]), jacfwd(lambda a: a.cumsum(1))(x))
        value, pull = vjp(lambda a, b: {"product": a * b, "total": b.sum()}, x, y)
        show(value, pull({"product": y, "total": torch.tensor(2.0)}))
        show(jvp(energy, (x, y), (y, x)), jvp(grad(lambda a: energy(a, y)), (x,), (y,)), x.requires_grad)
    """)


def test_a_result_has_a_history_only_if_it_leads_to_a_parameter():
    agree("""
        layer = nn.Linear(3, 1)
        slope = grad(lambda a: layer(a).square().sum())
        for _ in range(3):
            slope(x).square().sum().backward()
        show(slope(x), layer.weight.grad, x.grad)
        with torch.no_grad():
            show(slope(x))
        x.requires_grad_()
        grad(lambda a, b: (a * a * b).sum())(x, x).sum().backward()
        show(x.grad)
    """)


def test_vmap():
    agree("""
        show(torch.vmap(torch.dot)(x, y), vmap(torch.dot, (0, None))(x, y[0]), vmap(vmap(torch.mul))(x, y))
        show(vmap(lambda a: (a * 2, a.sum()), 1, (1, 0))(x), vmap(lambda d, k: d["a"] * k)({"a": x}, k=3))
        noise = vmap(lambda a: a * 0 + torch.rand(3), randomness="same")(x)
        show(noise)
        for wrong in (lambda: vmap(torch.add)(x, y.T), lambda: vmap(torch.add)(x, 1), lambda: vmap(len)(x)):
            try:
                wrong()
            except ValueError:
                print("refused")
    """)


def test_gradients_for_each_sample_and_an_ensemble():
    agree("""
        models = [nn.Sequential(nn.Linear(3, 2), nn.Tanh()) for _ in range(2)]
        weights = {name: value.detach() for name, value in models[0].named_parameters()}

        def predict(weights, sample):
            return functional_call(models[0], weights, sample)

        show(vmap(grad(lambda weights, sample: predict(weights, sample).sum()), (None, 0))(weights, x))
        show(vmap(predict, (0, None))(stack_module_state(models)[0], x), models[0][0].weight.grad)
    """)


def test_derivatives_under_inference_mode_and_where_only_forward_mode_is_finite():
    agree("""
        with torch.inference_mode():
            show(grad(lambda a: a.sin().sum())(x * 1), jvp(torch.sin, (x,), (y,)), jacrev(torch.sin)(x[0]))
        show(jacfwd(lambda a: torch.where(a > 0, a.sqrt(), 0))(x), jacfwd(F.hardsigmoid)(x[0]))
        show(jacfwd(jacfwd(lambda a: a.sin().prod()))(x[0]), jacfwd(lambda a, b: (a * b, b.sum()), (0, 1))(x[0], y[0]))
        show(jvp(lambda a: a * torch.no_grad()(lambda: a.detach().sin() + y + a.argmax())(), (x,), (y,)))
    """)


def test_vmap_allows_caches_known_indices_and_writes_to_what_is_mapped():
    agree("""
        import functools
        table, rows = functools.cache(lambda: torch.arange(3.0).exp()), torch.tensor([1, 0])
        rows.tolist()
        show(vmap(lambda a, row: F.dropout(a, 0.5, False) * table() + y[row + 0])(x, rows))
        show(vmap(lambda a: torch.distributions.Normal(a, 1).log_prob(torch.zeros_like(a).add_(a * 2)))(x))
        norms = [nn.BatchNorm1d(3) for _ in range(2)]
        state = stack_module_state(norms)
        show(vmap(lambda own: functional_call(norms[0], own, x))(state), state[1]["running_var"])
    """)


def test_what_would_differ_from_pytorch_raises():
    source = """
        import itertools, random
        count, calls, generator = torch.zeros(()), itertools.count(), torch.Generator()
        class Doubled(torch.autograd.Function):
            forward, backward = staticmethod(lambda ctx, a: a * 2), staticmethod(lambda ctx, g: g.detach() * 2)
        for attempt in (
            lambda: vmap(lambda a: a * count.add_(1))(x),
            lambda: vmap(nn.BatchNorm1d(1))(x[..., None]),
            lambda: vmap(lambda a: a * next(calls))(x),
            lambda: vmap(lambda a: a + torch.tensor(random.random()))(x),
            lambda: vmap(F.dropout)(x),
            lambda: vmap(lambda a: a + torch.rand(3, generator=generator), randomness="same")(x),
            lambda: jvp(torch.no_grad()(torch.sin), (x,), (y,)),
            lambda: jacfwd(Doubled.apply)(x),
            lambda: hessian(lambda a: (a * torch.no_grad()(torch.sin)(a)).sum())(x),
        ):
            try: attempt()
            except RuntimeError as error: print(str(error).split()[0])
    """
    assert yard(SHOW + textwrap.dedent(source)).lines == 6 * ["vmap:"] + 3 * ["Forward-mode"]
