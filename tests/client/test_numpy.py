from support.scripts import same, yard


def test_writes_to_either_side_show_in_the_other():
    same("""
        import numpy as np
        t = torch.arange(6.).view(2, 3)
        a, row = t.numpy(), t[1].numpy()
        a[1, 0] = 30
        print(t, row, t.sum().item())
        t.t()[2].mul_(2)
        print(a, row, a.strides, t.t().numpy().strides)
        b = np.arange(12, dtype=np.float64).reshape(3, 4)
        u, column = torch.from_numpy(b), torch.from_numpy(b[:, 1])
        b += 1
        column.zero_()
        print(b, u, column.stride(), u.tolist())
        b[0, 0] = -5
        del b
        print(u, u.numpy(), torch.from_numpy(u.numpy()).add_(1), u)
    """)


def test_copies_do_not_share():
    same("""
        import numpy as np
        a = np.ones(3, dtype=np.float32)
        made = [torch.tensor(a), torch.as_tensor(a), torch.from_numpy(a).double(), torch.from_numpy(a) * 1]
        a[0] = 7
        print(made, np.array(made[1]), torch.tensor([a, a]), torch.tensor(np.float64(2)), torch.tensor(np.int8(2)))
    """)


def test_a_shared_parameter_follows_training_and_takes_edits():
    same("""
        model = nn.Linear(3, 1)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        weights = model.weight.detach().numpy()
        for step in range(4):
            optimizer.zero_grad()
            model(torch.ones(2, 3)).sum().backward()
            model.weight.grad.numpy()[0, 1] = 0
            optimizer.step()
            weights[0, 2] *= 0.5
            print(weights, model.weight)
    """)


def test_numpy_functions_and_operators_take_tensors():
    same("""
        import numpy as np
        t, a = torch.tensor([1., 4., 9.]), np.array([1., 2., 3.])
        print(np.sqrt(t), t + a, t * np.float32(2), np.float64(2) * t, t[np.array([2, 0])], t[np.int64(1)])
        print(t[a > 1], np.asarray(t).mean(), np.concatenate([t, t]), torch.zeros(np.int64(2)), t == a)
        print(torch.FloatTensor(a), torch.LongTensor(np.array([1, 2], dtype=np.int32)))
    """)


def test_refusals_are_pytorchs():
    same("""
        import numpy as np
        for attempt in (
            lambda: torch.ones(1, requires_grad=True).numpy(),
            lambda: torch.ones(1).bfloat16().numpy(),
            lambda: torch.from_numpy(np.arange(3)[::-1]),
            lambda: torch.from_numpy([1]),
            lambda: torch.ones(1, dtype=torch.cfloat).conj().numpy(),
        ):
            try:
                attempt()
            except Exception as error:
                print(type(error).__name__, error)
    """)


def test_an_array_in_place_of_a_tensor_is_told_how_to_convert():
    run = yard("import numpy; nn.Linear(1, 1)(numpy.ones(1))")
    assert "linear(): argument must be Tensor, not numpy.ndarray. Convert it" in run.err


def test_an_array_from_a_large_storage_is_read_only_and_still_follows_writes():
    lines = yard("""
        t = torch.zeros(3000, 1000)
        a = t[5].numpy()
        t.add_(2)
        print(a.flags.writeable, a.sum(), torch.yard.stats()["bytes_received"] < 100_000)
    """).lines
    assert lines == ["False 2000.0 True"]


def test_arrays_that_the_script_has_dropped_cost_no_more_trips():
    lines = yard("""
        import numpy as np
        t = torch.from_numpy(np.ones(4))
        t.add_(1).numpy()
        t.add_(1)
        before = torch.yard.stats()["round_trips"]
        for _ in range(10):
            t.add_(1)
        print(torch.yard.stats()["round_trips"] - before, t.tolist())
    """).lines
    assert lines == ["0 [13.0, 13.0, 13.0, 13.0]"]
