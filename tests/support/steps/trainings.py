"""Training steps as people write them. Both a script and native PyTorch import this.

Each gives its model, its step and the step's arguments.
"""

import torch
from torch import nn, optim
from torch.nn import functional as F

N = 22
TRAININGS = {}


def training(function):
    TRAININGS[function.__name__] = function
    return function


def usual(model, optimizer, loss_of, *batch):
    def step(*batch):
        optimizer.zero_grad()
        loss, *more = loss_of(*batch)
        loss.backward()
        optimizer.step()
        return loss, *more

    return model, step, batch


def classifying(model, optimizer, x, classes=3):
    def loss_of(x, y):
        logits = model(x)
        return F.cross_entropy(logits, y), logits, (logits.argmax(1) == y).float().mean()

    return usual(model, optimizer, loss_of, x, torch.randint(classes, (len(x),)))


def momentum(model):
    return optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=1e-4)


def adamw(model):
    """With the usual `eps`, a gradient that is zero but for rounding would move a weight by the full rate."""
    return optim.AdamW(model.parameters(), 0.01, eps=1e-3)


def convolutional(norm):
    layers = [nn.Conv2d(1, 4, 3, padding=1), norm, nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Dropout2d(0.2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(16, 3))


@training
def batch_norm():
    model = convolutional(nn.BatchNorm2d(4)).append(nn.BatchNorm1d(3, affine=False))
    return classifying(model, momentum(model), torch.rand(N, 1, 8, 8) + 5)


@training
def group_norm():
    model = convolutional(nn.GroupNorm(2, 4)).to(memory_format=torch.channels_last)
    return classifying(model, adamw(model), torch.rand(N, 1, 8, 8))


@training
def frozen_unused_and_in_eval_mode():
    model = convolutional(nn.BatchNorm2d(4)).eval()
    model[0].requires_grad_(False)
    model.unused = nn.Parameter(torch.ones(2))
    return classifying(model, adamw(model), torch.rand(N, 1, 8, 8))


@training
def instance_norm_that_keeps_statistics():
    model = convolutional(nn.InstanceNorm2d(4, affine=True, track_running_stats=True))
    return classifying(model, momentum(model), torch.rand(N, 1, 8, 8))


@training
def lstm():
    model = nn.ModuleList(
        [nn.Embedding(9, 5, padding_idx=0), nn.LSTM(5, 4, 2, dropout=0.3, bidirectional=True)]
    )

    def loss_of(tokens, y):
        out, (hidden, _) = model[1](model[0](tokens).transpose(0, 1))
        return F.binary_cross_entropy(torch.sigmoid(out[-1, :, 0] + hidden[-1].sum(1)), y), out

    return usual(model, adamw(model), loss_of, torch.randint(9, (N, 7)), torch.rand(N).round())


@training
def recurrence_by_hand():
    model = nn.ModuleList([nn.GRUCell(2, 4), nn.LSTMCell(4, 2), nn.GRU(2, 2, batch_first=True)])

    def loss_of(x):
        hidden, state, guesses = torch.zeros(len(x), 4), None, torch.zeros_like(x)
        for time in range(x.shape[1]):
            hidden = model[0](x[:, time], hidden)
            state = model[1](hidden, state)
            guesses[:, time] = state[0]
        return (F.smooth_l1_loss(model[2](guesses)[0], x),)

    return usual(model, optim.RMSprop(model.parameters(), 0.01, eps=1e-3), loss_of, torch.randn(N, 3, 2))


@training
def transformer_encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn.ModuleList([nn.Embedding(5, 8), nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)])

    def loss_of(tokens):
        hidden = model[1](model[0](tokens), src_key_padding_mask=tokens == 0)
        logits = hidden @ model[0].weight.T
        return (F.cross_entropy(logits.transpose(1, 2), tokens, ignore_index=0),)

    tokens = torch.randint(5, (N, 6))
    tokens[:, 0] = 1
    return usual(model, adamw(model), loss_of, tokens)


@training
def attention_with_time_first():
    model = nn.MultiheadAttention(4, 2, dropout=0.1)

    def loss_of(x):
        out, weights = model(*[x.transpose(0, 1)] * 3)
        return out.square().mean(), weights

    return usual(model, momentum(model), loss_of, torch.randn(N, 5, 4))


class Gpt(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.words, self.places = nn.Embedding(7, 8), nn.Embedding(length, 8)
        self.norm, self.mix, self.head = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 7, bias=False)
        self.head.weight = self.words.weight
        self.register_buffer("mask", torch.ones(length, length).tril())

    def forward(self, tokens, targets):
        B, T = tokens.shape
        x = self.words(tokens) + self.places(torch.arange(T))
        q, k, v = (each.view(B, T, 2, 4).transpose(1, 2) for each in self.mix(self.norm(x)).split(8, dim=2))
        scores = (q @ k.transpose(-2, -1) / 2).masked_fill(self.mask == 0, float("-inf"))
        x = x + F.gelu((F.dropout(scores.softmax(-1), 0.1) @ v).transpose(1, 2).contiguous().view(B, T, 8))
        return F.cross_entropy(self.head(x).view(-1, 7), targets.reshape(-1), ignore_index=-1)


@training
def gpt_with_as_many_places_as_rows():
    model, text = Gpt(N), torch.randint(7, (N, N + 1))
    optimizer = adamw(model)

    def step(tokens, targets):
        loss = model(tokens, targets)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        optimizer.zero_grad()
        return loss, norm

    return model, step, (text[:, :-1], text[:, 1:])


