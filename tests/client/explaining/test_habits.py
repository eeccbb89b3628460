"""The habits of well-known programs, in small. None is a mistake."""

import pytest

from support.mistakes import quick_ones, told

HABITS = {
    "a codebook that is replaced by its moving average": """
        class Quantizer(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.codes, self.sums = mlp(), nn.Embedding(5, 3), nn.Parameter(torch.randn(5, 3))
            def forward(self, x, is_pulled):
                z = self.body(x)
                chosen = F.one_hot(torch.cdist(z, self.codes.weight).argmin(1), 5).float()
                self.sums = nn.Parameter(self.sums * 0.9 + 0.1 * chosen.T @ z)
                self.codes.weight = nn.Parameter(self.sums / 7)
                codes = chosen @ self.codes.weight
                return F.mse_loss(z, codes if is_pulled else codes.detach())
        for is_pulled in (False, True):
            train(lambda: model(X, is_pulled), sgd((model := Quantizer()).parameters()), 6)
    """,
    "loaded critics that are not frozen": """
        import copy
        class Scale(nn.Module):
            def __init__(self):
                super().__init__()
                self.gain = nn.Parameter(torch.randn(3))
            def forward(self, x):
                return x * self.gain
        def loaded(make, **how):
            (made := make()).load_state_dict(make().state_dict(), **how)
            return made
        def by_hand(made):
            for each in made.parameters():
                each.data = torch.randn_like(each)
            return made
        linear = lambda: nn.Linear(3, 3)
        torch.save(linear(), "whole.pt")
        for later in (
            loaded(Scale), loaded(linear, assign=True), loaded(linear).double().float(), copy.deepcopy(linear()),
            torch.load("whole.pt", weights_only=False), by_hand(linear()),
        ):
            train(lambda: F.cross_entropy(later(model(X)), Y), sgd((model := mlp()).parameters()), 5)
        both = nn.ModuleDict({"small": mlp(), "large": loaded(mlp)})
        train(lambda: F.mse_loss(both.small(X), both.large(X)), sgd(both.small.parameters()), 5)
        critic = linear()
        train(lambda: critic(model(X)).mean(), sgd(model.parameters()), 5)
    """,
    "fine-tuning a loaded model's first layer": """
        (model := mlp()).load_state_dict(mlp().state_dict())
        fit(model, model[0].parameters(), 5)
    """,
    "style transfer, and attacks": """
        features, image = mlp(), nn.Parameter(X.clone())
        optimizer = torch.optim.LBFGS([image], max_iter=2)
        def closure():
            with torch.no_grad():
                image.clamp_(-1, 1)
            optimizer.zero_grad()
            (loss := features(image).square().mean()).backward()
            return loss
        for step in range(6):
            optimizer.step(closure)
        def attacked():
            delta = torch.zeros_like(X, requires_grad=True)
            for _ in range(3):
                F.cross_entropy(model(X + delta), Y).backward()
                delta.data = (delta + 0.1 * delta.grad.sign()).clamp(-0.2, 0.2)
                delta.grad.zero_()
            model.zero_grad()
            return F.cross_entropy(model(X + delta), Y)
        train(attacked, sgd((model := mlp()).parameters()), 6)
    """,
    "integrated gradients": """
        model, x = mlp(), torch.zeros(32, 4, requires_grad=True)
        for step in range(10):
            x.data = X * step / 10
            model(x)[:, 0].sum().backward()
        print(x.grad.sum().item())
    """,
    "MAML and Reptile": """
        import copy
        from torch.func import functional_call
        model = mlp()
        def adapted():
            weights = dict(model.named_parameters())
            slopes = torch.autograd.grad(F.cross_entropy(model(X), Y), [*weights.values()], create_graph=True)
            fast = {name: weight - 0.1 * slope for (name, weight), slope in zip(weights.items(), slopes)}
            return F.cross_entropy(functional_call(model, fast, (X,)), Y)
        train(adapted, sgd(model.parameters()), 6)
        outer = sgd(model.parameters())
        for task in range(6):
            fit(learner := copy.deepcopy(model), steps=5)
            for old, new in zip(model.parameters(), learner.parameters()):
                old.grad = (old - new).detach()
            outer.step()
    """,
    "two optimizers that share a layer, cleared once": """
        model = mlp()
        first, second = sgd(model.parameters()), sgd(model[0].parameters())
        for step in range(7):
            model.zero_grad()
            F.cross_entropy(model(X), Y).backward()
            first.step()
            model[0](X).square().mean().backward()
            second.step()
    """,
    "DQN": """
        q, q_next = mlp(0.1), mlp(0.1)
        optimizer = sgd(q.parameters())
        for step in range(10):
            if step > 1:
                with torch.no_grad():
                    action = q(X[step : step + 1]).argmax(1).item()
            with torch.no_grad():
                wanted = 1 + 0.9 * q_next(X).max(1).values
            train(lambda: F.mse_loss(q(X).gather(1, Y[:, None]).squeeze(), wanted), optimizer, 1)
            if step % 8 == 7:
                q_next.load_state_dict(q.state_dict())
    """,
    "PPO's long rollout": """
        agent, values = mlp(0.1), torch.zeros(400)
        for step in range(400):
            with torch.no_grad():
                out = agent(torch.randn(4))
                action = torch.distributions.Categorical(logits=out[:2]).sample()
                values[step] = 1 - out[2] - X[0, 0]
        train(lambda: (agent(X)[:, 2] * values[:32]).mean(), sgd(agent.parameters()), 5)
    """,
    "a GAN that logs its losses": """
        G, D = nn.Sequential(mlp(0.3), nn.Linear(3, 4)), nn.Sequential(mlp(0.3), nn.Linear(3, 1))
        for_g, for_d = sgd(G.parameters()), sgd(D.parameters())
        for step in range(6):
            train(lambda: (D(G(X).detach()) - D(X)).mean(), for_d, 1)
            train(lambda: -D(G(X)).mean(), for_g, 1)
            with torch.no_grad():
                print(F.binary_cross_entropy_with_logits(D(G(torch.randn(32, 4))), torch.ones(32, 1)).item())
    """,
    "dropout that is always on": """
        class Prenet(nn.Linear):
            def forward(self, x):
                return F.dropout(super().forward(x), 0.5, training=True)
        class MCDropout(nn.Dropout):
            def forward(self, x):
                return F.dropout(x, self.p)
        for model in (Prenet(4, 3), nn.Sequential(mlp(), MCDropout())):
            model.eval()
            with torch.no_grad():
                print(F.cross_entropy(model(X), Y).item())
    """,
    "batch statistics that are taken anew": """
        class Centre(nn.Module):
            def forward(self, x):
                return (x - X[0, :3]).max(0).values + x
        fit(model := nn.Sequential(mlp(0.5), Centre(), nn.BatchNorm1d(3)), steps=3)
        with torch.no_grad():
            for x in X.split(8):
                model(x)
    """,
    "a pooler of the script's own": """
        import collections
        Output = collections.namedtuple("Output", "states pooled")
        class Named(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.pooler = mlp(), nn.Linear(3, 3)
            def forward(self, x):
                states = self.body(x)
                return Output(states=states, pooled=self.pooler(states))
        class Listed(Named):
            def __init__(self):
                nn.Module.__init__(self)
                self.body, self.pool = mlp(), nn.Linear(3, 3)
            def forward(self, x):
                outputs = (states := self.body(x), self.pool(states))
                return outputs
        for model in (Named(), Listed()):
            train(lambda: F.cross_entropy(model(X)[0], Y), sgd(model.parameters()), 5)
    """,
    "parts of a model, trained first": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.encoder, self.decoder = mlp(), nn.Linear(3, 4)
            def forward(self, x):
                return self.decoder(self.encoder(x))
        fit((model := Net()).encoder, [*model.parameters()], 5)
        model = nn.Sequential(mlp(), nn.Linear(3, 3))
        fit(model[:-1], [*model.parameters()], 5)
        experts = nn.Sequential(mlp(), mlp(), mlp())
        fit(experts[1], [*experts.parameters()], 5)
    """,
    "a template, a dummy, a parent's layer and a later scale": """
        class Net(nn.TransformerEncoderLayer):
            def __init__(self):
                super().__init__(4, 1, 4, 0.0)
                self.layer = nn.TransformerEncoderLayer(4, 1, 4, 0.0)
                self.encoder = nn.TransformerEncoder(self.layer, 1, enable_nested_tensor=False)
                self.where, self.scale = nn.Parameter(torch.empty(0)), nn.Parameter(torch.ones(()))
            def forward(self, x):
                return self.encoder(x)
        fit(model := Net(), steps=5)
        print(model.scale.exp().item())
    """,
    "a backbone under no_grad, in a closure and beside another optimizer": """
        backbone, head, bias = mlp(), nn.Linear(3, 3), torch.zeros(3, requires_grad=True)
        def closure():
            head.zero_grad(); bias.grad = None
            with torch.no_grad():
                features = backbone(X)
            F.cross_entropy(head(features) + bias, Y).backward()
        optimizer, other = sgd([*backbone.parameters(), *head.parameters()]), sgd([bias])
        for step in range(6):
            optimizer.step(closure)
            other.step()
    """,
}


@pytest.mark.parametrize(
    "name",
    quick_ones(
        HABITS, "a codebook that is replaced by its moving average", "loaded critics that are not frozen"
    ),
)
def test_a_habit_raises_no_alarm(name):
    assert told(HABITS[name])[1] == []
