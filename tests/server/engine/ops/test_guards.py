"""Arguments on which native PyTorch crashes, or reads memory that is not theirs."""

from support.scripts import same, yard

REFUSALS = {
    "torch._weight_norm(torch.ones(0), torch.ones(()))": "each of the 0 slices",
    "torch._weight_norm(torch.ones(2, 3), g=torch.ones(0), dim=1)": "each of the 3 slices",
    "torch.linalg.eigvals(torch.full((3, 3), torch.nan))": "infs or NaNs",
    "torch.native_batch_norm(torch.ones(2, 3), None, None, None, None, False, 0.1, 0.1)": "evaluation mode",
    "torch.native_batch_norm(torch.ones(2, 3), torch.ones(1), None, None, None, True, 0.1, 0.1)": "3 elements",
    "torch.lstm(torch.ones(5, 2, 3000), state, weights, *settings, False)": "weight 0 of size (16, 3000)",
    "torch.lstm(torch.ones(5, 2000, 3), state, weights, *settings, False)": "state of size (1, 2000, 4)",
    "torch.lstm(torch.ones(5, 3), no_sizes, state, weights, *settings)": "can not be empty",
    "torch.lstm(torch.ones(5, 3), torch.tensor([2]), [], weights, *settings)": "two hidden states",
    "torch.gru(torch.ones(5, 3), no_sizes, state[0], weights, *settings)": "can not be empty",
    "torch.ones(2).repeat_interleave(torch.tensor([10**8, 2 - 10**8]), output_size=2)": "can not be negative",
    "torch.repeat_interleave(torch.tensor([2 - 10**8, 10**8]), output_size=2)": "can not be negative",
    "torch.div(torch.tensor([-2**63]), -1, rounding_mode='trunc')": "does not fit in torch.int64",
    "torch.tensor([-2**31]).int().div_(torch.tensor(-1), rounding_mode='trunc')": "does not fit in torch.int32",
}


def test_what_would_crash_the_engine_is_an_error_and_the_run_goes_on():
    lines = yard(f"""
        state, weights = [torch.zeros(1, 2, 4)] * 2, [torch.ones(16, 3), torch.ones(16, 4)]
        settings, no_sizes = (False, 1, 0.0, False, False), torch.ones(0, dtype=torch.int64)
        for call in {list(REFUSALS)}:
            try:
                eval(call)
            except RuntimeError as error:
                print(error)

        x, wide = torch.arange(4.0).view(2, 2), torch.ones(1).expand(1, 1, 2**30)
        for grow in (
            lambda: x.resize_(2**62),
            lambda: x.resize_(7, -1, -1),
            lambda: x.resize_as_(wide.expand(1, 2**30, 2**30)),
            lambda: torch.ones(2**62, out=x),
            lambda: torch.sort(wide.expand(1, 2**30, 2**30), out=(x, torch.tensor([0]))),
        ):
            try:
                grow()
            except RuntimeError:
                print(x.clone().tolist())
        one = torch.ones(1, 1)
        try:
            one.addbmm_(wide.mT, wide)
        except RuntimeError:
            print(one.clone().tolist())

        expanded = torch.arange(1.0, 9)[:1].expand(7)
        print(expanded.median(0).values.item(), torch.nanmedian(input=expanded, dim=0).values.item())
        points = torch.ones(0, 3, requires_grad=True)
        torch.pdist(points).sum().backward()
        print(points.grad.shape)
    """).lines
    for (call, reason), line in zip(REFUSALS.items(), lines, strict=False):
        assert reason in line, call
    unresized = [*["[[0.0, 1.0], [2.0, 3.0]]"] * 5, "[[1.0]]"]
    assert lines[len(REFUSALS) :] == [*unresized, "1.0 1.0", "torch.Size([0, 3])"]


def test_guarded_operations_still_take_what_is_valid():
    same("""
        for options in ({}, {"proj_size": 2, "bias": False}, {"batch_first": True}):
            model, x = nn.LSTM(3, 4, 2, bidirectional=True, **options), torch.randn(5, 2, 3)
            packed = nn.utils.rnn.pack_sequence([x[:, 0], x[:3, 1]])
            print(model(x)[0].sum(), model(x[0])[0].sum(), model(packed)[0].data.sum())
        for dim in (0, 1, 2, None):
            print(nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 4), dim=dim).weight.sum())
        print(torch.div(torch.tensor([-2**63, 7]), torch.tensor([1, -1]), rounding_mode="trunc"))
        print(torch.tensor([-1, 2]).repeat_interleave(repeats=torch.tensor([3, 0]), output_size=3))
        print(torch.tensor([-1, 2]).repeat_interleave(2, output_size=4))
        print(torch.linalg.eigvals(torch.eye(2)), torch.add(x, 1, out=torch.ones(0)).shape)
    """)
