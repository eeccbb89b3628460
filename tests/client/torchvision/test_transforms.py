"""Our transforms beside torchvision's, on the same seed."""

import pytest

from support.datasets import assert_shows_the_same, ours

pytestmark = pytest.mark.usefixtures("torchvision_installed")

IMAGES = """
colour, gray = torch.randint(0, 256, (3, 21, 26), dtype=torch.uint8), torch.randint(0, 256, (1, 17, 14), dtype=torch.uint8)
pils = [TF.to_pil_image(colour), TF.to_pil_image(gray)]
floats, integers = [colour / 255, gray / 255, torch.rand(2, 3, 17, 18)], [colour, gray]
BILINEAR, BICUBIC, NEAREST = T.InterpolationMode.BILINEAR, T.InterpolationMode.BICUBIC, T.InterpolationMode.NEAREST

def try_all(sources, images, modules=(T, v2), times=3):
    for module in modules:
        for source in sources:
            transform = eval(source, {**globals(), **vars(module)})
            for number, image in enumerate(images * times):
                show((module.__name__, source, number), transform(image))
            show((module.__name__, source, "the next draw"), torch.rand(1))
"""
MOVING = [
    "CenterCrop(9)", "CenterCrop((30, 11))", "Pad(2)", "Pad((1, 3), fill=1)", "Pad([1, 2, 3, 4], padding_mode='edge')",
    "Pad(3, padding_mode='reflect')", "Pad(3, padding_mode='symmetric')", "Pad([-2, 1])", "RandomCrop(12)",
    "RandomCrop((17, 14))", "RandomCrop((16, 14))", "RandomCrop(14, padding=4, padding_mode='reflect')",
    "RandomCrop(24, pad_if_needed=True)", "RandomHorizontalFlip()", "RandomVerticalFlip(0.7)",
    "RandomApply([RandomVerticalFlip(), Pad(1)], 0.6)", "RandomApply([lambda image: image], 0.6)",
    "Compose([RandomCrop(12), lambda image: image, RandomHorizontalFlip()])", "Resize(9, NEAREST)",
]  # fmt: skip
RESAMPLING = [
    "Resize(10)", "Resize((30, 12), BICUBIC)", "Resize([12], max_size=13)", "Resize(8, antialias=False)",
    "RandomResizedCrop(12)", "RandomResizedCrop((8, 9), scale=(0.9, 1), ratio=(3, 4))", "Grayscale()", "Grayscale(3)",
    "RandomGrayscale(0.5)", "ColorJitter(0.4)", "ColorJitter(contrast=(0.5, 2))", "ColorJitter(saturation=0.9)",
    "ColorJitter(hue=0.5)",
]  # fmt: skip
AUTOMATIC = [
    "AutoAugment()", "AutoAugment(AutoAugmentPolicy.CIFAR10, BILINEAR, 9)", "AutoAugment(AutoAugmentPolicy.SVHN)",
    "RandAugment()", "RandAugment(4, 5, 12, fill=[200])", "TrivialAugmentWide()", "TrivialAugmentWide(9, BILINEAR)",
    "AugMix()", "AugMix(10, 2, 1, 0.4, False, NEAREST, 30)", "RandomInvert()", "RandomPosterize(3)",
    "RandomSolarize(0.7)", "RandomAdjustSharpness(1.7)", "RandomAutocontrast()", "RandomEqualize()",
]  # fmt: skip
WARPING = [
    "RandomRotation(40)", "RandomRotation((10, 80), BILINEAR, fill=1)", "RandomRotation(90, expand=True)",
    "RandomRotation(30, center=(3, 4))", "RandomAffine(20, (0.2, 0.3), (0.7, 1.3), 10)",
    "RandomAffine(0, shear=(-5, 9, 3, 20), interpolation=BILINEAR, fill=1, center=(2, 9))",
]  # fmt: skip


def test_every_transform_of_a_pil_image_is_exact():
    sources = [
        *MOVING,
        *RESAMPLING,
        *WARPING,
        "ColorJitter(0.4, 0.4, 0.4, 0.1)",
        "ToTensor()",
        "PILToTensor()",
    ]
    assert_shows_the_same(f"{IMAGES}try_all({sources}, pils)")


