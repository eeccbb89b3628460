"""From what a person submits to what is stored, and from what is stored to what an engine is sent."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from typing import Any

from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import Reading, Submission
from torchyard.wire import bundles
from torchyard.wire.bundles import Bundle
from torchyard.wire.jobs import (
    check_job,
    job_message,
    tensor_names,
    usable_names,
    weight_names,
    whole_program,
)
from torchyard.wire.program import ProgramError, expect
from torchyard.wire.safe_format import SafetensorError

FORMAT = 2
"""Of a stored request. One of format 1 has no `weights` or `usage`, and is read as it is."""


def _stored_body(reading: Reading) -> dict[str, Any]:
    body: dict[str, Any] = json.loads(reading.blobs["request"])["body"]
    return body


def latest_tensors(reading: Reading) -> Bundle:
    """A checkpoint leaves out the submitted tensors that have not changed."""
    submitted = bundles.read_bundle(reading.blobs["tensors"])
    checkpoint = bundles.read_bundle(reading.blobs["checkpoint"])
    if not checkpoint:
        return submitted
    return {
        name: each for name, each in submitted.items() if not name.startswith(bundles.RESERVED)
    } | checkpoint


def weights_file(reading: Reading, limits: JobSettings, everything: bool) -> bytes:
    """With `everything`, the parameters and state under the program's names, whatever the job calls its weights."""
    body = _stored_body(reading)
    if everything:
        body = {"program": body["program"]}
    metadata = {"format": "pt", "step": str(reading.job.checkpoint_step)}
    if body.get("usage"):
        metadata["usage"] = body["usage"]
    return bundles.write_bundle(_gather(latest_tensors(reading), weight_names(body), limits), metadata)


def _gather(bundle: Bundle, names: dict[str, str], limits: JobSettings) -> Bundle:
    weights = {name: bundle[source] for name, source in names.items() if source in bundle}
    if (size := bundles.size_of(weights)) > max(limits.job_bytes, bundles.size_of(bundle)):
        raise ProgramError(
            "weights",
            f"take {size / 2**20:.1f} MiB, with tied ones counted each time; "
            f"this server's limit is {limits.job_bytes / 2**20:g} MiB (TORCHYARD_JOB_MIB)",
        )
    return weights


def outputs_file(reading: Reading) -> bytes:
    final = bundles.read_bundle(reading.blobs["checkpoint"]).items()
    outputs = {
        name.removeprefix(bundles.OUTPUT): each for name, each in final if name.startswith(bundles.OUTPUT)
    }
    outputs.pop("__metadata__", None)  # the one name that safetensors cannot hold
    return bundles.write_bundle(outputs, {"format": "pt"})


def make_submission(
    body: dict[str, Any], files: Sequence[bytes], earlier: Reading | None, limits: JobSettings
) -> Submission:
    """Check a body and its safetensors files, and fill in from an `earlier` job what they leave out."""
    tier = None
    if earlier is not None and "program" not in body:
        tier = earlier.job.tier
        if bundles.SHARED in latest_tensors(earlier):
            problem = "that job's tensors came to share memory, which a checkpoint cannot hold"
            raise ProgramError("from", f"{problem}. Give the program again to go on with separate ones")
        before = _stored_body(earlier)
        supplied = {
            name: before[name] for name in ("program", "optimizer", "weights", "usage") if name in before
        }
        # The lines that load the weights would not fit other ones.
        body = {
            name: kept for name, kept in supplied.items() if name != "usage" or "weights" not in body
        } | body
    program = whole_program(body)
    bundle = _uploaded(files, program, weight_names(body))
    if earlier is not None:
        given = {*expect(body.get("tensors", {}), dict, "tensors"), *bundle}
        given |= {name.removeprefix(bundles.GENERATOR) for name in bundle}
        latest = latest_tensors(earlier)
        # A tensor that is given anew leaves its old gradient and optimizer state behind.
        kept = [name for name, owner in usable_names(program, latest).items() if owner not in given]
        bundle = {name: latest[name] for name in kept} | bundle
    seed = body.get("seed")
    if "seed" in body:
        bundle = {name: each for name, each in bundle.items() if not name.startswith(bundles.RANDOM)}
    else:
        body = {**body, "seed": secrets.randbits(63)}  # so that starting again gives the same result
    if (size := bundles.size_of(bundle)) > limits.job_bytes:
        problem = f"take {size / 2**20:.1f} MiB; this server's limit is {limits.job_bytes / 2**20:g} MiB"
        raise ProgramError("tensors", problem)
    job = check_job(body, bundle)
    job_message(job)
    _gather(bundle, job["weights"], limits)  # so that it is refused now, and not after the training
    request = json.dumps({"format": FORMAT, "body": body}, separators=(",", ":")).encode()
    tensors = bundles.write_bundle(bundle) if bundle else b""
    origin = hashlib.sha256(json.dumps([job["program"], job["tensors"], seed], sort_keys=True).encode())
    origin.update(tensors)
    return Submission(job["steps"], {"request": request, "tensors": tensors}, origin.hexdigest(), tier)


def _uploaded(files: Sequence[bytes], program: dict[str, Any], weights: dict[str, str]) -> Bundle:
    bundle: Bundle = {}
    for content in files:
        try:
            part = bundles.read_bundle(content)
            "".join(part).encode()
        except (SafetensorError, UnicodeError) as error:
            raise ProgramError("safetensors", f"is not a safetensors file: {str(error)[:500]}") from None
        if twice := part.keys() & bundle.keys():
            raise ProgramError(f"tensors.{min(twice):.200}", "is given twice")
        bundle |= part
    for name in bundle.keys() & weights.keys() - set(tensor_names(program)):
        tensor = bundle.pop(name)  # a weights file has a tied tensor under each of its names
        if bundle.setdefault(weights[name], tensor) != tensor:
            raise ProgramError(f"safetensors.{name}", f"differs from {weights[name]}, to which it is tied")
    if unused := bundle.keys() - usable_names(program, bundle).keys():
        raise ProgramError(f"safetensors.{min(unused):.300}", "is not a tensor that the program names")
    return bundle


def engine_input(reading: Reading, limits: JobSettings) -> tuple[bytes, bytes]:
    """The message and the bundle with which an engine goes on from a job's checkpoint."""
    body, bundle = _stored_body(reading), latest_tensors(reading)
    submitted = bundles.read_bundle(reading.blobs["tensors"])
    changed = bundles.read_bundle(reading.blobs["checkpoint"])
    content = bundles.write_bundle(bundle) if changed else reading.blobs["tensors"]
    job = check_job(body, submitted) | {
        "step": reading.job.checkpoint_step,
        "tier": reading.job.tier,
        "bundle_bytes": len(content),
        "stored": [
            name for name in tensor_names(body["program"]) if name in submitted and name not in changed
        ],
        "max_bytes": limits.job_bytes,
        "checkpoint_seconds": limits.checkpoint_seconds,
    }
    return job_message(job), content
