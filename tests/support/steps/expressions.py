"""Functions of a batch, one a line. Both a script and native PyTorch import this.

`h` is 13 x 6 and needs a gradient, `y` holds 13 labels below 6, and `W` is a 6 x 6 parameter.
"""

import torch
from torch import nn
from torch.nn import functional as F

N = 13
W = nn.Parameter(torch.arange(36.0).sin().view(6, 6))
CLASS_WEIGHTS = torch.arange(1.0, 7)
MEMORY = torch.zeros(6)


def filled(h, y):
    out = torch.zeros(len(h), 2, 6)
    out[:, 0] = h
    out[:, 1, 2:] += h[:, :4].sin()
    return out


def written_through_a_view(h, y):
    h = h.clone()
    first, columns = h[0], h.T
    h.mul_(2)
    first.add_(1)
    return columns


def written_after_a_copy(h, y):
    copy = h[:, :1].expand(-1, 3).flip(0).contiguous()
    before = copy.sum(0)
    copy.add_(h[:, :3])
    return before + copy.cumsum(0)


def added_up(h, y):
    total = torch.zeros(())
    total += h.mean()
    seen = total.view(1)
    total += h.square().sum()
    return seen


def remembered(h, y):
    MEMORY.lerp_(h.detach().mean(0), 0.5)
    return h - MEMORY


def reshaped_in_place(h, y):
    h = h.clone()
    h.unsqueeze_(0).transpose_(1, 2)
    return h.softmax(1) + h.softmax(2)


def masked(h, y):
    h = h.clone()
    h[y == 1] = 0
    return h


def mixed_up(h, y):
    share, order = torch.rand(()), torch.randperm(len(h))
    return share * h + (1 - share) * h[order]


def mean_changed_in_place(h, y):
    mean = h.mean(0)
    part = mean[:2]
    mean.exp_()
    return part


def drawn_into_columns(h, y):
    h = h.clone()
    h[:, :3].normal_()
    return h


def given_other_data(h, y):
    signs, centre = h.clone(), torch.zeros(6)
    signs.data = signs.data.sign()
    centre.data = mean = h.data.mean(0)
    mean.exp_()
    signs.data *= 2
    return signs * centre


def changed_behind_autograds_back(h, y):
    """The backward pass finds the new values."""
    gathered, scale, normed = h.clone(), torch.ones(N, 6), h.clone()
    result = gathered @ gathered.T @ (h * scale) / 9 + F.batch_norm(normed, None, None, training=True)
    gathered.data.mul_(2)
    scale.data = torch.full((N, 6), 3.0)
    normed.data.add_(1)
    return result


