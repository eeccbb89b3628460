"""Stop and Pause, heard deep inside the client, leave it in step with a real engine."""

import ast

from support.scripts import native, yard

MODEL = """
def make():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
    model[0].weight.register_hook(lambda gradient: gradient * (1 + gradient.sum().item() * 0))
    return model, torch.optim.Adam(model.parameters(), 0.01)

x = torch.linspace(-1, 1, 32).reshape(8, 4)

def step(model, optimizer):
    optimizer.zero_grad()
    loss = model(x).pow(2).mean()
    loss.backward()
    optimizer.step()
    return loss

def steps_of(optimizer):
    return {int(state["step"]) for state in optimizer.state.values()} or {0}

def weights(model):
    return [parameter.sum().item() for parameter in model.parameters()]
"""

# A page's request is heard in some wait. Here it is heard at a chosen message, which may be any.
# It is compiled apart, since the script's own frames count as safe.
LISTENING = """
from torchyard_client.transport.control import control

class Listening:
    left, request = -1, control.interrupt

    def __getattr__(self, name):
        self.left -= 1
        if self.left == 0:
            self.request()
        control.checkpoint()
        return getattr(link, name)
"""

CONNECT = f"""
import os, types
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

listening = types.ModuleType("listening")
listening.link = session._connected()
exec(compile({LISTENING!r}, "<page>", "exec"), vars(listening))
page = listening.Listening()
session.connect(page, session.services)
session.batch = 5
control.attend(os.getcwd(), lambda: (holds.append(weights(model)), control.pause(False)))
holds = []
"""


def native_weights(steps):
    source = f"{MODEL}\nmodel, optimizer = make()\nfor _ in range({steps + 1}):"
    return list(
        map(ast.literal_eval, native(f"{source} print(weights(model)); step(model, optimizer)").lines)
    )


def test_an_interrupt_at_any_message_leaves_whole_steps_and_runs_every_cleanup():
    script = """
for moment in range(1, 90):
    model, optimizer = make()
    page.left, entered, left = moment, 0, 0
    try:
        while True:
            entered += 1
            try:
                step(model, optimizer)
                with torch.no_grad():
                    model(x).sum().item()
            finally:
                left += 1
    except KeyboardInterrupt:
        (done,) = steps_of(optimizer)
    stopped = weights(model)
    step(model, optimizer)
    print((done, stopped, weights(model), entered == left and torch.is_grad_enabled()))
"""
    expected = native_weights(12)
    results = list(map(ast.literal_eval, yard(MODEL + CONNECT + script).lines))
    assert len({done for done, *_ in results}) >= 4
    for done, stopped, resumed, is_clean in results:
        assert (stopped, resumed, is_clean) == (expected[done], expected[done + 1], True)


def test_a_pause_at_any_message_sees_whole_steps_and_changes_nothing():
    script = """
page.request = lambda: control.pause(True)
for moment in range(1, 40):
    model, optimizer = make()
    page.left = moment
    for _ in range(6):
        step(model, optimizer)
    print(weights(model))
print(holds)
"""
    expected = native_weights(6)
    *ends, holds = map(ast.literal_eval, yard(MODEL + CONNECT + script).lines)
    assert ends == [expected[6]] * 39
    assert len(holds) == 39
    assert all(held in expected for held in holds)


def test_an_endless_prepared_run_stops_between_chunks_with_every_step_counted():
    script = """
model = nn.Linear(4, 1)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
prepared = torch.compile(lambda: step(model, optimizer)).prepare()
print(prepared.run(150).stats["steps"], session.steps)
page.left = 12
try:
    prepared.run(10**9)
except KeyboardInterrupt:
    print(steps_of(optimizer) == {session.steps}, session.steps > 150)
"""
    assert yard(MODEL + CONNECT + script).lines == ["150 150", "True True"]
