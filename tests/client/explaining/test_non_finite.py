"""Where a loss stopped being finite. In each script, `# here` is on the line that must be named."""

import re
import textwrap

import pytest

from support import compiling
from support.scripts import yard
from support.second_device import GPUS

SETUP = """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_default_device(device)
    X, Y = torch.rand(64, 4) + 0.5, torch.rand(64, 1)
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    def learn(loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss
    def prepare(step, *args):
        prepared = torch.compile(step).prepare(*args)
        assert prepared.stats["tier"] == "flat", prepared.stats
        return prepared
"""

FAULTS = {
    "log": (
        """
        shift = torch.tensor([0.5, 0.25, -0.4, 0.5])
        for step in range(40):
            scale = torch.log(shift[2 if step == 25 else 0] * torch.ones(64, 1))  # here
            learn(F.mse_loss(model(X) * scale, Y))
        """,
        r"The loss is nan\. It began in the forward pass: log at HERE got values down to -0\.4\.$",
    ),
    "a module's line, behind dropout and a random batch": (
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))
            def forward(self, x, floor):
                return (self.layers(x) + floor).sqrt()  # here
        model = Net()
        optimizer = torch.optim.Adam(model.parameters())
        for step in range(30):
            rows = torch.randint(64, (16,))
            learn(F.mse_loss(model(X[rows] + torch.randn(16, 4), 50 if step < 20 else 0), Y[rows]))
        """,
        r"forward pass: sqrt at HERE got values down to -\d",
    ),
    "the gradient of sqrt": (
        """
        for step in range(130):
            errors = (model(X) - Y) ** 2 * (step != 120)
            learn(errors.sum(1).sqrt().mean())  # here
        """,
        r"earlier backward pass, whose loss was finite: sqrt at HERE got values down to 0, and its gradient was infinite",
    ),
    "the gradient of a scalar's root, late": (
        """
        for step in range(130):
            learn((F.mse_loss(model(X), Y) * (step != 120)).sqrt())  # here
        """,
        r"earlier backward pass, whose loss was finite: sqrt at HERE got values down to 0,",
    ),
    "a root that two passes share": (
        """
        other = torch.ones(1, requires_grad=True)
        for step in range(130):
            size = (model(X) ** 2 * (step != 120)).sqrt()  # here
            other.sum().backward()
            learn(size.mean())
        """,
        r"earlier backward pass, whose loss was finite: sqrt at HERE got values down to 0,",
    ),
    "many messages back, behind a hook": (
        """
        x = torch.log(X - 1)  # here
        for step in range(60):
            x = x * 1
            out = model(X)
            out.register_hook(lambda gradient: gradient * 2)
            learn(F.mse_loss(out, Y)).item()
        out = model(x)
        out.register_hook(lambda gradient: None)
        learn(F.mse_loss(out, Y))
        """,
        r"forward pass: log at HERE got values down to -0\.\d+\.$",
    ),
    "the gradient of where's other branch": (
        """
        for step in range(5):
            out = model(X) - model(X).mean()
            roots = out**0.5  # here
            learn(F.mse_loss(torch.where(out > 0, roots, 0) + out, Y))
            nn.utils.clip_grad_norm_(model.parameters(), 1)
        """,
        r"backward pass.*pow at HERE got values down to -0\.\d+, for the power 0\.5, .* was NaN\. Masking its result",
    ),
    "divergence": (
        """
        optimizer = torch.optim.SGD((model := nn.Linear(4, 1)).parameters(), lr=5)
        for step in range(60):
            learn(F.mse_loss(model(X), Y))  # here
        """,
        r"The loss is inf\..* mse_loss at HERE got values from .*overflowed float32.*try a lower learning rate",
    ),
    "an update": (
        """
        optimizer = torch.optim.Adam(model.parameters(), eps=0)
        for step in range(3):
            optimizer.zero_grad()
            F.mse_loss(model(X * torch.tensor([1, 1, 1, 0])), Y).backward()
            optimizer.step()  # here
        """,
        r"update of the weights: Adam's step at HERE left a weight with \d+ NaN of \d+ values",
    ),
    "the data": (
        """
        rows = [[float("nan") if (row, column) == (40, 2) else 1.0 for column in range(4)] for row in range(64)]
        X = torch.tensor(rows)  # here
        for x, y in torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, Y), 8):
            learn(F.mse_loss(model(x), y))
        """,
        r"in the data: a tensor, made at HERE, has 1 NaN of 256 values, and linear at main\.py:\d+ got only 1 with NaN",
    ),
    "data that was divided by zero": (
        """
        X[:, 1] = 3
        X = (X - X.mean(0)) / X.std(0)  # here
        for step in range(3):
            learn(F.mse_loss(model(X), Y))
        """,
        r"forward pass: div at HERE got a divisor of 0, for values from",
    ),
    "half precision": (
        """
        for step in range(3):
            with torch.autocast(device, torch.float16):
                out = model(X * 100)
                energy = (out.abs() + 20).exp2()  # here
            learn(energy.float().mean())
        """,
        r"exp2 at HERE got values up to \d+.*overflowed float16, which ends at 65504",
    ),
    "in place": (
        """
        for step in range(5):
            x = X.clone()
            x[:, :2] -= step / 4
            x[:, 0].log_()  # here
            x *= 2
            learn(F.mse_loss(model(x), Y))
        """,
        r"forward pass: log_ at HERE got values down to -0\.2",
    ),
    "only logged": (
        """
        import ui
        with torch.no_grad():
            total = 0.0
            for x in X.split(16):
                total += torch.acos(x).max().item()  # here
        ui.log("validation", total / 4)
        """,
        r"The logged value 'validation' is nan\..* acos at HERE got values from 0\.5\d* to 1\.\d+\.$",
    ),
    "only printed": (
        """
        with torch.no_grad():
            print(F.mse_loss(model((X - 1).sqrt()), Y))  # here
        """,
        r"The loss is nan\..* sqrt at HERE got values down to -0\.\d+\.$",
    ),
    "given to a SummaryWriter": (
        """
        from torch.utils.tensorboard import SummaryWriter
        SummaryWriter().add_scalar("spread", X[0, :1].std(), 0)  # here
        """,
        r"The logged value 'spread' is nan\..* std at HERE got a single value",
    ),
    "after a mask, and a NaN that is dropped": (
        """
        mask = torch.full((64, 64), float("-inf")).triu(1)
        for step in range(8):
            signs = X - 1
            safe = torch.log(signs)
            rate = 1 / (X[:, :1] * (step < 6))  # here
            x = torch.where(signs > 0, safe + rate, 0)
            weights = (X @ X.T + mask).softmax(1).masked_fill(mask < 0, -torch.inf).softmax(1)
            learn(F.mse_loss(weights @ model(x), Y))
        """,
        r"forward pass: div at HERE got a divisor of 0",
    ),
    "a row that is all masked": (
        """
        scores = (model(X) @ Y.T).masked_fill(torch.ones(64, 64).triu().bool(), float("-inf"))
        weights = scores.softmax(1)  # here
        learn(F.mse_loss(weights @ Y, Y))
        """,
        r"softmax at HERE got values from .* with infinities\. A mask, made at main\.py:\d+, has put",
    ),
    "after overflows that GradScaler handles": (
        """
        import ui
        scaler = torch.GradScaler(device, init_scale=2.0**24)
        for step in range(30):
            with torch.autocast(device, torch.float16):
                out = model(X)
            loss = F.mse_loss(out.float(), Y) + torch.log(X.min() * 0 + 24.5 - step) * 0  # here
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            ui.log("norm", nn.utils.clip_grad_norm_(model.parameters(), 1.0))
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() < 2**20
        """,
        r"forward pass: log at HERE got values down to -0\.5\.$",
    ),
    "a recurrent state": (
        """
        cell, state = nn.RNNCell(4, 1), torch.zeros(64, 1)
        optimizer = torch.optim.SGD(cell.parameters(), lr=0.01)
        for step in range(12):
            state = cell(X, state.detach())
            learn(torch.log(state * 0 + 9.5 - step).mean())  # here
        """,
        r"log at HERE got values down to -0\.5\.$",
    ),
    "torch.compile": (
        """
        @torch.compile
        def step(floor):
            return learn(F.mse_loss(model(X) * torch.rsqrt(Y * 0 + floor), Y))  # here
        for floor in range(9, -3, -2):
            step(floor + 0.0)
        """,
        r"forward pass: rsqrt at HERE got values down to -1\.$",
    ),
    "the middle of a prepared run": (
        """
        left = torch.tensor(300.5)
        def step():
            left.sub_(1)
            rows = torch.randint(64, (16,))
            return learn(F.mse_loss(model(X[rows]), Y[rows]) * torch.log(left).tanh().abs())  # here
        prepare(step).run(400)
        """,
        r"forward pass: log at HERE got values down to -0\.5\.$",
    ),
    "a prepared backward pass": (
        """
        left = torch.tensor(150.0)
        def step(x):
            left.sub_(1)
            spread = (model(x) * left.sign()).pow(2).mean()
            return learn(spread.sqrt())  # here
        prepare(step, X).run(200)
        """,
        r"earlier backward pass, whose loss was finite: sqrt at HERE got values down to 0,",
    ),
    "a prepared step with dropout": (
        """
        left, drop = torch.tensor(40.0), nn.Dropout(0.5)
        def step():
            left.sub_(1)
            kept = drop(torch.ones(64, 1)) * -0.25 + left.sign()
            return learn(F.mse_loss(model(X), kept.sqrt()))  # here
        prepare(step).run(60)
        """,
        r"forward pass: sqrt at HERE got values down to -0\.5\.$",
    ),
    "a prepared step's batch": (
        """
        prepared = prepare(lambda x: learn(F.mse_loss(model(x), Y)), X)
        for step in range(10):
            x = (X * 0 + 7.5 - step).log()  # here
            prepared.step(None, x)
        """,
        r"forward pass: log at HERE got values down to -0\.5\.$",
    ),
    "a prepared evaluation": (
        """
        import ui
        @torch.no_grad()
        def evaluate(x):
            return F.mse_loss(model(x), Y) / x.min()  # here
        prepared = prepare(evaluate, X)
        for x in (X, X * 0):
            ui.log("validation", prepared.step(None, x))
        """,
        r"is inf\. It began in the forward pass: div at HERE got a divisor of 0",
    ),
}
QUICK = ("log", "the gradient of sqrt", "divergence", "the middle of a prepared run")


def whole(body):
    return textwrap.dedent(SETUP).lstrip("\n") + textwrap.dedent(body).strip("\n")


def notices(run):
    assert run.status == 0, run.err
    return [line for line in run.err.splitlines() if line.startswith("Torchyard: ")]


def check(name, device, before=int):
    body, expected = FAULTS[name]
    source = whole(body)
    number = 2 + next(index for index, line in enumerate(source.splitlines()) if line.endswith("# here"))
    told = notices(yard(source, device=device, before=before))
    assert len(told) == 1, told
    assert re.search(expected.replace("HERE", rf"main\.py:{number}"), told[0]), told[0]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.long) for name in FAULTS]
)
def test_the_first_bad_value_is_named(name):
    check(name, "cpu")


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name == "a prepared backward pass" else pytest.mark.long)
        for name in FAULTS
    ],
)
def test_the_first_bad_value_is_named_on_a_gpu(name, device):
    check(name, device)


@pytest.mark.long
def test_a_cause_is_told_once_and_again_after_a_branch():
    script = """
        import ui
        history = ui.history(model, optimizer, every=1)
        def diverge():
            for step in range(6):
                learn(F.mse_loss(model(X) * torch.log(Y * 0 + 2.5 - step), Y))
        diverge()
        history.branch(1)
        diverge()
    """
    first, again = notices(yard(whole(script)))
    assert first == again
    assert first.endswith("got values down to -0.5.")


@pytest.mark.long
@pytest.mark.parametrize("name", ["the middle of a prepared run", "a prepared backward pass"])
def test_the_first_bad_value_is_named_after_compiled_steps(name):
    check(name, "cpu", compiling.interpreted)
