"""What looks like a classic mistake, and is meant."""

import textwrap

import pytest

from support.mistakes import NET, quick_ones, told

INNOCENT = {
    "accumulation, and every way to clear": """
        for clear in (
            lambda: optimizer.zero_grad(set_to_none=False), lambda: model.zero_grad(),
            lambda: [setattr(p, "grad", None) for p in model.parameters()],
            lambda: [p.grad.data.zero_() for p in model.parameters()],
            lambda: torch._foreach_mul_([p.grad for p in model.parameters()], 0),
        ):
            optimizer = sgd((model := mlp()).parameters())
            for step in range(21):
                (F.cross_entropy(model(X), Y) / 3).backward()
                if step % 3 == 2:
                    optimizer.step()
                    clear()
    """,
    "by hand": """
        w, x = torch.zeros(4, 3, requires_grad=True), X.clone().requires_grad_()
        for step in range(24):
            F.cross_entropy(x @ w, Y).backward()
            if step % 2:
                w.data -= 0.1 * w.grad
                w.grad.zero_()
    """,
    "prepared, and cleared between steps": """
        optimizer = sgd((model := mlp()).parameters())
        def step():
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()
        prepared = prepare(step)
        for index in range(24):
            optimizer.zero_grad(set_to_none=index < 12)
            prepared.run(1)
    """,
    "frozen layers, and only a head": NET.format(made="", result="self.last(self.first(x))")
    + textwrap.dedent("""
        model = mlp(); model[0].requires_grad_(False); fit(model)
        model = Net(); fit(model, model.last.parameters())
        model = mlp(); fit(model, [p for name, p in model.named_parameters() if "bias" in name])
        backbone, head = mlp(0.2), nn.Linear(3, 3)
        def probe():
            with torch.no_grad():
                features = backbone(X)
            return F.cross_entropy(head(features), Y)
        train(probe, sgd([*backbone.parameters(), *head.parameters()]))
    """),
    "a GAN": """
        G, D = nn.Sequential(mlp(0.3), nn.Linear(3, 4)), nn.Sequential(mlp(0.3), nn.Linear(3, 1))
        for_g, for_d = sgd(G.parameters()), sgd(D.parameters())
        for step in range(25):
            with torch.no_grad():
                fake = G(torch.randn(32, 4))
            D.zero_grad()
            F.softplus(-D(X)).mean().backward()
            F.softplus(D(fake)).mean().backward()
            for_d.step()
            G.zero_grad()
            F.softplus(-D(G(torch.randn(32, 4)))).mean().backward()
            for_g.step()
            with torch.no_grad():
                print(D(G(X)).sigmoid().mean().item())
    """,
    "teachers and targets": """
        import copy
        student = mlp(0.2)
        teacher, target = copy.deepcopy(student), mlp()
        optimizer = sgd(student.parameters())
        for step in range(25):
            with torch.no_grad():
                confidence, labels = teacher(X).softmax(1).max(1)
                own = student(X).argmax(1)
            out = student(X)
            loss = F.cross_entropy(out, labels) + F.cross_entropy(out, own) + F.mse_loss(out, target(X))
            optimizer.zero_grad(); loss.backward(); optimizer.step()
            for old, new in zip(teacher.parameters(), student.parameters()):
                old.data.lerp_(new.data, 0.01)
    """,
    "experts and phases": """
        class Mixture(nn.Module):
            def __init__(self):
                super().__init__()
                self.experts = nn.ModuleList(mlp() for _ in range(3))
                self.easy, self.hard, self.later = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 3)
            def forward(self, x, task=0):
                x = self.experts[task](x)
                return self.hard(x) if task else self.easy(x)
        fit(model := Mixture())
        print(model.later(torch.ones(3)))
    """,
    "other softmaxes": """
        model = mlp()
        def loss():
            out = model(X)
            attended = (out @ out.T).softmax(1) @ out
            return F.cross_entropy(out.log_softmax(1), Y) + F.cross_entropy(attended, out.softmax(1))
        train(loss, sgd(model.parameters()))
    """,
    "sampling with dropout, and none": """
        fit(model := mlp(0.5), steps=3)
        with torch.no_grad():
            votes = [(model(X).argmax(1) == Y).float().mean().item() for _ in range(5)]
        with torch.no_grad():
            print(model(X.repeat(5, 1)).view(5, 32, 3).std(0).mean().item())
        model.eval()
        model[2].train()
        with torch.no_grad():
            print(F.cross_entropy(model(X), Y).item())
            print(F.cross_entropy(model.eval()(X), Y).item(), F.cross_entropy(mlp(0)(X), Y).item())
    """,
    "accumulation, with a weight that is masked in each pass": """
        optimizer = sgd((model := mlp()).parameters())
        for step in range(16):
            model[0].weight.data *= torch.ones(8, 4).tril()
            F.cross_entropy(model(X), Y).backward()
            if step % 8 == 7:
                optimizer.step(); optimizer.zero_grad()
    """,
    "inputs and states that a model keeps": """
        model = mlp()
        model.points = X.clone().requires_grad_()
        def residual():
            out = model(model.points)
            (slope,) = torch.autograd.grad(out.sum(), model.points, create_graph=True)
            return slope.square().mean() + out.square().mean()
        train(residual, sgd(model.parameters()), 6)
        model = mlp()
        def from_zero():
            model.state = torch.zeros(4).requires_grad_()
            return F.cross_entropy(model(X + model.state), Y)
        train(from_zero, sgd(model.parameters()), 6)
    """,
    "a second optimizer that joins after a warm-up": """
        model, critic = mlp(), nn.Linear(3, 3)
        optimizers = sgd(model.parameters()), sgd(critic.parameters())
        for step in range(24):
            F.cross_entropy(critic(model(X)) if step > 21 else model(X), Y).backward()
            for optimizer in optimizers:
                optimizer.step(); optimizer.zero_grad()
    """,
    "a decorated forward that chooses, and a model's own parameters()": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.extra = mlp(0.5), nn.Linear(3, 3)
            @torch.autocast("cpu", enabled=False)
            def forward(self, x, more=False):
                return self.extra(self.body(x)) if more else self.body(x)
            def parameters(self):
                return [*self.body.parameters(), *self.extra.parameters()]
        fit(model := Net(), steps=6)
        with torch.no_grad():
            print(model(X).shape)
    """,
    "a library's unused pooler": """
        import os, sys
        os.mkdir("site-packages"); sys.path.append("site-packages")
        with open("site-packages/encoders.py", "w") as file:
            file.write("from torch import nn\\nclass Encoder(nn.Linear): pass")
        from encoders import Encoder
        (model := Encoder(4, 3)).pooler = nn.Linear(3, 3)
        fit(nn.Sequential(model))
    """,
    "checkpoints, LBFGS and an input that learns": """
        from torch.utils.checkpoint import checkpoint
        model = mlp(0.2)
        x = X.clone().requires_grad_()
        for reentrant in (True, False):
            train(lambda: F.cross_entropy(checkpoint(model, x, use_reentrant=reentrant), Y), sgd(model.parameters()), 5)
        optimizer = torch.optim.LBFGS((model := mlp()).parameters(), max_iter=3)
        def closure():
            optimizer.zero_grad()
            (loss := F.cross_entropy(model(X), Y)).backward()
            return loss
        for step in range(6):
            optimizer.step(closure)
        model = mlp()
        train(lambda: F.cross_entropy(model(x), Y), sgd([x]))
    """,
}


@pytest.mark.parametrize("name", quick_ones(INNOCENT, "a GAN", "accumulation, and every way to clear"))
def test_what_is_meant_raises_no_alarm(name):
    assert told(INNOCENT[name])[1] == []
