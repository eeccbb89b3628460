"""Engines for `yard(before=...)` whose steps are compiled from the first one, and steps that test the compiler."""

import tempfile
from types import SimpleNamespace

from support.everyday_steps import scenario


def at_once(folder):
    """Each step waits for the real compiler, whose cache is in `folder`."""
    from torchyard.engine.programs.tiers import Tiers
    from torchyard.engine.system.builds import CompilerOptions
    from torchyard.pool.standalone import open_compiler

    open_compiler(CompilerOptions(str(folder)))
    Tiers._advance = Tiers._insist


def interpreted(spoil=None, waits=True, most_fits=None):
    """All but Inductor, which takes too long: Python runs the graph that it would be given.

    `spoil` names one of `SPOILERS`. Unless it `waits`, a step goes through the tiers as in any run.
    The engine fails if it looks at the forms of tensors more than `most_fits` times.
    """
    from torchyard.engine.compiler.rewriting import rewrite
    from torchyard.engine.compiler.tracing import trace
    from torchyard.engine.programs import compilation, tiers
    from torchyard.engine.programs.draws import Draw
    from torchyard.engine.programs.forms import Uncompilable
    from torchyard.engine.system.compiler_link import compiler
    from torchyard.wire import messages

    def fetch(self, context, may_ask, hurry=False):
        if self.library is not None or self.is_given_up or not may_ask:
            return
        request = messages.unpack(self._request)
        try:
            traced = trace(request)
            manifest = rewrite(traced, request)
        except Uncompilable as error:
            self.give_up(str(error), error.at)
        else:
            manifest["draws"] = [Draw(*draw) for draw in manifest["draws"]]
            run = SPOILERS[spoil](lambda inputs: list(traced.graph(*inputs)), manifest)
            self.library = SimpleNamespace(run=run, **manifest)
        finally:
            context.modes.current = None

    compiler.open(tempfile.gettempdir(), None)
    compilation.Compilation.fetch = fetch
    compilation._SECONDS_BEFORE_TRYING_AGAIN = compilation._TRAINING_PER_TRIAL = tiers._LOOK_SECONDS = 0
    compilation._SLOWER = compilation._SLOWER if spoil == "slow" else 0
    if most_fits:
        fit, allowed = tiers.Tiers._fit, iter(range(most_fits))
        tiers.Tiers._fit = lambda self: (next(allowed), fit(self))
    if waits:
        tiers.Tiers._advance = tiers.Tiers._insist


def check_traced_autocast(label):
    """The compiler for CUDA enters the modes of a call with this label. That needs no GPU."""
    import torch

    from torchyard.engine.compiler.tracing import _TracedProgram
    from torchyard.engine.programs.forms import _anonymous

    op = {"op": "torch.exp", "args": [{"ref": "x"}], "out": "y", "autocast": "bfloat16", "label": label}
    source = _anonymous({"version": 1, "inputs": ["x"], "ops": [op], "outputs": ["y"]}, iter(()))
    program = _TracedProgram(source, torch.device("cuda"))
    program.context.modes.enter(program._instructions[0].mode)
    assert [kind for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind)] == [label]


def _after(change):
    def spoiler(run, manifest):
        def spoilt(inputs):
            results = run(inputs)
            change([inputs[at] for at in manifest["written"]], results)
            return results

        return spoilt

    return spoiler


SPOILERS = {
    None: lambda run, manifest: run,
    "slow": _after(lambda written, results: __import__("time").sleep(0.02)),
    "output": _after(lambda written, results: results[1].mul_(1.001)),
    "gradient": _after(lambda written, results: results[-1].mul_(1.05)),
    "update": _after(lambda written, results: written[1].mul_(1.01)),
    "draw": _after(lambda written, results: __import__("torch").rand(1)),
}

