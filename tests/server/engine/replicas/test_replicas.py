"""A prepared step on real replicas, against native PyTorch in this process."""

import asyncio
import contextlib
import copy
import json
import math
import os
import re
import shutil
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
from support.steps import expressions, trainings
from torchyard.runs.policy import Policy
from torchyard.runs.problems import TooManyRuns
from torchyard.runs.registry import Runs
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


def close(actual, expected, tolerance=1e-5, what=""):
    expected = torch.as_tensor(expected).detach()
    actual = torch.tensor(actual, dtype=expected.dtype)
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance, msg=f"{what}: {{}}".format)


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
            model.load_state_dict({name: 0.9 * tensor for name, tensor in model.state_dict().items()})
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
        model.load_state_dict({name: 0.9 * tensor for name, tensor in model.state_dict().items()})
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


CHANGING = """
def change_and_train(submit):
    global penalty, optimizer
    model, x, y = classifier(41)
    model.insert(1, nn.Dropout(0.2))
    model[0].requires_grad_(False)
    penalty, optimizer = 0.0, sgd(model)
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y) + penalty * model[3].weight.square().sum()
        loss.backward()
        optimizer.step()
        return loss
    go, losses = submit(step, x, y), []
    for turn in range(8):
        losses.append(go().item())
        penalty = 0.1 * (turn > 0)
        model[0].requires_grad_(turn > 1)
        model.train(turn not in (3, 5))
        if turn == 4:
            optimizer = torch.optim.Adam(model.parameters(), 0.01)
    return losses, flat(model.parameters())
"""


def test_replicas_follow_what_the_script_changes_and_half_does_not_overflow(run):
    hear = run(f"""{textwrap.indent(CHANGING, " " * 8)}
        say(*change_and_train(lambda step, *args: torch.compile(step).prepare(*args, replicas=2).step))
        import gc
        gc.collect()
        weight, x = torch.ones(1, requires_grad=True), torch.full((4,), 1e6)
        torch.compile(lambda x: (weight * x).mean().backward()).prepare(x, replicas=2, exchange="half").step()
        say(weight.grad)
    """)
    exec(CHANGING, names := dict(common))
    for actual, expected in zip(hear(), names["change_and_train"](partial), strict=True):
        close(actual, expected)
    assert hear() == [[1e6]]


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


def test_each_exchange_equals_a_simulation(run):
    modes = {"half": None, "partial": 0.34, "top_k": 0.05, "threshold": 0.02}
    hear = run(f"""
        for exchange, sparsity in {modes}.items():
            model, x, y = classifier(401)
            step = torch.compile(trainer(model, sgd(model)))
            prepared = step.prepare(x, y, replicas=2, exchange=exchange, sparsity=sparsity)
            prepared.run(7)
            prepared.run(13)
            say(flat(model.parameters()), prepared.stats["bytes_sent"])
            prepared.dispose()
    """)
    for exchange, sparsity in modes.items():
        weights, sent = hear()
        expected, expected_sent = simulate(exchange, sparsity, 20)
        close(weights, expected)
        assert sent == expected_sent, exchange


@pytest.mark.long
def test_each_exchange_trains_the_classifier_to_within_two_points_of_plain(run):
    """At its default, top_k sends one of these 17 entries a step and often misses; docs/learn/parallel.md has figures."""
    modes = {"plain": None, "half": None, "partial": None, "top_k": 0.2, "threshold": None}
    hear = run(f"""
        _, x, y = classifier(10_400)
        for exchange, sparsity in {modes}.items():
            torch.manual_seed(0)
            model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2))
            step = torch.compile(trainer(model, torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=1e-5)))
            prepared = step.prepare(x[:400], y[:400], replicas=2, exchange=exchange, sparsity=sparsity)
            prepared.run(1000)
            say((model(x[400:]).argmax(1) == y[400:]).float().mean())
            prepared.dispose()
    """)
    accuracies = {exchange: hear()[0] for exchange in modes}
    assert accuracies["plain"] > 0.97
    assert all(abs(accuracy - accuracies["plain"]) <= 0.02 for accuracy in accuracies.values()), accuracies


def connections(pid):
    """The local address, remote address and state of each TCP socket that a process holds."""
    held, rows = set(), []
    with contextlib.suppress(OSError):  # the process may end meanwhile
        for path in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                held.add(os.readlink(path))
        for name in ("tcp", "tcp6"):
            rows += map(str.split, Path(f"/proc/{pid}/net/{name}").read_text().splitlines()[1:])
    return [tuple(row[1:4]) for row in rows if f"socket:[{row[9]}]" in held]


def is_confined(pid):
    """Whether each of its threads has one more seccomp filter than this process."""

    def filters(status):
        return int(re.search(r"Seccomp_filters:\t(\d+)", status.read_text())[1])

    with contextlib.suppress(OSError):
        threads = [filters(path) for path in Path(f"/proc/{pid}/task").glob("*/status")]
        return len(threads) > 1 and min(threads) > filters(Path("/proc/self/status"))
    return False


