"""A prepared step's result has no history, and no gradient is lost for that without an error."""

import pytest

from support.scripts import native, yard

GAN = """
from torch.utils.data import DataLoader as Loader
G, D, z = nn.Linear(2, 2), nn.Linear(2, 1), torch.randn(4, 2)
optimizer = torch.optim.SGD(D.parameters(), 0.1)

def judge():
    fake = G(z)
    optimizer.zero_grad()
    loss = D(fake.detach()).mean()
    loss.backward()
    optimizer.step()
    {extra}
    return loss, fake

def fool(fake):
    D.zero_grad()
    D(fake).square().mean().backward()

def prepared(step, *args):
    if not hasattr(torch, "yard"):
        return lambda *given: step(*given)
    return lambda *given, it=torch.compile(step).prepare(*args): it.step(None, *given)

take, take_fool = prepared(judge), prepared(fool, z)
for _ in range(3):
    loss, fake = take()
    {use}
    print(f"{{D.weight.grad.sum().item():.4f}}")
"""


@pytest.mark.parametrize(
    ("use", "extra"),
    [
        ("fool(fake)", ""),
        ("fool(fake)", "loss.item()"),
        ("fool(torch.cat([fake[:2] * 2, z]).tanh())", ""),
        ("pool = torch.zeros(4, 2); pool[:2].copy_(fake[:2]); fool(pool)", ""),
        ("torch.autograd.grad(D(fake).sum(), [*D.parameters(), *G.parameters()], allow_unused=True)", ""),
        ("take_fool(fake)", ""),
        ("fool(next(iter(Loader(range(4), 4, collate_fn=lambda n: torch.stack([fake[i] for i in n])))))", ""),
    ],
)
def test_a_backward_pass_through_a_result_raises(use, extra):
    run = yard(GAN.format(use=use, extra=extra))
    assert run.out == ""
    assert "PrepareError: This step cannot be differentiated from outside: at main.py, line" in run.err


def test_a_result_may_be_looked_at_and_used_as_a_constant():
    use = """D(fake).tolist(), fake.numpy() if hasattr(torch, "yard") else None
    fool(fake.detach() + fake.data + torch.ones_like(fake) + fake.new_ones(2) + (fake > 0) + loss.item())
    with torch.no_grad():
        doubled = fake * 2
    take_fool(doubled)"""
    source = GAN.format(use=use, extra="")
    assert yard(source).lines == native(source).lines
