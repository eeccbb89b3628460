"""What torchvision has in C++: the operators of `ops`, and the codecs of `io`.

PyPI's torchvision loads its extension only beside PyPI's PyTorch, so `compiled.txt` has what conda-forge's CPU build
of 0.28.0 printed. Wherever it does load, a test holds that file to it, and rewrites the file if RECORD is set.
"""

import json
import os
from pathlib import Path

import pytest

from support.datasets import np, ours, real
from support.scripts import yard
from support.second_device import GPUS
from torchyard.sources import UNPACKED_WHEELS

RECORDED = Path(__file__).with_name("compiled.txt")
OPERATORS = """
import json
from torchvision import ops

def digest(label, *tensors):
    '''Each tensor's shape and dtype, and a few sums that weigh every value differently.'''
    for tensor in tensors:
        weights = torch.arange(3. * tensor.numel()).double().view(3, tensor.numel()).sin()
        sums = weights @ tensor.detach().double().flatten() / max(1, tensor.numel()) ** 0.5
        print(json.dumps([f"{label} {list(tensor.shape)} {tensor.dtype}", [round(each, 6) for each in sums.tolist()]]))

def with_gradients(label, function, *inputs):
    result = function(*inputs)
    digest(label, result, *torch.autograd.grad(result, inputs, torch.rand(result.shape).to(result)))

def some_boxes(count, reach, side):
    corners = torch.rand(count, 2) * reach - 3
    return torch.cat([corners, corners + torch.rand(count, 2) * side], 1)

for count in (0, 1, 40, 40, 2500):
    boxes, scores = some_boxes(count, 60, 30), torch.rand(count).round(decimals=2)
    digest("nms", ops.nms(boxes, scores, 0.3), ops.nms(boxes.double().round(), scores.double(), 0.5))
digest("batched_nms", ops.batched_nms(boxes, torch.rand(count), torch.randint(5, (count,)), 0.2))

for dtype, count in ((torch.float32, 30), (torch.float32, 30), (torch.float64, 9), (torch.float32, 0)):
    features = torch.randn(2, 12, 11, 14, dtype=dtype, requires_grad=True)
    rois = torch.cat([torch.randint(2, (count, 1)), some_boxes(count, 30, 22)], 1).to(dtype)
    rois[:3] = rois[:3].round()
    for ratio in (-1, 2):
        for aligned in (False, True):
            with_gradients("roi_align", lambda x: ops.roi_align(x, rois, (3, 2), 0.5, ratio, aligned), features)
        with_gradients("ps_roi_align", lambda x: ops.ps_roi_align(x, rois[3:], (3, 2), 0.5, ratio), features)
    with_gradients("roi_pool", lambda x: ops.roi_pool(x.relu(), rois, (3, 2), 0.5), features)
    digest("ps_roi_pool", ops.ps_roi_pool(features, rois, (3, 2), 0.5))
    inside = [torch.tensor([[1, 2, 17.3, 15]]).to(dtype)] * 2
    with_gradients("ps_roi_pool", lambda x: ops.ps_roi_pool(x, inside, 2, 0.5), features)

for spread in (0, 2):
    shapes = (2, 4, 7, 8), (2, 24, 4, 8), (6, 2, 3, 2), (6,), (2, 12, 4, 8)
    x, offset, weight, bias, mask = (torch.randn(shape, requires_grad=True) for shape in shapes)
    offset = (offset * spread).detach().requires_grad_()
    deform = lambda *parts: ops.deform_conv2d(*parts[:4], (2, 1), (1, 1), (1, 2), *parts[4:])
    with_gradients("deform_conv2d", deform, x, offset, weight, bias, mask)
    with_gradients("without a mask", deform, x, offset, weight, bias)
"""
OTHERS = """

turned = torch.rand(25, 5) * torch.tensor([20, 20, 15, 15, 360])
turned[:5] = turned[:5].round() * torch.tensor([1, 1, 1, 1, 0])
digest("rotated", ops.box_iou(turned, turned[2:], "cxcywhr"))

import PIL.Image
from torchvision import io
picture = TF.to_pil_image(TF.resize(torch.rand(3, 4, 5), [24, 30]))
for name, mode in (("a.png", "RGB"), ("b.png", "RGBA"), ("c.png", "P"), ("d.png", "1"), ("e.jpg", "RGB"), ("f.jpg", "L")):
    picture.convert(mode).save(name)
    digest(name, io.read_image(name), io.decode_image(io.read_file(name), "RGB"))
picture.save("g.gif", save_all=True, append_images=[picture.rotate(9)])
picture.save("h.webp", lossless=True)
digest("others", io.decode_image("g.gif"), io.decode_webp(io.read_file("h.webp")), io.read_image("e.jpg", "GRAY"))
io.write_png(pixels := io.read_image("a.png"), "i.png")
digest("encoded", io.decode_png(io.read_file("i.png")), io.decode_jpeg(io.encode_jpeg(pixels, 60)), v2.JPEG(30)(pixels))
"""


