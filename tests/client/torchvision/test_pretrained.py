"""Transfer learning against a real server: weights and pictures come from a mirror, and the model leaves as ONNX."""

import hashlib
import io
import zipfile

import pytest

from support.datasets import real
from support.downloading import run
from support.origin import Origin
from support.server import Server

WEIGHTS = {
    "squeezenet1_1": "models.squeezenet1_1().state_dict()",
    # These fit torchvision's resnet18, whose own are on a host that tests cannot count on.
    "resnet18": "load_file(hf_hub_download('timm/resnet18.a1_in1k', 'model.safetensors'))",
}
PREDICT = """
preset = weights.transforms(crop_size=64, resize_size=64)
images, _ = next(iter(torch.utils.data.DataLoader(datasets.ImageFolder(root, preset), 3)))
scores = model.eval()(images).detach()
print([weights.meta["categories"][at] for at in scores.argmax(1)], [f"{each:.3f}" for each in scores.amax(1)])
"""


@pytest.mark.long
@pytest.mark.parametrize("name", WEIGHTS)
def test_a_model_gets_its_weights_and_gives_natives_answers(name, files, tmp_path):
    start = f"""
import torch
from torchvision import datasets, models
weights = models.get_model_weights({name!r}).DEFAULT
"""
    expected = real(
        f"""{start}
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
model, root = models.get_model({name!r}), {str(files / "data/Insects/val")!r}
model.load_state_dict({WEIGHTS[name]})
torch.save(model.state_dict(), "weights.pth")
{PREDICT}
torch.save((images, scores), "expected.pt")
""",
        tmp_path,
    ).lines
    content = (tmp_path / "weights.pth").read_bytes()
    place = f"download.pytorch.org/models/{name}-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    with zipfile.ZipFile(pictures := io.BytesIO(), "w") as archive:
        for path in (files / "data/Insects/val").glob("*/*"):
            archive.write(path, path.relative_to(files / "data/Insects"))
    script = f"""{start}
weights.value.url = "https://{place}"  # whose name has the hash that is checked
datasets.utils.download_and_extract_archive("https://download.pytorch.org/tutorial/insects.zip", "pictures")
model, root = models.get_model({name!r}, weights="DEFAULT"), "pictures/val"
{PREDICT}
torch.onnx.export(model, images[:1], "model.onnx", dynamic_axes={{"x": [0]}})
torch.jit.script(model).save("model.pt")
"""
    pages = {f"/{place}": content, "/download.pytorch.org/tutorial/insects.zip": pictures.getvalue()}
    with (
        Origin(pages) as origin,
        Server(TORCHYARD_DATA_DIR=str(tmp_path / "data"), **origin.variables) as server,
    ):
        proxies = dict.fromkeys(
            ["http_proxy", "https_proxy"], origin.url
        )  # so that nothing can leave this machine
        assert run(tmp_path, script, "--server", server.link, **origin.variables, **proxies)[-1:] == expected
    loaded = """
    import onnxruntime
    images, scores = torch.load("expected.pt")
    (by_onnx,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": images.numpy()})
    print(np.allclose(by_onnx, scores, atol=1e-4), torch.jit.load("model.pt")(images).allclose(scores, atol=1e-5))
    """
    assert real(loaded, tmp_path).lines == ["True True"]
