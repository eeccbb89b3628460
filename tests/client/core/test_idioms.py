"""What people type first, and paste from course work and old answers."""

from support.scripts import same, yard


def test_assigning_the_private_name_of_grad_assigns_grad():
    same("""
        shared, local = torch.zeros(2, requires_grad=True), torch.ones(2, requires_grad=True)
        for _ in range(3):
            local._grad = None
            (local * 3).sum().backward()
            shared._grad = local.grad.clone()
            shared.sum().backward()
            print(shared.grad, local._grad, shared._grad is shared.grad)
    """)


def test_tensors_made_from_arrays_share_and_are_laid_out_as_natively():
    same("""
        import numpy as np
        single, double, scalar = np.ones(2, np.float32), np.ones(2), np.array(1.0)
        made = [torch.Tensor(single), torch.FloatTensor(double), torch.DoubleTensor(double), torch.tensor(single)]
        made += [torch.as_tensor(scalar), torch.Tensor(scalar), torch.from_dlpack(double)]
        for array in (single, double, scalar):
            array += 1
        print(made, np.from_dlpack(made[0]))

        cube = np.arange(24.0).reshape(2, 3, 4)
        for array in (cube.T, cube.transpose(1, 2, 0), cube[:, ::2], cube.T[::2], np.broadcast_to(cube[0, 0], (2, 4))):
            for tensor in (torch.tensor(array), torch.FloatTensor(array), torch.tensor(array, requires_grad=True)):
                print(tensor.stride(), tensor.is_leaf, tensor.tolist(), torch.rand_like(tensor).tolist())
    """)


def test_legacy_constructors_and_methods():
    same("""
        from decimal import Decimal
        from fractions import Fraction
        print(torch.Tensor(data=[1, 2]), torch.LongTensor(size=(2, 3)).shape, torch.ones(1).new(size=(4,)).shape)
        print(torch.FloatTensor([Fraction(1, 4), Decimal("2.5")]))
        print(torch.sparse.FloatTensor(torch.tensor([[1], [0]]), torch.ones(1), (2, 2)).to_dense())
        x = torch.arange(4.0)
        x.volatile = True
        print(x.volatile, x.resize(2, 2), x.resize_as(torch.ones(4, 1)), x.clone().map_(torch.tensor(2.0), max))
        print(torch.ones(2, requires_grad=True).unbind()[1].output_nr)
        for wrong in (lambda: torch.Tensor(None), lambda: torch.symeig(x), lambda: x.solve(x), lambda: torch.tensor(b"a")):
            try:
                wrong()
            except (TypeError, RuntimeError) as error:
                print(repr(error))
    """)


def test_a_storage_shows_and_changes_its_tensors_values():
    same("""
        table = torch.tensor([[1, 2], [3, 4]], dtype=torch.int16)
        print(table.tolist())
        storage = table.t().storage()
        storage[1] = 9
        print(storage, table.untyped_storage(), storage[-1], list(storage), table.tolist(), torch.is_storage(storage))
    """)


def test_assert_close_passes_and_fails_as_natively():
    same("""
        torch.testing.assert_close(torch.ones(2), torch.ones(2) + 1e-7)
        torch.testing.assert_close({"a": [torch.arange(2), 1.5]}, {"a": [torch.arange(2), 1.5]})
        for other in (torch.tensor([1.0, 3.0]), torch.ones(2).double(), torch.ones(3)):
            try:
                torch.testing.assert_close(torch.ones(2), other)
            except AssertionError as error:
                print(error)
    """)


def test_a_node_shows_what_it_saved():
    same("""
        w = torch.tensor([2.0, 3.0], requires_grad=True)
        cubed, grown = w**3, w.exp()
        print(cubed.grad_fn._saved_self is w, cubed.grad_fn._saved_exponent, grown.grad_fn._saved_result.tolist())
        print(hasattr(grown.grad_fn, "_saved_other"), hasattr(grown.grad_fn, "variable"))
    """)