def assert_as_recorded(lines, count=None):
    expected = [json.loads(line) for line in RECORDED.read_text().splitlines()][:count]
    actual = [json.loads(line) for line in lines]
    assert [label for label, _ in actual] == [label for label, _ in expected]
    wrong = [
        (label, sums, wanted)
        for (label, sums), (_, wanted) in zip(actual, expected, strict=True)
        if not np.allclose(sums, wanted, rtol=1e-5, atol=1e-5)
    ]
    assert not wrong


def test_the_recording_is_what_the_compiled_extension_gives():
    if real("print(torchvision.extension._has_ops())").lines != ["True"]:
        pytest.skip("torchvision's extension does not load beside this build of PyTorch")
    lines = real(OPERATORS + OTHERS).lines
    if os.environ.get("RECORD"):
        RECORDED.write_text("\n".join(lines) + "\n")
    assert_as_recorded(lines)


def test_operators_and_codecs_agree_with_the_compiled_ones():
    assert_as_recorded(ours(OPERATORS + OTHERS).lines)


@pytest.mark.skipif(not UNPACKED_WHEELS.exists(), reason="needs web/wheels, which `scripts/test` fetches")
@pytest.mark.parametrize("device", GPUS)
def test_the_operators_run_on_a_gpu(device):
    lines = yard(OPERATORS, device=device).lines
    assert_as_recorded(lines, max(100, len(lines)))


def test_bad_regions_are_refused_by_name():
    attempts = {
        "ops.roi_align(x, torch.tensor([[1., 0, 0, 2, 2]]), 2)": "an image's index, below 1",
        "ops.roi_pool(x, torch.tensor([[0., 0, 0, 2, torch.nan]]), 2)": "four finite numbers",
        "ops.roi_align(x, torch.tensor([[0., 0, 0, 1e6, 1e6]]), 2)": "at most 16,777,216 points",
        "ops.roi_align(x, torch.zeros(1, 5).double(), 2)": "should have one dtype",
        "ops.ps_roi_pool(x, torch.zeros(1, 5), 2)": "cannot be pooled into 2 by 2 bins",
        "ops.nms(torch.zeros(3, 4), torch.zeros(2), 0.5)": "boxes of N x 4 and N scores",
        "ops.deform_conv2d(x, torch.zeros(1, 2, 3, 3), torch.zeros(1, 3, 1, 1))": "should have the shape [1, 1, 4, 4]",
        "torchvision.io.decode_png(torch.zeros(9).byte())": "It is not PNG",
    }
    script = f"""
    from torchvision import ops
    x = torch.rand(1, 3, 4, 4)
    for source in {list(attempts)}:
        try:
            print("no error:", eval(source))
        except Exception as error:
            print(error)
    """
    for line, part in zip(ours(script).lines, attempts.values(), strict=True):
        assert part in line
