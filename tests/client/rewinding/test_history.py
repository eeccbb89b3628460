"""`ui.history` from code. Native PyTorch's uninterrupted run is the oracle for every branch."""

import pytest

from support.scripts import native, yard
from support.second_device import GPUS

SETUP = """
import hashlib, random
import numpy as np
random.seed(1), np.random.seed(2)
device = "cuda" if torch.cuda.is_available() else "cpu"
x, y = torch.randn(64, 4).to(device), torch.randn(64, 1).to(device)
model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.3), nn.Linear(8, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 60)

def train():
    rows = torch.randint(64, (16,), device=device)
    optimizer.zero_grad()
    loss = F.mse_loss(model(x[rows]), y[rows])
    loss.backward()
    optimizer.step()
    return loss

def digest(*more):
    tensors = [*model.state_dict().values(), *(each.grad for each in model.parameters())]
    tensors += [each for state in optimizer.state.values() for each in state.values()]
    listed = [None if each is None else each.tolist() for each in tensors]
    return hashlib.md5(repr([listed, optimizer.param_groups[0]["lr"], more]).encode()).hexdigest()

def draws():
    return torch.rand(1).item(), torch.rand(1, device=device).item(), random.random(), np.random.rand()
"""

RICH_LOOP = """
average = torch.optim.swa_utils.AveragedModel(model)
scaler = torch.amp.GradScaler("cpu", growth_interval=7)
noise, rng, total, losses = torch.Generator().manual_seed(3), np.random.default_rng(4), torch.zeros(()), []

class Smoothed:
    def __init__(self):
        self.weight, self.count = model[0].weight.detach().clone(), 0
    def update(self):
        self.weight, self.count = 0.9 * self.weight + 0.1 * model[0].weight.detach(), self.count + 1
    def state_dict(self):
        return {"weight": self.weight, "count": self.count}
    def load_state_dict(self, state):
        self.weight, self.count = state["weight"], state["count"]

smoothed, step = Smoothed(), 0

def go_on():
    global step
    while step < 50:
        shift = random.random() + np.random.rand() + rng.random() + torch.rand((), generator=noise)
        optimizer.zero_grad()
        loss = F.mse_loss(model(x + shift), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
        average.update_parameters(model)
        smoothed.update()
        total.add_(loss.detach())
        losses.append(loss.item())
        step += 1
    kept = [each.tolist() for each in (*average.state_dict().values(), smoothed.weight, total)]
    print(digest(kept, smoothed.count, scaler.state_dict(), losses, draws()))
"""


def test_an_unchanged_branch_of_a_plain_loop_equals_natives_uninterrupted_run():
    expected = native(SETUP + RICH_LOOP + "go_on()").lines
    branching = """
import ui
history = ui.history(model, optimizer, scheduler, scaler, average, smoothed, noise, rng, total, losses, "step")
go_on()
print(history.steps)
for start in (40, 20, 0):
    history.branch(start)
    assert (step, history.step, len(losses), history.steps[-1]) == (start,) * 4
    go_on()
"""
    first, steps, *branches = yard(SETUP + RICH_LOOP + branching).lines
    assert steps == "[0, 10, 20, 30, 40, 50]"
    assert [first, *branches] == expected * 4


EPOCHS = """
second = torch.optim.SGD([bias := torch.zeros(1, requires_grad=True)], lr=0.1, momentum=0.9)
def epochs(count):
    for epoch in range(count):
        for batch in range(5):
            F.mse_loss(model(x) + bias, y).backward()
            for each in (optimizer, second):
                each.step()
                each.zero_grad()
        scheduler.step()
    print(digest(bias.item(), draws()))
"""


def test_a_snapshot_waits_for_the_second_optimizer_and_for_the_end_of_an_epoch():
    branching = """
import ui
history = ui.history(model, optimizer, second, scheduler)
epochs(6)
history.branch(20)
epochs(2)
"""
    assert yard(SETUP + EPOCHS + branching).lines == native(SETUP + EPOCHS + "epochs(6)").lines * 2


PREPARED = """
import ui
prepared, reported = torch.compile(train).prepare(), []
history = ui.history(model, optimizer, scheduler, reported)
def finish():
    print(digest(draws()), *model[0].weight[0].tolist())
"""


