"""When compiled code takes over from the flat replay, and that nothing changes but the last bits.

Python stands in for Inductor here. tests/server/engine/compiler has the real one.
"""

from functools import partial

import pytest

from support import compiling, everyday_steps
from support.scenarios import assert_as_native
from support.scripts import in_fork, native, yard

TRAINING = """
    model = nn.Sequential(nn.Embedding(5, 3), nn.BatchNorm1d(3), nn.Dropout(0.2), nn.Linear(3, 4))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    x, y, shift = torch.randint(5, (8,)), torch.randint(4, (8,)), torch.ones(())
    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y) + (model[3].bias.square().sum() * shift).sqrt()
        loss.backward()
        optimizer.step()
        return loss
    go = torch.compile(step).prepare() if hasattr(torch, "yard") else None
    def run(n): return go.run(n) if go else [step() for _ in range(n)][-1]
    def tier(): return go.stats["tier"] if go else "native"
    def show(*tensors): print(*(value for tensor in tensors for value in tensor.flatten().tolist()))
"""


def assert_close(ours, natives):
    assert [*map(float, ours.split())] == pytest.approx(
        [*map(float, natives.split())], rel=1e-4, abs=1e-5, nan_ok=True
    )


def tiers_of(sources):
    return assert_as_native(
        sources, lambda script: "\n".join(yard(script, before=compiling.interpreted).lines), "tier"
    )


def test_steps_with_every_kind_of_state_give_natives_numbers_once_compiled():
    assert {name: tiers[-1] for name, tiers in tiers_of(compiling.COMPILED).items()} == dict.fromkeys(
        compiling.COMPILED, "compiled"
    )


@pytest.mark.long
def test_everyday_steps_give_natives_numbers_whatever_changes_between_compiled_steps():
    tiers = tiers_of({name: everyday_steps.SOURCES[name] for name in everyday_steps.REPLAYED})
    assert [name for name, seen in tiers.items() if "compiled" not in seen] == [
        "recurrence and attention, in both modes",
        "a look at the optimizer's state",
    ]


def test_a_step_that_fails_or_is_not_finite_is_left_to_the_flat_replay_with_nothing_changed():
    script = f"""{TRAINING}
    run(3)
    for tensor, bad in ((y, 4), (y, -1), (x, 5), (x, -1)):
        good, tensor[0] = tensor[0].item(), bad
        try:
            run(2).item()
        except IndexError as error:
            print(str(error).splitlines()[0])
        tensor[0] = good
    show(run(2), *model.state_dict().values(), torch.rand(1))
    print(tier())
    earlier = model[3](torch.ones(1, 3, requires_grad=True)).sum()
    run(1)
    try:
        earlier.backward()
    except RuntimeError as error:
        print(str(error)[:90])
    shift.zero_()
    show(run(1), model[3].bias, model[3].weight.grad, torch.rand(1))
    print(tier())
    """
    ours, natives = yard(script, before=compiling.interpreted).lines, native(script).lines
    assert (ours[:4], ours[6]) == (natives[:4], natives[6])
    assert (ours[5], ours[8]) == ("compiled", "flat")
    assert_close(ours[4], natives[4])
    assert_close(ours[7], natives[7])
    assert "nan" in ours[7]


def test_compiled_code_takes_over_after_a_hundred_steps_unless_the_script_is_deterministic():
    lines = yard(
        f"""{TRAINING}
    run(95), print(tier(), go.stats["reason"])
    run(10), print(tier(), go.stats["reason"], go.stats["compiling"])
    optimizer.param_groups[0].update(lr=0.5, betas=(0.8, 0.9))
    run(1), print(tier())
    torch.use_deterministic_algorithms(True)
    run(1), print(tier(), go.stats["reason"])
    """,
        before=partial(compiling.interpreted, waits=False),
    ).lines
    assert lines == [
        "flat it has run fewer than 100 steps",
        "compiled None False",
        "compiled",
        "flat the script asks for deterministic algorithms, so it keeps one tier",
    ]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        pytest.param("output", "disagrees with the flat replay in an output", marks=pytest.mark.long),
        pytest.param("gradient", "disagrees with the flat replay in its gradients", marks=pytest.mark.long),
        pytest.param("draw", "disagrees with the flat replay in the random numbers", marks=pytest.mark.long),
        pytest.param("slow", "is slower", marks=pytest.mark.long),
        ("update", "disagrees with the flat replay in its update"),
    ],
)
def test_code_that_fails_its_trial_never_takes_a_step_and_the_trial_leaves_no_trace(spoil, reason):
    script = f"""{TRAINING}
    show(run(110), *model.state_dict().values(), *(p.grad for p in model.parameters()), torch.rand(1))
    print(tier(), go.stats["compiling"], go.stats["reason"])
    """
    numbers, stats = yard(script, before=partial(compiling.interpreted, spoil, waits=False)).lines
    assert stats.startswith(f"flat False its compiled code {reason}")
    assert numbers == yard(script).lines[0]


