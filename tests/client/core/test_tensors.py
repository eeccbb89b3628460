from support.scripts import same, yard


def test_printing_and_formatting():
    same("""
        x = torch.randn(2, 3, requires_grad=True)
        print(x, x * 2, nn.Parameter(x), torch.arange(2000), x.double().sum(), torch.tensor([]), x.max(1), sep="\\n")
        print(f"{x.sum():.3f} {x[0, 0]} {x[0]}", "%.2f %d" % (x.sum(), torch.tensor(3)), x.shape, x.size()[1:])
        print(x.dtype, x.device, repr(x.device), x.layout, x.type(), type(x), torch.finfo(), torch.iinfo(torch.int8))
        for options in ({"precision": 2}, {"sci_mode": True}, {"profile": "short"}, {"profile": "default"}):
            torch.set_printoptions(**options)
            print(x, torch.eye(2).to_sparse(), torch.empty(2, device="meta"))
    """)


def test_every_ordinary_dtype_is_made_and_read():
    same("""
        for name in "bool uint8 int8 int16 int32 int64 half bfloat16 float double cfloat cdouble float8_e5m2".split():
            x = torch.tensor([[0, 1, 2], [3, 100, 5]], dtype=getattr(torch, name))
            print(x.tolist(), x.t().tolist(), x[1, 1].item(), x[:, ::2].tolist(), x[0].expand(2, 3).tolist())
        z = torch.tensor([1 + 2j, 3])
        print(z, z.conj().tolist(), z.conj().imag.tolist(), z.real.tolist(), z * 1j, complex(z[0]))
        print(torch.tensor([1.0]).view(torch.int32).tolist(), torch.tensor([2**62 + 1]).tolist())
    """)


def test_making_tensors_from_data():
    same("""
        for make in (
            lambda: torch.tensor([True, 2]), lambda: torch.tensor([1, 2.5]), lambda: torch.tensor(range(3)),
            lambda: torch.tensor([[], []]), lambda: torch.tensor([torch.tensor(1.), torch.tensor(2.).double()]),
            lambda: torch.tensor([[1, 2], [3]]), lambda: torch.tensor([torch.ones(2), torch.ones(2)]),
            lambda: torch.tensor("a"), lambda: torch.tensor(["a"]), lambda: torch.tensor(None),
            lambda: torch.tensor([1, [2]]), lambda: torch.tensor([[1], 2]), lambda: torch.tensor([300], dtype=torch.int8),
            lambda: torch.tensor([1.7], dtype=int), lambda: torch.tensor([1], requires_grad=True),
            lambda: torch.tensor([float("nan"), 1]), lambda: torch.tensor(2**70, dtype=torch.float64),
            lambda: torch.Tensor([1, 2]), lambda: torch.Tensor(2, 3).shape, lambda: torch.Tensor(),
            lambda: torch.LongTensor([[1.5]]), lambda: torch.FloatTensor(torch.Size([2, 1])).shape,
            lambda: torch.ones(1).long().new([2, 3]), lambda: torch.ones(1).type(torch.ByteTensor),
            lambda: isinstance(torch.ones(1), torch.FloatTensor), lambda: torch.ones(2).type("torch.IntTensor"),
            lambda: torch.autograd.Variable(torch.ones(1), requires_grad=True), lambda: torch.ones(2).item(),
            lambda: bool(torch.ones(2)), lambda: torch.ones(1) == None, lambda: torch.ones(1) + "a",
            lambda: len(torch.tensor(1)), lambda: 2 in torch.arange(3), lambda: [0, 1, 2][torch.tensor(1)],
            lambda: torch.tensor(1.).data[0],
            lambda: sum(torch.ones(3)), lambda: reversed(torch.arange(3)), lambda: torch.ones(2).size(3),
        ):
            try:
                print(make())
            except Exception as error:
                print(type(error).__name__, error)
    """)


def test_indexing_and_assignment():
    same("""
        rows, mask = torch.tensor([2, 0]), torch.tensor([True, False, True])
        for index in 2 * [
            1, -1, (0, 2), (..., 1), (None, 1, None), slice(1, None), (slice(None, None, 2), -2), rows, mask,
            (rows, rows), (rows[:, None], slice(1, 3), rows), (mask, ..., 0), ([0, 1], [1, 2]), [True, False, True],
            (1, [0, 3]), torch.tensor(1), (slice(None), torch.tensor(2)), (), ..., False, [], range(2), slice(5, 1),
        ]:
            x = torch.arange(36.).view(3, 4, 3)
            x.tolist()
            part = x[index]
            print(part.tolist(), part.shape)
            x[index] = -1
            x[index] += torch.tensor(0.5)
            print(x.tolist(), part.tolist())
    """)


