"""distilgpt2 through transformers: loading it, writing with it and fine-tuning it."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter, catch_up

MODEL = "distilbert/distilgpt2"
BATCH = (4, 64)


def _load() -> Any:
    # PyPI's torchvision, which transformers imports, registers operators that the CPU build of PyTorch cannot load.
    sys.modules["torchvision._meta_registrations"] = ModuleType("unused")
    transformers = importlib.import_module("transformers")
    transformers.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL)


_model = functools.cache(_load)


@functools.cache
def _training() -> tuple[Any, Any]:
    model = _load().train()
    return model, torch.optim.AdamW(model.parameters(), 5e-5)


def _tokens(*shape: int) -> torch.Tensor:
    torch.manual_seed(0)
    return torch.randint(50_000, shape)


def from_pretrained() -> Figures:
    """Up to the first token's scores, since natively the weights are only mapped until they are used."""
    prompt = _tokens(1, 8)
    catch_up()
    meter = Meter()
    with torch.no_grad():
        scores = _load()(prompt).logits[0, -1, :8].tolist()
    return meter.stop(values=scores)


def generate(prompt: int, count: int) -> Figures:
    model, tokens = _model(), _tokens(1, prompt)
    catch_up()
    meter = Meter()
    written = model.generate(tokens, max_new_tokens=count, min_new_tokens=count)[0].tolist()
    return meter.stop(values=written)


def fine_tune(steps: int) -> Figures:
    (model, optimizer), tokens, losses = _training(), _tokens(*BATCH), []
    catch_up()
    meter = Meter()
    for _ in range(steps):
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    catch_up()
    return meter.stop(values=losses)
