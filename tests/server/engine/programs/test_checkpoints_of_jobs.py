"""A job that goes on from a checkpoint ends exactly as one that was never interrupted."""

import inspect
from collections import deque
from types import SimpleNamespace

import pytest
import torch

import safetensors.torch
from support.jobs import noisy_training, op, ref
from torchyard.engine.process.executor import Executor
from torchyard.jobs import submissions
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import Reading
from torchyard.wire import bundles
from torchyard.wire.catalog import OPTIMIZERS
from torchyard.wire.jobs import decode_job_reply, listed_losses, pieces
from torchyard.wire.messages import Mode

LIMITS = JobSettings(checkpoint_seconds=0)


def stored(body, *files):
    return submissions.make_submission(body, files, None, LIMITS).blobs


def train(blobs, step=0, checkpoint=b"", limits=LIMITS):
    """Runs an engine in this process. Gives its losses, checkpoints by step, last reply and final bundle."""
    reading = Reading(
        SimpleNamespace(checkpoint_step=step, tier=None), b"", {**blobs, "checkpoint": checkpoint}
    )
    message, bundle = submissions.engine_input(reading, limits)
    incoming, sent = deque([message, *pieces(bundle)]), []
    executor = Executor(SimpleNamespace(receive=incoming.popleft, send=sent.append), torch.device("cpu"))
    with torch.random.fork_rng():
        executor.serve_one()
    executor.context.modes.enter(Mode())
    run = SimpleNamespace(losses=[], checkpoints={}, bundle=b"")
    for run.end in map(decode_job_reply, sent):
        step = run.end.get("step", step)
        run.losses += listed_losses(run.end.get("losses", b""))
        run.bundle += run.end.get("piece", b"")
        if "checkpoint" in run.end:
            run.checkpoints[step], run.bundle = run.bundle, b""
    return run


def assert_resumes_exactly(body, *files):
    blobs = stored(body, *files)
    whole = train(blobs)
    assert len(set(whole.losses)) == body["steps"], whole.end
    assert whole.checkpoints
    for step, checkpoint in whole.checkpoints.items():
        rest = train(blobs, step, checkpoint)
        assert (rest.losses, rest.end, rest.bundle) == (whole.losses[step:], whole.end, whole.bundle)
    return whole


UNUSUAL_SETTINGS = {
    "lr": 0.05, "weight_decay": 0.2, "momentum": 0.8, "dampening": 0.1, "betas": [0.7, 0.8], "rho": 0.5,
    "alpha": 0.6, "lambd": 0.1, "t0": 3, "momentum_decay": 0.3, "amsgrad": True, "centered": True,
    "decoupled_weight_decay": True, "lr_decay": 0.1, "initial_accumulator_value": 0.5, "beta2_decay": -0.5,
    "d": 2.0, "etas": [0.3, 1.5], "step_sizes": [0.02, 0.1], "ns_steps": 2,
}  # fmt: skip


@pytest.mark.parametrize("kind", [kind for kind in OPTIMIZERS if hasattr(torch.optim, kind)])
def test_every_optimizer_resumes_exactly_and_trains_as_native(kind):
    accepted = inspect.signature(getattr(torch.optim, kind)).parameters
    settings = {name: value for name, value in UNUSUAL_SETTINGS.items() if name in accepted}
    body = noisy_training(12, {"kind": kind, **settings})
    losses = assert_resumes_exactly(body).losses

    target, w, mean = (
        torch.tensor(body["tensors"][name], dtype=torch.float32) for name in ("target", "w", "mean")
    )
    optimizer, expected = getattr(torch.optim, kind)([w.requires_grad_()], **settings), []
    generator = torch.Generator().manual_seed(body["seed"])
    for _ in range(12):
        x = torch.randn(8, 3, generator=generator)
        loss = torch.nn.functional.mse_loss((x - mean.lerp_(x.mean(0), 0.1)) @ w.T, x @ target.T)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    assert losses == pytest.approx(expected, rel=1e-4)


def test_gradients_that_add_up_over_steps_and_an_input_that_is_written_are_saved():
    body = noisy_training(9)
    del body["optimizer"], body["seed"], body["tensors"]["target"]
    body["program"]["optimizers"] = {"sgd": {"kind": "SGD", "groups": [{"params": ["w"], "lr": 0.01}]}}
    body["program"]["ops"] += [
        op("backward", ref("loss"), out=None),
        op("step", "sgd", out=None),
        op("Tensor.mul_", ref("target"), 0.9, out=None),
    ]
    whole = assert_resumes_exactly(body, safetensors.torch.save({"target": torch.ones(2, 3)}))
    assert {"@grad:w", "target"} <= bundles.read_bundle(whole.bundle).keys()


def test_an_uploaded_tensor_that_never_changes_is_not_saved_again():
    body = noisy_training(5)
    del body["tensors"]["target"]
    whole = assert_resumes_exactly(body, safetensors.torch.save({"target": torch.ones(2, 3)}))
    assert "target" not in bundles.read_bundle(whole.bundle)


def test_a_state_that_a_checkpoint_cannot_hold_gets_none_and_starts_again_alike():
    body = noisy_training(5)
    del body["seed"]
    body["program"]["ops"] += [
        op("torch.select", ref("target"), 0, 0, out="row"),
        op("set_data", ref("mean"), ref("row"), out=None),
    ]
    blobs = stored(body)
    first, second = train(blobs), train(blobs)
    assert (first.checkpoints, len(first.losses), first.losses) == ({}, 5, second.losses)
    assert train(stored(body)).losses != first.losses


def test_autocast_uses_each_steps_own_weights():
    body = noisy_training(30, {"kind": "SGD", "lr": 0.1})
    exact = train(stored(body)).losses
    body["program"]["ops"][4]["autocast"] = body["program"]["ops"][6]["autocast"] = "bfloat16"
    assert assert_resumes_exactly(body).losses == pytest.approx(exact, rel=0.1)


def test_optimizer_state_of_the_wrong_shape_is_refused_before_a_kernel_sees_it():
    name = "@optimizer:optimizer:Adam:w:exp_avg"
    error = train(stored(noisy_training(2), safetensors.torch.save({name: torch.ones(1)}))).end["error"]
    assert error["field"] == f"safetensors.{name}"
    assert "its parameter is torch.float32 [2, 3]" in error["message"]


def test_the_state_of_a_gpus_generator_is_refused_by_a_server_without_one():
    body = noisy_training(2)
    body["program"]["state"].append("g")
    state = safetensors.torch.save({"@generator:g": torch.zeros(16, dtype=torch.uint8)})
    assert "the server has no GPU" in train(stored(body, state)).end["error"]["message"]


def test_a_job_whose_state_passes_the_limit_fails_at_its_first_step():
    run = train(stored(noisy_training(1000)), limits=JobSettings(job_bytes=1000))
    assert (run.losses, "TORCHYARD_JOB_MIB" in run.end["error"]["message"]) == ([], True)
