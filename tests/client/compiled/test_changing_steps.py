"""A prepared step follows what its script changes, and runs its Python where a replay would differ."""

from support.everyday_steps import IN_PYTHON, REPLAYED, SOURCES
from support.scenarios import assert_as_native
from support.scripts import same, yard

TRAINING = """
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    x, y = torch.randn(8, 3), torch.randn(8, 1)
    def learn(loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss
    trips = lambda: torch.yard.stats()["round_trips"]
"""


def test_everyday_steps_give_natives_numbers_and_are_replayed_where_they_can_be():
    last = {name: ways[-1] for name, ways in assert_as_native(SOURCES).items()}
    assert last == dict.fromkeys(REPLAYED, "flat") | dict.fromkeys(IN_PYTHON, "python")


NEEDS_PYTHON = {
    "loss.item()": "reads a tensor's value",
    "print(end='')": "uses `print`",
    "x[x > 0]": "calls Tensor.__getitem__, whose result's shape depends on values",
    "random.random()": "draws from Python's `random`",
    "rng.integers(3)": "draws from NumPy's generator",
    "scheduler.step()": "changes `_step_count`",
    "next(stream)": "uses an iterator from outside the step",
    "model.hidden = x * 2": "changes an object's attributes",
    "log.append(1)": "changes `log`",
    "(x * model[0].weight[0]).register_hook(abs)": "uses an autograd hook or a custom Function",
}


def test_preparing_changes_nothing_and_a_step_that_needs_its_python_says_where_and_is_no_job():
    *lines, unchanged = yard(f"""{TRAINING}
    import numpy.random, random
    rng, stream, log = numpy.random.default_rng(0), iter(range(9)), []
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    def state():
        tensors = [t.tolist() for t in (*model.state_dict().values(), torch.get_rng_state())]
        python = random.getstate(), rng.bit_generator.state, stream.__length_hint__(), len(log), list(vars(model))
        return tensors, python, model[0].weight.grad, str(optimizer.state_dict()), scheduler.last_epoch
    before = state()
    for line in {list(NEEDS_PYTHON)}:
        exec(compile(f"def step():\\n loss = learn(model(x).mean())\\n {{line}}\\n return loss", "step.py", "exec"))
        prepared = torch.compile(step).prepare()
        print(prepared.stats["replay"], prepared.stats["reason"])
        for attempt in (lambda: prepared.request(1), lambda: torch.compile(step).prepare(replicas=2)):
            try:
                attempt()
            except torch.yard.PrepareError as error:
                print(error)
    print(state() == before)
    """).lines
    for index, what in enumerate(NEEDS_PYTHON.values()):
        stats, job, replicas = lines[3 * index : 3 * index + 3]
        assert stats == f"python at step.py, line 3, it {what}"
        assert job.startswith(f"This step cannot be sent as a job: at step.py, line 3, it {what}.")
        assert replicas.startswith(f"This step cannot be split over replicas: at step.py, line 3, it {what}.")
    assert unchanged == "True"


def test_switching_modes_and_a_number_that_keeps_changing_soon_cost_no_recording_and_no_wait():
    lines = yard(f"""{TRAINING}
    import math
    def step():
        return learn(F.mse_loss(model(x), y) * math.exp(-weight) + torch.tensor([weight, 1]).sum() * model(x).mean())
    weight = 0.0
    prepared = torch.compile(step).prepare()
    for frame in range(60):
        if frame == 10:
            before = trips(), prepared.stats["recordings"]
        model.train(frame % 2 == 0)
        weight = frame / 100
        prepared.step()
        if frame % 10 == 0:
            prepared.sync()
            torch.ones(()).item()
    print(trips() - before[0] < 15, prepared.stats["recordings"] == before[1], prepared.stats["replay"])
    """).lines
    assert lines == ["True True flat"]


def test_a_control_that_is_read_in_the_step_is_read_at_each_submission():
    lines = yard("""
        import ui
        from torchyard_client.stage.screen import screen
        x = torch.ones(())
        prepared = torch.compile(lambda: x * ui.slider("Gain", 0.0, 99.0, 1.0) + ui.checkbox("Up")).prepare()
        seen = [prepared.step().item()]
        for gain in range(2, 12):
            screen.controls.choose("Gain", gain)
            screen.controls.choose("Up", gain == 11)
            seen.append(prepared.step().item())
        print(*map(int, seen), prepared.stats["replay"], prepared.stats["recordings"] <= 4)
    """).lines
    assert lines == ["1 2 3 4 5 6 7 8 9 10 12 flat True"]