@pytest.mark.parametrize("device", ["cpu", *GPUS])
def test_branches_repeat_plain_and_prepared_steps_on_each_device(device):
    plain = "for _ in range(60 - history.step):\n    train()\n    scheduler.step()\nfinish()\n"
    whole = "prepared.run(60 - history.step, scheduler=scheduler)\nfinish()\n"
    reporting = "prepared.run(60 - history.step, reported.extend, scheduler)\nfinish()\n"
    script = SETUP + PREPARED + plain + "history.branch(30)\n" + plain
    script += "history.branch(0)\n" + whole + "print(history.steps)\nhistory.branch(30)\n" + whole
    script += "history.branch(0)\n" + reporting + "history.branch(40)\nprint(len(reported))\n" + reporting
    first, again, replayed, steps, *rest = yard(
        script + "print(prepared.stats['recordings'])", device=device
    ).lines
    assert again == first
    assert steps == "[0, 10, 20, 30, 40, 50, 60]"
    assert rest == [replayed, replayed, "40", replayed, "1"]
    if device == "cpu":  # a replay's fused update differs in its last bits, and a GPU has other draws
        ending = "def finish():\n    print(digest(draws()), *model[0].weight[0].tolist())\n"
        assert native(SETUP + ending + plain.replace(" - history.step", "")).lines == [first]
        numbers = [[*map(float, line.split()[1:])] for line in (replayed, first)]
        assert numbers[0] == pytest.approx(numbers[1], abs=1e-5)


@pytest.mark.parametrize("device", GPUS)
def test_a_branch_on_a_gpu_equals_natives_run_with_what_a_module_keeps_in_attributes(device):
    script = """
device = "cuda" if torch.cuda.is_available() else "cpu"
class Carrying(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.hidden, self.calls = nn.Linear(3, 3), torch.ones(3, device=device), 0
        self.late = None
    def forward(self, x):
        self.calls += 1
        if self.calls > 15 and self.late is None:
            self.late = nn.Softsign()
        x = self.late(x) if self.late else x
        self.hidden = self.layer(self.hidden.detach() + x / self.calls).tanh()
        return self.hidden
model = Carrying().to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (model(torch.randn(3).to(device)) - 0.5).square().sum().backward()
        optimizer.step()
    print(model.calls, *model.hidden.tolist(), *model.layer.weight[0].tolist())
"""
    branching = "import ui\nhistory = ui.history(model, optimizer)\ntrain(25)\n"
    branching += (
        "with history.at(0): assert model.late is None\nassert model.late\nhistory.branch(10)\ntrain(15)"
    )
    first, branch = yard(script + branching, device=device).lines
    assert branch == first
    expected = [*map(float, native(script + "train(25)").out.split())]
    assert [*map(float, branch.split())] == pytest.approx(expected, abs=1e-5)


def test_a_loss_that_blows_up_again_after_a_branch_is_explained_again():
    run = yard("""
        import ui
        weight = torch.ones(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.001)
        history = ui.history(optimizer)
        for rate in (1.0, 0.001, 2.0):
            history.branch(0, lr=rate)
            for step in history.until(5):
                optimizer.zero_grad()
                loss = (weight + 0.5).sqrt().sum()
                loss.backward()
                optimizer.step()
            print(loss.isnan().item())
    """)
    assert run.lines == ["True", "False", "True"]
    assert run.err.count("sqrt at main.py:10") == 2, run.err


def test_a_visit_changes_nothing_even_between_forward_and_backward():
    loop = """
shared = model[0].bias.detach().numpy()
for step in range(30):
    optimizer.zero_grad(set_to_none=False)
    loss = F.mse_loss(model(x), y)
    held = model[0].weight.grad
    VISIT
    loss.backward()
    assert held is None or held is model[0].weight.grad
    optimizer.step()
    if step == 27 and "history" in globals():
        with history.at(20):
            train()
    if step in (9, 29):
        print(digest(shared.tolist()))
print(draws())
"""
    visit = """if step == 25:
        with history.at(0):
            assert not optimizer.state and model[0].weight.grad is None
            model(x), model.eval(), draws()
        with history.at(10):
            print(digest(shared.tolist()))"""
    tenth, last, drawn = native(SETUP + loop.replace("VISIT", "pass")).lines
    script = SETUP + "import ui\nhistory = ui.history(model, optimizer)" + loop.replace("VISIT", visit)
    assert yard(script).lines == [tenth, tenth, last, drawn]


