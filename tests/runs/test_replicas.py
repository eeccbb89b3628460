"""A prepared step on real replicas, against native PyTorch in this process."""

import asyncio
import contextlib
import copy
import json
import math
import os
import signal
import subprocess
import textwrap
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from support.clusters import RayCluster
from support.echo import EchoPool
from support.scripts import PRELUDE
from support.server import TORCHYARD, Server, checkout_environment, wait_until
from torchyard.runs.limits import Policy
from torchyard.runs.registry import Runs, TooManyRuns
from torchyard.wire.frames import with_length
from torchyard.wire.replicas import CALL, CallWatch, ReplicaError

# Both the script and this process run these. A test's own source follows them in the script.
COMMON = """
def classifier(rows):
    torch.manual_seed(0)
    a = 2 * torch.rand(rows) - 1
    b = 5 * a + 1 + 2 * torch.randn(rows)
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 3))  # with two outputs, gradients would tie
    return model, torch.stack([a, b], 1), (5 * a + 1 > b).long()

def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=1e-5)

def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])

def trainer(model, optimizer, loss_of=F.cross_entropy):
    def step(x, y):
        optimizer.zero_grad()
        loss = loss_of(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
    return step

def intricate(model, optimizer):
    def step(x, y):
        logits = model(x.view(len(x), -1))
        loss = F.cross_entropy(logits, y, reduction="sum") + (logits / len(x)).square().sum()
        loss += 0.5 * model[0].weight.square().sum()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        right = (logits.argmax(1) == y).sum()
        return loss, logits.T, right, right / len(x), norm
    return step
"""
common = {"torch": torch, "nn": nn, "F": F}
exec(COMMON, common)
classifier, sgd, flat, trainer, intricate = map(
    common.get, ("classifier", "sgd", "flat", "trainer", "intricate")
)

_SAY = "import json\ndef say(*values): print(json.dumps(values, default=lambda t: t.tolist()), flush=True)\n"


@contextlib.contextmanager
def script(source, folder, server):
    """Gives a function that waits for what the script says next."""
    (folder / "main.py").write_text(PRELUDE + _SAY + COMMON + textwrap.dedent(source))
    command = [*TORCHYARD, "run", str(folder / "main.py"), *(["--server", server.link] if server else [])]
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=checkout_environment(TORCHYARD_DEVICE="cpu"), **pipes) as process:

        def hear():
            line = process.stdout.readline()
            assert line, "the script has ended"
            return json.loads(line)

        try:
            yield hear
            process.wait(30)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def four_seats():
    with Server(TORCHYARD_MAX_RUNS="4") as server:
        yield server


@pytest.fixture
def run(four_seats, tmp_path):
    before = set(four_seats.engine_pids())
    with contextlib.ExitStack() as stack:
        yield lambda source: stack.enter_context(script(source, tmp_path, four_seats))
    wait_until(lambda: len(four_seats.engine_pids()) <= max(len(before), 2))  # only the spares are left


def close(actual, expected, tolerance=1e-5):
    expected = torch.as_tensor(expected).detach()
    torch.testing.assert_close(
        torch.tensor(actual, dtype=expected.dtype), expected, atol=tolerance, rtol=tolerance
    )