@training
def gpt_that_draws_its_batches():
    model, text = Gpt(5), torch.randint(7, (300,))

    def loss_of():
        places = torch.randint(len(text) - 5, (N, 1)) + torch.arange(5)
        return (model(text[places], text[places + 1]),)

    return usual(model, adamw(model), loss_of)


@training
def drawing_from_its_arguments():
    model = convolutional(nn.Identity())

    def loss_of(pictures, labels):
        rows = torch.randperm(len(pictures))[:N]
        return (F.cross_entropy(model(pictures[rows].float().div(255).view(N, 1, 8, 8)), labels[rows]),)

    pictures = torch.randint(256, (100, 64), dtype=torch.uint8)
    return usual(model, momentum(model), loss_of, pictures, torch.randint(3, (100,)))


@training
def making_up_its_data():
    model = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))

    def loss_of():
        x = torch.rand(N, 1) * 2 - 1
        return (F.mse_loss(model(x), x.sin()),)

    return usual(model, optim.Adam(model.parameters(), 0.01), loss_of)


@training
def vae():
    model = nn.ModuleList([nn.Linear(16, 4), nn.Linear(2, 16)])

    def loss_of(x, beta):
        mean, log_var = model[0](x.view(-1, 16)).chunk(2, dim=1)
        again = model[1](mean + torch.randn_like(mean) * (log_var / 2).exp()).sigmoid()
        error = F.binary_cross_entropy(again, x.view(-1, 16), reduction="sum")
        divergence = -0.5 * torch.sum(1 + log_var - mean.pow(2) - log_var.exp())
        return (error + beta * divergence) / len(x), error, divergence

    return usual(model, adamw(model), loss_of, torch.rand(N, 4, 4), torch.tensor(0.5))


@training
def gan():
    model = nn.ModuleList([nn.Linear(3, 2), nn.Sequential(nn.Linear(2, 8), nn.LeakyReLU(), nn.Linear(8, 1))])
    (maker, judge), optimizers = model, [*map(momentum, model)]

    def step(real):
        fake, losses = maker(torch.randn(len(real), 3)), []
        truth = torch.cat([torch.ones(len(real), 1), torch.zeros(len(real), 1)])
        for index, samples, labels in ((1, torch.cat([real, fake.detach()]), truth), (0, fake, truth[:N])):
            optimizers[index].zero_grad()
            losses.append(F.binary_cross_entropy_with_logits(judge(samples), labels))
            losses[-1].backward()
            optimizers[index].step()
        return losses

    return model, step, (torch.randn(N, 2),)


@training
def contrastive_with_an_average_of_weights():
    model = nn.ModuleList([nn.Linear(5, 4), nn.Linear(5, 4).requires_grad_(False)])
    optimizer = momentum(model[0])

    def step(x):
        optimizer.zero_grad()
        one, other = (F.normalize(each(x + torch.randn_like(x) / 4)) for each in model)
        loss = F.cross_entropy(one @ other.T / 0.2, torch.arange(len(x)))
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            for fast, slow in zip(model[0].parameters(), model[1].parameters(), strict=True):
                slow.lerp_(fast, 0.1)
        return (loss,)

    return model, step, (torch.randn(N, 5),)


@training
def autocast():
    model = convolutional(nn.BatchNorm2d(4))

    def loss_of(x, y):
        with torch.autocast("cpu", torch.bfloat16):
            return (F.cross_entropy(model(x), y, torch.tensor([1.0, 2, 3])),)

    return usual(model, momentum(model), loss_of, torch.rand(N, 1, 8, 8), torch.randint(3, (N,)))


@training
def updating_by_hand():
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))

    def step(x, y):
        model.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        for parameter in model.parameters():
            parameter.grad.data = parameter.grad.data.clamp(-0.05, 0.05)
            parameter.data -= 0.5 * parameter.grad.data
        return (loss,)

    return model, step, (torch.randn(N, 4), torch.randint(3, (N,)))


@training
def differentiating_by_hand():
    model = nn.Linear(4, 1, bias=False)
    optimizer = momentum(model)

    @torch.no_grad()
    def step(x, y):
        error = model(x) - y
        model.weight.grad = gradient = error.T @ x
        gradient /= len(x)
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        return error.square().mean(), gradient

    return model, step, (torch.randn(N, 4), torch.randn(N, 1))


@training
def unfreezing_in_the_step():
    model = nn.Linear(4, 3).requires_grad_(False)
    optimizer = momentum(model)

    def step(x, y):
        model.requires_grad_(True).zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        model.requires_grad_(False)
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        return loss, norm

    return model, step, (torch.randn(N, 4), torch.randint(3, (N,)))


@training
def frozen_after_a_first_step():
    """A gradient of zeros, unlike None, lets momentum go on moving a frozen layer."""
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 3))
    optimizer, batch = momentum(model), (torch.randn(N, 4), torch.randint(3, (N,)))

    def step(x, y):
        model[0].zero_grad()
        optimizer.zero_grad(set_to_none=False)
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return (loss,)

    step(*batch)
    model[:2].requires_grad_(False)
    return model, step, batch


def train(name, prepare):
    """What three steps give, and leave behind. `prepare(step, batch)` gives a function that takes n steps."""
    torch.manual_seed(0)
    model, step, batch = TRAININGS[name]()
    take = prepare(step, batch)
    take(1)
    torch.rand(3)
    outputs = take(2)
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    return [*outputs, *model.state_dict().values(), *gradients, torch.rand(())]