@pytest.mark.long
def test_the_automatic_augmentations_are_exact():
    assert_shows_the_same(
        f"{IMAGES}try_all({AUTOMATIC}, pils + integers + [torch.stack([colour] * 2)], times=8)"
    )


def test_v2_augments_floats_automatically_too():
    assert_shows_the_same(f"{IMAGES}try_all({AUTOMATIC[:2] + AUTOMATIC[3:]}, floats, [v2])", tolerance=2e-5)


@pytest.mark.long
def test_mixup_and_cutmix_are_exact_and_wait_for_nothing():
    script = """
    images, labels = torch.rand(5, 3, 9, 12), torch.randint(4, (5,))
    mixers = v2.MixUp(num_classes=4), v2.CutMix(num_classes=4, alpha=0.3)
    """
    assert_shows_the_same(f"""{script}
    from torchvision import tv_tensors
    named = v2.CutMix(labels_getter=lambda batch: batch["y"])
    for mix in (*mixers, v2.RandomChoice(mixers)) * 3:
        for batch in (mix(images, labels), mix([tv_tensors.Image(images), F.one_hot(labels, 4)])):
            show("kinds", repr([type(batch), type(batch[0])])), show("images", batch[0]), show("labels", batch[1])
        show("by name", named({{"x": images, "y": torch.rand(5, 2)}})["y"])
    """)
    run = ours(f"""{script}
    for step in range(9):
        [mix(images, labels) for mix in mixers]
        before = before if step else torch.yard.stats()["round_trips"]
    print(torch.yard.stats()["round_trips"] - before)
    """)
    assert run.lines == ["0"]


def test_the_other_transforms_run_from_torchvisions_source():
    both = [
        "RandomPerspective(p=0.8)",
        "ElasticTransform(9.0, 1.0)",
        "Compose([TenCrop(5), lambda crops: crops[7]])",
    ]
    only_v2 = [
        "RandomZoomOut()",
        "ScaleJitter((9, 9))",
        "RandomChannelPermutation()",
        "RGB()",
        "Resize(None, max_size=9)",
    ]
    assert_shows_the_same(
        IMAGES
        + f"""
try_all({both}, [*pils, floats[0]], times=1)
try_all({only_v2} + ["RandomPhotometricDistort()"], [pils[0], floats[0]], [v2], times=1)
try_all(["JPEG(50)"], pils, [v2], times=1)
try_all(["GaussianNoise()"], floats, [v2], times=1)
palette = pils[0].convert("P")
try_all(["Resize(9, NEAREST)", "RandomCrop(9, 2)", "PILToTensor()"], [palette, palette.convert("I")], times=1)
print(json.dumps([repr(v2.Compose([v2.Resize(3), v2.RandAugment()])) + repr(T.RandomAffine(4)), 0, "", 0, 0]))
""",
        tolerance=2e-5,
    )


def test_v2_moves_boxes_and_masks_with_their_image():
    assert_shows_the_same(
        IMAGES
        + """
import PIL.Image
from torchvision import tv_tensors
boxes = tv_tensors.BoundingBoxes([[2, 3, 15, 12], [0, 0, 2, 2], [9, 9, 25, 20]], format="XYXY", canvas_size=(21, 26))
target = {"boxes": boxes, "masks": tv_tensors.Mask(torch.rand(3, 21, 26) > 0.5), "labels": torch.arange(3)}
detection = v2.Compose([
    v2.ToImage(), v2.RandomZoomOut({tv_tensors.Image: (1, 2, 3), "others": 0}), v2.RandomIoUCrop(),
    v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes(), v2.ToDtype(torch.float32, scale=True),
])
for _ in range(3):
    image, moved = detection(pils[0], target)
    show("kinds", repr([type(each) for each in (image, *moved.values())])), show("image", image)
    [show(name, each) for name, each in moved.items()]
show("fill", v2.Pad(1, {PIL.Image.Image: 9, "others": 0})(pils[0]))
"""
    )