def replicas_of(server):
    return [pid for pid in server.engine_pids() if connections(pid)]


def written_by(pid):
    """The bytes that the kernel has seen it write. Gloo writes to its sockets; the line to the server sends."""
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def test_top_k_sends_under_a_fifth_of_the_bytes_as_the_kernel_counts_them(run, four_seats, tmp_path):
    hear = run(f"""
        import os, time
        x, y = torch.rand(1400, 784), torch.randint(10, (1400,))  # a share is more than one message
        for exchange in ("plain", "top_k"):
            model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
            prepared = torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=2, exchange=exchange)
            prepared.run(3)
            say(prepared.stats["bytes_sent"])
            while not os.path.exists(os.path.join({str(tmp_path)!r}, exchange)):
                time.sleep(0.01)
            prepared.dispose()
    """)
    counted, written = {}, {}
    for exchange in ("plain", "top_k"):
        (counted[exchange],) = hear()
        written[exchange] = sum(map(written_by, replicas_of(four_seats)))
        (tmp_path / exchange).touch()
        assert counted[exchange] <= written[exchange] < counted[exchange] * 1.02
    assert counted["plain"] == 3 * 2 * 4 * 203_530
    assert 0 < written["top_k"] < written["plain"] / 5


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
        attempt(lambda: prepared.step(None, x[:30], y[:30]))
    """)
    assert "3 of the server's 4 are taken (TORCHYARD_MAX_RUNS)" in hear()[0]
    assert hear() == []
    first, second = replicas_of(four_seats)  # so the run's own engine has no connection
    for pid in (first, second):
        ((local, remote, state),) = connections(pid)
        assert (local[:8], remote[:8], state) == ("0100007F", "0100007F", "01")  # loopback, and not listening
        assert is_confined(pid)
    os.kill(second, signal.SIGKILL)
    assert "was lost" in hear()[0]
    assert hear()[0].startswith("IndexError: Target 7 is out of bounds")
    assert "Prepare another step for it" in hear()[0]


@pytest.mark.long
def test_a_replica_lost_between_steps_fails_the_next_and_a_run_that_ends_takes_its_own_along(
    run, four_seats, tmp_path
):
    hear = run(f"""
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
        model, x, y = classifier(40)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        saved = {{name: tensor.clone() for name, tensor in model.state_dict().items()}}
        step = torch.compile(trainer(model, optimizer))
        prepared = step.prepare(x, y, replicas=2)
        say(prepared.step().item())
        while not os.path.exists({str(tmp_path / "killed")!r}):
            time.sleep(0.01)
        try:
            prepared.step().item()
        except RuntimeError as error:
            say(str(error))
        model.load_state_dict(saved)
        prepared = step.prepare(x, y, replicas=3)
        say(prepared.step().item())
        prepared.run(10**9, on_progress=lambda losses: os.kill(os.getpid(), signal.SIGINT))
    """)
    (first,) = hear()
    os.kill(replicas_of(four_seats)[0], signal.SIGKILL)
    (tmp_path / "killed").touch()
    assert "was lost" in hear()[0]
    close(hear()[0], first)
    wait_until(lambda: not replicas_of(four_seats))


REFUSED = {
    "lambda x: x.mul_(2)": "writes to one of its arguments",
    "lambda x: x + torch.rand(2, generator=generator)": "a generator of its own",
    "lambda x: x.sin().as_strided((2,), (3,))": "calls as_strided on the batch",
    "lambda x: torch.autograd.grad((x * weight).sum(), weight)": "calls autograd.grad",
    "lambda x: setattr(weight, 'data', weight.data + x.mean())": "outside tensor's .data",
    "lambda x: (x * shifted).sum().backward()": "a tensor computed before the step",
    "lambda x: ((x * weight).sum().backward(), gradient.norm())": "a gradient that was read before",
    "lambda x: (optimizer.step(), x * velocity)": "its optimizer's state",
}


def test_what_replicas_cannot_do_is_refused_by_name(run):
    hear = run(f"""
        x, weight, generator = torch.randn(8, 2), torch.ones(2, requires_grad=True), torch.Generator()
        shifted, optimizer = weight + 1, torch.optim.SGD([weight], 0.1, momentum=0.9)
        weight.sum().backward()
        optimizer.step()
        gradient, velocity = weight.grad, optimizer.state[weight]["momentum_buffer"]
        def refusal(function, *args, **options):
            try:
                torch.compile(function).prepare(*args, **options)
            except (torch.yard.PrepareError, ValueError) as error:
                return str(error)
        say(*(refusal(eval(source), x, replicas=2) for source in {list(REFUSED)}))
        say(
            refusal(torch.sin, x, replicas=5),
            refusal(torch.sin, x, replicas=17),
            refusal(lambda: x.sin(), replicas=2),
            refusal(torch.sin, weight, replicas=2),
            refusal(torch.sin, x, replicas=2, exchange="some"),
            refusal(torch.sin, x, replicas=2, exchange="top_k", sparsity=2),
            refusal(torch.sin, x, exchange="half"),
        )
    """)
    for (source, words), refusal in zip(REFUSED.items(), hear(), strict=True):
        assert words in (refusal or ""), source
    expected = ("too small", "2 to 16", "has none", "detach()", "'top_k'", "at most 1", "pass replicas")
    for words, refusal in zip(expected, hear(), strict=True):
        assert words in refusal


@pytest.fixture
def run_with_steps(run, tmp_path):
    shutil.copytree(Path(expressions.__file__).parent, tmp_path, dirs_exist_ok=True)
    return run


@pytest.mark.long
def test_any_function_of_the_batch_has_the_value_and_gradient_of_one_device(run_with_steps):
    hear = run_with_steps("""
        import expressions
        for functions in (expressions.APART, expressions.TOGETHER):
            step, batch = expressions.step_of(functions)
            prepared = torch.compile(step).prepare(*batch, replicas=3)
            say(prepared.run(2), prepared.stats)
            prepared.dispose()
    """)
    for functions in (expressions.APART, expressions.TOGETHER):
        step, batch = expressions.step_of(functions)
        step(*batch)
        heard, stats = hear()
        for index, (actual, expected) in enumerate(zip(heard, step(*batch), strict=True)):
            line = functions[index % len(functions)].__code__.co_firstlineno
            close(actual, expected, 1e-4, f"output {index}, perhaps of line {line}")
        gradients = 2 * 2 * 2 * 4 * (36 + 6 * len(functions))
        if functions is expressions.APART:
            assert (stats["meetings"], stats["bytes_sent"]) == ([], gradients)
        else:
            assert stats["meetings"][0].startswith("cumsum at expressions.py, line")
            assert stats["bytes_sent"] > gradients


MEETINGS = {
    "autocast": ["batch_norm"],
    "batch_norm": ["batch_norm"],
    "contrastive_with_an_average_of_weights": ["matmul"],
    "differentiating_by_hand": ["matmul"],
    "instance_norm_that_keeps_statistics": ["instance_norm"],
}
QUICK = ["batch_norm", "updating_by_hand"]


@pytest.mark.parametrize(
    "names",
    [
        QUICK,
        pytest.param([name for name in trainings.TRAININGS if name not in QUICK], marks=pytest.mark.long),
    ],
    ids=["some", "the rest"],
)
def test_ordinary_training_steps_equal_one_device_and_are_really_split(run_with_steps, names):
    hear = run_with_steps(f"""
        import trainings
        def prepare(step, batch):
            global prepared
            prepared = torch.compile(step).prepare(*batch, replicas=3)
            return prepared.run
        for name in {names}:
            say(trainings.train(name, prepare), prepared.stats)
            prepared.dispose()
    """)
    for name in names:
        natively = trainings.train(name, lambda step, batch: lambda n: [step(*batch) for _ in range(n)][-1])
        heard, stats = hear()
        for actual, expected in zip(heard, natively, strict=True):
            close(actual, expected, 0.03 if name == "autocast" else 1e-4, name)
        assert stats["rows"] == [8, 7, 7], name
        assert [meeting.split()[0] for meeting in stats["meetings"]] == MEETINGS.get(name, []), name


@pytest.mark.long
def test_a_step_that_draws_its_batch_gives_each_replica_only_its_rows(run):
    """With top_k, a replica sends the entries that its own rows have touched, so they must differ."""
    hear = run("""
        data, weight = torch.eye(8), torch.zeros(8, requires_grad=True)
        def step():
            weight.grad = None
            (data[torch.randperm(8)] @ weight).sum().backward()
            return weight.grad
        say(torch.compile(step).prepare(replicas=2, exchange="top_k", sparsity=0.5).step())
    """)
    assert hear() == [[1.0] * 8]


@pytest.mark.long
def test_without_replicas_a_step_may_train_what_it_unfreezes_itself(run):
    hear = run("""
        weight = torch.ones(2)
        def step(x):
            (x * weight.requires_grad_()).sum().backward()
            weight.requires_grad_(False)
        torch.compile(step).prepare(torch.ones(3, 2)).run(2)
        say(weight.grad)
    """)
    assert hear() == [[6.0, 6.0]]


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
def test_replicas_on_a_ray_cluster_equal_one_device_are_confined_and_may_be_lost(tmp_path):
    source = """
        model, x, y = classifier(41)
        prepared = torch.compile(trainer(model, sgd(model))).prepare(x, y, replicas=2)
        prepared.run(5)
        say(flat(model.parameters()))
        try:
            prepared.run(10**9, on_progress=lambda losses: None)
        except RuntimeError as error:
            say(str(error))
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
        first, second = filter(connections, cluster.head.engine_pids())
        assert is_confined(first) and is_confined(second)
        assert [state for pid in (first, second) for *_, state in connections(pid)] == ["01", "01"]
        os.kill(second, signal.SIGKILL)
        assert "was lost" in hear()[0]