def test_what_on_progress_changes_is_followed_in_later_chunks():
    lines = yard("""
        total, amount = torch.zeros(()), 1.0
        def stop_adding(losses):
            global amount
            amount = 0.0
        prepared = torch.compile(lambda: total.add_(amount)).prepare()
        print(1 <= prepared.run(1000, stop_adding).item() <= 4)
    """).lines
    assert lines == ["True"]


SCHEDULERS = {
    "PyTorch's own": "torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=99)",
    "one that sets a number": "Annealing(lambda self: globals().update(gain=gain * 0.9))",
    "one that writes to a tensor": "Annealing(lambda self: heat.mul_(0.9))",
    "one that reads the weights": "Annealing(lambda self: say(w.sum()))",
    "a lambda with an effect": "torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: heat.fill_(1 / (n + 1)).ndim + 1)",
}


def test_a_run_follows_whatever_its_scheduler_does():
    source = """if True:
        import torch
        w, heat, gain, losses = torch.ones(2, requires_grad=True), torch.ones(()), 1.0, []
        optimizer = torch.optim.SGD([w], 0.02, momentum=0.5)
        def Annealing(step):
            return type("Annealing", (), {{"optimizer": optimizer, "step": step}})()
        def step():
            optimizer.zero_grad()
            loss = (w * heat - gain).square().sum()
            loss.backward()
            optimizer.step()
            return loss
        go = prepare(step)
        go.run(40, losses.extend, {})
        say(*losses, w)
    """
    ways = assert_as_native({name: source.format(made) for name, made in SCHEDULERS.items()})
    assert {taken[-1] for taken in ways.values()} == {"flat"}


def test_a_bad_batch_that_comes_as_the_step_is_recorded_again_spoils_nothing():
    source = """
        model, x = nn.Linear(2, 3), torch.randn(2, 2)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        def step(labels):
            optimizer.zero_grad()
            F.cross_entropy(model(x), labels, reduction=reduction).backward()
            optimizer.step()
        reduction, good, bad = "mean", torch.tensor([0, 1]), torch.tensor([0, 7])
        take = torch.compile(step).prepare(good).step if hasattr(torch, "yard") else lambda _, labels: step(labels)
        for reduction, labels in (("sum", bad), ("mean", good), ("sum", bad), ("sum", good), ("mean", bad)):
            try:
                take(None, labels)
            except IndexError as error:
                print(str(error)[:25])
            print([round(each, 3) for each in model.bias.tolist()], len(optimizer.state_dict()["state"]))
    """
    same(source)


def test_settings_made_afresh_need_no_new_walk_though_the_step_compares_things():
    lines = yard("""
    from types import SimpleNamespace
    from torchyard_client.compiled.guards.checks import Guards
    walks, again = [], Guards.again
    Guards.again = lambda guards: walks.append(1) or again(guards)
    x, usual = torch.arange(3.0), SimpleNamespace(gain=2.0, sizes=[1, 2])
    settings = SimpleNamespace(gain=2.0, sizes=[1, 2])
    prepared = torch.compile(lambda: x.sum() * (settings.gain if settings == usual else 1.0)).prepare()
    for size in (2, 2, 3, 3, 2):
        settings, before = SimpleNamespace(gain=2.0, sizes=[1, size]), len(walks)
        print(prepared.step().item(), len(walks) > before)
    """).lines
    assert lines == ["6.0 False", "6.0 False", "3.0 True", "3.0 False", "6.0 False"]


def test_a_job_has_the_step_as_it_is_now_and_torchs_own_memo_is_no_obstacle():
    lines = yard(f"""{TRAINING}
    from torch.distributions import Normal, kl_divergence
    beta = 0.25
    prepared = torch.compile(lambda: learn(beta * kl_divergence(Normal(model(x), 1), Normal(y, 1)).mean())).prepare()
    print("0.25" in prepared.request(1).json())
    for beta in (0.5, 0.75, 0.375):
        prepared.step()
    print("0.375" in prepared.request(1).json())
    """).lines
    assert lines == ["True", "True"]


def test_a_compiled_call_returns_a_container_that_something_else_holds_even_in_a_script_that_submits():
    same("""
        state = {"sum": torch.zeros(())}
        def advance():
            state["sum"] += 1
            return state
        kept = torch.compile(advance, backend="eager")()
        kept["sum"] = torch.tensor(5.0)
        print(advance(), hasattr(kept, "submit"))
    """)
