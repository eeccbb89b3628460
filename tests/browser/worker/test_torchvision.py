"""torchvision's own source, in the sandbox."""

import pytest

from support.datasets import real

SCRIPT = """
import torch
from torchvision import models, ops
from torchvision.transforms import v2

torch.manual_seed(0)
model = models.resnet18(num_classes=3)
prepare = v2.Compose([v2.ToPILImage(), v2.TrivialAugmentWide(), models.ResNet18_Weights.DEFAULT.transforms(crop_size=32)])
images = torch.stack([prepare(each) for each in torch.rand(4, 3, 40, 50)])
images, labels = v2.CutMix(num_classes=3)(images, torch.tensor([0, 1, 2, 0]))
optimizer = torch.optim.SGD(model.fc.parameters(), 0.01)
for _ in range(2):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.3f}")
"""


@pytest.mark.long
def test_a_model_is_trained_with_a_source_that_is_fetched_at_its_import(tab):
    fetched = []
    tab.page.context.on("request", note := lambda request: fetched.append(request.url.rpartition("/")[2]))
    tab.run("import torch; print(torch.ones(1))")
    assert "torchvision.zip" not in fetched
    output = tab.run(SCRIPT + "print(ops.nms(torch.tensor([[0., 0, 2, 2]] * 2), torch.tensor([1., 2]), 0.5))")
    tab.page.context.remove_listener("request", note)
    assert fetched.count("torchvision.zip") == 1
    assert output.splitlines() == [*real(SCRIPT).lines, "tensor([1])"]


def test_a_model_leaves_as_files_that_others_load(tab, tmp_path):
    model = """
import torch
from torch import nn
torch.manual_seed(0)
class Net(nn.Sequential):
    def forward(self, x):
        rows, *_ = x.shape
        return super().forward(x.view(len(x), -1)) / rows
model, x = Net(nn.Linear(6, 2)), torch.randn(2, 2, 3)
"""
    output = tab.run(f"""{model}
model(x), torch.onnx.export(model, x, "net.onnx", dynamic_axes={{"x": [0]}}), torch.jit.script(model).save("net.pt")
for name in ("net.onnx", "net.pt"):
    print(name, open(name, "rb").read().hex())
""")
    for name, content in map(str.split, output.splitlines()):
        (tmp_path / name).write_bytes(bytes.fromhex(content))
    check = """
import onnxruntime
y = torch.randn(5, 2, 3)
print(torch.jit.load("net.pt")(y).allclose(model(y)))
print(np.allclose(onnxruntime.InferenceSession("net.onnx").run(None, {"x": y.numpy()})[0], model(y).detach(), atol=1e-6))
"""
    assert real(model + check, tmp_path).lines == ["True", "True"]
