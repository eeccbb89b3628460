"""torch.save and torch.load, against native PyTorch in both directions."""

import struct
import zipfile

import pytest

from client.files.exchange import assert_exchanged
from support.scripts import native, same, yard
from torchyard.wire.catalog import DTYPES
from torchyard.wire.messages import CHUNK_BYTES

FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])

ATTEMPT = """
def attempt(action):
    try:
        print("gave", action())
    except Exception as error:
        print(type(error).__name__, repr(str(error)) if EXPLAIN else "")
"""


@FORMATS
def test_tensors_of_every_kind_keep_their_values_form_and_sharing(tmp_path, zipped):
    # Natively, the legacy format cannot hold the newer dtypes.
    names = [
        n for n in DTYPES if zipped or not n.startswith(("uint16", "uint32", "uint64", "float8", "complex32"))
    ]
    write = f"""
        import collections
        base = torch.arange(24.0).view(4, 6)
        noted = torch.ones(2); noted.note = "kept"
        value = {{name: (torch.rand(2, 3) * 9).to(getattr(torch, name)) for name in {names}}}
        value |= dict(
            base=base, row=base[2], column=base[:, 1], turned=base.t(), again=base, wide=base[0].expand(2, 6),
            picked=base[torch.tensor(1)], scalar=torch.tensor(7), empty=torch.zeros(0, 3),
            learns=torch.ones(2, requires_grad=True), result=torch.ones(2, requires_grad=True) * 2,
            parameter=nn.Parameter(torch.randn(2)), frozen=nn.Parameter(torch.randn(2), False), noted=noted,
            last=torch.rand(1, 2, 2, 2).to(memory_format=torch.channels_last),
            meta=torch.ones(2, device="meta"),
            conjugate=torch.tensor([1 + 2j]).conj(),
            coo=torch.eye(3).to_sparse(), csr=torch.eye(3).to_sparse_csr(),
            csc=torch.rand(2, 3).to_sparse_csc(),
            plain=[1, 2.5, "é", None, b"bytes", (1, 2), {{3}}, 1j, collections.Counter("aa")],
            names=[torch.Size([2, 3]), torch.float16, torch.device("cpu"), torch.strided],
        )
        torch.save(value, "all.pt", _use_new_zipfile_serialization={zipped})
    """
    read = """
        value = torch.load("all.pt")
        for name, item in value.items():
            print(name, type(item).__name__, item)
            if torch.is_tensor(item) and item.layout is torch.strided:
                print(item.stride(), item.storage_offset(), item.is_leaf, item.is_conj())
        value["base"].mul_(-1)
        print(value["row"], value["column"], value["wide"])
        print(value["again"] is value["base"], value["noted"].note)
    """
    assert_exchanged(tmp_path, write, read)


def test_training_resumes_from_model_optimizer_scheduler_and_generator_state(tmp_path):
    setup = """
        def build():
            model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
            optimizer = torch.optim.AdamW(model.parameters(), 0.1)
            return model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 2)
        def train(model, optimizer, scheduler):
            for _ in range(3):
                optimizer.zero_grad()
                loss = model(torch.randn(16, 4)).square().mean()
                loss.backward(); optimizer.step(); scheduler.step()
            return loss.item()
        parts = build()
    """
    write = """
        train(*parts)
        torch.save([[part.state_dict() for part in parts], torch.get_rng_state()], "resume.pt")
    """
    read = """
        states, generator = torch.load("resume.pt")
        print(states[0]._metadata)
        for part, state in zip(parts, states):
            part.load_state_dict(state)
        torch.set_rng_state(generator)
        print(train(*parts), parts[2].get_last_lr())
    """
    assert_exchanged(tmp_path, setup + write, setup + read)


@FORMATS
def test_a_whole_module_loads_only_on_request(tmp_path, zipped):
    classes = """
        import pickle
        class Marked(torch.Tensor): pass
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.embed, self.out, self.rnn = nn.Embedding(5, 4), nn.Linear(4, 5), nn.LSTM(4, 4)
                self.block = nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu")
                self.out.weight = self.embed.weight
                self.acts = [torch.tanh, F.relu, F.softplus]
                self.marked = torch.ones(2).as_subclass(Marked)
            def forward(self, x):
                x = self.block(self.rnn(self.embed(x))[0])
                return self.out(sum(act(x) for act in self.acts))
    """
    write = f"""
        torch.save(Net(), "net.pt", _use_new_zipfile_serialization={zipped})
    """
    read = """
        try:
            torch.load("net.pt")
        except pickle.UnpicklingError as error:
            print(*(word in str(error) for word in ("weights_only", "add_safe_globals", "__main__.Net")))
        net = torch.load("net.pt", weights_only=False)
        print(net, net.out.weight is net.embed.weight, net.marked, net(torch.tensor([1, 2])))
    """
    assert assert_exchanged(tmp_path, classes + write, classes + read)[0] == "True True True"


