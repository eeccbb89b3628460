"""Calls whose sizes keep growing are rehearsed, which saves their round trips and changes nothing."""

import pytest

from support.scripts import native, same, yard
from support.second_device import GPUS

WRITING = """
    mix, table = nn.Linear(8, 24).to(DEVICE), nn.Embedding(40, 8).to(DEVICE)
    def write(count):
        tokens, trips = torch.zeros(2, 1, dtype=torch.long, device=DEVICE), []
        for _ in range(count):
            length = tokens.shape[1]
            x = table(tokens) + table.weight[:length]
            q, k, v = (part.view(2, length, 2, 4).transpose(1, 2) for part in mix(x).split(8, 2))
            scores = (q @ k.mT).masked_fill(torch.ones(length, length, device=DEVICE).tril() == 0, -1e9)
            y = F.dropout(scores.softmax(-1), 0.2) @ v + F.scaled_dot_product_attention(q, k, v, dropout_p=0.1)
            y = y.transpose(1, 2).flatten(2)
            y *= y
            tokens = torch.cat([tokens, y[:, -1].softmax(-1).multinomial(1)], 1)
            last = tokens[0, -1].item()
            trips.append(torch.yard.stats()["round_trips"] if hasattr(torch, "yard") else 0)
        return tokens, y, trips
"""


@pytest.mark.parametrize("device", ["cpu", *GPUS])
def test_a_growing_sequence_waits_only_for_its_reads(device):
    lines = yard(
        f"""
    DEVICE = {"cpu" if device == "cpu" else "cuda"!r}{WRITING}
    for mode in (torch.no_grad(), torch.inference_mode()):
        with mode:
            trips = write(20)[2]
        print(trips[-1] - trips[-11])
    """,
        device=device,
    ).lines
    assert lines == ["10", "10"]


def test_values_and_random_numbers_are_natives():
    same(f"""
    DEVICE = "cpu"{WRITING}
    for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
        with torch.no_grad(), mode:
            tokens, y, _ = write(12)
        print(tokens, y.stride(), y.sum().item(), torch.rand(1))
    """)


def test_a_guess_that_runs_past_the_end_is_harmless():
    source = """
        torch.set_grad_enabled(False)
        x = torch.arange(10.0)
        for n in range(1, 14):
            print(x[n : 2 * n], x[:n].add_(1).sum(), x[: n + 1][n - 1 :], torch.arange(n) // torch.full((n,), 2))
        print(x[:6], x[:7])
        for n in range(6, 14):
            print(x.narrow(0, 0, n))
    """
    ours, expected = yard(source), native(source)
    assert ours.out == expected.out
    assert ours.err.splitlines()[-1] == expected.err.splitlines()[-1]


def test_a_hook_does_not_wait_for_a_rehearsal_that_was_sent_with_its_backward_pass():
    same("""
        def total(count):
            with torch.no_grad():
                return torch.ones(count).sum()
        weight = torch.ones(3, requires_grad=True)
        weight.register_hook(lambda gradient: gradient * total(count + 1))
        for count in range(6, 30, 6):
            loss = (weight * 2).sum()
            for shorter in (2, 1, 0):
                total(count - shorter)
            loss.backward()
        print(weight.grad)
    """)