def test_our_image_can_be_used_as_one_of_pillows():
    assert_shows_the_same(
        IMAGES
        + """
import copy, PIL.Image, PIL.ImageDraw, PIL.ImageEnhance, PIL.ImageFilter
image = T.CenterCrop(12)(pils[0])
before = copy.deepcopy(image)
show("is one", isinstance(image, PIL.Image.Image))
show("enhanced", PIL.ImageEnhance.Color(pils[0]).enhance(2)), show("blurred", image.filter(PIL.ImageFilter.BLUR))
PIL.ImageDraw.Draw(image).line([0, 0, 9, 9], "red")
image.paste(pils[1].crop((0, 0, 3, 3)))
image.thumbnail((9, 9))
show("changed", T.ToTensor()(image)), show("size", image.size), show("its copy", before)
sheet = PIL.Image.new("RGB", (20, 20))
sheet.paste(before, (1, 1))
show("pasted", sheet)
"""
    )


def test_moving_a_tensors_pixels_is_exact():
    sources = [*MOVING, "RandomErasing(0.8)", "RandomErasing(0.8, value='random')"]
    assert_shows_the_same(f"{IMAGES}try_all({sources}, floats); try_all({MOVING}, integers)")


def test_computing_a_tensors_pixels_agrees_to_rounding():
    sources = [*RESAMPLING, "GaussianBlur((3, 5))"]
    script = f"{IMAGES}try_all({sources}, floats + integers); try_all(['GaussianBlur(3)'], pils)"
    assert_shows_the_same(script, tolerance=2e-6, levels=1)


def test_warping_a_tensor_agrees_but_for_ties_between_two_pixels():
    script = f"{IMAGES}try_all({WARPING}, floats + integers)"
    assert_shows_the_same(script, tolerance=2e-5, levels=1, misses=0.005)


def test_conversions_are_exact():
    assert_shows_the_same(
        IMAGES
        + """
import PIL.Image
array = colour.permute(1, 2, 0).numpy()
pillows = PIL.Image.fromarray(array)
try_all(["ToTensor()"], [array, array[..., 0], array / 7, pillows, pillows.convert("RGBA")])
try_all(["ToPILImage()"], [colour, floats[0], floats[1][0], array])
try_all(["Normalize([0.1, 0.2, 0.3], (0.5, 0.6, 0.7))", "Normalize((0.5,), (0.25,))"], [floats[0], floats[2]])
try_all(["Normalize(0.5, 0.3)", "Normalize(torch.tensor([0.4]), np.array([2.0]))"], floats, [T])
try_all([f"ConvertImageDtype(torch.{kind})" for kind in ("float64", "uint8", "int16")], floats + integers)
try_all(["Compose([ToImage(), ToDtype(torch.float32, scale=True)])"], [*pils, array, gray[0]], [v2])
try_all(["Compose([ToImage(), ToDtype(torch.float16)])"], pils, [v2])
inplace = floats[0].clone()
T.Normalize(0.5, 2, inplace=True)(inplace)
show("in place", inplace)
image, label = v2.Compose([v2.RandomCrop(9), v2.ToImage()])(pils[0], 3)
show("beside a label", image), show("label", label)
show("in a Sequential", nn.Sequential(T.CenterCrop(5), T.Normalize(0.5, 0.5))(floats[0]))
random.seed(0)
try_all(["RandomChoice([Pad(1), Pad(2)])", "RandomOrder([Pad(1), CenterCrop(5)])"], pils)
"""
    )


def test_a_change_in_place_reaches_the_input_where_torchvision_makes_no_copy():
    sources = [
        "CenterCrop(9)", "RandomCrop(12)", "RandomCrop(12, padding=1)", "RandomHorizontalFlip()", "Resize((18, 20))",
        "Grayscale()", "ColorJitter(saturation=(1, 1))", "RandomErasing()", "RandomErasing(inplace=True)", "Pad(0)",
        "ConvertImageDtype(torch.float32)", "Compose([RandomVerticalFlip(), Normalize([1], [2], inplace=True)])",
        "RandomApply([Normalize([1], [2], True)])", "Compose([CenterCrop(12), lambda image: image, CenterCrop(5)])",
    ]  # fmt: skip
    assert_shows_the_same(f"""
for module in (T, v2):
    for source in {sources}:
        transform = eval(source, {{**globals(), **vars(module)}})
        for channels in (3, 1, 3, 1):
            data = torch.rand(2, channels, 18, 20)
            data.tolist()
            transform(data[1])[:, 1:] = 7
            show((module.__name__, source), data)
for convert in (T.ToTensor(), v2.ToImage()):
    array = np.ones((2, 2), np.float32)
    T.Compose([convert, T.Normalize([0], [2], inplace=True)])(array)
    show("an array", array)
""")