def test_plain_pickles_of_tensors_are_exchanged(tmp_path):
    write = """
        import pickle, pathlib
        value = [torch.arange(6).view(2, 3).t(), nn.Parameter(torch.ones(1)), nn.Linear(2, 2).state_dict()]
        pathlib.Path("plain.pkl").write_bytes(pickle.dumps(value))
    """
    assert_exchanged(tmp_path, write, "import pickle; print(pickle.load(open('plain.pkl', 'rb')))")


@FORMATS
def test_tensors_larger_than_a_message_are_exchanged(tmp_path, zipped):
    write = f"""
        large = torch.arange({5 * CHUNK_BYTES // 8 + 3})
        torch.save([large, large[-5:]], "large.pt", _use_new_zipfile_serialization={zipped})
    """
    read = """
        large, tail = torch.load("large.pt")
        print(torch.equal(large, torch.arange(len(large))), tail, tail.storage_offset())
    """
    assert assert_exchanged(tmp_path, write, read)[0].startswith("True")


def test_weights_only_runs_nothing_that_was_not_allowed():
    lines = same(f"""EXPLAIN = False{ATTEMPT}
import argparse, io, os, pickle
from torch.serialization import *
class Call:
    def __reduce__(self): return print, ("ran",)
def saved(value, **options):
    file = io.BytesIO(); torch.save(value, file, **options); file.seek(0)
    return file
settings = argparse.Namespace(lr=0.1)
for zipped in (True, False):
    attempt(lambda: torch.load(saved(Call(), _use_new_zipfile_serialization=zipped)))
attempt(lambda: torch.load(saved(os.getcwd)))
attempt(lambda: torch.load(saved(settings)))
print(get_unsafe_globals_in_checkpoint(saved([settings, torch.ones(1)])))
with safe_globals([argparse.Namespace]):
    attempt(lambda: torch.load(saved(settings)))
attempt(lambda: torch.load(saved(settings)))
add_safe_globals([argparse.Namespace])
attempt(lambda: (torch.load(saved(settings)), argparse.Namespace in get_safe_globals()))
clear_safe_globals()
attempt(lambda: torch.load(saved(settings)))
attempt(lambda: torch.load(saved(1), pickle_module=pickle, weights_only=True))
attempt(lambda: torch.load(saved(settings, pickle_protocol=4), pickle_module=pickle))
    """)
    assert "ran" not in lines


def test_file_objects_paths_and_mistakes_behave_as_natively():
    same(f"""EXPLAIN = False{ATTEMPT}
import gzip, io, pathlib
import numpy as np
torch.save(torch.ones(2), pathlib.Path("é.pt"))
print(torch.load(pathlib.Path("é.pt"), mmap=True))
with open("two.pt", "wb") as file:
    for value in (torch.ones(1), torch.zeros(2)):
        torch.save(value, file, _use_new_zipfile_serialization=False)
with open("two.pt", "rb") as file:
    print(torch.load(file), torch.load(file))
with gzip.open("packed.gz", "wb") as file:
    torch.save(torch.eye(2), file)
print(torch.load(io.BytesIO(gzip.open("packed.gz").read())))
array = np.zeros(3); shared = torch.from_numpy(array); shared.tolist(); array[1] = 5
torch.save(shared, "shared.pt"); print(torch.load("shared.pt"))
x = torch.ones(4)
print(x[1:].untyped_storage().nbytes(), x[1:].untyped_storage().data_ptr() == x.data_ptr())
attempt(lambda: torch.save([x, x.view(torch.int32)], "twice.pt"))
attempt(lambda: torch.save(x, "no/such/folder.pt"))
attempt(lambda: torch.save("name.pt", x))
attempt(lambda: torch.load("absent.pt"))
attempt(lambda: torch.load(io.BytesIO()))
    """)


def test_device_labels_are_saved_and_can_be_mapped(tmp_path):
    run = yard(
        """
        torch.save([torch.ones(2).cuda(), torch.ones(2)], "both.pt")
        for mapping in (None, "cpu", torch.device("cuda"), {"cuda:0": "cpu", "cpu": "cuda"},
                        lambda storage, location: storage, lambda storage, location: storage.cuda(0),
                        lambda storage, location: None, "meta"):
            print(*(tensor.device for tensor in torch.load("both.pt", mapping)))
        try:
            torch.load("both.pt", "cuda:3")
        except RuntimeError as error:
            print("map_location" in str(error))
        """,
        tmp_path,
    )
    assert run.lines == [
        "cuda:0 cpu", "cpu cpu", "cuda:0 cuda:0", "cpu cuda:0", "cpu cpu", "cuda:0 cuda:0", "cuda:0 cpu",
        "meta meta", "True",
    ]  # fmt: skip
    seen = native("torch.load('both.pt', lambda storage, location: print(location) or storage)", tmp_path)
    assert seen.lines == ["cuda:0", "cpu"]


