"""`torch.save` and `torch.load`, in PyTorch's own formats. The engine only ever sees a storage's bytes."""

import contextlib
import importlib
import os
import pickle
from collections.abc import Callable, Iterator
from typing import IO, Any

from torchyard_client.core.values import LAYOUTS, device, layout
from torchyard_client.files import archive, legacy, pickling, transfer, unpickling
from torchyard_client.files.pickling import reduce_tensor

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "reduce_tensor",
    "safe_globals",
    "save",
]

DEFAULT_PROTOCOL = 2
MAP_LOCATION = Callable[[Any, str], Any] | device | str | dict[str, str] | None
FileLike = str | os.PathLike[str] | IO[bytes]

_restricted = importlib.import_module("torch._weights_only_unpickler")
add_safe_globals = _restricted._add_safe_globals
get_safe_globals = _restricted._get_safe_globals
clear_safe_globals = _restricted._clear_safe_globals
safe_globals = _restricted._safe_globals
_maybe_decode_ascii = unpickling.as_text


def _get_layout(name: str) -> layout:
    return LAYOUTS[name.removeprefix("torch.")]


def save(
    obj: object,
    f: FileLike,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Save an object to a path or a binary file. If saving to a path fails, the file there is kept."""
    if isinstance(f, str | os.PathLike):
        folder = os.path.dirname(f)
        if folder and not os.path.isdir(folder):
            raise RuntimeError(f"Parent directory {folder} does not exist.")
        opened: Any = transfer.replacing(f)
    elif hasattr(f, "write"):
        opened = contextlib.nullcontext(f)
    else:
        raise AttributeError(
            "expected 'f' to be string, path, or a file-like object with a 'write' attribute"
        )
    write, id_suffix = (archive.write, ()) if _use_new_zipfile_serialization else (legacy.write, (None,))
    pickled, storages = pickling.dump(obj, pickle_module, pickle_protocol, id_suffix)
    with opened as file:
        write(file, pickled, storages)


@contextlib.contextmanager
def _reader(f: FileLike) -> Iterator[archive.Reader | legacy.Reader]:
    with open(f, "rb") if isinstance(f, str | os.PathLike) else contextlib.nullcontext(f) as file:
        try:
            start = file.tell()
            opening = file.read(len(archive.SIGNATURE))
            file.seek(start)
        except (AttributeError, OSError) as error:
            error.add_note("torch.load needs a path, or a file that is seekable, such as an io.BytesIO.")
            raise
        if isinstance(opening, str):
            raise TypeError("torch.load needs a file opened in binary mode ('rb')")
        yield archive.Reader(file) if opening == archive.SIGNATURE else legacy.Reader(file)


def load(
    f: FileLike,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Load what `torch.save` wrote, here or in native PyTorch.

    `map_location` is a device, a dict from saved to new devices, or a function of a storage and its saved
    device. Unless `weights_only` is False, only tensors, plain containers and what was given to
    `torch.serialization.add_safe_globals` are accepted. `mmap` changes nothing.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("Can not safely load weights when explicit pickle_module is specified")
    if weights_only is not None and not weights_only:
        pickle_module = pickle_module or pickle
    if not (isinstance(map_location, str | bytes | device | dict | None) or callable(map_location)):
        raise TypeError(
            f"map_location must be a device, a dict or a function, not {type(map_location).__name__}"
        )
    if isinstance(f, str | os.PathLike) and os.fspath(f).endswith(".safetensors"):
        from safetensors.torch import load_file  # which imports this package

        return load_file(f, map_location if isinstance(map_location, str | device) else "cpu")
    with _reader(f) as reader:
        return reader.load(unpickling.Loader(map_location, pickle_module, pickle_load_args))


def get_unsafe_globals_in_checkpoint(f: FileLike) -> list[str]:
    """The classes and functions that a checkpoint names and that `weights_only` would refuse."""
    allowed = _restricted._get_allowed_globals() | _restricted._get_user_allowed_globals()
    with _reader(f) as reader:
        return sorted(_restricted.get_globals_in_pkl(reader.pickled) - allowed.keys())