def test_a_prepared_step_changes_the_input_of_a_crop_too():
    run = ours("""
        x = torch.ones(1, 4, 4)
        torch.compile(lambda: T.CenterCrop(2)(x).mul_(2).sum()).prepare().run(3)
        print(x.sum().item())
    """)
    assert run.lines == [str(12 + 4 * 8.0)]


def test_v2_finds_the_image_in_a_sample():
    start = """
pil, other = TF.to_pil_image(torch.rand(1, 6, 6)), torch.rand(1, 6, 6)
image, crop = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True)])(pil), v2.CenterCrop(2)
"""
    assert_shows_the_same(
        start
        + """
swap = lambda first, second: (second, first)
containers = v2.RandomApply([crop, swap], 1), v2.RandomOrder([crop, swap]), v2.RandomChoice([swap])
for transform in (crop, v2.Lambda(crop), *containers):
    for sample in ((other, image), (image, other), (other, pil), (v2.ToPureTensor()(image), other[0, 0])):
        for part in transform(*sample):
            show(type(transform).__name__, part)
show("nested", crop({"boxes": other, "views": [image]})["views"][0])
for sample in ((image, pil), (other, image.clone()), (image, 3), (other, other.clone())):
    for part in v2.RandomCrop(3)(*sample):
        show(type(part).__name__.replace("Sample", "Image"), part)
"""
    )


def test_a_checkpoint_that_names_transforms_by_their_former_modules_opens():
    run = ours("""
        import sys, types
        former = sys.modules["torchvision.transforms._geometry"] = types.ModuleType("former")
        former.CenterCrop = type("CenterCrop", (nn.Module,), {"__module__": "torchvision.transforms._geometry"})
        crop = former.CenterCrop()
        crop.size = (2, 2)
        torch.save({"crop": crop, "weights": torch.ones(4, 4)}, "old.pt")
        del sys.modules["torchvision.transforms._geometry"]
        loaded = torch.load("old.pt", weights_only=False)
        print(loaded["crop"](loaded["weights"]).shape)
    """)
    assert run.lines == ["torch.Size([2, 2])"]


def test_read_image_refuses_to_cut_sixteen_bits_down_to_eight():
    run = ours("""
        import PIL.Image
        PIL.Image.fromarray(np.full((2, 2), 300, np.uint16)).save("deep.png")
        torchvision.io.read_image("deep.png", "GRAY")
    """)
    assert "up to 8 bits a channel" in run.err


def test_the_functions_agree():
    assert_shows_the_same(
        IMAGES
        + """
for image in [*pils, floats[0]]:
    for call in [
        "crop(image, -2, 3, 9, 30)", "center_crop(image, [5, 6])", "resized_crop(image, 1, 2, 8, 9, [5, 5])",
        "hflip(image)", "vflip(image)", "rotate(image, 33)", "rotate(image, 90, expand=True)", "pad(image, [2], 1)",
        "affine(image, 10, [1, 2], 1.1, 5.0, BILINEAR)", "adjust_brightness(image, 1.5)", "adjust_contrast(image, 0.5)",
        "adjust_saturation(image, 2)", "adjust_hue(image, -0.2)", "rgb_to_grayscale(image)", "resize(image, 7)",
        "get_dimensions(image)", "get_image_size(image)", "crop(image, *T.RandomCrop.get_params(image, (5, 6)))",
    ]:
        show(call, eval("TF." + call))
show("blur", TF.gaussian_blur(floats[0], 5))
show("converted", pils[0].convert("L")), show("converted", pils[1].convert("RGB")), show("by Pillow", pils[0].resize((4, 5)))
x = floats[0].clone().requires_grad_()
T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.2)])(x).square().sum().backward()
show("gradient", x.grad / 100)
""",
        tolerance=1e-5,
    )


