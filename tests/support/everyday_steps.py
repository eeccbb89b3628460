"""Steps of the kinds that people write, and what their scripts change between two of them."""

import textwrap

_START = """
import collections, contextlib, copy, dataclasses, enum, functools, itertools, math, random, types
import numpy as np, torch
from torch import nn
import torch.nn.functional as F
torch.manual_seed(0), random.seed(0), np.random.seed(0)
x, y = torch.randn(8, 3), torch.randn(8, 1)
model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.5)
ARGS = []
def learn(loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss
def error():
    return F.mse_loss(model(x), y)
def between(k):
    pass
"""
_END = """
go = prepare(step, *ARGS)
for k in range(8):
    say(go.run(2) if k == 5 else go.step())
    between(k)
say(go.step(), *model.state_dict().values(), torch.rand(1), random.random(), np.random.rand())
"""

# These end up replayed, whatever changes.
REPLAYED = {
    "a dataclass of settings": """
        @dataclasses.dataclass
        class Config:
            decay: float = 0.0
            kinds: tuple = ("l2",)
        config = Config()
        def step(): return learn(error() + config.decay * model[0].weight.square().sum() * len(config.kinds))
        def between(k):
            global config
            config = dataclasses.replace(config, decay=k / 10, kinds=("l2", "l1") if k > 3 else ("l2",))
    """,
    "settings passed as keywords": """
        options = types.SimpleNamespace(beta=1.0, reduction="mean")
        def step(): return learn(F.smooth_l1_loss(model(x), y, **vars(options)))
        def between(k): options.reduction = "sum" if k % 2 else "mean"
    """,
    "a dict whose items are attributes": """
        class Settings(dict):
            __getattr__ = dict.__getitem__
        settings = Settings(scale=1.0)
        def step(): return learn(error() * settings.scale)
        def between(k): settings["scale"] = 1 / (k + 2)
    """,
    "an enum and a named tuple": """
        Phase, Pair = enum.Enum("Phase", "WARM MAIN"), collections.namedtuple("Pair", "phase scale")
        now = Pair(Phase.WARM, 0.5)
        def step(): return learn(error() * (now.scale if now.phase is Phase.WARM else 2))
        def between(k):
            global now
            now = Pair(Phase.MAIN if k > 2 else Phase.WARM, 0.25)
    """,
    "a trainer with a property": """
        class Trainer:
            epoch = 0
            @property
            def weight(self): return min(1.0, (self.epoch + 1) / 4)
            def step(self): return learn(error() * self.weight)
        trainer = Trainer()
        step = trainer.step
        def between(k): trainer.epoch += 1
    """,
    "a scheduler between steps": """
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 8)
        def step(): return learn(error())
        def between(k): scheduler.step()
    """,
    "a new parameter group": """
        extra = nn.Parameter(torch.ones(1))
        def step(): return learn(error() * extra.sum())
        def between(k): k == 2 and optimizer.add_param_group({"params": [extra], "lr": 0.01})
    """,
    "an optimizer that is reset or loaded": """
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        def step(): return learn(error())
        def between(k):
            if k == 2: optimizer.state.clear()
            if k == 4: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
            if k == 6: optimizer.param_groups[0].update(betas=(0.5, 0.9), weight_decay=0.1)
    """,
    "momentum that is switched on later": """
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        def step(): return learn(error())
        def between(k): optimizer.param_groups[0]["momentum"] = 0.9 if 2 < k < 6 else 0
    """,
    "an average of the weights": """
        average, decay = copy.deepcopy(model).requires_grad_(False), 0.5
        def step():
            learn(error())
            with torch.no_grad():
                for name, kept in average.state_dict().items():
                    kept.mul_(decay).add_(model.state_dict()[name], alpha=1 - decay)
            return average(x).sum()
        def between(k):
            global decay
            decay = (k + 1) / (k + 10)
    """,
    "a GAN that freezes its critic in turn": """
        critic = nn.Linear(1, 1)
        other = torch.optim.Adam(critic.parameters(), 0.01)
        def step():
            critic.requires_grad_(True)
            other.zero_grad()
            (F.softplus(critic(model(torch.randn(8, 3)).detach())) + F.softplus(-critic(y))).mean().backward()
            other.step()
            critic.requires_grad_(False)
            return learn(F.softplus(-critic(model(torch.randn(8, 3)))).mean())
    """,
    "a gradient penalty": """
        def step():
            given = x.clone().requires_grad_()
            (slope,) = torch.autograd.grad(model(given).sum(), given, create_graph=True)
            return learn(error() + slope.square().mean())
    """,
    "a target network that is copied anew": """
        target = copy.deepcopy(model)
        def step(): return learn(F.mse_loss(model(x), y + 0.5 * target(x).detach()))
        def between(k):
            global target
            if k % 3 == 0: target = copy.deepcopy(model)
    """,
    "batches in globals": """
        def step(): return learn(error())
        def between(k):
            global x, y
            x, y = torch.randn(5 if k == 3 else 8, 3), torch.randn(5 if k == 3 else 8, 1)
    """,
    "a model that grows and changes its type": """
        def step(): return learn(F.mse_loss(model(x.to(model[0].weight.dtype)).float(), y))
        def between(k):
            if k == 1: model.append(nn.Softsign())
            if k == 3: model[2] = nn.Linear(4, 1)
            if k == 6: model.double(), optimizer.state.clear()
    """,
    "a buffer that is assigned anew": """
        model.register_buffer("mask", torch.ones(3))
        def step(): return learn(F.mse_loss(model(x * model.mask), y))
        def between(k): model.mask = torch.rand(3)
    """,
    "a forward hook that comes and goes": """
        def step(): return learn(error())
        def between(k):
            global hook
            if k == 1: hook = nn.modules.module.register_module_forward_hook(lambda _, given, out: out * 0.9)
            if k == 4: hook.remove()
    """,
    "a parametrization": """
        def step(): return learn(error())
        def between(k): k == 2 and nn.utils.parametrize.register_parametrization(model[0], "weight", nn.Tanh())
    """,
    "a function that is defined again": """
        def step(): return learn(error())
        def between(k):
            global error
            if k == 2:
                def error(): return F.l1_loss(model(x), y)
    """,
    "a temperature in a distribution": """
        heat = 1.0
        def step():
            policy = torch.distributions.Normal(model(x), heat)
            return learn((policy.log_prob(policy.sample()) * y).mean())
        def between(k):
            global heat
            heat *= 0.9
    """,
    "an attribute that is called state": """
        world = types.SimpleNamespace(state=torch.zeros(8, 3))
        def step():
            world.state.add_(x * 0.1)
            return learn(F.mse_loss(model(world.state), y))
    """,
    "a table that is cached at first use": """
        cache = {}
        def step():
            if "table" not in cache: cache["table"] = torch.randn(3)
            return learn(F.mse_loss(model(x + cache["table"]), y))
        def between(k): k == 3 and cache.clear()
    """,
    "a lazy module": """
        model = nn.Sequential(nn.LazyLinear(2, bias=False), nn.LazyBatchNorm1d(), nn.LazyLinear(1))
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        def step(): return learn(error())
    """,
    "recurrence and attention, in both modes": """
        model = nn.ModuleList([nn.LSTM(3, 4), nn.TransformerEncoderLayer(4, 2, 4, dropout=0.2)])
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        def step(): return learn(F.mse_loss(model[1](model[0](x)[0])[:, :1], y))
        def between(k): model.train(k % 2 == 0)
    """,
    "a mask that is causal at first, without a hint": """
        model = nn.TransformerEncoder(nn.TransformerEncoderLayer(3, 1, 4, dropout=0.2), 1)
        optimizer, mask = torch.optim.SGD(model.parameters(), 0.05), nn.Transformer.generate_square_subsequent_mask(8)
        def step(): return learn(F.mse_loss(model(x, mask)[:, :1], y))
        def between(k): mask[0, k] = 0
    """,
    "a context variable": """
        import contextvars
        scale = contextvars.ContextVar("scale", default=1.0)
        def step():
            token = scale.set(scale.get() * 2)
            loss = learn(error() * scale.get())
            scale.reset(token)
            return loss
        def between(k): scale.set(1 / (k // 3 + 2))
    """,
    "a logger that has nothing to say": """
        import logging
        logger = logging.getLogger("quiet")
        def step():
            logger.debug("a step")
            return learn(error() * (2 if logger.isEnabledFor(logging.INFO) else 1))
        def between(k): logger.setLevel(logging.INFO if k > 3 else logging.ERROR)
    """,
    "a match on a setting": """
        plan = {"loss": "square"}
        def step():
            match plan:
                case {"loss": "square"}: return learn(error())
                case _: return learn(F.l1_loss(model(x), y))
        def between(k): plan["loss"] = "absolute" if k % 2 else "square"
    """,
    "comprehensions over weights": """
        weights = {"0.weight": 0.1}
        def step():
            terms = [weights[name] * p.norm() for name, p in model.named_parameters() if name in weights]
            return learn(error() + sum(term for term in terms))
        def between(k): weights["2.weight"] = k / 10
    """,
    "an import in the step": """
        def step():
            from math import sqrt
            import torch.nn.functional as functional
            return learn(functional.mse_loss(model(x), y) / sqrt(len(x)))
    """,
    "autocast that is switched on": """
        half = False
        def step():
            with torch.autocast("cpu", enabled=half):
                return model(x).float().sum()
        def between(k):
            global half
            half = k % 2 == 0
    """,
    "a compiled model and a compiled helper": """
        compiled, shift = torch.compile(model, backend="eager"), [0.0]
        target = torch.compile((lambda shift: lambda: y + shift[0])(shift), backend="eager")
        def step(): return learn(F.mse_loss(compiled(x), target()))
        def between(k):
            if k == 2: model[1] = nn.ReLU()
            if k == 4: shift[0] = 1.0
    """,
    "a learning rate in a tensor": """
        optimizer = torch.optim.Adam(model.parameters(), torch.tensor(0.01))
        def step(): return learn(error())
        def between(k): optimizer.param_groups[0]["lr"].mul_(1.5)
    """,
    "a look at the optimizer's state": """
        def step():
            state = optimizer.state[model[0].weight]
            return learn(error() + (state["momentum_buffer"].sum() if state else 0))
    """,
    "settings that are compared whole": """
        now, first = types.SimpleNamespace(level=1), types.SimpleNamespace(level=1)
        def step(): return learn(error() * (1 if now == first else 0.5))
        def between(k): now.level = 1 + k % 2
    """,
    "a checkpoint": """
        from torch.utils.checkpoint import checkpoint
        def step(): return learn(F.mse_loss(checkpoint(model, x, use_reentrant=False), y))
    """,
    "class weights in an array": """
        weights = np.ones(8)
        def step(): return learn(((model(x) - y).square()[:, 0] * torch.as_tensor(weights / weights.sum())).sum())
        def between(k): weights[k] += k % 3 == 0
    """,
}