def test_a_branch_takes_new_settings_and_a_schedule_follows_its_rate():
    loop = "for _ in range(25):\n    train()\n    scheduler.step()\nprint(digest())\n"
    slower = SETUP.replace("lr=0.01", "lr=0.002, betas=(0.5, 0.9)")
    branching = "history.branch(0, lr=0.002, betas=(0.5, 0.9), name='slower')\n"
    script = (
        SETUP + "import ui\nhistory = ui.history(model, optimizer, scheduler)\n" + loop + branching + loop
    )
    first, branch = yard(script).lines
    assert [branch] == native(slower + loop).lines != [first]


@pytest.mark.parametrize(
    ("setting", "each_step"),
    [
        ("rate = 0.5", "group['lr'] = ui.slider('Rate', 0.0, 1.0, 0.5)"),
        (
            "rate = last = 0.5",
            "if (now := ui.slider('Rate', 0.0, 1.0, 0.5)) != last: group['lr'] = last = now + 0",
        ),
        ("rate = ui.slider('Rate', 0.0, 1.0, 0.5)", "pass"),
        ("rate = ui.select('Rate', [0.25, 0.5], 0.5)", "pass"),
    ],
    ids=["at every step", "when it changes", "once", "once from a menu"],
)
def test_a_moved_control_wins_over_the_restored_rate(setting, each_step):
    lines = yard(f"""
        import ui
        from torchyard_client.stage.screen import screen
        screen.display.send = lambda message: message["type"] == "branch" and print(message["changes"])
        weight, noise = torch.zeros(1, requires_grad=True), ui.slider("Noise", 0.0, 1.0, 0.5)
        {setting}
        optimizer = torch.optim.SGD([weight], lr=rate, dampening=0.5)
        group, history = optimizer.param_groups[0], ui.history(optimizer)
        def train(stop):
            global last
            for step in history.until(stop):
                {each_step}
                weight.grad = -torch.ones(1)
                optimizer.step()
        train(25)
        screen.controls.choose("Rate", 0.25)
        screen.controls.choose("Noise", 0.75)
        train(30)
        history.branch(10)
        train(20)
        print(weight.item(), group["dampening"])
    """).lines
    changes = [
        {"label": "Noise", "from": "0.5", "to": "0.75"},
        {"label": "Rate", "from": "0.5", "to": "0.25"},
    ]
    assert lines == [str(changes), "7.5 0.5"]


def test_without_an_optimizer_frames_are_counted_or_else_what_is_logged():
    lines = yard(
        """
        import ui
        weight = torch.zeros(())
        history = ui.history(weight)
        for _ in range(25):
            weight += 1
            ui.log("weight", weight), ui.log("twice", 2 * weight)
        for step in history.until(35):
            weight += 1
        def update():
            weight.add_(1)
            if weight.item() == 52:
                for step in history.steps[:-1]:
                    with history.at(step):
                        print(step, weight.item())
        """,
        frames=20,
    ).lines
    assert lines == [f"{step} {step}.0" for step in range(0, 51, 10)]


def test_snapshots_are_thinned_evenly_and_cost_no_round_trip():
    lines = yard("""
        import ui
        model = nn.Linear(2, 1)
        optimizer, x = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9), torch.randn(4, 2)
        def train():
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        def trips(action):
            before = torch.yard.stats()["round_trips"]
            action()
            return torch.yard.stats()["round_trips"] - before
        prepared = torch.compile(train).prepare()
        train(), train(), prepared.run(2)
        history = ui.history(model, optimizer, every=5, keep=8)
        print(trips(lambda: [train() for _ in range(103)]), history.steps)
        print(trips(lambda: prepared.run(4900)), history.steps)
        history.branch(0)
        prepared.run(12)
        print(history.steps)
    """).lines
    assert lines == [
        "0 [0, 20, 40, 60, 80, 100, 103]",
        "0 [0, 640, 1280, 1920, 2560, 3200, 3840, 4480, 5003]",
        "[0, 5, 10, 12]",
    ]


