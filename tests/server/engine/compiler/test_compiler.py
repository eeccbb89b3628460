"""The real compiler, behind a real server."""

import os
import shutil
import signal
import subprocess
import textwrap
from functools import partial

import pytest

from support import compiling
from support.jobs import noisy_training
from support.scenarios import assert_as_native
from support.scripts import PRELUDE, native, yard
from support.server import TORCHYARD, Server, checkout_environment, children, wait_until
from torchyard.engine.system import builds

needs_gxx = pytest.mark.skipif(shutil.which("g++") is None, reason="needs g++")
BUILD_SECONDS = 400

TRAINING = """
    import time
    {name} = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1))
    optimizer = torch.optim.SGD({name}.parameters(), {rate})
    x = torch.linspace(-1, 1, 20)[:, None]
    def step():
        optimizer.zero_grad()
        loss = F.mse_loss({name}(x), x.square())
        loss.backward()
        optimizer.step()
        return loss
    if hasattr(torch, "yard"):
        go = torch.compile(step).prepare()
        go.run(3)
        print(go.stats["tier"], "run_impl" in (go.code or ""), any(word in (go.code or "") for word in {private!r}))
        go.run(117)
        while {waits} and go.stats["tier_reason"] == "the compiler is at work on it":
            time.sleep(0.1)
        print(go.stats["tier_reason"])
        loss = go.run(30)
    else:
        loss = [step() for _ in range(150)][-1]
    print(loss.item(), torch.rand(1).item())
"""


class Bench:
    def __init__(self, folder, **variables):
        self.folder, self.cache = folder, folder / "cache" / "compiled"
        self.variables = {"TORCHYARD_COMPILE": "1", "TORCHYARD_CACHE_DIR": str(folder / "cache"), **variables}

    def server(self):
        return Server(TORCHYARD_DATA_DIR=str(self.folder / "data"), **self.variables)

    def start(self, server=None, name="model", rate=0.1, waits=False):
        private = [name, "main.py", str(self.folder)]
        self.source = TRAINING.format(name=name, rate=rate, waits=waits, private=private)
        (self.folder / "main.py").write_text(PRELUDE + textwrap.dedent(self.source))
        where = ["--server", server.link] if server else ["--device", "cpu"]
        command, environment = [*TORCHYARD, "run", *where, "main.py"], checkout_environment(**self.variables)
        return subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True)

    def finish(self, process):
        """Checks its numbers against native. Gives its state after three steps, and its reason after 120."""
        early, reason, numbers = process.communicate(timeout=BUILD_SECONDS)[0].splitlines()
        (expected,) = native(self.source).lines
        assert [*map(float, numbers.split())] == pytest.approx([*map(float, expected.split())], rel=1e-4)
        return early, reason

    def train(self, *args, **options):
        return self.finish(self.start(*args, **options))

    def entries(self):
        return [path for path in self.cache.glob("*") if builds.KEY.fullmatch(path.name)]

    def tool(self, body):
        """A stand-in for the C++ compiler, which knows only its version."""
        path = self.folder / "tools" / "bin" / "g++"
        path.parent.mkdir(parents=True)
        path.write_text(f'#!/bin/sh\ncase "$1" in -v | --version) exec g++ "$@";; esac\n{body}\n')
        path.chmod(0o755)
        self.variables["CXX"] = str(path)


@needs_gxx
def test_a_step_is_compiled_after_its_run_has_ended_and_the_next_starts_compiled_with_other_names_and_rate(
    tmp_path,
):
    bench = Bench(tmp_path)
    with bench.server() as server:
        assert bench.train(server) == ("flat False False", "the compiler is at work on it")
        wait_until(bench.entries, BUILD_SECONDS)
        assert bench.train(server, name="my_secret_net", rate=0.03) == ("compiled True False", "None")
    assert len(bench.entries()) == 1
    assert not list(bench.cache.glob("scratch*"))


@needs_gxx
@pytest.mark.long
def test_with_no_server_too_and_a_damaged_entry_is_never_loaded_but_built_again(tmp_path):
    bench = Bench(tmp_path)
    assert bench.train() == ("flat False False", "the compiler is at work on it")
    (entry,) = wait_until(bench.entries, BUILD_SECONDS)
    os.truncate(entry / builds.LIBRARY, 20_000)
    assert bench.train(waits=True) == ("flat False False", "its compiled code is about to be checked")
    assert builds.read_manifest(entry) is not None


@needs_gxx
@pytest.mark.long
@pytest.mark.parametrize(
    ("tool", "variables", "reason"),
    [
        (None, {"CXX": "no-such-g++"}, "this machine has no C++ compiler (no-such-g++)"),
        ("echo 'No space left on device' >&2; exit 1", {}, "the compiler's disk is full"),
        (
            "sleep 600",
            {"TORCHYARD_COMPILE_SECONDS": "1"},
            "compiling it takes over 1 s (TORCHYARD_COMPILE_SECONDS)",
        ),
        ("sleep 600", {"TORCHYARD_COMPILE_MEMORY_MIB": "60"}, "compiling it takes over 60 MiB of memory"),
    ],
)
def test_training_goes_on_right_when_the_compiler_cannot_finish(tmp_path, tool, variables, reason):
    bench = Bench(tmp_path, **variables)
    if tool:
        bench.tool(tool)
    assert bench.train(waits=True)[1].startswith(reason)
    assert not list(bench.cache.glob("scratch*"))


@pytest.mark.long
def test_training_goes_on_right_when_the_cache_cannot_be_written(tmp_path):
    bench = Bench(tmp_path, CXX="sh")
    bench.cache.parent.mkdir()
    bench.cache.write_text("not a folder")
    assert bench.train(waits=True)[1] == "the compiler cannot write to its cache (Not a directory)"


