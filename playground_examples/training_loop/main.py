"""A plain training loop

Ordinary PyTorch from top to bottom: an LSTM learns to sort digits. The same
file runs with no playground at all.

There is no update() or draw() here, so the script simply runs to its end.
Operations stream to the server, and Python waits only where it reads a value,
as in loss.item().
"""

import torch
from torch import nn

steps = 300
batch_size = 64
length = 5  # digits to sort
width = 48
learning_rate = 0.01

torch.manual_seed(0)


def get_batch(size):
    digits = torch.randint(10, (size, length))  # (B, T)
    return digits, digits.sort(dim=1).values


class Sorter(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, width)
        self.lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, 10)

    def forward(self, digits):
        states, _ = self.lstm(self.embed(digits))  # (B, T) -> (B, T, 2 * width)
        return self.head(
            states
        )  # (B, T, 10): a score for each digit at each place


model = Sorter()
optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)

for step in range(1, steps + 1):
    digits, in_order = get_batch(batch_size)
    logits = model(digits)
    logits = logits.flatten(0, 1)  # (B, T, 10) -> (B * T, 10)
    loss = nn.functional.cross_entropy(logits, in_order.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step == 1 or step % 50 == 0:
        print(f"step {step:3d}   loss {loss.item():.4f}")

# Try it on fresh digits.
with torch.no_grad():
    digits, in_order = get_batch(1000)
    guesses = model(digits).argmax(dim=2)  # (B, T)
for question, answer in zip(
    digits[:4].tolist(), guesses[:4].tolist(), strict=True
):
    print(question, "->", answer)
perfect = (guesses == in_order).all(dim=1).float().mean().item()
print(f"{perfect:.0%} of 1000 lists sorted perfectly")
