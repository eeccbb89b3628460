"""The engine as a hostile client sees it: raw messages, with no client code in between."""

import weakref

import pytest
import torch

from torchyard.engine.operations import OPERATIONS
from torchyard.engine.ops import traits
from torchyard.engine.process.executor import Executor
from torchyard.wire import VERSION, messages
from torchyard.wire.jobs import decode_job_reply, encode_job
from torchyard.wire.messages import Definition, Failure, Mode


class Engine:
    """An executor joined to the test in memory."""

    def __init__(self):
        self.executor = Executor(self, torch.device("cpu"))

    def receive(self, timeout=None):
        return self.message

    def send(self, message):
        self.reply = message

    def exchange(self, message):
        self.message = message
        self.executor.serve_one()
        _, _, results, failures, *_ = messages.unpack(self.reply)
        return [result for _, result in results], [Failure(*failure) for failure in failures]

    def run(self, *commands):
        return self.exchange(messages.pack([VERSION, 0, commands]))

    def ask(self, name, *args, ids=(), first=1, answer=None, verify=False, **kwargs):
        definition = Definition(name, args, kwargs, len(ids), 0, Mode(), "cpu")
        kind = messages.ASK if answer is None else messages.CALL
        return self.run([messages.DEFINE, 0, definition, answer, verify], [kind, 0, ids, [], first, []])


@pytest.fixture
def engine():
    return Engine()


NAMESPACES = {
    "torch": torch, "Tensor": torch.Tensor, "property": torch.Tensor, "nn": torch._C._nn, "F": torch.nn.functional,
    "linalg": torch.linalg, "fft": torch.fft, "special": torch.special, "sparse": torch.sparse,
    "masked": torch.masked, "optim": torch.optim,
}  # fmt: skip
DANGEROUS = """
    torch.load torch.save torch.from_file torch.hub torch.compile torch.jit torch.ops torch.os torch.ctypes
    torch.frombuffer torch.from_dlpack torch.vmap torch.cond torch.set_num_threads torch.set_default_device
    torch.unsafe_split torch.segment_reduce torch._C torch.import_ir_module torch.mkldnn_convolution
    Tensor.data_ptr Tensor.set_ Tensor.apply_ Tensor.map_ Tensor.storage Tensor.untyped_storage
    Tensor.share_memory_ Tensor.register_hook Tensor.__class__ Tensor.__reduce_ex__ Tensor.__getattribute__
    Tensor.__dlpack__ Tensor.numpy F.importlib F.torch property.__class__ property.grad_fn
""".split()  # noqa: SIM905


def test_every_name_outside_the_list_is_refused(engine):
    everything = {f"{prefix}.{name}" for prefix, owner in NAMESPACES.items() for name in dir(owner)}
    odd = [
        "torch.os.system",
        "torch.add.__globals__",
        "torch.add ",
        "add",
        "eval",
        "",
        ".",
        None,
        3,
        ["torch.add"],
    ]
    outside = [*sorted(everything - OPERATIONS.keys()), *odd]
    assert len(outside) > 1500
    assert set(DANGEROUS) <= everything - OPERATIONS.keys()
    for name in outside:
        results, (failure,) = engine.ask(name)
        assert not results
        assert "is not on the engine's list" in failure.message, name


@pytest.mark.parametrize(
    "name", ["torch.load", "torch.os.system", "hook_tensor", "configure", "keep_program"]
)
def test_a_program_is_held_to_the_list_too(engine, name):
    engine.exchange(encode_job({"program": {"version": 1, "ops": [{"op": name}], "outputs": []}}))
    error = decode_job_reply(engine.reply)["error"]
    assert error["field"] == "program.ops[0]"
    assert name in error["message"]


@pytest.mark.parametrize(
    "value", [{"dtype": "os"}, {"layout": "_mkldnn"}, {"import": "os"}, {"handle": 5}, {}]
)
def test_arguments_are_data_from_fixed_tables(engine, value):
    results, (failure,) = engine.ask("torch.zeros", 1, dtype=value)
    assert (results, failure.type) == ([], "ValueError")


def test_uninitialised_memory_is_zeroed(engine):
    for round in range(20):
        engine.ask("torch.full", [4096], 7.0, first=1)
        engine.run([messages.FREE, [1]])
        engine.ask("torch.empty", 4096 if round % 2 else 1, first=2)
        engine.ask("Tensor.resize_", {"handle": 0}, 4096, ids=[2], first=3)
        ((data, _),), _ = engine.run([messages.READ, 2, 0, 0, 4096], [messages.FREE, [2]])
        assert data == bytes(4 * 4096)