@needs_gxx
@pytest.mark.long
def test_training_goes_on_right_when_the_worker_or_its_keeper_is_killed(tmp_path):
    bench = Bench(tmp_path)
    with bench.server() as server:
        for victim in ("worker", "keeper"):
            script = bench.start(server, waits=True)
            (worker,) = wait_until(lambda: children(*children(server.parent_pid())))
            keeper = next(pid for pid in children(server.parent_pid()) if worker in children(pid))
            os.kill(worker if victim == "worker" else keeper, signal.SIGKILL)
            assert bench.finish(script)[1] == "the compiler was stopped"
            wait_until(lambda: not children(*children(server.parent_pid())))


@needs_gxx
@pytest.mark.long
def test_a_job_keeps_one_tier_so_that_it_repeats_resumes_and_continues_bit_for_bit(tmp_path):
    bench = Bench(tmp_path, TORCHYARD_CHECKPOINT_SECONDS="0.05")

    def read(job):
        return server.http.get(f"/api/v1/jobs/{job['id']}").json()

    def submit(body):
        return server.http.post("/api/v1/submit", json=body).json()

    def end(job):
        return wait_until(lambda: (whole := read(job))["ended"] and whole, BUILD_SECONDS)

    with bench.server() as server:
        cold = end(submit(noisy_training(300)))
        (entry,) = wait_until(bench.entries, BUILD_SECONDS)
        again, body = end(submit(noisy_training(300))), noisy_training(40_000) | {"seed": 8}
        assert (cold["tier"], again["tier"], again["losses"]) == ("flat", "flat", cold["losses"])

        warm = end(submit(body))
        first = end(submit(body | {"steps": 200}))
        rest = end(submit({"from": first["id"], "steps": 200}))
        assert {job["tier"] for job in (warm, first, rest)} == {"compiled"}
        assert first["losses"] + rest["losses"] == warm["losses"][:400]

        disturbed = submit(body)
        wait_until(lambda: read(disturbed)["checkpoint_step"])
        shutil.rmtree(entry)
        for pid in server.engine_pids():
            os.kill(pid, signal.SIGKILL)
        resumed = end(disturbed)
        assert bench.entries() == [entry], "the job ended before its engine was killed"
        assert (resumed["tier"], resumed["losses"], resumed["result"]) == (
            "compiled",
            warm["losses"],
            warm["result"],
        )


@needs_gxx
@pytest.mark.long
@pytest.mark.parametrize("name", compiling.REALLY_COMPILED)
def test_inductors_code_gives_natives_numbers_and_random_draws(tmp_path, name):
    def run(script):
        return "\n".join(yard(script, before=partial(compiling.at_once, tmp_path)).lines)

    assert assert_as_native({name: compiling.REALLY_COMPILED[name]}, run, "tier_reason")[name][-1] is None


@needs_gxx
@pytest.mark.long
def test_threads_never_race_to_add_into_one_row_so_that_compiled_steps_repeat_bit_for_bit(tmp_path):
    script = """
    model = nn.Sequential(nn.Embedding(5, 64), nn.LayerNorm(64))
    tokens, wanted = torch.randint(5, (4096,)), torch.randn(4096, 64)
    def step():
        model.zero_grad()
        F.mse_loss(model(tokens), wanted).backward()
        return model[0].weight.grad
    go = torch.compile(step).prepare()
    gradients = {str(go.run(2).tolist()) for _ in range(30)}
    print(go.stats["tier_reason"], len(gradients), "atomic_add" in go.code)
    """
    assert yard(script, before=partial(compiling.at_once, tmp_path)).lines == ["None 1 False"]


@pytest.mark.gpu
def test_on_a_gpu_compiled_code_is_captured_and_follows_the_batch_and_the_rate(tmp_path):
    script = """
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 3)).cuda()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    batches = [(torch.randn(16, 4).cuda(), torch.randint(3, (16,)).cuda()) for _ in range(12)]
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
    go = torch.compile(step).prepare(*batches[0]) if hasattr(torch, "yard") else None
    for batch in batches:
        optimizer.param_groups[0]["lr"] *= 0.9
        print((go.step(None, *batch) if go else step(*batch)).item())
    print(go and (go.stats["tier_reason"], go.stats["replay"]))
    """
    *losses, stats = yard(
        script, device="cuda", before=partial(compiling.at_once, tmp_path), confined=False
    ).lines
    assert stats == "(None, 'graph')"
    assert [*map(float, losses)] == pytest.approx([*map(float, native(script).lines[:-1])], rel=1e-3)


def test_the_cache_notices_any_damage_and_drops_what_was_used_longest_ago(tmp_path):
    built = tmp_path / "built"
    built.mkdir()
    (built / builds.MANIFEST).write_text("{}")
    (built / builds.LIBRARY).write_bytes(bytes(2**18))
    (built / builds.CODE).symlink_to(__file__)
    entries = [tmp_path / (digit * 64) for digit in "12345"]
    for age, entry in enumerate(entries):
        builds.publish(built, tmp_path / "draft", entry)
        assert builds.read_manifest(entry) == {}
        assert not (entry / builds.CODE).exists()
        os.utime(entry / "digests.json", (1000 - age, 0))
    builds.trim(tmp_path, 4 * 2**18 + 2**17)
    assert [entry.exists() for entry in entries] == [True, True, True, True, False]
    (entries[0] / builds.LIBRARY).write_bytes(b"\1" + bytes(2**18 - 1))
    (entries[1] / builds.LIBRARY).unlink()
    (entries[2] / "digests.json").write_text("[")
    entries[3].rename(entries[4])
    assert [builds.read_manifest(entry) for entry in entries] == [None] * 5