def test_a_star_import_gives_the_names_that_it_does_natively():
    same("""
        from torch import *
        print([name in globals() for name in "from_numpy save load vmap Tensor float32 sum nn pi Any compile".split()])
    """)


def test_help_has_pytorchs_text_for_what_is_written_by_hand():
    same("""
        for subject in (torch.tensor, torch.from_numpy, torch.save, torch.Tensor.backward, torch.Tensor.shape):
            print(subject.__doc__[:200])
    """)


def test_set_up_lines_run_on_a_cpu_server():
    same("""
        print(torch.backends.mkl.is_available(), torch.backends.openmp.is_available(), torch.__config__.show())
        torch.cuda.seed_all()
        torch.cuda.random.manual_seed(1)
        torch.cuda.set_rng_state_all(torch.cuda.get_rng_state_all())
        with torch.backends.cuda.sdp_kernel(enable_flash=False):
            print(torch.backends.cuda.flash_sdp_enabled())
        print(torch.backends.cuda.flash_sdp_enabled(), torch.set_flush_denormal(False))
        for operation in (torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn):
            print(operation.fp32_precision)
            operation.fp32_precision = "ieee"
            print(operation.fp32_precision, torch.ones(2, 2) @ torch.ones(2))
        torch._dynamo.config.suppress_errors = True
        from torch.nn.parallel.data_parallel import DataParallel
        print(DataParallel is nn.DataParallel, torch.get_device_module("cpu").__name__, torch.has_mps)
    """)


def test_sdpa_kernel_allows_only_the_given_kernels_and_then_restores_them():
    same("""
        from torch.backends import cuda
        from torch.nn.attention import SDPBackend, sdpa_kernel
        def show():
            print([getattr(cuda, f"{name}_sdp_enabled")() for name in ("flash", "math", "mem_efficient", "cudnn")])
        cuda.enable_flash_sdp(False)
        for allowed in (SDPBackend.MATH, SDPBackend.CUDNN_ATTENTION, [SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
            with sdpa_kernel(allowed):
                show()
            show()
    """)


def test_what_is_seldom_called_can_be_imported_and_is_refused_at_the_call():
    lines = yard("""
        import torch.distributed as dist, torch.multiprocessing as mp, torch.export
        for refused in (dist.init_process_group, mp.spawn, torch.export.export):
            try:
                refused("anything")
            except NotImplementedError as error:
                print(error)
    """).lines
    assert ["is not available in Torchyard: " in line for line in lines] == [True] * 3


def test_the_profiler_counts_the_engines_operations_and_the_scripts_labels():
    same("""
        from torch.profiler import ProfilerActivity, profile, record_function
        x = torch.ones(4, 4)
        for watching in (profile(activities=[ProfilerActivity.CPU], record_shapes=True), torch.autograd.profiler.profile()):
            with watching as result:
                for _ in range(3):
                    with record_function("squaring"):
                        x.mm(x)
            x.mm(x)
            averages = result.key_averages()
            print([(row.key, row.count, row.cpu_time_total > 0) for row in averages if row.key in ("squaring", "aten::mm")])
            print("squaring" in averages.table(sort_by="cpu_time_total", row_limit=20))
    """)


def test_importing_a_missing_name_says_that_it_is_missing_here():
    lines = yard("""
        for names in ("torch import from_file", "torch.cuda import nccl"):
            try:
                exec(f"from {names}")
            except ImportError as error:
                print(error)
        print(hasattr(torch, "from_file"))
    """).lines
    assert lines == [
        "torch.from_file is not available in Torchyard",
        "torch.cuda.nccl is not available in Torchyard",
        "False",
    ]


def test_a_subclass_that_would_intercept_the_dispatcher_is_refused():
    run = yard("""
        class Logged(torch.Tensor):
            @classmethod
            def __torch_dispatch__(cls, func, types, args, kwargs):
                print(func)
    """)
    assert "__torch_dispatch__ is not available in Torchyard" in run.err
