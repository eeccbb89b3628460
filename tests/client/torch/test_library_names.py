"""What libraries ask of `torch` before they use it."""

import subprocess
from textwrap import dedent

from support.scripts import same, yard
from support.server import TORCHYARD, checkout_environment


def test_metadata_knows_our_packages():
    lines = yard("""
        import importlib.metadata as metadata, importlib.util, safetensors
        print(metadata.version("torch") == torch.__version__, metadata.version("safetensors") == safetensors.__version__)
        for name in ("torch", "torchvision", "safetensors"):
            print("site-packages" in str(metadata.distribution(name).locate_file("")))
        print(importlib.util.find_spec("torch.distributed.fsdp"), importlib.util.find_spec("torch.fx").name)
    """).lines
    assert lines == ["True True", "False", "False", "False", "None torch.fx"]


def test_what_cannot_work_imports_and_raises_when_it_is_used():
    lines = yard("""
        from torch.autograd.graph import save_on_cpu
        from torch.distributed.tensor import DTensor
        from torch.nn.attention.flex_attention import flex_attention
        from torch.nn.parallel import DistributedDataParallel
        class Wrapper(DistributedDataParallel):
            graph: torch.cuda.CUDAGraph | None
        assert not isinstance(torch.ones(1), DTensor)
        for use in (save_on_cpu, flex_attention, Wrapper, torch.cuda.CUDAGraph, torch.ops.aten.add.Tensor):
            try:
                use()
            except NotImplementedError as error:
                print(str(error).partition(" is not available in Torchyard: ")[0].rpartition(".")[2])
    """).lines
    assert lines == ["save_on_cpu", "flex_attention", "DistributedDataParallel", "CUDAGraph", "add"]


def test_flops_are_counted_by_module_in_both_passes():
    same("""
        from torch.utils.flop_counter import FlopCounterMode
        model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.Sequential(nn.ReLU(), nn.Linear(6, 4)))
        for _ in range(2):
            with FlopCounterMode(display=False) as counter:
                (model(torch.ones(5, 2, 8, requires_grad=True) * 2) @ torch.ones(4, 1)).sum().backward()
            counts = counter.get_flop_counts()
            print(counter.get_total_flops(), sorted((name, str(op), n) for name in counts for op, n in counts[name].items()))
    """)


def test_grouped_products():
    same("""
        x, weights = torch.randn(8, 4, requires_grad=True), torch.randn(3, 4, 4, requires_grad=True)
        for ends in ([2, 5, 8], [0, 8, 8]):
            ends = torch.tensor(ends, dtype=torch.int32)
            product = F.grouped_mm(x, weights, offs=ends)
            print(product.tolist(), torch.autograd.grad(product.square().sum(), [x, weights]))
        ends = torch.tensor([4, 8, 12], dtype=torch.int32)
        wide, weights = torch.randn(4, 12), weights.detach()
        print(F.grouped_mm(weights, wide, offs=ends), F.grouped_mm(wide, wide.T, offs=ends), F.grouped_mm(weights, weights))
    """)


def test_a_confined_engine_counts_flops_and_rehearses(server, tmp_path):
    (tmp_path / "main.py").write_text(
        dedent("""
        import torch
        from torch.utils.flop_counter import FlopCounterMode
        torch.set_grad_enabled(False)
        with FlopCounterMode(display=False) as counter:
            for rows in range(1, 6):
                torch.ones(rows, 3) @ torch.ones(3, 4)
        trips = []
        for rows in range(1, 9):
            torch.ones(rows, 2).sum().item()
            trips.append(torch.yard.stats()["round_trips"])
        print(counter.get_total_flops(), trips[-1] - trips[-2])
        """)
    )
    command = [*TORCHYARD, "run", tmp_path, "--server", server.link]
    printed = subprocess.check_output(command, env=checkout_environment(), text=True)
    assert printed.split() == [str(2 * (1 + 2 + 3 + 4 + 5) * 3 * 4), "1"]
