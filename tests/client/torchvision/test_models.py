"""torchvision's models, from its own source, beside the same source on native PyTorch."""

from importlib.metadata import version

import pytest

from support.datasets import assert_shows_the_same
from support.scripts import yard

# Where its extension does not load, torchvision gets its own roi_align in Python, and the textbook's nms.
START = """
from torchvision import models, ops
if not torchvision.extension._has_ops():
    import sys
    def nms(boxes, scores, threshold):
        left, kept = scores.sort(descending=True, stable=True).indices, []
        while len(left):
            kept.append(left[0].item())
            left = left[1:][~(ops.box_iou(boxes[left[:1]], boxes[left[1:]])[0] > threshold)]
        return torch.tensor(kept, dtype=torch.long)
    ops.nms = ops.boxes.nms = nms
    aligning = sys.modules["torchvision.ops.roi_align"]
    aligning._roi_align = aligning._roi_align.__wrapped__

def show_all(label, value):
    for number, leaf in enumerate(torch.utils._pytree.tree_leaves(value)):
        show((label, number, leaf.shape), leaf.flatten()[:: 1 + leaf.numel() // 200])
"""


def test_a_classifier_is_built_fine_tuned_and_taken_apart():
    assert_shows_the_same(
        START
        + """
from torchvision.models.feature_extraction import create_feature_extractor, get_graph_node_names
weights = models.get_model_weights("resnet18").DEFAULT
show("facts", repr([weights, weights.url, weights.meta["categories"][:3], weights.transforms(), models.list_models()]))
model = models.get_model("resnet18", num_classes=5)
preset = weights.transforms(crop_size=32, resize_size=36)
picture = torch.randint(256, (3, 50, 41), dtype=torch.uint8)
images = torch.stack([preset(TF.to_pil_image(picture)), preset(picture), preset(picture / 255)])
show("preset", images[0]), show("preset of floats", images[2])
images[1] = torch.rand(3, 32, 32)
optimizer = torch.optim.SGD(model.fc.parameters(), 0.01)
F.cross_entropy(model(images[:2]), torch.tensor([0, 4])).backward()
optimizer.step()
show("trained", model.eval()(images[:2]))
show("nodes", repr(get_graph_node_names(model)))
show_all("features", create_feature_extractor(model, {"layer2.0.add": "middle", "flatten": "end"})(images[:1]))
""",
        tolerance=1e-5,
    )


def test_a_detector_learns_and_detects():
    assert_shows_the_same(
        START
        + """
from torchvision.models import detection
backbone = nn.Sequential(nn.Conv2d(3, 8, 5, 4), nn.ReLU())
backbone.out_channels = 8
model = detection.MaskRCNN(
    backbone, 3, min_size=48, max_size=64, rpn_post_nms_top_n_train=20, rpn_post_nms_top_n_test=20,
    rpn_anchor_generator=detection.rpn.AnchorGenerator(((8, 20),), ((0.5, 2),)), box_detections_per_img=3,
    box_roi_pool=ops.MultiScaleRoIAlign(["0"], 3, 2), mask_roi_pool=ops.MultiScaleRoIAlign(["0"], 4, 2),
)
images = [torch.rand(3, 40, 50), torch.rand(3, 30, 30)]
target = {"boxes": torch.tensor([[2., 3, 20, 25]]), "labels": torch.tensor([2]), "masks": torch.rand(1, 30, 30) > 0.5}
losses = model([images[1]] * 2, [target] * 2)
sum(losses.values()).backward()
show_all("losses", losses), show_all("gradient", backbone[0].weight.grad)
found = model.eval()(images)
show_all("found", found)
drawn = torchvision.utils.draw_bounding_boxes((images[0] * 255).byte(), found[0]["boxes"].round(), ["a", "b", "c"])
show("drawn", torchvision.utils.draw_segmentation_masks(drawn, found[0]["masks"][:, 0] > 0.3))
""",
        tolerance=1e-4,
    )


def test_a_compiled_step_can_mix_its_batch_and_pool_regions():
    assert_shows_the_same(
        START
        + """
model = nn.Sequential(ops.Conv2dNormActivation(3, 4), ops.SqueezeExcitation(4, 2), ops.StochasticDepth(0.3, "row"))
optimizer, mix = torch.optim.SGD(model.parameters(), 0.1), v2.CutMix(num_classes=4)
images, labels, rois = torch.rand(3, 3, 8, 8), torch.arange(3), torch.tensor([[at, 1., 1, 5, 6] for at in range(3)])
def step():
    optimizer.zero_grad()
    mixed, targets = mix(images, labels)
    loss = F.cross_entropy(ops.roi_align(model(mixed), rois, 1, sampling_ratio=2).flatten(1), targets)
    loss.backward()
    optimizer.step()
    return loss
keep = lambda scores: ops.nms(rois[:, 1:] + scores[:, None], scores, 0.5)
if hasattr(torch, "yard"):
    torch.compile(step).prepare().run(4)
    keep = torch.compile(keep)
else:
    [step() for _ in range(4)]
show_all("weights", list(model.parameters()))
show_all("kept", [keep(torch.rand(3) * spread) for spread in (0.1, 0.1, 90, 0.1)])
""",
        tolerance=1e-5,
    )


FAMILIES = {
    "classifiers": [
        "convnext_tiny", "densenet121", "efficientnet_b0", "mnasnet0_5", "mobilenet_v3_small", "regnet_y_400mf",
        "shufflenet_v2_x0_5", "squeezenet1_1", "swin_v2_t",
    ],
    "dense": ["deeplabv3_mobilenet_v3_large", "lraspp_mobilenet_v3_large"],
    "detectors": ["fasterrcnn_mobilenet_v3_large_320_fpn", "ssdlite320_mobilenet_v3_large"],
}  # fmt: skip


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_same_numbers(family):
    options = {} if family == "classifiers" else {"weights_backbone": None, "num_classes": 3}
    assert_shows_the_same(
        f"""{START}
for name in {FAMILIES[family]}:
    model, images = models.get_model(name, **{options}), torch.rand(2, 3, 64, 64)
    targets = [{{"boxes": torch.tensor([[2., 3, 40, 45]]), "labels": torch.tensor([2])}}] * 2
    with torch.no_grad():
        show_all(name, model(images, targets) if {family == "detectors"} else model(images))
""",
        tolerance=1e-4,
    )


def test_importing_needs_no_pillow_and_transforming_no_numpy():
    lines = yard("""
        import sys, torchvision
        from torchvision.datasets import *
        from torchvision.transforms import v2
        v2.Compose([v2.ToPILImage(), v2.RandomCrop(3), v2.ToImage()])(torch.rand(3, 4, 4))
        F = torchvision.transforms.functional
        F.to_tensor(pic=F.resize(img=F.to_pil_image(pic=torch.rand(3, 4, 4)), size=[2, 2]))
        print("numpy" in sys.modules, "torch.fx" in sys.modules)
        from torchvision import io, models, ops, tv_tensors, utils
        print("PIL" in sys.modules, torchvision.__version__)
    """).lines
    assert lines == ["False False", f"False {version('torchvision').partition('+')[0]}"]