def test_plain_equals_one_device_also_on_an_uneven_batch(run):
    hear = run("""
        for rows, replicas in ((40, 2), (41, 2), (41, 3)):
            model, x, y = classifier(rows)
            optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
            step = trainer(model, optimizer)
            prepared = torch.compile(step).prepare(x, y, replicas=replicas)
            losses = [prepared.step().item()]
            optimizer.param_groups[0]["lr"] = 0.03
            losses += [loss.item() for loss in prepared.steps(None, [(x.flip(0) / 2, y), (x, 1 - y)])]
            losses.append(step(x, y).item())
            with torch.no_grad():
                model[0].bias.zero_()
            scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
            prepared.run(20, on_progress=losses.extend, scheduler=scheduler)
            state = flat(each["exp_avg"] for each in optimizer.state.values())
            say(losses, flat(model.parameters()), flat(p.grad for p in model.parameters()), state, prepared.stats)
            prepared.dispose()

        model, x, y = classifier(41)
        prepared = torch.compile(intricate(model, sgd(model))).prepare(x, y, replicas=2)
        prepared.run(3)
        say(*prepared.run(2), flat(model.parameters()))
    """)
    for rows in ([20, 20], [21, 20], [14, 14, 13]):
        model, x, y = classifier(sum(rows))
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        step = trainer(model, optimizer)
        losses = [step(x, y)]
        optimizer.param_groups[0]["lr"] = 0.03
        losses += [step(x.flip(0) / 2, y), step(x, 1 - y), step(x, y)]
        model[0].bias.data.zero_()
        for _ in range(20):
            losses.append(step(x, y))
            optimizer.param_groups[0]["lr"] *= 0.9
        state = [each["exp_avg"] for each in optimizer.state.values()]
        *heard, stats = hear()
        expected = losses, model.parameters(), [p.grad for p in model.parameters()], state
        for actual, tensors in zip(heard, expected, strict=True):
            close(actual, flat(tensors))
        assert (stats["rows"], stats["group"], stats["steps"]) == (rows, "gloo", 23)
        assert stats["bytes_sent"] == 23 * 2 * (len(rows) - 1) * 4 * 51

    model, x, y = classifier(41)
    step = intricate(model, sgd(model))
    results = [step(x, y) for _ in range(5)][-1]
    assert results[-1] > 0.5, "nothing was clipped"
    for actual, expected in zip(hear(), [*results, flat(model.parameters())], strict=True):
        close(actual, expected)


def simulate(exchange, sparsity, steps):
    """Two separate models on rows 0 to 200 and 201 to 400. Gives their mean weights and the bytes sent."""
    model, x, y = classifier(401)
    models = [model, copy.deepcopy(model)]
    optimizers, shares = [sgd(each) for each in models], [201 / 401, 200 / 401]
    carried, sent = [torch.zeros(51), torch.zeros(51)], 0
    for step in range(steps):
        gradients = []
        for each, rows, labels in zip(models, x.split(201), y.split(201), strict=True):
            gradients.append(
                flat(torch.autograd.grad(F.cross_entropy(each(rows), labels), each.parameters()))
            )
        if exchange == "half":
            gradients = [(gradients[0] * shares[0]).half().add((gradients[1] * shares[1]).half()).float()] * 2
            sent += 2 * 2 * 51
        elif exchange != "partial":
            total = torch.zeros(51)
            for rank in (0, 1):
                owed = carried[rank] + gradients[rank]
                least = (
                    owed.abs().sort().values[-math.ceil(sparsity * 51)] if exchange == "top_k" else sparsity
                )
                goes = owed.abs() >= least
                if exchange == "top_k" and goes.sum() > math.ceil(sparsity * 51):
                    pytest.fail("two entries tie, so either may be chosen")
                total += shares[rank] * owed * goes
                carried[rank] = owed * ~goes
                sent += 8 * int(goes.sum()) + 16 * (exchange == "threshold")
            gradients = [total] * 2
        for each, optimizer, gradient in zip(models, optimizers, gradients, strict=True):
            for parameter, part in zip(each.parameters(), gradient.split([16, 8, 24, 3]), strict=True):
                parameter.grad = part.view_as(parameter).clone()
            optimizer.step()
        weights = [flat(each.parameters()) for each in models]
        mean = shares[0] * weights[0] + shares[1] * weights[1]
        if exchange == "partial":
            start, end = [(0, 17), (17, 34), (34, 51)][step % 3]
            sent += 2 * 4 * 17
            for each, own in zip(models, weights, strict=True):
                own[start:end] = mean[start:end]
                nn.utils.vector_to_parameters(own, each.parameters())
    return mean, sent


def test_each_exchange_equals_a_simulation_and_learns_as_well_as_plain(run):
    modes = {"plain": None, "half": None, "partial": 0.34, "top_k": 0.2, "threshold": 0.02}
    hear = run(f"""
        for exchange, sparsity in {modes}.items():
            model, x, y = classifier(401)
            step = torch.compile(trainer(model, sgd(model)))
            prepared = step.prepare(x, y, replicas=2, exchange=exchange, sparsity=sparsity)
            prepared.run(7)
            prepared.run(13)
            early = flat(model.parameters()), prepared.stats["bytes_sent"]
            prepared.run(200)
            say(*early, (model(x).argmax(1) == y).float().mean())
            prepared.dispose()
    """)
    accuracies = {}
    for exchange, sparsity in modes.items():
        weights, sent, accuracies[exchange] = hear()
        if exchange != "plain":
            expected, expected_sent = simulate(exchange, sparsity, 20)
            close(weights, expected)
            assert sent == expected_sent, exchange
    assert accuracies["plain"] > 0.97
    assert all(abs(accuracy - accuracies["plain"]) <= 0.02 for accuracy in accuracies.values()), accuracies


