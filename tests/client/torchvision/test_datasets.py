"""Data sets on the engine, beside torchvision's reading the same data from files."""

import json

import pytest

from support.datasets import assert_shows_the_same, ours

BATCHES = """
def show_batches(label, dataset, **options):
    for images, targets in DataLoader(dataset, batch_size=16, shuffle=True, **options):
        show(label, images), show(label, targets)
    show((label, "the next draw"), torch.rand(1))
"""
EVERY_SET = """
augment = T.Compose([T.RandomCrop(28, 3), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize((0.1,), (0.3,))])
mnist = datasets.MNIST("data", transform=augment)
show_batches("MNIST", random_split(mnist, [0.2, 0.8])[0])
jitter = v2.Compose([v2.RandomResizedCrop(12), v2.ColorJitter(0.3, hue=0.1), v2.ToImage()])
cifar = datasets.CIFAR10("data", transform=jitter)
show_batches("CIFAR", cifar, num_workers=2)
folder = datasets.ImageFolder("data/Insects/train", T.Compose([T.Resize(14), T.CenterCrop(12), T.ToTensor()]))
show_batches("folder", folder)
show("printed", repr(datasets.MNIST("data", True, T.Compose([T.Resize(9), T.ToTensor()]), T.Lambda(int))))
for each in (mnist, cifar, folder):
    show("facts", repr([len(each), each.classes, each.class_to_idx, type(each.targets).__name__, type(each[-1][1])]))
    show("targets", each.targets)
    each.transform = None
    show("a sample", each[3][0]), show("its size", each[3][0].size)
show("data", mnist.data[:3]), show("data", cifar.data[:3]), show("paths", repr(folder.samples))
"""


@pytest.mark.usefixtures("torchvision_installed")
class TestBesideTorchvision:
    def test_the_servers_data_sets_give_the_same_batches_and_draws(self, files, served):
        assert_shows_the_same(BATCHES + EVERY_SET, files=files, datasets=served)

    def test_so_do_the_scripts_own_files(self, files):
        assert_shows_the_same(BATCHES + EVERY_SET, files=files, local=True)

    def test_the_other_data_sets_run_from_torchvisions_source(self, files):
        script = """
import os, pickle, shutil
augment = T.Compose([T.Resize((12, 12)), T.TrivialAugmentWide(), T.ToTensor()])
shutil.copytree("data/MNIST", "data/KMNIST", dirs_exist_ok=True)
os.makedirs("data/cifar-100-python", exist_ok=True)
pixels = np.random.default_rng(0).integers(0, 256, (20, 3072), np.uint8)
for name, content in (("train", {"data": pixels, "fine_labels": list(range(20))}), ("meta", {"fine_label_names": ["a"]})):
    with open(f"data/cifar-100-python/{name}", "wb") as file:
        pickle.dump(content, file)
datasets.cifar.check_integrity = lambda *_: True
for each in (
    Subset(datasets.KMNIST("data", transform=augment), range(20)),
    datasets.CIFAR100("data", transform=augment),
    datasets.FakeData(5, (3, 9, 9), transform=augment),
    datasets.DatasetFolder("data/Insects/val", datasets.folder.pil_loader, (".bmp",), augment),
):
    show_batches(type(each).__name__, each)
show("names", repr(sorted(datasets.__all__)))
"""
        assert_shows_the_same(BATCHES + script, files=files, local=True)

    def test_a_scripts_own_code_is_never_bypassed(self, files, served):
        script = """
class Noisy(datasets.MNIST):
    raw_folder = "data/MNIST/raw"
    def __getitem__(self, index):
        image, target = super().__getitem__(index)
        return image + torch.rand(1), target + index

class Twice(T.RandomHorizontalFlip):
    def forward(self, image):
        return super().forward(super().forward(image))

def test_set(*transforms, kind=datasets.MNIST, **options):
    return kind("data", train=False, transform=T.Compose(transforms), **options)

one_hot = T.Lambda(lambda y: torch.zeros(10).scatter_(0, torch.tensor(y), value=1))
noise = lambda x: x.flatten() + torch.rand(1)
show_batches("a subclass", test_set(T.ToTensor(), kind=Noisy))
show_batches("a transform's subclass", test_set(Twice(), T.ToTensor()))
show_batches("one-hot", test_set(T.ToTensor(), target_transform=one_hot))
show_batches("noise", test_set(T.ToTensor(), noise, target_transform=lambda y: y + torch.rand(())))
show_batches("draws on both sides", test_set(T.RandomCrop(20), T.ToTensor(), noise))
show_batches("through NumPy", test_set(np.array, T.ToTensor()))
show_batches("collated", test_set(T.ToTensor()), collate_fn=lambda batch: batch[-1])

changed = test_set(T.ToTensor())
keep = changed.targets < 5
changed.data, changed.targets = changed.data[keep], changed.targets[keep]
changed.targets[changed.targets == 1] = 9
changed.data[:, :3] = 0
show_batches("changed", changed), show("changed", [target for _, target in changed])
cifar = test_set(T.ToTensor(), kind=datasets.CIFAR10)
cifar.data, cifar.targets = cifar.data[:5, ::2], np.array(cifar.targets[:5])
edited = test_set(T.ToTensor(), kind=datasets.CIFAR10)
edited.data = pixels = edited.data.copy()
for workers in (0, 2):
    pixels[:, workers] = 255
    edited.data[1] //= 2
    show("assigned, then edited", next(iter(DataLoader(edited, 3, num_workers=workers)))[0]), show("one", edited[1][0])
show_batches("changed", cifar)
show_batches("another copy is unchanged", test_set(T.ToTensor()))
"""
        assert_shows_the_same(BATCHES + script, files=files, datasets=served)


