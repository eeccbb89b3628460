"""Checkpoints and archives of pictures for a loopback site, scripts that load them, and a count of what travels."""

import contextlib
import hashlib
import io
import random
import tarfile
import zipfile

from support.load import network
from support.origin import COMMIT

MODELS = "download.pytorch.org/models"
MB = 10**6

DIGEST = """
import hashlib, os, shutil, urllib.request, torch
from safetensors import safe_open
from safetensors.torch import load_file
def show(name, state):
    weighed = lambda t: (t.double().flatten() * torch.arange(t.numel())).sum().item()
    print(name, [(key, str(t.dtype), tuple(t.shape), weighed(t)) for key, t in sorted(state.items())])
"""


@contextlib.contextmanager
def counted(server):
    """The server's link through a proxy, and a function that gives the bytes since its last call, both ways."""
    with contextlib.closing(network.Proxy(server.port)) as proxy:
        counts = [0]

        def moved():
            counts.append(proxy.bytes_fetched + proxy.bytes_sent)
            return counts[-1] - counts[-2]

        yield server.link.replace(f":{server.port}/", f":{proxy.port}/"), moved


def state():
    """8 MB in many tensors, with views, odd sizes and several dtypes."""
    import torch

    generator = torch.Generator().manual_seed(0)
    tensors = {f"w{n}": torch.randint(99, (250, 201), generator=generator).float() for n in range(20)}
    return tensors | {
        "big": torch.randint(99, (10**6 + 1,), generator=generator).float(),
        "half": torch.arange(7).half(),
        "flags": torch.tensor([True, False, True]),
        "empty": torch.zeros(0, 3),
        "steps": torch.tensor(5),
    }


def shown(name, tensors):
    import torch

    rows = [
        (key, str(t.dtype), tuple(t.shape), (t.double().flatten() * torch.arange(t.numel())).sum().item())
        for key, t in sorted(tensors.items())
    ]
    return f"{name} {rows}"


def checkpoints():
    """By name. One is named by its hash, as torchvision's are."""
    import torch

    from torchyard.wire.safe_format import header_for

    tensors, zipped, legacy = state(), io.BytesIO(), io.BytesIO()
    torch.save(tensors, zipped)
    torch.save(tensors, legacy, _use_new_zipfile_serialization=False)
    forms = {name: (str(t.dtype).removeprefix("torch."), list(t.shape)) for name, t in tensors.items()}
    header, order = header_for(forms, None)
    return {
        f"net-{hashlib.sha256(zipped.getvalue()).hexdigest()[:8]}.pth": zipped.getvalue(),
        "legacy.pth": legacy.getvalue(),
        "model.safetensors": header + b"".join(tensors[name].numpy().tobytes() for name in order),
    }


def add_checkpoints(origin):
    """Gives them. The hub's org/net has the safetensors file."""
    files = checkpoints()
    hashed, _, safe = files
    damaged = bytearray(files[hashed])
    damaged[len(damaged) // 2] ^= 1
    served = files | {"net-00000000.pth": files[hashed], "damaged.pth": bytes(damaged)}
    origin.pages |= {f"/{MODELS}/{name}": content for name, content in served.items()}
    origin.add_model("org/net", b"{}", files[safe])
    for revision in ("main", COMMIT):
        folder = f"/huggingface.co/org/net/resolve/{revision}"
        origin.pages[f"{folder}/model.safetensors"] = origin.pages[f"{folder}/model.bin"]
    return files


def from_torch_hub(files):
    """A script, and what it prints."""
    hashed = next(iter(files))
    source = f"""
load = lambda name, **options: torch.hub.load_state_dict_from_url(f"https://{MODELS}/{{name}}", progress=False, **options)
show("zip", load({hashed!r}, check_hash=True))
show("legacy", load("legacy.pth", weights_only=True))
for name, check in [("net-00000000.pth", True), ("damaged.pth", False)]:
    try:
        load(name, check_hash=check)
    except RuntimeError as error:
        print(str(error).partition(": ")[0])
"""
    digest = hashlib.sha256(files[hashed]).hexdigest()
    return source, [
        shown("zip", state()),
        shown("legacy", state()),
        f'invalid hash value (expected "00000000", got "{digest}")',
        "This checkpoint is damaged or was cut short",
    ]


def pictures(count, side):
    """By path, noise in two classes, of several formats, modes and sizes."""
    from PIL import Image

    chance, files = random.Random(0), {"set/README": b"Two classes."}
    for n in range(count):
        mode, suffix = [("RGB", "jpeg"), ("RGB", "png"), ("L", "jpeg"), ("RGBA", "png"), ("P", "bmp")][n % 5]
        size = side + n % 3, side + n % 4
        picture = Image.frombytes(mode, size, chance.randbytes(size[0] * size[1] * len(mode)))
        if mode == "P":
            picture.putpalette(chance.randbytes(768))
        picture.save(content := io.BytesIO(), suffix)
        files[f"set/{('cat', 'dog')[n % 2]}/{n}.{suffix}"] = content.getvalue()
    return files


def archive_of(files, kind):
    """A "zip", or a tar with that compression."""
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
        return content.getvalue()
    with tarfile.open(fileobj=content, mode=f"w:{kind}") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()
