"""Each trap of asking once and then streaming. The loops repeat a call so that it is remembered."""

import sys

import pytest

from support.scripts import same, yard

TRIPS = 'trips = lambda: torch.yard.stats()["round_trips"]'


def test_shapes_that_depend_on_values_are_never_remembered():
    same("""
        for n in (1, 3, 2):
            x, count = torch.arange(5.), torch.tensor(n)
            labels = torch.tensor([0, n])
            print(x[x < n], x[:count], (x < n).nonzero().shape, torch.where(x < n), x.masked_select(x < n))
            print(F.one_hot(labels).shape, torch.zeros(count), torch.zeros(2, count), torch.arange(count))
            print(torch.arange(count.float()), x.topk(count)[0], x.narrow(0, 0, count), x.repeat(count).shape)
            print(x.tensor_split(labels), x.clamp(max=n).unique(), labels.bincount(), x.split(count))
            print(x[:2].repeat_interleave(labels), torch.repeat_interleave(labels), torch.linspace(0, 1, count))
            print(torch.ones(2, 3, 4, 5).sum(count).shape, torch.ones(6).view(count, -1).shape, torch.eye(count))
            packed = nn.utils.rnn.pack_padded_sequence(torch.ones(4, 2, 1), torch.tensor([4, n]))
            print(packed.data.shape, nn.utils.rnn.pad_packed_sequence(packed)[1])
    """)


def test_floats_that_set_a_shape_or_an_identity_are_keyed_by_value():
    same("""
        x = torch.ones(1, 1, 8, 8)
        for value in (0.5, 0.25, 0.0, 0.75, 0.0, 0.5):
            print(torch.arange(0, 1, value + 0.1).shape, F.interpolate(x, scale_factor=value + 1).shape)
            print(F.fractional_max_pool2d(x, 2, output_ratio=(value / 2 + 0.25, 0.5)).shape, F.dropout(x, value) is x)
    """)


def test_label_smoothing_changes_the_history():
    same("""
        x = torch.randn(2, 3, requires_grad=True)
        print([F.cross_entropy(x, torch.tensor([0, 1]), label_smoothing=amount) for amount in (0.0, 0.1, 0.0)])
    """)


def test_strides_types_and_modes_are_in_the_key():
    same("""
        for _ in range(2):
            for x in (torch.zeros(2, 3), torch.zeros(3, 2).t()):
                x.reshape(6)[0] = 1
                x.flatten()[1] = 2
                print(x, x.contiguous() is x)
            x, w = torch.arange(6).view(2, 3), torch.ones(2, 2, requires_grad=True)
            print(x[1], x[True], x[[0, 1]], x[0, 1], x[[[0, 1], [1, 2]]], x * 1, x * 1.0)
            print(torch.full((1,), True), torch.full((1,), 1), torch.full((1,), 1.0), x.type_as(x) is x)
            print((w @ w).requires_grad, (w @ w).dtype)
            with torch.no_grad():
                print((w @ w).requires_grad)
            with torch.autocast("cpu"):
                print((w @ w).dtype)
            with torch.inference_mode():
                print((w @ w).is_inference())
    """)


def test_an_answer_updates_every_argument():
    same("""
        for _ in range(3):
            out = torch.empty(0)
            print(torch.add(torch.ones(2), 1, out=out) is out, out)
            b, w = torch.zeros(2, 2), torch.ones(2, requires_grad=True)
            column = b[:, 0]
            b[0] = w * 3
            print(b, column, column.requires_grad)
            column.sum().backward()
            print(w.grad)
            old = w.detach()
            w.data = torch.arange(3.)
            print(w, old, w.shape, old.t_().unsqueeze_(0).shape)
    """)


def test_views_of_arguments_that_share_memory_are_placed_rightly():
    same("""
        x, other = torch.arange(12.).view(4, 3), torch.ones(4, 3)
        x.tolist()
        for first, second in ((x[0], x[1, :1]), (x[0], x[3, 2:]), (x[2], other[0, :1]), (x[1], x[0, 1:2])):
            print([t.tolist() for t in torch.broadcast_tensors(first, second)])
    """)


