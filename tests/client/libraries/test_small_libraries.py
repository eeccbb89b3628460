"""torchinfo, einops, gymnasium and timm's parts as published, against native PyTorch."""

import pytest

from support.libraries import COMMON, script
from support.scripts import same


def test_torchinfo():
    same("""
        from torchinfo import summary
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2))
        print(summary(model, (8, 3, 100, 100), verbose=0, col_names=["output_size", "num_params", "mult_adds", "trainable"]))
        print(summary(nn.LSTM(3, 5, 2), input_data=torch.zeros(7, 2, 3), verbose=0))
    """)


def test_einops():
    same("""
        import einops
        from einops.layers.torch import EinMix, Rearrange, Reduce
        x = torch.randn(2, 3, 4, 4, requires_grad=True)
        model = nn.Sequential(
            Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=2, q=2),
            EinMix("b n i -> b n o", weight_shape="i o", bias_shape="o", i=12, o=3), Reduce("b n o -> b o", "mean"),
        )
        packed, shapes = einops.pack([model(x), einops.repeat(x[:, 0, 0], "b w -> b k w", k=2)], "b *")
        einops.einsum(packed, packed, "a i, b i -> a b").sum().backward()
        print(einops.unpack(packed, shapes, "b *"), einops.reduce(x.grad, "b c h w -> c", "max").tolist())
    """)


def test_a_policy_learns_in_gymnasium():
    same("""
        import gymnasium as gym
        env, policy = gym.make("CartPole-v1"), nn.Linear(4, 2)
        optimizer = torch.optim.Adam(policy.parameters(), 0.05)
        for episode in range(3):
            (state, _), scores, ended = env.reset(seed=episode), [], False
            while not ended:
                choice = torch.distributions.Categorical(logits=policy(torch.from_numpy(state)))
                action = choice.sample()
                state, _, ended, _, _ = env.step(action.item())
                scores.append(choice.log_prob(action))
            optimizer.zero_grad()
            (-torch.stack(scores) @ torch.linspace(1, -1, len(scores))).backward()
            optimizer.step()
            print(len(scores), policy.weight.tolist())
        envs = gym.make_vec("CartPole-v1", 3)
        states = torch.as_tensor(envs.reset(seed=0)[0])
        print(torch.as_tensor(envs.step(policy(states).argmax(1).cpu().numpy())[0]))
    """)


@pytest.mark.long
def test_timms_architectures_and_training_parts():
    training = """
        import numpy as np, timm, timm.loss, timm.optim, timm.scheduler, timm.utils
        np.random.seed(0)
        pixels, labels = torch.randn(2, 3, 64, 64), torch.tensor([0, 2])
        mixup = timm.data.Mixup(mixup_alpha=0.8, cutmix_alpha=1.0, num_classes=3)
        for name, update, options in (
            ("test_vit", "lamb", dict(img_size=64, drop_path_rate=0.1)), ("test_convnext", "lion", {}),
            ("test_efficientnet", "rmsproptf", {}), ("test_nfnet", "lookahead_sgd", {}), ("test_byobnet", "nadamw", {}),
            ("swin_tiny_patch4_window7_224", "adan", dict(img_size=64, embed_dim=24, depths=(2, 1, 1, 1))),
        ):
            model = timm.create_model(name, num_classes=3, **options)
            optimizer, average = timm.optim.create_optimizer_v2(model, update, lr=0.01), timm.utils.ModelEmaV3(model)
            scheduler = timm.scheduler.CosineLRScheduler(optimizer, 4, warmup_t=1, warmup_lr_init=0.001)
            for step in range(2):
                mixed, soft = mixup(pixels.clone(), labels)
                optimizer.zero_grad()
                timm.loss.SoftTargetCrossEntropy()(model(mixed), soft).backward()
                optimizer.step()
                scheduler.step(step + 1)
                average.update(model)
            show(name, model.eval()(pixels), average.module(pixels))
        show("features", timm.create_model("test_resnet", features_only=True)(pixels))
        show("by fx", timm.models.FeatureGraphNet(timm.create_model("test_resnet"), (1, 2))(pixels))
    """
    same(script(COMMON, training))