# These need their Python at every step.
IN_PYTHON = {
    "a scheduler in the step": """
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.2, total_steps=20)
        def step():
            loss = learn(error())
            scheduler.step()
            return loss
    """,
    "accumulation by a counter": """
        def step():
            step.calls = getattr(step, "calls", 0) + 1
            loss = error()
            loss.backward()
            if step.calls % 3 == 0:
                optimizer.step()
                optimizer.zero_grad()
            return loss
    """,
    "a count in a context variable": """
        import contextvars
        count = contextvars.ContextVar("count", default=0)
        def step():
            count.set(count.get() + 1)
            return learn(error() / count.get())
    """,
    "a logger that is switched on": """
        import io, logging
        logger, lines = logging.getLogger("loud"), io.StringIO()
        logger.addHandler(logging.StreamHandler(lines))
        def step():
            logger.info("a step")
            return learn(error())
        def between(k):
            logger.setLevel(logging.INFO if k > 3 else logging.ERROR)
            say(len(lines.getvalue()))
    """,
    "a flag that flips": """
        def make(odd=False):
            def step():
                nonlocal odd
                odd = not odd
                return learn(error() * (2 if odd else 1))
            return step
        step = make()
    """,
    "a mutable default": """
        def step(seen=[]):
            seen.append(None)
            return learn(error() / len(seen))
    """,
    "a history of losses": """
        history = collections.defaultdict(list)
        def step():
            history["loss"].append(learn(error()).detach())
            return torch.stack(history["loss"]).mean()
    """,
    "a running total": """
        total = 0
        def step():
            global total
            total += learn(error()).item()
            return torch.tensor(total)
    """,
    "a hidden state": """
        hidden = torch.zeros(8, 1)
        def step():
            global hidden
            hidden = model(x + hidden.detach())
            return learn(F.mse_loss(hidden, y))
    """,
    "a generator of batches": """
        def batches():
            while True: yield from torch.randperm(8).split(4)
        stream = batches()
        def step():
            rows = next(stream)
            return learn(F.mse_loss(model(x[rows]), y[rows]))
    """,
    "a new loader at each step": """
        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 4, shuffle=True)
        def step():
            given, wanted = next(iter(loader))
            return learn(F.mse_loss(model(given), wanted))
    """,
    "a sample from a replay buffer": """
        memory = collections.deque(zip(x, y), maxlen=8)
        def step():
            given, wanted = map(torch.stack, zip(*random.sample(memory, 4)))
            return learn(F.mse_loss(model(given), wanted))
    """,
    "mixup": """
        def step():
            share = np.random.beta(0.4, 0.4)
            return learn(F.mse_loss(model(share * x + (1 - share) * x.flip(0)), y))
    """,
    "a hook that keeps features": """
        features = {}
        model[1].register_forward_hook(lambda module, given, out: features.update(hidden=out))
        def step(): return learn(error() + features["hidden"].abs().mean())
        def between(k): say(features["hidden"])
    """,
    "a hook on a gradient": """
        def step(): return learn(error())
        def between(k): k == 2 and model[0].weight.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    """,
    "a hook on the optimizer": """
        def step(): return learn(error())
        def between(k): k == 2 and optimizer.register_step_post_hook(lambda *_: model[0].weight.data.mul_(0.9))
    """,
    "an optimizer of the script's own": """
        class Sign(torch.optim.Optimizer):
            @torch.no_grad()
            def step(self):
                self.defaults["lr"] *= 0.9
                for p in self.param_groups[0]["params"]: p -= self.defaults["lr"] * p.grad.sign()
        optimizer = Sign(model.parameters(), {"lr": 0.01})
        def step(): return learn(error())
    """,
    "LBFGS": """
        optimizer = torch.optim.LBFGS(model.parameters(), 0.1, max_iter=2)
        def closure():
            optimizer.zero_grad()
            loss = error()
            loss.backward()
            return loss
        def step(): return optimizer.step(closure)
    """,
    "a gradient scaler": """
        scaler = torch.amp.GradScaler("cpu", growth_interval=2)
        def step():
            optimizer.zero_grad()
            scaler.scale(loss := error()).backward()
            scaler.step(optimizer)
            scaler.update()
            return loss * scaler.get_scale()
    """,
    "an averaged model": """
        average = torch.optim.swa_utils.AveragedModel(model)
        def step():
            learn(error())
            average.update_parameters(model)
            return average(x).sum()
    """,
    "batch norm without momentum": """
        model.insert(1, nn.BatchNorm1d(4, momentum=None))
        def step(): return learn(error())
    """,
    "spectral norm as a hook": """
        nn.utils.spectral_norm(model[0])
        def step(): return learn(error())
    """,
    "a checkpoint whose second pass moves statistics": """
        from torch.utils.checkpoint import checkpoint
        model.insert(1, nn.BatchNorm1d(4))
        def step(): return learn(F.mse_loss(checkpoint(model, x, use_reentrant=False), y))
    """,
    "a context manager that counts": """
        entered = []
        @contextlib.contextmanager
        def counted():
            entered.append(1)
            yield len(entered)
        def step():
            with counted() as count: return learn(error() / count)
    """,
    "a try in the step": """
        failures = 0
        def step():
            global failures
            try:
                return learn(error() + torch.linalg.cholesky(x[:1, :1]).sum() + failures)
            except RuntimeError:
                failures += 1
                return learn(error())
        def between(k): x[0, 0] = -1 if k % 2 else 1
    """,
    "an argument that is recognised": """
        ARGS = [x]
        def step(given): return learn(F.mse_loss(model(given), y) * (2 if given is x else 1))
    """,
    "a count in an array": """
        counts = np.zeros(1)
        def step():
            np.add(counts, 1, out=counts)
            return learn(error() / counts[0])
    """,
}


def scenario(body):
    return _START + textwrap.dedent(body) + _END


SOURCES = {name: scenario(body) for name, body in (REPLAYED | IN_PYTHON).items()}