def test_a_shape_error_is_pytorchs_and_comes_at_its_line():
    run = yard("""
        layer = nn.Linear(3, 2)
        layer(torch.ones(4, 5))
        print("not reached")
    """)
    assert (run.status, run.out) == (1, "")
    assert 'main.py", line 3' in run.err
    assert run.err.endswith("RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x5 and 3x2)\n")
    assert "torchyard_client" not in run.err


def test_results_of_sparse_calls_have_memory_of_their_own_and_values_share():
    same("""
        s = torch.eye(2).to_sparse()
        a, b, values = torch.sparse.mm(s, torch.ones(2, 2)), torch.sparse.mm(s, torch.zeros(2, 2)), s.values()
        print(a.tolist(), b.tolist(), a.tolist(), values.tolist())
        s.mul_(2)
        print(values.tolist(), s._values().tolist())
    """)


def test_linalg_errors_can_be_caught_every_time():
    same("""
        for scale in (1.0, 1.0, -1.0, 1.0):
            try:
                torch.linalg.cholesky(torch.eye(2) * scale)
                print("fine")
            except torch.linalg.LinAlgError as error:
                print(error)
    """)


@pytest.mark.parametrize(
    ("loop", "most"),
    [
        ("for i in range(200): data[i : i + 8] * i", 2),
        ("for i in range(200): data[i, i % 3]; data[[i, 0, -i]]; data[i, 0] = i", 3),
        (
            "for i in range(200): d = torch.distributions.Categorical(logits=data[i]); d.log_prob(d.sample())",
            35,
        ),
        ("for v in data[:, 0]: v.item()", 5),
        ("torch.stack([data[i : i + 8] for i in torch.randint(250, (200,))])", 6),
    ],
)
def test_a_new_index_or_count_costs_no_trip(loop, most):
    (line,) = yard(
        f"{TRIPS}\ndata = torch.randn(300, 30)\nbefore = trips()\n{loop}\nprint(trips() - before)"
    ).lines
    assert int(line) <= most


def test_indices_out_of_bounds_raise_at_once_even_after_streaming():
    same("""
        x = torch.arange(12).view(3, 4)
        for index in (0, 1, 3, -4, (0, 4), (..., -5), [0, 1], [0, 3], (0, 0, 0), slice(2, 9), slice(0, 2, -1), 1.5):
            try:
                x[index]
                print(x[index])
            except (IndexError, ValueError) as error:
                print(type(error).__name__, error)
    """)


BRANCHING = """
    import random
    random.seed(0)
    layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(4))
    optimizer = torch.optim.AdamW(layers.parameters(), 0.1, weight_decay=0.5)
    def step():
        optimizer.zero_grad()
        x = torch.ones(2, 3)
        for layer in random.sample(list(layers), random.randint(1, 3)):
            x = layer(x).detach() + layer(x) if random.random() < 0.3 else layer(x)
        x.square().mean().backward()
        optimizer.step()
"""


def test_unused_parameters_keep_a_grad_of_none():
    same(f"""{BRANCHING}
    for _ in range(60):
        step()
        print([p.grad is None for p in layers.parameters()])
    print([p.tolist() for p in layers.parameters()])
    """)


def test_changing_control_flow_costs_no_trip():
    lines = yard(f"""{BRANCHING}
    {TRIPS}
    for _ in range(20):
        step()
    before = trips()
    for _ in range(200):
        step()
    print(trips() - before)
    """).lines
    assert lines == ["0"]


def test_values_read_before_are_renewed_after_hidden_writes():
    same("""
        norm, p = nn.BatchNorm1d(2), nn.Parameter(torch.ones(2))
        optimizer = torch.optim.Adam([p], 0.1, fused=True)
        seen = p.detach()
        for step in range(3):
            (norm(torch.randn(4, 2)) * p + p).sum().backward()
            optimizer.step()
            print(norm.running_mean.tolist(), norm.running_var, seen.tolist(), p.grad.tolist())
            p.data.mul_(2)
            print(seen.tolist(), p)
    """)


