"""What we know of particular packages, beyond what their metadata says. Names are canonical."""

import re
import sys

IMPORTS = {
    name.replace("-", "_"): name
    for name in (
        "accelerate", "einops", "gymnasium", "httpx", "huggingface-hub", "lightning", "peft",
        "pytorch-lightning", "requests", "timm", "torchinfo", "torchmetrics", "transformers",
    )
}  # fmt: skip
"""The libraries that need only an import in the browser, by its name."""

ONCE_STANDARD = {"distutils": "setuptools"}
"""Modules that Python has dropped, and the packages that bring them back. Older packages import them unasked."""

TESTED = {
    "accelerate": "1.16.0",
    "einops": "0.8.2",
    "gymnasium": "1.4.0",
    "httpcore2": "2.18.4",
    "httpx": "0.29.0",
    "httpx2": "2.18.4",
    "huggingface-hub": "2.8.0",
    "lightning": "2.6.6",
    "peft": "0.22.0",
    "pytorch-lightning": "2.6.6",
    "requests": "2.34.2",
    "timm": "1.0.32",
    "torchinfo": "1.8.0",
    "torchmetrics": "1.9.0",
    "transformers": "5.27.1",
    "urllib3": "2.8.1",
}
"""The versions of requirements/test.txt. Each is chosen unless a requirement, or `--upgrade`, asks otherwise."""

OPTIONAL_EXTENSIONS = frozenset({"aiohttp", "markupsafe", "pyyaml", "simplejson", "wrapt"})
"""These publish only compiled wheels, and fall back to their own Python where their extension is missing."""

UNDECLARED = {"httpx2": ("anyio", "httpcore2", "truststore")}
"""Left out by a marker for browsers, but needed by the transport that takes downloads through the server."""

COMPANIONS = {"transformers": ("accelerate", "peft", "jinja2", "pillow")}
"""A library looks for these only once, as it is imported. So in the browser they come with it, if they can."""

UNUSED = {
    "fsspec": {"aiohttp"},  # it would need sockets
    "lightning": {"pytorch-lightning"},  # a second copy of itself
    "transformers": {"typer"},  # for its command line
}
"""Dependencies that the package never imports in the browser."""

SUBSTITUTES = {
    "opencv-python-headless": "opencv-python",
    "pygame": "pygame-ce",
    "sklearn": "scikit-learn",
}
"""Pyodide's distribution has the same modules under another name."""

_NEEDLESS = {
    "python": "a run has one Python",
    "pytorch": "its name is torch, which Torchyard has",
    "pip": "Torchyard has its own installer",
    "ipywidgets|jupyterlab-widgets|widgetsnbextension": "Torchyard has its own widgets",
    "torchyard|ui": "it is part of Torchyard",
    r"nvidia-.+-cu\d+|triton|pytorch-triton": "the engine has its own GPU libraries",
    "bitsandbytes|deepspeed|flash-attn|kernels|torchaudio|torchtext|xformers": (
        "it needs compiled code inside PyTorch, which Torchyard cannot load"
    ),
}
_NEEDLESS_IN_BROWSER = {
    "hf-transfer|hf-xet": "the server does the downloading",
    "tensorboard": "SummaryWriter works without it, and the page charts what that logs",
    "psutil": "a browser has no processes to look at",
    "ipykernel|jupyter|jupyter-console|jupyter-server|jupyterlab|notebook": "Torchyard runs notebooks itself",
}
_WEB_SERVERS = frozenset({"dash", "gradio", "streamlit"})


def why_left_out(name: str, in_browser: bool) -> str | None:
    """Such a package is never installed, and whatever needs it is installed without it."""
    if name in sys.stdlib_module_names:
        return "it is part of Python"
    reasons = _NEEDLESS | _NEEDLESS_IN_BROWSER if in_browser else _NEEDLESS
    return next((reason for names, reason in reasons.items() if re.fullmatch(names, name)), None)


def why_impossible_in_browser(name: str) -> str | None:
    if name not in _WEB_SERVERS:
        return None
    return (
        f"{name} starts a web server, which Python in a browser cannot do. "
        "`ui` has sliders, buttons and a canvas, or you can use `torchyard run`."
    )
