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


def test_parts_of_a_large_tensor_are_shared_too():
    same("""
        t = torch.arange(3e6).view(3000, 1000)
        row, block = t[5].numpy(), t[4:40, 1::2].numpy()
        row -= row.mean()
        print(t[5, :3], block[1, :2], t.sum().item())
        t[4:7].mul_(2)
        whole = t.numpy()
        whole[5, 1] = whole[2999, 0] = 7
        print(row[:3], block[:3, 0], whole[6, :2], t[2999, :2], t[torch.tensor(5)].numpy()[:2])
        del whole, block
        row[0] = -1
        del row
        print(t[5, :2])
    """)


def test_a_row_of_a_large_tensor_moves_little_more_than_itself():
    lines = yard("""
        t = torch.zeros(3000, 1000)
        a = t[5].numpy()
        a += 1
        t.add_(2)
        print(a.sum(), t.sum().item(), *(torch.yard.stats()[f"bytes_{way}"] < 50_000 for way in ("sent", "received")))
    """).lines
    assert lines == ["3000.0 6001000.0 True True"]


def test_a_storage_with_no_room_in_the_client_gives_read_only_arrays_that_follow_it():
    lines = yard("""
        from torchyard_client.core import arrays
        arrays._MAX_SHARED_BYTES = 2**20
        t = torch.zeros(3000, 1000)
        a = t[5].numpy()
        t.add_(2)
        print(a.flags.writeable, a.sum())
    """).lines
    assert lines == ["False 2000.0"]


def test_a_backward_pass_sees_an_array_as_it_is_then():
    same("""
        import numpy as np
        w = torch.ones(3, requires_grad=True)
        for step in range(3):
            a = np.ones(3, np.float32)
            loss = (w * torch.from_numpy(a)).sum()
            a += step + 1
            x = torch.ones(3)
            other = (w * x).sum()
            loss.backward()
            x.numpy()[0] = 10
            print(w.grad, torch.autograd.grad(other, w))
    """)


def test_memory_is_shared_whatever_holds_it():
    same("""
        import array
        import numpy as np
        raw, numbers = bytearray(9), array.array("i", [1, 2, 3])
        made = [torch.frombuffer(raw, dtype=torch.uint8, offset=1), torch.frombuffer(raw, dtype=torch.int16, offset=1)]
        made += [torch.asarray(numbers, dtype=torch.int32), torch.from_numpy(np.frombuffer(raw, np.uint8))]
        raw[1], numbers[0] = 5, 9
        made[2][1] = 20
        made[3][3] = 7
        print(made, raw, numbers, made[0].numpy())
        turned = np.ones((2, 3, 4)).transpose(1, 0, 2) * 2
        records = np.zeros(3, [("a", "u1"), ("b", "f4"), ("c", "u1", 3)])
        for a in (turned, records["b"]):
            t = torch.from_numpy(a)
            a[1] = 4
            t[0] = -1
            print(a.sum(), t.sum())
        scratch = bytearray(b"abcd")
        kept = torch.frombuffer(scratch, dtype=torch.uint8).clone()
        scratch.clear()
        scratch += b"xy"
        print(kept, torch.frombuffer(scratch, dtype=torch.uint8))
    """)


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
