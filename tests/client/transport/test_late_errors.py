"""An error that depends on values comes at its line inside a `try`, and elsewhere leaves what native would."""

import pytest

from support.catching import CATCHING, NOT_CATCHING
from support.scripts import native, same, yard
from support.second_device import GPUS

DEVICES = pytest.mark.parametrize("device", ["cpu", *GPUS])


@DEVICES
def test_every_kind_of_try_catches_a_bad_label_at_its_line(device):
    lines = same(CATCHING, device)
    assert lines[0] == "step IndexError"
    assert lines[-1].endswith(" 75.0")


def test_a_loop_that_could_catch_nothing_gains_no_round_trip():
    assert [line.split()[1] for line in yard(NOT_CATCHING).lines] == ["0"] * 7


@pytest.mark.parametrize("start", ["import loops", "import runpy; runpy.run_path('loops.py')"])
def test_nor_does_one_that_runs_as_its_module_is_imported(tmp_path, start):
    (tmp_path / "loops.py").write_text(NOT_CATCHING)
    assert [line.split()[1] for line in yard(start, tmp_path).lines] == ["0"] * 7


@DEVICES
def test_other_errors_of_values_come_at_their_line(device):
    lines = same(
        """
        def changed_before_backward(bad):
            w = torch.ones(2, requires_grad=True)
            y = w.exp()
            (y if bad else y.clone()).detach().mul_(2)
            y.sum().backward()

        for attempt in (
            lambda bad: F.binary_cross_entropy(torch.tensor([0.5 + bad]), torch.ones(1)),
            lambda bad: torch.multinomial(torch.tensor([1.0, float("nan") if bad else 1.0]), 1),
            lambda bad: torch.distributions.Normal(0.0, torch.tensor(0.5 - bad)),
            lambda bad: torch.tensor([4]) // torch.tensor([1 - bad]),
            lambda bad: torch.normal(torch.zeros(1), torch.tensor([0.5 - bad])),
            lambda bad: F.dropout(torch.ones(2), 0.5 + bad),
            lambda bad: torch.ones(2).uniform_(0.0, 0.5 - bad),
            lambda bad: torch.zeros(2, dtype=torch.uint8).fill_(200 + 100 * bad),
            changed_before_backward,
        ):
            for bad in (0, 0, 0, 1, 0):
                try:
                    attempt(bad)
                except (RuntimeError, ValueError) as error:
                    print(bad, type(error).__name__)
        """,
        device,
    )
    assert len(lines) == 9


# Only a handler that cannot be foreseen sees the error, as in a notebook, and the loop reads nothing.
UNCAUGHT = """
import sys
class Cell:
    def __enter__(self): pass
    def __exit__(self, kind, error, _):
        print(kind.__name__, error, *getattr(error, "__notes__", ()), file=sys.stderr)
        return True

def cell():
    return Cell()

def train(model, optimizer, bad):
    for batch in range(8):
        optimizer.zero_grad()
        F.cross_entropy(model(x), torch.tensor([0, 3 if batch == bad else 1])).backward()
        optimizer.step()
        total.add_(1)
    total.item()

x, total = torch.randn(2, 4), torch.zeros(())
for bad in (None, 5, 0):
    model = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3))
    optimizer = torch.optim.{}
    if bad is not None:
        with cell():
            train(model, optimizer, bad)
        print(total, [it.tolist() for it in model.state_dict().values()], optimizer.state_dict()["state"])
    train(model, optimizer, None)
    print(total, [it.tolist() for it in model.state_dict().values()])
"""


@pytest.mark.parametrize(
    "optimizer", ["Adam(model.parameters())", "SGD(model.parameters(), 0.1, momentum=0.9)"]
)
def test_after_a_late_error_weights_and_state_are_what_native_leaves(optimizer):
    run = yard(UNCAUGHT.format(optimizer))
    assert run.lines == native(UNCAUGHT.format(optimizer)).lines
    assert run.err.count("IndexError Target 3 is out of bounds.") == run.err.count("main.py, line 15") == 2


def test_what_a_skipped_call_would_have_made_raises_its_error():
    run = yard("""
        table, total = torch.arange(3.0), torch.zeros(1)
        for index in (1, 7):
            picked = table.gather(0, torch.tensor([index]))
            total += picked * 2
        for read in (total, total, picked, table):
            try:
                print(read.tolist())
            except RuntimeError as error:
                print(str(error)[:24], error.__notes__[0].splitlines()[0][-16:])
    """)
    failure = "index 7 is out of bounds main.py, line 4:"
    assert run.lines == [failure, "[2.0]", failure, "[0.0, 1.0, 2.0]"]
    assert "the calls after it were skipped" in run.err


def test_a_leaf_that_was_never_made_does_not_spoil_other_backward_passes():
    lines = yard("""
        w = torch.ones(1, requires_grad=True)
        spoiled = [torch.ones(1).gather(0, torch.tensor([index])).requires_grad_() for index in (0, 7)]
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            for _ in range(3):
                (w * 2).sum().backward()
        print(w.grad)
    """).lines
    assert lines == ["tensor([6.])"]


@pytest.mark.parametrize("rest", ["", "while True: torch.ones(1) + 1"])
def test_a_failure_that_nobody_reads_fails_the_script(rest):
    run = yard(f"""
        for index in (0, 7):
            torch.arange(3.).gather(0, torch.tensor([index]))
        {rest}
    """)
    assert run.status == 1
    assert "index 7 is out of bounds" in run.err
    assert "main.py, line 3" in run.err


@DEVICES
@pytest.mark.parametrize(
    "submit",
    [
        "try: prepared.step(None, y)\n    except IndexError: errors.append(n)",
        "prepared.step(None, y, on_error=lambda error, n=n: errors.append(n))",
    ],
)
def test_a_prepared_step_goes_on_after_an_error_that_is_handled(device, submit):
    source = """
model = nn.Linear(4, 3)
optimizer, x, errors = torch.optim.Adam(model.parameters(), 0.1), torch.randn(2, 4), []
def step(y):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss
def report(*_):
    print(errors, f"{{model.weight.square().sum().item():.3f}}", optimizer.state[model.bias]["step"].item())
{}
for n in range(12):
    y = torch.tensor([0, 3 if n in (0, 2, 8, 9) else 1])
    {}
{}
"""
    expected = native(source.format("", "try: step(y)\n    except IndexError: errors.append(n)", "report()"))
    preparing = "prepared = torch.compile(step).prepare(torch.tensor([0, 1]))"
    assert (
        yard(source.format(preparing, submit, "prepared.sync(report)"), device=device).lines == expected.lines
    )