def test_deep_copies_keep_sharing_attributes_and_gradients():
    same("""
        import copy
        base = torch.arange(4.)
        base.note = ["mine"]
        first, second = copy.deepcopy([base, base[2:]])
        second.zero_()
        print(base, first, first.note, copy.copy(base).add_(1), base)
        model = nn.Sequential(nn.Linear(2, 2), nn.LSTM(2, 2))
        model(torch.ones(1, 2))[0].sum().backward()
        twin = copy.deepcopy(model)
        nn.init.zeros_(model[0].weight)
        print(twin[0].weight, twin[0].weight.grad, twin(torch.ones(1, 2))[0])
    """)


def test_generators_and_their_state():
    same("""
        g = torch.Generator().manual_seed(5)
        saved, everything = g.get_state(), torch.get_rng_state()
        print(torch.randn(2, generator=g), torch.rand(2), g.initial_seed(), torch.initial_seed())
        g.set_state(saved)
        torch.set_rng_state(everything)
        with torch.random.fork_rng():
            torch.rand(5)
        print(torch.randn(2, generator=g), torch.rand(2), torch.multinomial(torch.ones(9), 3, generator=g))
    """)


def test_subclasses_and_lazy_modules():
    same("""
        class Tagged(torch.Tensor):
            pass
        class Counting(torch.Tensor):
            seen = []
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                cls.seen.append(func.__name__)
                return super().__torch_function__(func, types, args, kwargs)
        t = torch.ones(2, 2).as_subclass(Tagged)
        print(t + 1, F.relu(t)[0], type(torch.cat([t, t]).double()), Tagged([1, 2]))
        torch.sin(F.softmax(torch.ones(2).as_subclass(Counting), 0))
        print(Counting.seen)
        lazy = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d()).double()
        print(lazy[0].weight, lazy(torch.randn(3, 4).double()), lazy)
    """)


def test_defaults_settings_and_first_things_typed():
    same("""
        print(torch.__version__, torch.__version__ >= "2.0", torch.get_default_dtype(), torch.pi)
        print(torch.randn.__doc__[:200], torch.Tensor.view.__doc__[:100], F.relu.__doc__, F.conv2d.__doc__[:99])
        torch.set_default_dtype(torch.float64)
        print(torch.ones(1).dtype, torch.tensor([1.5]).dtype, nn.Linear(1, 1).weight, torch.ones(1).float())
        with torch.device("meta"):
            print(nn.Linear(2, 2).weight)
        torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
        torch.use_deterministic_algorithms(True)
        print(torch.backends.cudnn.benchmark, torch.are_deterministic_algorithms_enabled(), torch.rand(1))
        double = lambda x: x * 2
        print(torch.jit.script(nn.ReLU())(torch.ones(1)), nn.utils.skip_init(nn.Linear, 2, 3).weight.shape)
    """)


def test_pytorchs_warnings_come_at_the_scripts_line():
    run = yard("""
        torch.ones(1).std()
        F.mse_loss(torch.ones(2, 1), torch.ones(2))
    """)
    assert "main.py:2: UserWarning: std(): degrees of freedom" in run.err
    assert "main.py:3: UserWarning: Using a target size" in run.err


def test_labels_behave_as_devices_on_a_cpu_server_with_one_notice():
    run = yard("""
        x = torch.ones(2, requires_grad=True)
        moved, model = x.cuda(), nn.Linear(2, 1).to("cuda")
        model(moved * torch.tensor(2.)).sum().backward()
        print(moved, moved.cuda() is moved, x.grad.device, model.weight.grad.device, torch.cuda.is_available())
        moved.detach().zero_()
        print(x.tolist(), torch.zeros_like(moved).device, moved[torch.tensor([0])].device)
        for attempt in (lambda: x + moved, lambda: model(x), lambda: moved.detach().numpy(), lambda: x.to("cuda:1")):
            try:
                attempt()
            except (RuntimeError, TypeError) as error:
                print(str(error)[:45])
    """)
    assert run.lines == [
        "tensor([1., 1.], device='cuda:0', grad_fn=<ToCopyBackward0>) True cpu cuda:0 False",
        "[1.0, 1.0] cuda:0 cuda:0",
        *["Expected all tensors to be on the same device"] * 2,
        "can't convert cuda:0 device type tensor to nu",
        "CUDA error: invalid device ordinal. A run has",
    ]
    assert run.err.count("Torchyard: ") == 1


def test_a_missing_name_says_that_it_is_missing_here():
    lines = yard("""
        for text in ("torch.from_file", "torch.ones(1).q_scale", "torch._C._jit_get_operation", "torch.nonsense"):
            try:
                eval(text)
            except AttributeError as error:
                print(error)
        try:
            import torch.utils.cpp_extension
        except ImportError as error:
            print(error)
    """).lines
    assert ["not available in Torchyard" in line for line in lines] == [True, True, True, False, True]