def test_strides_and_sparse_indices_are_checked(engine):
    engine.ask("torch.ones", 1, first=1)
    engine.ask("torch.full", [1, 1], 10**6, first=2)
    for name, args, ids in (
        ("Tensor.as_strided", ({"handle": 0}, [2], [1000]), [1]),
        ("Tensor.as_strided", ({"handle": 0}, [5], [2**62]), [1]),
        ("view_storage", ({"handle": 0}, {"dtype": "float32"}, 0, [2], [1]), [1]),
        ("torch.sparse_coo_tensor", ({"handle": 1}, {"handle": 0}, [3]), [1, 2]),
    ):
        results, failures = engine.ask(name, *args, ids=ids, first=3)
        assert (results, len(failures)) == ([], 1), name


def test_a_graph_that_was_walked_goes_with_its_handles(engine):
    engine.ask("torch.ones", 2, requires_grad=True, first=1)
    engine.ask("torch.sin", {"handle": 0}, ids=[1], first=2)
    engine.ask("keep_grad_fn", {"handle": 0}, 3, ids=[2])
    results, failures = engine.ask("next_functions", {"handle": 0}, 4, ids=[3])
    assert ("AccumulateGrad" in str(results), failures) == (True, [])
    leaf = weakref.ref(engine.executor.handles.live[1].untyped_storage())
    engine.run([messages.FREE, [1, 2, 3]])
    assert leaf() is not None
    engine.run([messages.FREE, [4]])
    assert leaf() is None


def test_a_wrong_prediction_is_an_error_and_never_a_result(engine):
    (answer,), _ = engine.ask("torch.zeros", 3)
    _, (failure,) = engine.ask("torch.zeros", 4, first=2, answer=answer)
    assert "mispredicted torch.zeros" in failure.message
    results, (failure,) = engine.run([messages.READ, 2, 0, 0, 3])
    assert (results, "mispredicted" in failure.message) == ([], True)


def test_a_remembered_answer_is_verified_in_full(engine):
    engine.ask("torch.ones", 4, requires_grad=True)
    (answer,), _ = engine.ask("torch.sin", {"handle": 0}, ids=[1], first=2)
    options = {"ids": [1], "first": 3, "answer": answer}
    assert not engine.ask("torch.sin", {"handle": 0}, **options, verify=True)[1]
    answer[1][0][1][1] = []  # as if no gradient reached the argument, which its form does not show
    assert not engine.ask("torch.sin", {"handle": 0}, **options)[1]
    assert "mispredicted" in engine.ask("torch.sin", {"handle": 0}, **options, verify=True)[1][0].message


def test_a_view_at_an_unpredicted_place_is_an_error(engine):
    engine.ask("torch.ones", 4)
    (answer,), _ = engine.ask("Tensor.narrow", {"handle": 0}, 0, 1, 2, ids=[1], first=2)
    _, (failure,) = engine.ask("Tensor.narrow", {"handle": 0}, 0, 2, 2, ids=[1], first=3, answer=answer)
    assert "another place" in failure.message


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"\xc1",
        b"\x91" * 5000,
        *map(messages.pack, (None, [VERSION + 1, 0, []], *([VERSION, 0, it] for it in ([[]], [[99]], 7)))),
    ],
    ids=range(8),
)
def test_a_malformed_message_gets_a_failure_and_the_engine_goes_on(engine, message):
    assert engine.exchange(message)[1]
    assert not engine.ask("torch.ones", 2)[1]


def test_every_operation_that_pytorch_tags_as_value_dependent_is_never_remembered():
    # Integer indexing is tagged too, wrongly; the others here return no tensor of a value-dependent shape.
    static = {"index", "item", "equal", "allclose", "is_nonzero"}
    mask = torch.tensor([True, False])
    for stem in {operation.stem for operation in OPERATIONS.values()} - static - {""}:
        packet = getattr(torch.ops.aten, stem, None) if not stem.startswith("__") else None
        tags = {tag for name in (packet.overloads() if packet else ()) for tag in getattr(packet, name).tags}
        if torch.Tag.dynamic_output_shape in tags:
            assert not traits.is_static(stem, False, [mask], {}), stem