def test_snapshots_stay_within_their_memory_and_share_what_is_frozen():
    lines = yard("""
        import ui
        from torchyard_client.rewinding import snapshots
        snapshots.MAX_ENGINE_BYTES = 30 * 2**20
        frozen, weight = torch.zeros(5 * 2**20), torch.zeros(2**17, requires_grad=True)  # 20 MiB, and half of one
        optimizer = torch.optim.SGD([weight], lr=1)
        history = ui.history(frozen, optimizer, every=1)
        for step in range(100):
            weight.grad = -torch.ones_like(weight)
            optimizer.step()
        print(history.steps)
        with history.at(48):
            print(weight.mean().item())
    """).lines
    assert lines == ["[0, 16, 32, 48, 64, 80, 96, 100]", "48.0"]


def test_a_snapshot_that_follows_a_failed_call_is_not_offered():
    lines = yard("""
        import ui
        table = nn.Embedding(3, 1)
        optimizer = torch.optim.SGD(table.parameters(), lr=1)
        def train(row):
            optimizer.zero_grad()
            table(row).sum().backward()
            optimizer.step()
        rows = [torch.tensor([5 if step == 4 else 0]) for step in range(9)]
        train(rows[0]), train(rows[0])
        history = ui.history(table, optimizer, every=2)
        for row in rows:
            train(row)
        try:
            torch.ones(1).add(1).item()
        except IndexError:
            with history.at(4):
                print(history.steps)
    """).lines
    assert lines == ["[0, 2, 4, 9]"]


def test_a_saved_snapshot_resumes_natively(tmp_path):
    loop = "for step in range(step, 30):\n    train()\n    scheduler.step()\nprint(digest())\n"
    saving = "import ui\nstep = 0\nhistory = ui.history(model, optimizer, scheduler)\n" + loop
    expected = yard(SETUP + saving + f"history.save({str(tmp_path / 'a.pt')!r}, 20)").lines
    resuming = f"""
saved = torch.load({str(tmp_path / "a.pt")!r})
for name in ("model", "optimizer", "scheduler"):
    globals()[name].load_state_dict(saved[name])
torch.set_rng_state(saved["rng_state"])
step = saved["step"]
"""
    assert native(SETUP + resuming + loop).lines == expected


def test_mistakes_are_named():
    lines = yard("""
        import ui
        model = nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        earlier, history = ui.history(model), ui.history(model, optimizer)
        for _ in range(25):
            optimizer.step()
        def close_in_a_visit():
            with history.at(10):
                history.close()
        for mistake in (
            close_in_a_visit,
            lambda: ui.history(), lambda: ui.history(model, 3), lambda: ui.history(model.parameters()),
            lambda: ui.history("stpe"), lambda: ui.history(model, keep=1), lambda: ui.history(nn.LazyLinear(1)),
            lambda: history.branch(15), lambda: history.branch(10, rate=1), lambda: history.branch(10, lr=-1),
            lambda: earlier.branch(0), lambda: (model.double(), history.branch(10)),
        ):
            try:
                mistake()
            except Exception as error:
                print(type(error).__name__, error)
        print(history.step)
    """).lines
    expected = [
        "close() cannot be called inside",
        "TypeError ui.history() takes what it should rewind", "give its variable's name", "give the model itself",
        "NameError", "keep= from 2 to 1,000", "lazy layers", "the nearest: 10 and 20", "no setting 'rate'",
        "Invalid learning rate", "is closed", "has since become float64", "25",
    ]  # fmt: skip
    assert [part for part, line in zip(expected, lines, strict=True) if part not in line] == []


def test_a_large_models_snapshots_are_further_apart_unless_the_script_says_otherwise():
    script = """
    import ui
    for size, options in ((100_000, {}), (140_000, {}), (140_000, {"every": 50})):
        weight = nn.Parameter(torch.zeros(size))
        optimizer = torch.optim.SGD([weight], 0.1)
        history = ui.history(optimizer, **options)
        for _ in range(205):
            optimizer.zero_grad(), weight.sum().backward(), optimizer.step()
        print(history.steps[:3])
    """
    assert yard(script).lines == ["[0, 10, 20]", "[0, 200, 205]", "[0, 50, 100]"]
