"""`torch.hub`, which downloads nothing itself. In the browser it reads what the page has fetched."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlparse as urlparse

import torch
from torch._refusals import missing_from, refused
from tqdm import tqdm as tqdm  # type: ignore[import-untyped]

from torchyard_client.transport.session import session as _session

_ADVICE = "a script cannot download. Add the file to the project, and read it with torch.load"

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")
load = refused("torch.hub.load", _ADVICE)
__getattr__ = missing_from(__name__)


def _get_torch_home() -> str:
    return os.path.expanduser(os.getenv("TORCH_HOME", "~/.cache/torch"))


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    shutil.copyfile(_fetched("download_url_to_file", url, hash_prefix), dst)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    in_name = re.search(r"-([a-f0-9]*)\.", file_name or url.rpartition("/")[2]) if check_hash else None
    path = _fetched("load_state_dict_from_url", url, in_name[1] if in_name else None)
    return torch.load(path, map_location=map_location, weights_only=weights_only)


def _fetched(function: str, url: str, hash_prefix: str | None) -> Path:
    path = (_session.services.local_copy or refused(f"torch.hub.{function}", _ADVICE))(url)
    if hash_prefix and not (digest := hashlib.sha256(path.read_bytes()).hexdigest()).startswith(hash_prefix):
        raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest}")')
    return path
