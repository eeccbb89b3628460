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

_ALWAYS = ("torch", "torch.nn", "torch.optim", "torch.yard", "torchyard_client.browser.script", "ui")
_IN_A_SNAPSHOT = (
    "torch.utils.data",
    "torch._dynamo",
    "torch.accelerator",
    "torch.autograd.profiler",
    "torch.compiler",
    "torch.cuda",
    "torchyard_client.compiled.step",
)


def preload(torch_sources: str, for_snapshot: bool) -> None:
    """Do the slow imports, which need no engine. Without a snapshot someone is waiting, so it does fewer."""
    gc.disable()  # nearly everything made here stays
    if for_snapshot:
        sys.modules[_MSGPACK_EXTENSION] = None  # type: ignore[assignment]
    importer.install(torch_sources)
    for name in (*_ALWAYS, *(_IN_A_SNAPSHOT if for_snapshot else ())):
        importlib.import_module(name)
    importlib.import_module("torchyard_client.browser.thread_pools").install()
    if for_snapshot:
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
