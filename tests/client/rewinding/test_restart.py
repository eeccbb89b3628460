"""Branches of a script that is over, when its training was inside a function."""

import textwrap

import pytest

from client.rewinding.test_scrubbing import PAGE, played
from support.scripts import native, yard

TUTORIAL = """
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
evaluations = 0

def train(model, loader, optimizer):
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()

def main(epochs=4):
    global evaluations
    torch.manual_seed(0)
    loader = DataLoader(TensorDataset(torch.randn(40, 3), torch.randn(40, 1)), 4, shuffle=True)
    model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.3), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.7)
    forgotten = nn.Linear(1, 1)
    def report():
        print(epoch, model[0].weight.sum().item())
    HISTORY
    try:
        for epoch in range(1, epochs + 1):
            train(model, loader, optimizer)
            scheduler.step()
            report()
    except KeyboardInterrupt:
        pass
    evaluations += 1
    last: int = epoch

if __name__ == "__main__":
    main()
"""


def test_main_goes_on_from_a_branch_as_natives_run_did_and_the_prompt_sees_its_variables():
    user = """
        def user():
            scrub("show", 20), send("prompt", "print(scheduler.last_epoch, last)")
            yield
            print(page.history["left"][:2], "model" in kernel.program.namespace.names)
            for start in (20, 30, 0):
                scrub("branch", start), send("branch")
                yield
            print(kernel.program.namespace.names["evaluations"], [each["changes"] for each in page.branches])
            scrub("show", 30), send("prompt", "optimizer.param_groups[0]['lr'] = 0")
            yield
            scrub("branch", 30), send("branch")
            yield
            print(page.branches[-1]["changes"])
    """
    script = TUTORIAL.replace("HISTORY", "import ui; ui.history(model, optimizer, scheduler)")
    lines = yard(f"{PAGE}{textwrap.dedent(user)}page.play({script!r}, user())").lines
    epochs = native(TUTORIAL.replace("HISTORY", "")).lines
    assert lines == [
        *epochs,
        "2 4",
        "['the position of loader', 'forgotten'] False",
        *epochs[2:],
        *epochs[3:],
        *epochs,
        "4 [[], [], []]",
        epochs[2].replace("3", "4", 1),
        "[{'label': 'lr', 'from': '0.01715', 'to': '0'}]",
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("call", "goes_on"),
    [("for _ in range(2): fit()", True), ("with torch.autocast('cpu', enabled=False): fit()", False)],
)
def test_a_function_goes_on_unless_what_was_set_up_around_it_is_gone(call, goes_on):
    script = f"""
        import ui
        sys.stderr = sys.stdout
        def fit():
            history = ui.history(model, optimizer)
            for _ in range(20):
                train()
            print("trained to", history.step)
        {call}
    """
    user = """
        def user():
            print("branching")
            scrub("branch", 10), send("branch")
            yield
    """
    *_, before, last = played(script, user)
    assert before == "branching"
    assert last.startswith("trained to 20" if goes_on else "Torchyard: the model is back at step 10, but")
