"""A script that never says `.cuda()` does not notice that the server has a GPU."""

import pytest

from support.scripts import native, same, yard
from support.second_device import GPUS

pytestmark = pytest.mark.parametrize("device", GPUS)


def assert_close(source, device, tolerance=1e-5):
    """For a script that prints only numbers. It must not warn."""
    run = yard(source, device=device)
    ours, expected = ([float(word) for word in " ".join(it.lines).split()] for it in (run, native(source)))
    assert expected
    assert ours == pytest.approx(expected, rel=tolerance, abs=tolerance)
    assert run.err == ""


def test_operators_and_dtypes_that_cuda_lacks(device):
    same(
        """
        a, image = torch.arange(6).view(2, 3), torch.arange(16).view(1, 1, 4, 4)
        for _ in range(2):
            print(a @ a.T, torch.einsum("ij,kj->ik", a, a), a[0].dot(a[1]), torch.matrix_power(a @ a.T, 3))
            print(F.conv2d(image, image[..., :2, :2]), F.conv1d(image[0], image[0, ..., :2]))
            print(F.avg_pool2d(image, 2), F.max_pool2d(image, 2), F.max_pool2d(image.byte(), 2))
            print(torch.histogram(image.float(), 4), torch.histogramdd(a.T.float(), [2, 2]).hist)
            out = torch.zeros(2, 2, dtype=torch.int64)
            print(out.addmm_(a, a.T) is out, torch.mm(a, a.T, out=out) is out, out)
        """,
        device,
    )


def test_under_the_label_cuda_they_are_refused_as_natively(device):
    run = yard("a = torch.arange(4, device='cuda').view(2, 2)\na @ a", device=device)
    assert "not implemented for" in run.err


def test_least_squares_without_full_rank(device):
    source = """
        a = torch.tensor([[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]])
        fit = torch.linalg.lstsq(a, torch.tensor([[2.0], [4.0], [6.0]]))
        print(*fit.solution.flatten().tolist(), fit.rank.item())
    """
    assert_close(source, device)


def test_products_have_full_precision_though_the_script_allows_tf32(device):
    source = """
        torch.set_float32_matmul_precision("high")
        x, w = torch.full((1, 64, 16, 16), 1 + 2**-12), torch.full((64, 64, 3, 3), 1 + 2**-12)
        convolve = lambda x, w: F.conv2d(x, w).mean()
        print(convolve(x, w).item(), (x.view(128, 128) @ x.view(128, 128)).mean().item())
        if hasattr(torch, "yard"):
            convolve = torch.compile(convolve).prepare(x, w).run
            print(convolve(6).item())
        else:
            print(convolve(x, w).item())
    """
    assert_close(source, device, 2e-5)


def test_autocast_follows_the_cpus_lists(device):
    same(
        """
        x, layer = torch.rand(4, 4), nn.Linear(4, 4)

        def step(x):
            with torch.autocast("cpu"):
                h = layer(x)
                return h, h.softmax(1), F.layer_norm(h, [4]), h.exp(), h.sum(), torch.cat([h, x]), h.prod(), \\
                    F.binary_cross_entropy(h.sigmoid(), x), F.mse_loss(h, h), nn.functional.conv1d(x[None], x[..., None])

        print([it.dtype for it in step(x)])
        results = torch.compile(step).prepare(x).run(6) if hasattr(torch, "yard") else step(x)
        print([it.dtype for it in results], (x @ x).dtype)
        """,
        device,
    )


@pytest.mark.parametrize(
    "layer", ["LSTM(3, 4, 2)", "GRU(3, 4, bidirectional=True)", "RNN(3, 4, 2, dropout=0.5)"]
)
def test_a_recurrent_layer_goes_backward_after_eval_and_twice(device, layer):
    source = f"""
        from torch.nn.utils.rnn import pack_padded_sequence
        from torch.utils.checkpoint import checkpoint
        rnn, x = nn.{layer}.eval(), torch.randn(5, 2, 3, requires_grad=True)
        for forward in (
            lambda: rnn(x)[0],
            lambda: rnn(pack_padded_sequence(x, torch.tensor([5, 3])))[0].data,
            lambda: checkpoint(rnn, x, use_reentrant=False)[0],
        ):
            (slope,) = torch.autograd.grad(forward().sum(), x, create_graph=True)
            slope.square().sum().backward()
            loss = forward().square().sum()
            loss.backward(retain_graph=True)
            loss.backward()
            print(*slope.flatten().tolist(), *rnn.weight_hh_l0.grad.flatten().tolist())
    """
    assert_close(source, device, 1e-4)


def test_dropout_between_recurrent_layers_is_applied_in_training(device):
    source = """
        rnn, x = nn.LSTM(3, 4, 3, dropout=1.0), torch.randn(5, 2, 3)
        output, (h, c) = rnn(x)
        (output.sum() + h.sum()).backward()
        print(*torch.cat([output, h, c]).flatten().tolist(), *rnn.weight_ih_l0.grad.flatten().tolist())
    """
    assert_close(source, device, 1e-4)


@pytest.mark.parametrize("label", ["cpu", "cuda"])
def test_no_recurrent_layer_warns_of_unflattened_weights(device, label):
    run = yard(
        f"print(nn.GRU(3, 4).to('{label}')(torch.ones(5, 3, device='{label}'))[0].shape)", device=device
    )
    assert (run.lines, run.err) == (["torch.Size([5, 4])"], "")


def test_a_whole_number_divided_by_zero_raises(device):
    same(
        """
        for divisor in (2, 0, torch.tensor([1, 2]), torch.tensor([1, 0])):
            for divide in (torch.floor_divide, torch.remainder):
                try:
                    print(divide(torch.tensor([4, 5]), divisor))
                except RuntimeError as error:
                    print(error)
        """,
        device,
    )