def test_a_value_read_once_costs_no_more_trips_even_through_new_views():
    lines = yard(f"""
        {TRIPS}
        targets = torch.linspace(0, 1, 25).unsqueeze(1)
        read = lambda: (targets.flatten().tolist(), targets.t()[0, ::2].tolist(), repr(targets))
        first, before = read(), trips()
        print(all(read() == first for _ in range(50)), trips() - before)
    """).lines
    assert lines == ["True 0"]


def test_tensors_larger_than_a_message_go_up_and_come_down():
    lines = yard("""
        import array
        values = array.array("i", range(20_000_000))
        tensor = torch.frombuffer(values, dtype=torch.int32)
        print(tensor.sum().item(), tensor.flip(0).tolist() == list(reversed(values)))
    """).lines
    assert lines == [f"{sum(range(20_000_000))} True"]


def test_more_signatures_than_are_remembered_still_give_right_answers():
    lines = yard("""
        from torchyard.wire import messages
        messages.MAX_SIGNATURES = 10
        step = torch.compile(lambda x: (x + 1).sum())
        print([step(torch.ones(n % 13)).item() for n in range(40)] == [2.0 * (n % 13) for n in range(40)])
    """).lines
    assert lines == ["True"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the engine's memory in /proc")
@pytest.mark.long
def test_engine_memory_is_flat_over_ten_thousand_steps():
    (line,) = yard("""
        import os
        pages = lambda: int(open(f"/proc/{os.environ['ENGINE_PID']}/statm").read().split()[1])
        model = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for step in range(10_500):
            optimizer.zero_grad()
            loss = model(torch.randn(64, 32)).square().mean()
            loss.backward()
            optimizer.step()
            if step == 499:
                loss.item()
                before = pages()
        loss.item()
        print((pages() - before) * os.sysconf("SC_PAGE_SIZE"))
    """).lines
    # One leaked scalar a step would be about 4 MB, and one leaked activation 80 MB.
    assert int(line) < 2 * 2**20


def test_updates_that_share_a_key_are_right_for_other_shapes_types_and_ties():
    same("""
        class Tagged(torch.Tensor):
            pass

        def second_weights(first):
            yield nn.Parameter(torch.randn(3))
            yield nn.Parameter(torch.randn(2, 3, dtype=torch.float64))
            yield nn.Parameter(torch.randn(3, 2).t())
            yield nn.Parameter(first.data)
            yield torch.Tensor._make_subclass(Tagged, torch.randn(3), True)

        for make in (torch.optim.Adam, lambda weights, lr: torch.optim.SGD(weights, lr, 0.9, weight_decay=0.1)):
            a = nn.Parameter(torch.randn(3))
            for b in second_weights(a):
                optimizer = make([a, b], 0.1)
                for step in range(4):
                    if step % 2:  # so the others add to the gradients
                        optimizer.zero_grad()
                    (a.sin() * b).sum().backward()
                    optimizer.step()
                    print(a.tolist(), b.tolist(), a.grad.tolist(), b.grad.tolist())
    """)


def test_an_attribute_that_we_lack_says_so_and_is_not_listed():
    lines = yard("""
        x = nn.Parameter(torch.ones(1))
        for owner, name in ((x, "q_scale"), (torch.Tensor, "q_scale"), (x, "nonsense")):
            try:
                getattr(owner, name)
            except AttributeError as error:
                print(error, name in dir(owner), "add_" in dir(owner))
        x.q_scale = 2
        print(x.q_scale)
    """).lines
    assert lines == [
        *["Tensor.q_scale is not available in Torchyard False True"] * 2,
        "'Parameter' object has no attribute 'nonsense' False True",
        "2",
    ]