# fmt: off
# The replicas need not hear from each other for these.
APART = [
    lambda h, y: h.view(N, 2, 3).transpose(0, 1).reshape(-1, 3).softmax(1),
    lambda h, y: h.view(-1, 3).tanh().view_as(h).T.unsqueeze(0).squeeze(),
    lambda h, y: h.unflatten(1, (3, 2)).permute(2, 0, 1).movedim(0, -1).flatten(1),
    lambda h, y: h * torch.full((len(h), 1), 1 / len(h)) + h.new_full((6,), len(h)) + torch.full_like(h, len(h)),
    lambda h, y: h[:, len(h) % 6] + h[..., -1] + h[:, None, 1::2].sum((1, 2)) + h[:, [0, 2]].prod(1),
    lambda h, y: h * torch.arange(len(h))[:, None],
    lambda h, y: h[torch.arange(len(y)), y] + h.gather(1, y[:, None])[:, 0],
    lambda h, y: W[y] * h + W.index_select(1, y).T + F.embedding(y, W) + F.one_hot(y, 6),
    lambda h, y: W[:, y].T + W[y, y][:, None] + h.view(N, 3, 2)[:, torch.tensor([0, 2, 1]), 0].repeat(1, 2),
    lambda h, y: torch.cat([h, h.sin()]).matmul(W) * torch.cat([torch.ones(N), -torch.ones(N)])[:, None],
    lambda h, y: torch.cat([W[:1].expand(len(h), -1), h], axis=1).chunk(3, 1)[1],
    lambda h, y: torch.stack([h, h.cos()]).flatten(0, 1).cumsum(1).flip(1).roll(1, 1),
    lambda h, y: torch.einsum("bi,ij->jb", h, W) + (W @ h.T) + torch.addmm(W[0], h, W).t(),
    lambda h, y: h.view(N, 2, 3) @ h.view(N, 3, 2) + (h @ W[0])[:, None, None],
    lambda h, y: h.T @ h + torch.einsum("bi,bj", h, h.sin()),
    lambda h, y: h.max(1).values + h.std(1) + h.norm(dim=1) + h.logsumexp(-1) + h.topk(2).values[:, 1],
    lambda h, y: F.normalize(h) + F.layer_norm(h, (6,), W[0], W[1]) + F.pad(h, (1, -1)) + h.sort().values,
    lambda h, y: F.cosine_similarity(h, W[:1]) + F.pairwise_distance(h, W[1]),
    lambda h, y: F.interpolate(F.avg_pool1d(h[:, None], 2), scale_factor=2.0, mode="linear"),
    lambda h, y: F.scaled_dot_product_attention(*[h.view(N, 3, 2)] * 3, is_causal=True, scale=1 / len(h)),
    lambda h, y: torch.distributions.Normal(h, W[0].exp()).log_prob(y[:, None].float()).sum(1).mean(),
    lambda h, y: 2 - torch.stack([h.mean(), h.sum() / len(h), W.sum()])[1:] * W[0, 0],
    lambda h, y: (h.argmax(1) == y).sum(),
    lambda h, y: (h > 0).sum() / h.numel(),
    lambda h, y: F.cross_entropy(h, y, CLASS_WEIGHTS),
    lambda h, y: F.cross_entropy(h, y, CLASS_WEIGHTS, ignore_index=1, label_smoothing=0.1),
    lambda h, y: F.cross_entropy(h, torch.where(torch.arange(N) < 7, -100, y), label_smoothing=0.1),
    lambda h, y: F.cross_entropy(h, h.flip(1).softmax(1), CLASS_WEIGHTS),
    lambda h, y: F.cross_entropy(h.view(N, 3, 2), torch.stack([y % 3, y // 2], 1), ignore_index=0),
    lambda h, y: F.nll_loss(h, y, CLASS_WEIGHTS) + F.nll_loss(h, y, reduction="sum"),
    lambda h, y: F.kl_div(h, h.softmax(1), reduction="batchmean") + F.mse_loss(h, W[:1].expand_as(h)),
    lambda h, y: F.binary_cross_entropy_with_logits(h, (h > 0).float(), pos_weight=CLASS_WEIGHTS),
    lambda h, y: F.triplet_margin_loss(h, h.sin(), h.cos()) + F.multi_margin_loss(h, y),
    lambda h, y: F.dropout(h) + F.dropout(h.T).T + F.dropout(h.clone(), inplace=True) + F.alpha_dropout(h, 0.2, True),
    lambda h, y: h * torch.randn_like(h) + torch.rand(N, 6) @ W + torch.empty_like(h).normal_(),
    lambda h, y: torch.bernoulli(h.detach().sigmoid()) + torch.multinomial(h.softmax(1), 1) + F.rrelu(h),
    lambda h, y: h * torch.rand(()) + F.linear(h, F.dropout(W)),
    lambda h, y: F.linear(h, W, h.sin()) + F.linear(h, W, torch.arange(N * 6.0).view(N, 6)),
    filled,
]

TOGETHER = [
    lambda h, y: h.cumsum(axis=0),
    lambda h, y: h.softmax(0),
    lambda h, y: h[list(range(len(h)))[::-1]],
    lambda h, y: h[range(len(y)), y],
    lambda h, y: F.layer_norm(h, h.shape),
    lambda h, y: F.pad(h, (0, 0, 1, -1)),
    lambda h, y: torch.einsum("bi,ci->b", h, h),
    lambda h, y: F.embedding(y, h),
    lambda h, y: F.cross_entropy(h[:, 0], h[:, 1].softmax(0)),
    lambda h, y: F.cross_entropy(h.T, y[:6]),
    lambda h, y: F.cross_entropy(h @ h.T, torch.arange(len(h))),
    lambda h, y: F.cross_entropy(h, h.argmax(1), CLASS_WEIGHTS) + F.nll_loss(h, h.argmin(1), ignore_index=0),
    lambda h, y: F.linear(h, h),
    lambda h, y: F.scaled_dot_product_attention(h, h, h),
    lambda h, y: (h - h.mean(0)) / h.std(0),
    lambda h, y: h.square().mean().sqrt() + h.mean() * h.sum() + 1 / h.exp().mean(),
    lambda h, y: (h[:, 0] * (h[:, 1] > 0)).sum() / (h[:, 1] > 0).sum(),
    lambda h, y: (h > 0).sum() // 2 + (h > 0).sum(0),
    lambda h, y: h.max() + h.min(0).values + h.median() + h.norm() + h.var(False),
    lambda h, y: h[1:] - h[:-1] + h[0] + h.diff(dim=0) + h.roll(1, 0)[1:] + h.flip(0)[1:],
    lambda h, y: h.view(6, N) + h.view(2, -1).mean(),
    lambda h, y: h.repeat(2, 1) + torch.cat([h, h.sin()]) + h.repeat_interleave(2, 0),
    lambda h, y: torch.cat([h, h.sin()]).chunk(2)[1] + h.tril(),
    lambda h, y: torch.zeros(6, 6).index_add(0, y, h),
    lambda h, y: h.scatter(1, y[:1, None], 0.0),
    lambda h, y: torch.fft.fft(h.T).abs() + torch.complex(h, h).mean().abs(),
    lambda h, y: h.detach().view(torch.int32) % 2 * 0 + h,
    lambda h, y: F.batch_norm(h, None, None, W[0], W[1], True),
    lambda h, y: F.batch_norm(h.T, None, None, training=True),
    lambda h, y: F.batch_norm(h.view(N, 2, 3).transpose(0, 1).reshape(-1, 3), None, None, training=True),
    lambda h, y: h + torch.poisson(h.detach().exp()) + F.rrelu(h, training=True),
    lambda h, y: h * h.new_full((6,), h.detach().mean()),
    lambda h, y: torch.add(W[0], h.mean(0), alpha=h.detach().std(1).mean()),
    lambda h, y: h[torch.arange(-1, end=N - 1), y],
    lambda h, y: (h > 0).count_nonzero(1, 0) * (h > 0).sum(dtype=torch.bool).float(),
    lambda h, y: h.sin().unsqueeze_(0).detach_() * h,
    written_through_a_view, written_after_a_copy, added_up, remembered, reshaped_in_place, masked, mixed_up,
    mean_changed_in_place, drawn_into_columns, given_other_data, changed_behind_autograds_back,
]
# fmt: on


def step_of(functions):
    """A step that gives each one's value and gradient, and its arguments. The loss tells every entry apart."""
    torch.manual_seed(0)
    x, y = torch.randn(N, 6), torch.randint(6, (N,))
    weights = [nn.Parameter(torch.rand(6) + 0.5) for _ in functions]
    MEMORY.zero_()

    def step(x, y):
        for parameter in (W, *weights):
            parameter.grad = None
        values = [function(x * weight, y) for function, weight in zip(functions, weights, strict=True)]
        loss = W.sum() + sum(weight.sum() for weight in weights)
        for value in values:
            if value.is_floating_point():
                loss = loss + (value * torch.arange(value.numel()).cos().view(value.shape)).sum()
        loss.backward()
        return [*values, *(weight.grad for weight in weights), W.grad, MEMORY, torch.rand(())]

    return step, (x, y)
