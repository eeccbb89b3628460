"""PyTorch's own Python layer, running over our core."""

from support.scripts import same, yard


def test_every_scheduler():
    same("""
        from torch.optim import lr_scheduler as s, swa_utils
        for make in (
            lambda o: s.StepLR(o, 2), lambda o: s.MultiStepLR(o, [1, 3]), lambda o: s.ExponentialLR(o, 0.9),
            lambda o: s.LambdaLR(o, lambda n: 1 / (n + 1)), lambda o: s.MultiplicativeLR(o, lambda n: 0.8),
            s.ConstantLR, s.LinearLR, s.PolynomialLR, lambda o: s.CosineAnnealingLR(o, 4),
            lambda o: s.CosineAnnealingWarmRestarts(o, 2), lambda o: s.CyclicLR(o, 0.01, 0.1, 2),
            lambda o: s.OneCycleLR(o, 0.1, total_steps=6), lambda o: s.ReduceLROnPlateau(o, "max", patience=0),
            lambda o: s.SequentialLR(o, [s.LinearLR(o), s.StepLR(o, 1)], [2]), lambda o: swa_utils.SWALR(o, 0.01),
            lambda o: s.ChainedScheduler([s.LinearLR(o), s.StepLR(o, 1)]),
        ):
            w = torch.ones(2, requires_grad=True)
            optimizer = torch.optim.SGD([w], 0.1, momentum=0.5)
            scheduler = make(optimizer)
            for _ in range(5):
                optimizer.zero_grad()
                loss = (w * w).sum()
                loss.backward()
                optimizer.step()
                scheduler.step(*[loss.detach()] * isinstance(scheduler, s.ReduceLROnPlateau))
            print(w.tolist())
    """)


def test_a_user_written_optimizer_and_weight_averaging():
    same("""
        class Sign(torch.optim.Optimizer):
            def __init__(self, params, lr):
                super().__init__(params, {"lr": lr})
            @torch.no_grad()
            def step(self):
                for group in self.param_groups:
                    for p in group["params"]:
                        trace = self.state[p].setdefault("trace", torch.zeros_like(p))
                        p.sub_(trace.lerp_(p.grad, 0.5).sign(), alpha=group["lr"])
        from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn, update_bn
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
        optimizer = Sign(model.parameters(), 0.1)
        averages = [AveragedModel(model), AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.9))]
        for _ in range(4):
            optimizer.zero_grad()
            model(torch.randn(4, 2)).pow(3).sum().backward()
            optimizer.step()
            for average in averages:
                average.update_parameters(model)
        update_bn([torch.randn(4, 2)], averages[0])
        print([average.state_dict() for average in averages], optimizer)
    """)


def test_nn_utils():
    same("""
        from torch.nn import utils
        from torch.nn.utils import parametrizations, prune, rnn
        for wrap in (
            utils.weight_norm, utils.spectral_norm, parametrizations.weight_norm, parametrizations.spectral_norm,
            parametrizations.orthogonal, lambda m: prune.l1_unstructured(m, "weight", 0.5),
            lambda m: prune.ln_structured(m, "weight", 1, 2, 0),
        ):
            layer = wrap(nn.Linear(3, 3))
            for _ in range(2):
                layer(torch.ones(2, 3)).square().sum().backward()
            print(utils.clip_grad_norm_(layer.parameters(), 1.0), layer.weight)
            utils.clip_grad_value_(layer.parameters(), 0.1)
            print([p.grad for p in layer.parameters()])
        layer = nn.Linear(2, 2)
        utils.vector_to_parameters(utils.parameters_to_vector(layer.parameters()) * 2, layer.parameters())
        print(layer.weight, utils.stateless.functional_call(layer, {"bias": torch.ones(2)}, torch.zeros(2)))
        packed = rnn.pack_sequence([torch.randn(n, 2) for n in (1, 3, 2)], enforce_sorted=False)
        output, state = nn.GRU(2, 2, bidirectional=True)(packed)
        print(rnn.pad_packed_sequence(output), state, rnn.pad_sequence(rnn.unpack_sequence(output)))
        print(utils.fuse_conv_bn_eval(nn.Conv2d(1, 1, 1).eval(), nn.BatchNorm2d(1).eval()).weight)
        print(nn.grad.conv1d_input((1, 1, 3), torch.ones(1, 1, 2), torch.ones(1, 1, 2)))
        for name in ("xavier_uniform_", "kaiming_normal_", "orthogonal_", "trunc_normal_", "eye_"):
            print(getattr(nn.init, name)(torch.empty(2, 3)))
    """)