def test_records_are_aligned_so_that_pytorch_can_map_them(tmp_path):
    assert yard("torch.save([torch.ones(3), torch.ones(5).double()], 'a.pt')", tmp_path).status == 0
    content = (tmp_path / "a.pt").read_bytes()
    for entry in zipfile.ZipFile(tmp_path / "a.pt").infolist():
        lengths = struct.unpack_from("<HH", content, entry.header_offset + 26)
        assert (entry.header_offset + 30 + sum(lengths)) % 64 == 0
    assert native("print(sum(t.sum() for t in torch.load('a.pt', mmap=True)).item())", tmp_path).lines == [
        "8.0"
    ]


def test_a_state_dict_is_saved_in_one_round_trip():
    (trips,) = yard("""
        state = nn.Sequential(*(nn.Linear(30, 30) for _ in range(20))).state_dict()
        before = torch.yard.stats()["round_trips"]
        torch.save(state, "model.pt")
        print(torch.yard.stats()["round_trips"] - before)
    """).lines
    assert trips == "1"


def test_a_failed_save_keeps_the_earlier_file(tmp_path):
    run = yard(
        f"""EXPLAIN = False{ATTEMPT}
torch.save(torch.ones(1), "best.pt")
attempt(lambda: torch.save([torch.zeros(1), (n for n in ())], "best.pt"))
x = torch.ones(3)
x[torch.tensor([0])]
attempt(lambda: torch.save(x[torch.tensor([9])], "best.pt"))
print(torch.load("best.pt"))
        """,
        tmp_path,
    )
    assert run.lines == ["TypeError ", "IndexError ", "tensor([1.])"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["best.pt", "main.py"]


def _rezipped(folder, name, change):
    with zipfile.ZipFile(folder / "good.pt") as good, zipfile.ZipFile(folder / name, "w") as bad:
        for entry in good.namelist():
            if (content := change(entry, good.read(entry))) is not None:
                bad.writestr(entry, content, zipfile.ZIP_DEFLATED)


def test_damaged_and_foreign_files_get_errors_that_name_the_cause(tmp_path):
    made = native(
        """
        import pickle
        x = torch.full((100,), 1.0)
        torch.save(x, "good.pt"); torch.save(x, "old.pt", _use_new_zipfile_serialization=False)
        torch.jit.save(torch.jit.trace(nn.ReLU(), x), "script.pt")
        torch.save(torch.quantize_per_tensor(x, 0.1, 0, torch.qint8), "quantized.pt")
        pickle.dump([1], open("pickle.pt", "wb"))
        torch.serialization.set_crc32_options(False); torch.save(x, "unchecked.pt")
        """,
        tmp_path,
    )
    assert made.status == 0, made.err
    good, old = (tmp_path / "good.pt").read_bytes(), (tmp_path / "old.pt").read_bytes()
    one = struct.pack("<f", 1)
    for name, content in {
        "cut.pt": good[:-100],
        "flipped.pt": good.replace(one * 2, one + bytes(4), 1),
        "old_cut.pt": old[:-100],
        "page.pt": b"<!DOCTYPE html><title>Not found</title>",
        "pointer.pt": b"version https://git-lfs.github.com/spec/v1\n",
    }.items():
        (tmp_path / name).write_bytes(content)
    _rezipped(tmp_path, "deflated.pt", lambda name, data: data)
    _rezipped(tmp_path, "missing.pt", lambda name, data: None if name.endswith("data/0") else data)
    _rezipped(tmp_path, "short.pt", lambda name, data: data[:8] if name.endswith("data/0") else data)
    _rezipped(tmp_path, "other.pt", lambda name, data: None if name.endswith(".pkl") else data)
    _rezipped(tmp_path, "overlong.pt", lambda name, data: data.replace(b"Kd\x85", b"Ke\x85"))
    expected = {
        "unchecked": "gave tensor(100.)", "deflated": "gave tensor(100.)", "cut": "damaged or was cut short",
        "flipped": "Bad CRC", "old_cut": "400 bytes, and 300 are left", "page": "a web page",
        "pointer": "Git LFS", "pickle": "use pickle.load", "missing": "is missing",
        "short": "400 bytes, and has 8",
        "other": "no data.pkl", "overlong": "does not fit its storage", "script": "TorchScript",
        "quantized": "quantized tensors",
    }  # fmt: skip
    source = f"""EXPLAIN = True{ATTEMPT}
for name in {list(expected)}:
    attempt(lambda: torch.load(name + ".pt").sum())
    """
    for line, cause in zip(yard(source, tmp_path).lines, expected.values(), strict=True):
        assert cause in line
