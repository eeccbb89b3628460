"""The four models on a CUDA engine, against native PyTorch on the same GPU."""

import pytest

from support import models
from support.scripts import native, yard

pytestmark = pytest.mark.gpu
# TF32 would let two equal programs differ by more than the tolerance.
EXACT = "torch.backends.cudnn.allow_tf32 = False; torch.backends.cudnn.deterministic = True\n"


def losses(run):
    found = models.losses_in("\n".join(run.lines))
    assert len(found) == models.STEPS
    return found


@pytest.mark.parametrize("label", ["cuda", "cpu"])
@pytest.mark.parametrize("style", models.STYLES)
@pytest.mark.parametrize(("model", "optimizer"), models.CASES)
def test_losses_agree_with_native_whatever_the_label(model, optimizer, style, label):
    expected = native(EXACT + models.script(model, optimizer, device="cuda", dropout=0))
    ours = yard(EXACT + models.script(model, optimizer, style, device=label, dropout=0), device="cuda")
    assert losses(ours) == pytest.approx(losses(expected), rel=1e-3, abs=1e-5)
    assert models.trips_in(ours.out)[1:] == [1] * (models.STEPS - 1)


def test_a_seed_gives_the_cpus_starting_weights_and_labels_print_as_devices():
    script = """
        print(nn.Linear(3, 2).weight, torch.randperm(5), torch.randn(2, requires_grad=True))
        print(torch.ones(2, device="cuda"), torch.rand(2, device="cuda"), torch.cuda.is_available())
    """
    assert yard(script, device="cuda").lines == native(script).lines


def test_mixed_precision_with_a_scaler():
    script = """
        model = nn.Linear(8, 1).cuda()
        optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler()
        for _ in range(5):
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                output = model(torch.ones(4, 8, device="cuda"))
            scaler.scale(output.float().square().mean()).backward()
            scaler.step(optimizer)
            scaler.update()
            print(output.dtype, scaler.get_scale())
    """
    assert yard(script, device="cuda").lines == native(script).lines


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW"])
def test_a_graph_adds_no_step_and_follows_a_scheduler(optimizer):
    setup = EXACT + models.script("mlp", optimizer, device="cuda").partition("take = ")[0]
    setup += "scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)\n"
    expected = native(setup + "for _ in range(20): print('loss', step(x, y).item()); scheduler.step()")
    prepared = """prepared = torch.compile(step).prepare(x, y)
prepared.run(20, lambda losses: [print('loss', loss) for loss in losses], scheduler)
print(prepared.stats["replay"], prepared.stats["captures"], prepared.stats["reason"])"""
    ours = yard(setup + prepared, device="cuda")
    assert losses(ours) == pytest.approx(losses(expected), rel=1e-4)
    assert ours.lines[-1] == "graph 1 None"
