"""Notebooks for tests, and the two ways to run one: `torchyard run`, and Jupyter with native PyTorch."""

import json
import os
import re
import subprocess
import textwrap

from support.server import TORCHYARD, checkout_environment


def notebook(*cells, **fields):
    """A cell is its code, or a dict of its fields."""
    listed = []
    for number, cell in enumerate(cells):
        given = {"source": cell} if isinstance(cell, str) else cell
        whole = {"id": f"c{number}", "cell_type": "code", "metadata": {}} | given
        whole["source"] = (
            textwrap.dedent(whole["source"]).strip("\n") if isinstance(cell, str) else whole["source"]
        )
        listed.append(
            ({"outputs": [], "execution_count": None} if whole["cell_type"] == "code" else {}) | whole
        )
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": listed} | fields)


def raising(source):
    return {"source": source, "metadata": {"tags": ["raises-exception"]}}


def uncoloured(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def start(*arguments, cwd):
    environment = checkout_environment(TORCHYARD_DATA_DIR=str(cwd / "data"))
    command = [*TORCHYARD, "run", "--device", "cpu", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes)


def run(*arguments, cwd, typed=""):
    process = start(*arguments, cwd=cwd)
    out, err = process.communicate(typed, timeout=240)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def run_in_jupyter(path):
    import nbclient
    import nbformat
    from jupyter_client import AsyncKernelManager

    document = nbformat.read(path, 4)
    manager = AsyncKernelManager(kernel_name="python3", ip="127.0.0.1")
    client = nbclient.NotebookClient(document, km=manager, resources={"metadata": {"path": path.parent}})
    environment = os.environ | {"IPYTHONDIR": str(path.parent / "profile")}
    return client.execute(env=environment, cleanup_kc=True)
