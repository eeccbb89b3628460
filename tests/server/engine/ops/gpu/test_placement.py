"""On a GPU server every result lies on the device, and every draw comes from the generator that the script means."""

import pytest

from support.scripts import native, same, yard
from support.second_device import GPUS

pytestmark = pytest.mark.parametrize("device", GPUS)


def test_calls_without_a_tensor_and_calls_with_host_arguments(device):
    same(
        """
        ones = torch.ones(2, 2)
        sparse = torch.sparse_coo_tensor([[0, 1], [1, 0]], [1.0, 2.0], (2, 2), check_invariants=True)
        print((ones + sparse).tolist(), (ones * torch.add(1, 2)).tolist())
        print((ones + torch.normal(0.0, 1.0, (2, 2))).tolist())
        places = torch.tensor([1, 3])
        print(torch.tensor_split(torch.arange(5), tensor_indices_or_sections=places))
        print(torch.arange(5).tensor_split(places))
        print(torch.rrelu(-ones, training=True, generator=torch.Generator().manual_seed(1)).tolist())
        """,
        device,
    )


@pytest.mark.parametrize("label", ["cpu", "cuda"])
def test_a_prepared_step_draws_with_and_without_a_generator(device, label):
    lines = yard(
        f"""
        w = torch.zeros(3, device="{label}")
        generator = torch.Generator("{label}")

        def step():
            return w + torch.rand(3, generator=generator, device="{label}")

        def noise():
            return w + torch.normal(0.0, 1.0, (3,), device="{label}")

        prepared = torch.compile(step).prepare()
        for take in (step, prepared.step):
            generator.manual_seed(1)
            print([take().tolist() for _ in range(6)])
        prepared = torch.compile(noise).prepare()
        print(len({{tuple(prepared.step().tolist()) for _ in range(6)}}))
        """,
        device=device,
    ).lines
    assert lines == [lines[0], lines[0], "6"]


def test_the_cpus_random_state_decides_dropout_under_its_label(device, tmp_path):
    source = """
        import pathlib
        def mask():
            return F.dropout(torch.ones(64)).tolist(), torch.rand(2).tolist()

        mask()
        saved = torch.get_rng_state()
        first, second = mask(), mask()
        torch.set_rng_state(saved)
        print(saved.shape, first == mask(), second == mask(), first[0] == second[0])
        foreign = torch.Generator().get_state()
        for restore in (lambda: torch.set_rng_state(foreign), lambda: torch.default_generator.manual_seed(3)):
            print([restore(), mask()][1] == [restore(), mask()][1])
        pathlib.Path("state").write_bytes(bytes(saved.tolist()))
        pathlib.Path("drawn").write_text(str(first[1]))
    """
    expected = native(source, tmp_path).lines
    assert yard(source, tmp_path, device).lines == expected
    loading = """
        torch.set_rng_state(torch.tensor([*open("state", "rb").read()], dtype=torch.uint8))
        print(torch.rand(2).tolist())
    """
    assert native(loading, tmp_path).lines == [(tmp_path / "drawn").read_text()]


def test_the_cpus_random_state_leaves_draws_labelled_cuda_alone(device):
    source = """
        saved, first = torch.get_rng_state(), torch.rand(4, device="cuda")
        torch.set_rng_state(saved)
        print(torch.equal(first, torch.rand(4, device="cuda")))
    """
    assert yard(source, device=device).lines == ["False"]