def test_grids_and_saved_pictures_agree():
    assert_shows_the_same(
        """
        import PIL.Image
        from torchvision.utils import make_grid, save_image
        batch = torch.randn(7, 3, 5, 6)
        for options in [{}, dict(nrow=3, pad_value=0.5), dict(normalize=True, padding=0),
                        dict(normalize=True, scale_each=True), dict(normalize=True, value_range=(-1, 1))]:
            for images in (batch, batch[:, :1], batch[0], batch[0, 0], list(batch[:2])):
                show(options, make_grid(images, **options))
        for name in ("grid.png", "grid.bmp"):
            save_image(batch.requires_grad_(), name, nrow=4)
            show(name, PIL.Image.open(name))
        show("unchanged", batch)
        """,
        tolerance=2e-7,
    )


def test_a_prepared_step_can_draw_and_augment_its_own_batches():
    script = """
    images, weight = torch.rand(40, 1, 8, 8), torch.ones(1, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.1)
    augment = T.Compose([T.RandomCrop(6, padding=1), T.RandomHorizontalFlip(), T.Normalize((0.5,), (0.5,))])
    def step():
        optimizer.zero_grad()
        loss = (augment(images[torch.randint(40, (5,))]) * weight)[..., 0].square().mean()
        loss.backward()
        optimizer.step()
        return loss
    if hasattr(torch, "yard"):
        torch.compile(step).prepare().run(6)
    else:
        [step() for _ in range(6)]
    show("weight", weight), show("the next draw", torch.rand(1))
    """
    assert_shows_the_same(script, tolerance=1e-6)


def test_new_angles_and_positions_cost_no_round_trip():
    script = """
    image = torch.rand(3, 20, 20)
    for step in range(30):
        TF.adjust_brightness(TF.crop(TF.rotate(image, step * 1.5), step % 5, step % 7, 8, 8), step / 10)
        if step == 0:
            before = torch.yard.stats()["round_trips"]
    print(torch.yard.stats()["round_trips"] - before)
    """
    assert ours(script).lines == ["0"]


def test_mistakes_are_named():
    attempts = {
        "T.Normalize(0.5, 0.5)(TF.to_pil_image(x))": "TypeError Normalize takes a tensor, and got a PIL image",
        "T.ToTensor()(x)": "TypeError ToTensor takes a PIL image, and got a tensor",
        "T.Normalize([0.5] * 3, [0.5] * 3)(x)": "RuntimeError Normalize has 3 channels' values",
        "T.Normalize(0, 0)(x)": "ValueError std evaluated to zero",
        "T.RandomCrop(9)(x)": "ValueError Required crop size (9, 9) is larger than input image size (4, 4)",
        "T.Resize(10**6)(x)": "ValueError An image's sides are 1 to 16,384 pixels",
        "T.Resize(5)('cat.png')": "TypeError Unexpected type <class 'str'>",
        "T.Pad((1, 2, 3))": "ValueError Padding must be an int or a 1, 2, or 4 element tuple",
        "T.Compose([T.Pad(0)] * 101)(x)": "ValueError A pipeline has at most 100 transforms",
        "T.RandAugment(10**4)(x)": "ValueError An automatic augmentation has at most 1,000 operations",
        "T.RandAugment(magnitude=31)(x)": "IndexError RandAugment's magnitude should be below",
        "v2.MixUp()(x[None], torch.zeros(1).long())": "ValueError num_classes must be passed",
        "v2.MixUp(num_classes=2)(x[None], torch.tensor([2]))": "RuntimeError Class values must be smaller",
    }
    script = f"""
    x = torch.rand(1, 4, 4)
    for source in {list(attempts)}:
        try:
            print("no error:", eval(source))
        except Exception as error:
            print(type(error).__name__, error)
    """
    for line, start in zip(ours(script).lines, attempts.values(), strict=True):
        assert line.startswith(start)