def test_a_step_that_cannot_be_compiled_says_why_and_where():
    lines = yard(
        """
    weight, other = nn.Parameter(torch.eye(2) + 1), nn.Parameter(torch.ones(2))
    def inverse(): return weight.inverse().sum()
    def assigned(): other.data = other.data * 0.5
    def divided(): return torch.arange(4) // torch.ones(4, dtype=torch.long)
    optimizer = torch.optim.RAdam([weight])
    def update(): optimizer.zero_grad(), weight.sum().backward(), optimizer.step()
    for step in (inverse, assigned, divided, update):
        go = torch.compile(step).prepare()
        go.run(3)
        print(go.stats["reason"])
    """,
        before=compiling.interpreted,
    ).lines
    assert lines == [
        "at main.py, line 3, the compiler does not take Tensor.inverse",
        "at main.py, line 4, it assigns `.data`; write into the tensor instead",
        "at main.py, line 5, Tensor.__floordiv__ may fail on some values",
        "at main.py, line 7, the compiler does not take RAdam's update",
    ]


def test_a_nan_that_begins_in_a_compiled_backward_pass_is_named():
    run = yard(
        f"{TRAINING}\n    run(3), print(tier()), shift.zero_(), print(run(3).item())",
        before=compiling.interpreted,
    )
    assert run.lines == ["compiled", "nan"]
    assert "sqrt at main.py:7" in run.err and "backward" in run.err


def test_a_branch_from_before_the_takeover_repeats_each_step_on_its_tier():
    lines = yard(
        f"""{TRAINING}
    import ui
    history = ui.history(model, optimizer)
    def go_on(): print([(run(10).item(), tier()) for _ in range(3)], model[3].weight.tolist())
    run(80), go_on()
    start = max(step for step in history.steps if step <= 80)
    history.branch(start)
    if start < 80: run(80 - start)
    go_on()
    """,
        before=partial(compiling.interpreted, waits=False),
    ).lines
    assert lines[0] == lines[1]
    assert "flat" in lines[0] and "compiled" in lines[0]


def test_two_steps_that_share_an_optimizer_stay_compiled_once_its_counts_differ():
    source = everyday_steps.scenario("""
        heads = nn.Linear(1, 1), nn.Linear(1, 1)
        optimizer = torch.optim.Adam(nn.ModuleList([model, *heads]).parameters(), 0.01)
        def step(): return learn(F.mse_loss(heads[0](model(x)), y))
        def between(k): k > 1 and learn(F.mse_loss(heads[1](model(x)), y))
        learn(sum(head(model(x)).sum() for head in heads))
    """)
    assert tiers_of({"two heads": source})["two heads"][-1] == "compiled"


def test_an_integer_that_float64_cannot_hold_is_not_rounded():
    script = """
    number, ones = 0, torch.ones(2, dtype=torch.long)
    def step(): return ones * number
    go = torch.compile(step).prepare()
    for number in (3, 5, 7, 9, 2**53 + 1, 11):
        print(go.run(3)[0].item(), go.stats["tier"])
    """
    lines = yard(script, before=compiling.interpreted).lines
    assert lines[3:] == ["9 compiled", f"{2**53 + 1} flat", "11 compiled"]


def test_a_step_that_writes_to_shared_memory_is_not_fitted_again_at_every_step():
    script = """
    whole = torch.zeros(4)
    part = whole[:2]
    def step(): return part.add_(1).sum() + whole.sum()
    go = torch.compile(step).prepare()
    print(go.run(50).item(), go.stats["reason"])
    """
    assert yard(script, before=partial(compiling.interpreted, most_fits=10)).lines == [
        "200.0 it writes to memory that two of its tensors share"
    ]


@pytest.mark.parametrize("label", ["cuda", "cpu"])
def test_on_a_gpu_the_compiler_follows_the_autocast_of_each_calls_label(label):
    assert in_fork(compiling.check_traced_autocast, label) == 0