def traffic(served, dataset):
    """What a second pass over 10 batches of 20 costs, beyond starting it."""
    script = f"""
augment = T.Compose([T.RandomCrop(28, 2), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize((0.5,), (0.5,))])
class Wrapped(Dataset):
    inner = datasets.MNIST("data")
    def __len__(self): return 200
    def __getitem__(self, index):
        image, target = self.inner[index]
        return augment(image), target
loader = DataLoader({dataset}, batch_size=20, shuffle=True)
list(loader)
batches = iter(loader)
next(batches)
before = torch.yard.stats()
count = sum(1 for _ in zip(range(len(loader) - 1), batches))
torch.zeros(1).item()
print(json.dumps({{name: (value - before[name]) / count for name, value in torch.yard.stats().items()}}))
"""
    return json.loads(ours(script, served).lines[0])


@pytest.mark.parametrize(
    "dataset",
    [
        "random_split(datasets.MNIST('data', transform=augment), [200, 0])[0]",
        "Subset(datasets.ImageFolder('insects', T.Compose([T.RandomResizedCrop(9), T.ToTensor()])), list(range(50)) * 4)",
        "datasets.MNIST('data', transform=v2.Compose([v2.RandAugment(), v2.AugMix(), v2.ToImage()]))",
        "Subset(datasets.ImageFolder('insects', torchvision.models.ResNet18_Weights.DEFAULT.transforms()), [0, 9] * 100)",
    ],
)
def test_an_augmented_batch_is_two_calls_and_no_pixel_travels(served, dataset):
    each_batch = traffic(served, dataset)
    assert each_batch["round_trips"] < 0.4  # those of the last read
    assert each_batch["operations"] < 3
    assert each_batch["bytes_sent"] < 700
    assert each_batch["bytes_received"] < 100


def test_a_data_set_around_ours_costs_a_call_a_sample_and_no_trip(served):
    each_batch = traffic(served, "Wrapped()")
    assert each_batch["round_trips"] < 0.4
    assert each_batch["operations"] < 24
    assert each_batch["bytes_received"] < 100


def test_an_npz_files_arrays_are_tensors_that_a_run_may_change_for_itself(served):
    script = """
    arrays = torch.yard.dataset("Table")
    print(torch.yard.datasets(), {key: value.tolist() for key, value in arrays.items()}, arrays["none"].shape)
    arrays["x"].zero_()
    print(arrays["x"].sum().item(), torch.yard.dataset("table")["x"].sum().item())
    """
    assert ours(script, served).lines == [
        "['cifar10', 'insects', 'mnist', 'table'] "
        "{'x': [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]], 'none': [], 'one': 7} torch.Size([0, 2])",
        "0.0 15.0",
    ]


def test_what_is_missing_is_named(served):
    attempts = {
        "datasets.FashionMNIST('data')": "Dataset not found. You can use download=True",
        "datasets.ImageFolder('data/cats')": "names one of the server's data sets (cifar10, insects, mnist, table)",
        "datasets.ImageFolder('insects/test')": "Couldn't find any class folder in insects/test",
        "datasets.ImageFolder('table')": "Open it with torch.yard.dataset('table')",
        "torch.yard.dataset('insects')": "Open it with torchvision.datasets.ImageFolder('insects')",
        "torch.yard.dataset('../token')": "The server has no data set '../token'; it has cifar10,",
        "datasets.MNIST('data')[200]": "index 200 is out of bounds",
        "datasets.CIFAR10('data').data.fill(0)": "read-only",
        "next(iter(DataLoader(datasets.MNIST('data'))))": "found <class 'torchvision.image.Sample'>",
        "next(iter(DataLoader(datasets.ImageFolder('insects', T.ToTensor()), 9)))": "to be equal size",
    }
    script = f"""
    for source in {list(attempts)}:
        try:
            print("no error:", eval(source))
        except Exception as error:
            print(error)
    """
    for line, part in zip(ours(script, served).lines, attempts.values(), strict=True):
        assert part in line


def test_a_damaged_data_set_says_what_to_do(tmp_path):
    (tmp_path / "short").mkdir()
    (tmp_path / "short/0.bin").write_bytes(b"123")
    manifest = {
        "format": 1,
        "kind": "arrays",
        "arrays": {"x": {"file": "0.bin", "dtype": "int64", "shape": [5]}},
    }
    (tmp_path / "short/manifest.json").write_text(json.dumps(manifest))
    assert (
        "cut short. The server's owner should add it again"
        in ours("torch.yard.dataset('short')", tmp_path).err
    )