_COMPILED = {
    "pictures, with batch norm, dropout, clipping and a cycle": """
        model = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout2d(0.2),
            nn.Conv2d(4, 5, 3, bias=False), nn.GroupNorm(1, 5), nn.Dropout(0.3), nn.Flatten(), nn.Linear(20, 3),
        ).to(memory_format=torch.channels_last)
        optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, nesterov=True, weight_decay=0.01)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=12)
        data, labels = torch.randn(40, 2, 8, 8), torch.randint(3, (40,))
        own = torch.Generator().manual_seed(1) if torch.__version__ >= "2.13" else None  # 2.11 traces none
        def step():
            rows = torch.randint(40, (6,), generator=own)
            scores = model(data[rows] + 0.1 * torch.randn(6, 2, 8, 8))
            loss = F.cross_entropy(scores, labels[rows], label_smoothing=0.1)
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
            return torch.stack([loss, norm, (scores.argmax(1) == labels[rows]).float().mean()])
        def between(k): scheduler.step(), say(torch.rand(1, generator=own))
    """,
    "an autoencoder of one channel, with wide layers and an image that learns": """
        model = nn.Sequential(
            nn.Conv2d(1, 4, 3), nn.ReLU(inplace=True), nn.MaxPool2d((2, 3)), nn.Conv2d(4, 4, 1, groups=2), nn.Flatten(),
            nn.Linear(48, 1400), nn.Tanh(), nn.Linear(1400, 36), nn.Unflatten(1, (1, 6, 6)), nn.ConvTranspose2d(1, 2, 3),
        )
        images, wanted = nn.Parameter(torch.randn(48, 1, 11, 12)), torch.randn(48, 2, 8, 8)
        optimizer = torch.optim.SGD([images, *model.parameters()], 0.5)
        def step(): return learn(F.mse_loss(model(images), wanted))
        def between(k): say(*(100 * p.grad.flatten()[:50] for p in (images, *model.parameters())))
    """,
    "biases whose gradients are nothing but rounding": """
        model = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.AvgPool2d(4), nn.Flatten(), nn.Linear(200, 6), nn.BatchNorm1d(6), nn.Linear(6, 1),
        )
        optimizer, images = torch.optim.Adam(model.parameters(), 0.01), torch.randn(8, 3, 12, 12)
        def step(): return learn(F.mse_loss(model(images), y))
        model.state_dict = lambda: {"last": model[8].weight}  # natively too, rounding decides the others
    """,
    "text, with tied weights, two groups and a weight that changes": """
        embedding = nn.Embedding(7, 8, padding_idx=0)
        block = nn.TransformerEncoderLayer(8, 2, 8, 0.1, "gelu", batch_first=True)
        model, weight, tokens = nn.ModuleList([embedding, block]), 0.1, torch.randint(7, (4, 6))
        groups = [{"params": embedding.parameters(), "weight_decay": 0}, {"params": block.parameters(), "lr": 0.003}]
        optimizer = torch.optim.AdamW(groups, 0.01, eps=1e-4, amsgrad=True)
        ARGS = [tokens[:, :-1], tokens[:, 1:]]
        def step(given, wanted):
            mask = nn.Transformer.generate_square_subsequent_mask(5)
            scores = block(embedding(given), mask, is_causal=True) @ embedding.weight.T
            return learn(F.cross_entropy(scores.transpose(1, 2), wanted, ignore_index=3) + weight * scores.square().mean())
        def between(k):
            global weight
            weight = 0.1 / (k + 2)
            say(*(p.grad for p in model.parameters()))
    """,
    "a GAN with two optimizers, and an average": """
        critic, average = nn.Sequential(nn.Linear(1, 3), nn.LeakyReLU(0.2), nn.Linear(3, 1), nn.Sigmoid()), torch.zeros(4)
        optimizer = torch.optim.RMSprop(model.parameters(), 0.01, momentum=0.5, centered=True)
        other = torch.optim.Adam(critic.parameters(), 0.01, betas=(0.5, 0.999))
        def step():
            made = model(torch.randn(8, 3))
            other.zero_grad()
            judged = torch.cat([critic(made.detach()), critic(y)])
            F.binary_cross_entropy(judged, torch.tensor([0.0] * 8 + [1.0] * 8)[:, None]).backward()
            other.step()
            loss = learn(-critic(made).log().mean())
            average.lerp_(model[0].bias.detach(), 0.1)
            return loss + average.sum()
    """,
    "sampled actions, and an update by hand": """
        model = nn.Linear(3, 4)
        def step():
            policy = torch.distributions.Categorical(logits=model(x))
            action = policy.sample()
            loss = -(policy.log_prob(action) * (F.one_hot(action, 4) * torch.rand(8, 4)).sum(1)).mean()
            loss.backward()
            for p in model.parameters():
                p.data -= 0.1 * p.grad
                p.grad.zero_()
            return loss
    """,
}
_ALSO_COMPILED = {
    **{
        kind: f"""
        optimizer = torch.optim.{kind}(model.parameters(), 0.02, weight_decay=0.01)
        def step(): return learn(error())
        def between(k): optimizer.param_groups[0]["lr"] *= 0.8
        """
        for kind in ("Adadelta", "Adagrad", "Adam", "Adamax", "NAdam")
    },
    "numbers that change, in a tensor and as a bound": """
        level, count = 0.5, 2
        def step(): return learn((error() * torch.tensor([level, 1.0])).sum() + model(x).clamp(max=level).mean() * count)
        def between(k):
            global level, count
            level, count = level * 0.9, count + 1
    """,
    "a factor that changes from one, and noise around a mean": """
        factor = 2.0
        def step():
            noisy = torch.normal(x, 0.1) + torch.normal(x)
            return learn(torch.add(error(), other=model(noisy).mean(), alpha=factor))
        def between(k):
            global factor
            factor = 1.0 if k < 3 else 1 / k
    """,
    "float64 by default": """
        model.double()
        def step(): return learn(F.mse_loss(model(x.double() + torch.randn(8, 3)), y * torch.ones(1)))
        torch.set_default_dtype(torch.float64)
    """,
}
REALLY_COMPILED = {name: scenario(body) for name, body in _COMPILED.items()}
COMPILED = REALLY_COMPILED | {name: scenario(body) for name, body in _ALSO_COMPILED.items()}
