"""The two halves of a boot: `preload`, whose result a snapshot may hold, and `wake`, which every worker runs.

A snapshot is WebAssembly's memory and nothing else. So `preload` must keep no JavaScript object, open file or
compiled extension, and whatever it takes from a clock or from chance must be renewed by `wake`.
"""

import gc
import importlib
import logging
import multiprocessing
import os
import random
import sys
import time

from torchyard_client.interpreter import importer

_MSGPACK_EXTENSION = "msgpack._cmsgpack"

_MODULES = (
    "torch",
    "torch.nn",
    "torch.optim",
    "torch.utils.data",
    "torch.yard",
    "torch._dynamo",
    "torch.accelerator",
    "torch.autograd.profiler",
    "torch.compiler",
    "torch.cuda",
    "torchyard_client.compiled.step",
    "torchyard_client.browser.script",
    "ui",
)


def preload(torch_sources: str) -> None:
    """Do the slow imports, which need no engine."""
    gc.disable()  # nearly everything made here stays
    sys.modules[_MSGPACK_EXTENSION] = None  # type: ignore[assignment]
    importer.install(torch_sources)
    for name in _MODULES:
        importlib.import_module(name)
    importlib.import_module("torchyard_client.browser.thread_pools").install()
    del sys.modules[_MSGPACK_EXTENSION]
    gc.collect()
    gc.freeze()  # so that no collection in a run walks these modules again
    gc.enable()


def wake() -> None:
    random.seed()
    multiprocessing.current_process().authkey = os.urandom(32)
    vars(logging)["_startTime"] = time.time_ns()
    extension = importlib.import_module(_MSGPACK_EXTENSION)
    for name in ("Packer", "Unpacker", "unpackb"):
        setattr(sys.modules["msgpack"], name, getattr(extension, name))