def connections(pid):
    """The local address, remote address and state of each TCP socket that a process holds."""
    held = set()
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            held.add(os.readlink(path))
    tables = (Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    return [tuple(row[1:4]) for row in rows if f"socket:[{row[9]}]" in held]


def replicas_of(server):
    return [pid for pid in server.engine_pids() if connections(pid)]


def test_top_k_sends_under_a_fifth_of_the_bytes(run):
    hear = run("""
        x, y = torch.rand(1400, 784), torch.randint(10, (1400,))  # a share is more than one message
        for options in ({}, {"exchange": "top_k", "sparsity": 0.05}):
            model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
            prepared = torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=2, **options)
            prepared.run(3)
            say(prepared.stats["bytes_sent"])
            prepared.dispose()
    """)
    (plain,), (top_k,) = hear(), hear()
    assert plain == 3 * 2 * 4 * 203_530
    assert 0 < top_k < plain / 5


def test_replicas_take_seats_are_confined_and_end_the_step_when_one_is_lost(run, four_seats):
    hear = run("""
        model, x, y = classifier(40)
        step = torch.compile(trainer(model, sgd(model)))
        def attempt(action):
            try:
                say(action())
            except Exception as error:
                say(f"{type(error).__name__}: {error}")

        prepared = step.prepare(x, y, replicas=2)
        attempt(lambda: step.prepare(x, y, replicas=2))
        attempt(lambda: prepared.run(10**9, on_progress=lambda losses: losses.step == 1 and say() or None))

        model, x, y = classifier(40)
        step = torch.compile(trainer(model, sgd(model)))
        prepared = step.prepare(x, y, replicas=3)
        attempt(lambda: prepared.step(None, x, torch.cat([y[:-1], torch.tensor([7])])).item())
        model, x, y = classifier(40)
        prepared = torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=3)
        attempt(lambda: prepared.step(None, x, y * -100).item())
    """)
    assert "3 of the server's 4 are taken (TORCHYARD_MAX_RUNS)" in hear()[0]
    assert hear() == []
    first, second = replicas_of(four_seats)  # so the run's own engine has no connection
    for pid in (first, second):
        ((local, remote, state),) = connections(pid)
        assert (local[:8], remote[:8], state) == ("0100007F", "0100007F", "01")  # loopback, and not listening
        threads = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        assert len(threads) > 1
        assert all("Seccomp:\t2" in status and "NoNewPrivs:\t1" in status for status in threads)
    os.kill(second, signal.SIGKILL)
    assert "was lost" in hear()[0]
    assert hear()[0].startswith("IndexError: Target 7 is out of bounds")
    assert hear()[0].startswith("ValueError: A label is -100")


def test_dropout_differs_between_replicas_and_repeats_with_the_seed(run):
    hear = run("""
        for seed in (1, 1, 2):
            torch.manual_seed(seed)
            prepared = torch.compile(lambda x: F.dropout(x)).prepare(torch.ones(2 * 2, 50), replicas=2)
            say(prepared.step())
            prepared.dispose()
    """)
    (first,), (again,), (other,) = hear(), hear(), hear()
    assert first == again != other
    assert first[:2] != first[2:]


REFUSED = {
    "nn.BatchNorm1d(2)": "trains batch norm",
    "lambda x: x.softmax(0)": "softmax in a way that may mix",
    "lambda x: x - x.mean(0)": "applies a mean or sum of the whole batch",
    "lambda x: x @ x.T": "mixes the batch's rows",
    "lambda x: x.view(2, -1).mean(0).view(1, -1).T[::2]": "mix",
    "lambda x: x.max()": "calls max across the batch's rows",
    "lambda x: x.square().mean().sqrt()": "calls sqrt on a mean or sum",
    "lambda x: total.add_(x.sum())": "writes values from the batch",
    "lambda x: x[torch.randperm(len(x))]": "randperm",
    "lambda x: x * torch.rand(())": "draws with rand once",
    "lambda x: x.mul_(2)": "writes to one of its arguments",
    "lambda x: F.cross_entropy(x, x.argmax(1), weight=torch.ones(2))": "class weights",
    "lambda x: F.scaled_dot_product_attention(x, x, x)": "may mix",
}


def test_what_would_not_add_up_is_refused_by_name(run):
    hear = run(f"""
        x, total = torch.randn(8, 2), torch.zeros(())
        def refusal(function, *args, **options):
            try:
                torch.compile(function).prepare(*args, **options)
            except (torch.yard.PrepareError, ValueError) as error:
                return str(error)
        say(*(refusal(eval(source), x, replicas=2) for source in {list(REFUSED)}))
        say(
            refusal(torch.sin, x, replicas=5),
            refusal(torch.sin, x, replicas=17),
            refusal(torch.add, x, x[0], replicas=2),
            refusal(torch.sin, x, replicas=2, exchange="some"),
            refusal(torch.sin, x, replicas=2, exchange="top_k", sparsity=2),
            refusal(torch.sin, x, exchange="half"),
        )
    """)
    for (source, words), refusal in zip(REFUSED.items(), hear(), strict=True):
        assert words in (refusal or ""), source
    expected = ("too small", "from 2 to 16", "all of one length", "'top_k'", "at most 1", "pass replicas")
    for words, refusal in zip(expected, hear(), strict=True):
        assert words in refusal


NETWORKS = """
class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(3, 4), nn.LSTM(4, 3, batch_first=True)
    def forward(self, x):
        return self.lstm(self.embed((3 * x).long()))[0][:, -1]

def networks():
    torch.manual_seed(0)
    x, y = torch.rand(11, 16), torch.randint(3, (11,))
    picture = nn.Unflatten(1, (1, 4, 4)), nn.Conv2d(1, 2, 3, padding=1), nn.GroupNorm(1, 2), nn.MaxPool2d(2)
    attention = nn.Unflatten(1, (2, 8)), nn.TransformerEncoderLayer(8, 2, 8, 0.0, batch_first=True)
    for layers in ([*picture, nn.BatchNorm2d(2).eval()], attention, [Recurrent()]):
        yield nn.Sequential(*layers, nn.Flatten()), x, y
"""


@pytest.mark.long
def test_convolutions_attention_and_recurrence_equal_one_device(run):
    hear = run(
        NETWORKS
        + textwrap.dedent("""
            for model, x, y in networks():
                prepared = torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=2)
                say(prepared.run(3), flat(model.parameters()))
                prepared.dispose()
        """)
    )
    exec(NETWORKS, common)
    for model, x, y in common["networks"]():
        step = trainer(model, sgd(model))
        losses = [step(x, y) for _ in range(3)]
        loss, weights = hear()
        close(loss, losses[-1])
        close(weights, flat(model.parameters()))


def test_a_call_is_found_wherever_the_stream_is_cut():
    before = with_length(CALL + b"data that looks like one") + with_length(b"") + with_length(b"x")
    stream = before + CALL
    for size in range(1, len(stream) + 1):
        watch = CallWatch()
        parts = [watch.split(stream[at : at + size]) for at in range(0, len(stream), size)]
        assert b"".join(passed for passed, _ in parts) == before
        assert [after for _, after in parts] == [None] * (len(parts) - 1) + [b""]


def test_replicas_count_against_their_persons_seats():
    async def scenario():
        runs = Runs(EchoPool(), Policy(max_runs=9))
        await runs.start("a" * 32, "ada")
        claim = partial(runs._claim_for_replicas, runs._seating.seats["a" * 32])
        with pytest.raises(ReplicaError, match=r"you hold 1 of the 4 .*TORCHYARD_PERSON_RUNS"):
            claim(4)
        claim(3)
        with pytest.raises(TooManyRuns):
            await runs.start("b" * 32, "ada")
        claim(-3)
        await runs.start("b" * 32, "ada")
        for run_id in ("a" * 32, "b" * 32):
            runs.stop(run_id)

    asyncio.run(scenario())


@pytest.mark.long
def test_replicas_on_a_ray_cluster_equal_one_device(tmp_path):
    source = """
        model, x, y = classifier(41)
        torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=2).run(5)
        say(flat(model.parameters()))
    """
    model, x, y = classifier(41)
    step = trainer(model, sgd(model))
    for _ in range(5):
        step(x, y)
    with (
        RayCluster(head_cpus=1) as cluster,
        Server("--ray", cluster.address) as server,
        script(source, tmp_path, server) as hear,
    ):
        close(hear()[0], flat(model.parameters()))