def test_a_transformer_in_evaluation_takes_the_fast_path_as_natively():
    same("""
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2).eval()
        x = torch.randn(2, 3, 4)
        with torch.no_grad():
            for length in (2, 1, 2):
                padding = torch.arange(3) >= torch.tensor([[3], [length]])
                print(encoder(x).tolist(), encoder(x, src_key_padding_mask=padding).tolist())
    """)


def test_distributions():
    same("""
        import torch.distributions as d
        p, one = torch.tensor([0.2, 0.3, 0.5], requires_grad=True), torch.ones(3)
        for dist in (
            d.Normal(p, 1), d.Bernoulli(p), d.Categorical(p), d.OneHotCategorical(p), d.Beta(p, one), d.Gamma(p, 1),
            d.Dirichlet(p), d.Poisson(p), d.Binomial(5, p), d.Multinomial(4, p), d.Uniform(-p, p), d.Laplace(p, 1),
            d.MultivariateNormal(p, torch.eye(3)), d.LogNormal(p, 1), d.StudentT(one * 3, p), d.Exponential(p),
            d.Gumbel(p, 1), d.VonMises(p, one), d.Geometric(p), d.Cauchy(p, 1), d.Chi2(p),
            d.RelaxedOneHotCategorical(torch.tensor(0.5), p), d.Independent(d.Normal(p, 1), 1), d.LKJCholesky(2, p[0]),
            d.MixtureSameFamily(d.Categorical(p), d.Normal(p, one)),
            d.TransformedDistribution(d.Normal(p, 1), [d.TanhTransform()]),
        ):
            for _ in range(2):
                sample = dist.rsample((2,)) if dist.has_rsample else dist.sample((2,))
                score = dist.log_prob(sample)
                print(sample.tolist(), score, torch.autograd.grad(score.sum(), p, retain_graph=True))
        print(d.kl_divergence(d.Normal(p, 1), d.Normal(0, 2)), d.Categorical(p).entropy())
        try:
            d.Normal(0, -1)
        except ValueError as error:
            print(error)
    """)


def test_a_distributions_later_checks_are_queued_and_still_raise():
    run = yard("""
        for scale in (1.0, 1.0, -1.0):
            torch.distributions.Normal(0, torch.tensor([scale]))
    """)
    assert "ValueError: Expected parameter scale of distribution Normal to satisfy the constraint" in run.err
    assert "main.py, line 3" in run.err


def test_autocast_and_grad_scaler():
    same("""
        for dtype in (torch.bfloat16, torch.float16):
            model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 1))
            optimizer = torch.optim.Adam(model.parameters(), 0.01)
            scaler = torch.amp.GradScaler("cpu", init_scale=2.0**18, growth_interval=2)
            for _ in range(8):
                optimizer.zero_grad()
                with torch.autocast("cpu", dtype):
                    output = model(torch.randn(8, 4)) + model(torch.randn(8, 4))
                    loss = F.mse_loss(output, torch.ones(8, 1))
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                scaler.step(optimizer)
                scaler.update()
                print(output.dtype, loss.item(), scaler.get_scale())
            print(model.to(dtype)(torch.ones(4, dtype=dtype)))
        with torch.cuda.amp.autocast():
            print((torch.ones(1, 1) @ torch.ones(1, 1)).dtype, torch.cuda.amp.GradScaler().is_enabled())
    """)
