"""The classic silent mistakes."""

import re
import textwrap

import pytest

from support.mistakes import NET, quick_ones, told

MISTAKES = {
    "never cleared": (
        """
        optimizer = torch.optim.Adam((model := mlp()).parameters())
        for step in range(10):
            F.cross_entropy(model(X), Y).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()  # here
        """,
        "gradients are never cleared, so the step at HERE",
    ),
    "never cleared, by hand": (
        """
        w = torch.zeros(4, 3, requires_grad=True)
        for step in range(4):
            F.cross_entropy(X @ w, Y).backward()  # here
            with torch.no_grad():
                w -= 0.1 * w.grad
        """,
        r"never cleared, so backward\(\) at HERE",
    ),
    "never cleared, prepared": (
        """
        optimizer = sgd((model := mlp()).parameters())
        def step():
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()  # here
        prepared = prepare(step)
        for _ in range(8):
            prepared.run(1)
        """,
        "never cleared, so the step at HERE",
    ),
    "a layer left out": (
        "model = mlp(); fit(model, model[0].parameters())",
        r"steps at STEPPING lacks Sequential\.3\.weight, Sequential\.3\.bias,",
    ),
    "a decoder left out": (
        """
        encoder, decoder = mlp(), nn.Linear(3, 3)
        train(lambda: F.cross_entropy(decoder(encoder(X)), Y), sgd(encoder.parameters()))
        """,
        r"lacks Linear\.weight, Linear\.bias,",
    ),
    "a loaded model's head replaced too late": (
        """
        (model := mlp()).load_state_dict(mlp().state_dict())
        optimizer = sgd(model.parameters())
        model[3] = nn.Linear(8, 3)
        train(lambda: F.cross_entropy(model(X), Y), optimizer)
        """,
        r"lacks Sequential\.3\.weight",
    ),
    "a layer that cuts a Sequential, in a closure": (
        """
        class Step(nn.Module):
            def forward(self, x):
                return (x > 0).float()
        optimizer = sgd((model := nn.Sequential(nn.Linear(4, 8), Step(), nn.Linear(8, 3))).parameters())
        for step in range(6):
            optimizer.step(lambda: (optimizer.zero_grad(), F.cross_entropy(model(X), Y).backward()))
        """,
        r"No gradient has reached Sequential\.0 ",
    ),
    "a detach": (
        NET.format(made="", result="self.last(self.first(x).detach())")
        + "fit(model := Net()); print(model.first.weight.grad)",
        r"No gradient has reached Net\.first ",
    ),
    "a head replaced too late": (
        """
        optimizer = sgd((model := mlp()).parameters())
        model[3] = nn.Linear(8, 3)
        train(lambda: F.cross_entropy(model(X), Y), optimizer)
        """,
        r"lacks Sequential\.3\.weight",
    ),
    "layers in a plain list": (
        NET.format(made="self.more = [nn.Linear(8, 8)]", result="self.last(self.more[0](self.first(x)))")
        + "fit(Net(), steps=5)",
        r"lacks Net\.more\[0\]\.weight, .*nn\.ModuleList",
    ),
    "a layer left out, prepared": (
        """
        optimizer = sgd((model := mlp())[0].parameters())
        def step():
            optimizer.zero_grad()
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()  # here
        prepare(step).run(30)
        """,
        r"steps at HERE lacks Sequential\.3\.weight",
    ),
    "a layer that is never called": (
        NET.format(made="self.spare = nn.Linear(8, 8)", result="self.last(self.first(x))") + "fit(Net())",
        r"No gradient has reached Net\.spare in the first 5 steps of the optimizer at STEPPING",
    ),
    "a detach, prepared": (
        NET.format(made="", result="self.last(self.first(x).detach())")
        + textwrap.dedent("""
        optimizer = sgd((model := Net()).parameters())
        def step():
            optimizer.zero_grad()
            F.cross_entropy(model(X), Y).backward()
            optimizer.step()  # here
        prepare(step).run(30)
        """),
        r"No gradient has reached Net\.first in the first \d+ steps of the optimizer at HERE",
    ),
    "another model's optimizer": (
        "fit(mlp(), mlp().parameters())",
        "no gradient reaches its parameters. The loss comes from other tensors",
    ),
    "cleared too late": (
        """
        optimizer = sgd((model := mlp()).parameters())
        for step in range(6):
            F.cross_entropy(model(X), Y).backward()
            optimizer.zero_grad()
            optimizer.step()  # here
        """,
        r"optimizer at HERE changes nothing.*cleared between backward\(\) and step\(\)",
    ),
    "softmax": (
        """
        model = nn.Sequential(mlp(), nn.Softmax(1))
        train(lambda: nn.CrossEntropyLoss()(model(X).view(-1, 3), Y), sgd(model.parameters()))  # here
        """,
        "cross_entropy at HERE got the result of a softmax",
    ),
    "softmax, prepared": (
        """
        model = mlp()
        prepare(lambda: F.cross_entropy(model(X).softmax(1), Y)).run(1)  # here
        """,
        "cross_entropy at HERE got the result of a softmax",
    ),
    "dropout": (
        """
        optimizer = sgd((model := mlp(0.5)).parameters())
        for epoch in range(3):
            model.train()
            F.cross_entropy(model(X), Y).backward()
            optimizer.step(); optimizer.zero_grad()
            with torch.no_grad():
                for x, y in zip(X.split(8), Y.split(8)):
                    scores = model(x)  # here
                    print((scores.argmax(1) == y).sum().item())
        """,
        r"evaluated under no_grad at HERE with dropout still on.*model\.eval\(\)",
    ),
    "dropout, after several experiments": (
        """
        for trial in range(6):
            fit(model := mlp(0.5), steps=2)
        with torch.no_grad():
            print(F.cross_entropy(model(X), Y).item())  # here
        """,
        "evaluated under no_grad at HERE with dropout still on",
    ),
    "dropout in a last prediction": (
        """
        optimizer = sgd((model := mlp(0.5)).parameters())
        train(lambda: F.cross_entropy(model(X), Y), optimizer, 3)
        with torch.no_grad():
            print(model(X[:1]).argmax(1).item())  # here
        """,
        "evaluated under no_grad at HERE with dropout still on",
    ),
    "F.dropout in eval mode, prepared": (
        NET.format(made="", result="self.last(F.dropout(self.first(x), 0.3))")
        + textwrap.dedent("""
        model = Net().eval()
        def evaluate():
            with torch.inference_mode():
                return F.cross_entropy(model(X), Y)  # here
        print(prepare(evaluate).run(1).item())
        """),
        r"at HERE with dropout still on.*training=self\.training",
    ),
}


@pytest.mark.parametrize(
    "name",
    quick_ones(MISTAKES, "never cleared", "a layer left out", "a detach, prepared", "softmax", "dropout"),
)
def test_a_mistake_is_noticed_once(name):
    body, expected = MISTAKES[name]
    source, notices = told(body)
    for number, line in enumerate(source.splitlines(), 2):
        if "  # " in line:
            expected = expected.replace(line.rpartition("# ")[2].upper(), rf"main\.py:{number}\b")
    assert len(notices) == 1, notices
    assert re.search(expected, notices[0]), notices[0]
