"""A decoder-only transformer. B is the batch, T the length, C the width."""

import torch
from torch import nn


class Block(nn.Module):
    """Each place gathers from those before it, then thinks on its own."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.think = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 3 * width),
            nn.ReLU(),
            nn.Linear(3 * width, width),
        )

    def forward(self, x, mask):
        parts = self.query_key_value(self.norm(x))  # (B, T, 3 * C)
        parts = parts.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = parts.unbind()  # each (B, heads, T, C / heads)
        scores = query @ key.mT / key.shape[-1] ** 0.5  # (B, heads, T, T)
        attention = (scores + mask).softmax(-1)
        gathered = (attention @ value).transpose(1, 2).flatten(2)  # (B, T, C)
        x = x + self.merge(gathered)
        return x + self.think(x), attention


class Transformer(nn.Module):
    def __init__(self, alphabet, context, width, heads, layers):
        super().__init__()
        self.embed = nn.Embedding(alphabet, width)
        nn.init.normal_(self.embed.weight, std=0.2)
        self.places = nn.Parameter(0.2 * torch.randn(context, width))
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.guess = nn.Linear(width, alphabet)
        # Minus infinity above the diagonal: no place may look ahead.
        mask = torch.full((context, context), -torch.inf).triu(1)
        self.register_buffer("mask", mask)

    def forward(self, codes):
        """Scores for each next character, and the last block's attention."""
        x = self.embed(codes) + self.places  # (B, T) -> (B, T, C)
        for block in self.blocks:
            x, attention = block(x, self.mask)
        return self.guess(self.norm(x)), attention
