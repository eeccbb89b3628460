"""A job's weights load strictly by the lines that come with them, and hold nothing else."""

import gzip
import json
import textwrap
from pathlib import Path

import pytest
import torch

import safetensors.torch
from support.jobs import noisy_training, op, ref
from support.scripts import native, yard
from support.server import Server
from torchyard.db.database import FILE_NAME

SAMPLES = Path(__file__).with_name("samples")
STEPS = 3
OPENING = """
import copy, json, types
def mlp(): return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 4, bias=False))
def trainer(loss, *owners, after=lambda: None):
    optimizer = torch.optim.SGD([p for o in owners for p in (o.parameters() if isinstance(o, nn.Module) else [o])], 0.1)
    def train():
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        with torch.no_grad(): after()
        return value
    return train
x, y = torch.randn(8, 4), torch.arange(8) % 4
"""

# Each defines `train`. With it goes what the file must equal: a model, or a dict of models and tensors.
SCRIPTS = {
    "a loss with a weight": (
        """
        criterion, model = nn.CrossEntropyLoss(weight=torch.rand(4)), mlp()
        train = trainer(lambda: criterion(model(x), y), model)
        """,
        "model",
    ),
    "compiled, sliced and looped over": (
        """
        model = mlp()
        fast, body, head, whole = torch.compile(model, backend="eager"), model[:2], model[2:], model[:]
        for layer in model: pass
        train = trainer(lambda: (fast(x) + head(body(x))).square().mean(), fast)
        """,
        "model",
    ),
    "compiled in its own variable": (
        "model = torch.compile(mlp(), backend='eager'); train = trainer(lambda: model(x).sum(), model)",
        "model",
    ),
    "tied, unused, strided and unsaved": (
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.emb, self.head, self.spare, self.norm = nn.Embedding(4, 4), nn.Linear(4, 4), mlp(), nn.BatchNorm1d(4)
                self.head.weight, self.again = self.emb.weight, self.norm
                self.register_buffer("turned", torch.randn(4, 3).T)
                self.register_buffer("scale", torch.rand(4), persistent=False)
                self.v0 = nn.Parameter(torch.ones(4))
            def get_extra_state(self): return {"version": 2}
            def set_extra_state(self, state): pass
        net = Net().eval()
        train = trainer(lambda: F.cross_entropy(net.head(net.norm(net.emb(y))) * net.scale * net.v0, y), net)
        """,
        "net",
    ),
    "one of an ensemble": (
        """
        ensemble = nn.ModuleList([first := nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4)), mlp()])
        train = trainer(lambda: first(x).square().mean(), first)
        """,
        "first",
    ),
    "several, wherever they are kept": (
        """
        nets, agent, trained = {"actor": mlp()}, types.SimpleNamespace(critic=mlp()), mlp().requires_grad_(False).eval()
        agent.critic[3].weight = nets["actor"][3].weight
        agent.critic.extras = [nn.Linear(4, 4)]
        target, scales, count = copy.deepcopy(agent.critic[0]), [torch.ones(4, requires_grad=True)], torch.zeros(())
        def loss(): return (agent.critic.extras[0](agent.critic(nets["actor"](x))) * scales[0] - trained(x)).square().mean()
        def after(): target.weight.lerp_(agent.critic[0].weight, 0.5); count.add_(1)
        train = trainer(loss, nets["actor"], agent.critic[0], agent.critic.extras[0], scales[0], after=after)
        """,
        """dict(nets_actor=nets["actor"], agent_critic=agent.critic, agent_critic_extras_0=agent.critic.extras[0],
        trained=trained, target=target, scales_0=scales[0])""",
    ),
    "no gradients": (
        "centre = torch.zeros(4)\ndef train(): return centre.lerp_(x.mean(0), 0.5).sum()",
        "dict(centre=centre)",
    ),
}
SHOWING = """
def state(kept):
    if isinstance(kept, nn.Module):
        return {key: t.flatten().tolist() for key, t in kept.state_dict().items() if torch.is_tensor(t)}
    tensors = {name: t.flatten().tolist() for name, t in kept.items() if torch.is_tensor(t)}
    return tensors | {f"{name}.{k}": t for name in kept.keys() - tensors for k, t in state(kept[name]).items()}
"""


def send(server, folder):
    files = {
        "request": (folder / "job.json").read_bytes(),
        "safetensors": (folder / "job.safetensors").read_bytes(),
    }
    done = server.http.post("/api/v1/submit?wait=60", files=files)
    assert done.json().get("state") == "finished", done.text
    return done.json(), server.http.get(done.headers["location"] + "/weights").content


def usage_in(content):
    return json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["usage"]


@pytest.mark.long
@pytest.mark.parametrize("kind", SCRIPTS)
def test_native_pytorch_loads_what_it_would_have_trained(server, tmp_path, kind):
    script, kept = OPENING + textwrap.dedent(SCRIPTS[kind][0]) + SHOWING, SCRIPTS[kind][1]
    show = f"\nprint(json.dumps(state({kept})))"
    asked = yard(f"{script}\ntorch.compile(train).prepare().request({STEPS}).save()", tmp_path)
    assert (tmp_path / "job.json").exists(), asked
    job, content = send(server, tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(content)

    expected = json.loads(native(f"{script}\nfor _ in range({STEPS}): train(){show}").lines[-1])
    loaded = json.loads(native(script + usage_in(content) + show, tmp_path).lines[-1])
    assert loaded == {name: pytest.approx(values, abs=1e-5) for name, values in expected.items()}
    assert safetensors.torch.load(content).keys() == expected.keys() == job["result"]["tensors"].keys()
    assert "strict" not in usage_in(content)
    assert ("not in the file: count" in usage_in(content)) == kind.startswith("several")


def test_names_choose_the_weights_and_a_model_in_a_function_is_not_taken_for_another():
    source = """
        model, shift = mlp(), torch.zeros(4, requires_grad=True)
        def make():
            own = torch.compile(mlp())
            return trainer(lambda: own(x).sum(), own)
        train = make()
        print(torch.compile(train).prepare().request(1).body["usage"].splitlines()[-1])
        step = torch.compile(trainer(lambda: model[0](x + shift).sum(), model, shift)).prepare()
        for names in (model[0], model[0].state_dict(), {"a": model[0], "b": shift}, mlp(), [model], {"a": 1}, None):
            if names is None: model.register_state_dict_post_hook(lambda _, state, *rest: state.update(twice=shift * 2))
            try: print(list(step.request(1, names=names).body["weights"]))
            except (TypeError, ValueError) as error: print(type(error).__name__)
    """
    line, *chosen = yard(OPENING + textwrap.dedent(source)).lines
    assert line.startswith("model2.load_state_dict(") and line.endswith("your Sequential in place of model2")
    assert chosen == [
        *(str(names) for names in (["weight", "bias"], ["weight", "bias"], ["a.weight", "a.bias", "b"])),
        *("ValueError", "TypeError", "TypeError", "ValueError"),
    ]


def test_a_job_goes_on_with_its_names_takes_its_own_file_and_still_gives_all_its_state(server):
    def submit(body, **files):
        return server.http.post(
            "/api/v1/submit?wait=60", files={"request": json.dumps(body).encode(), **files}
        )

    first = submit(noisy_training(5) | {"weights": {"a": "w", "b": "w"}, "usage": "Load it."})
    more = submit({"from": first.json()["id"]})
    content, everything = (
        server.http.get(more.headers["location"] + end).content for end in ("/weights", "/weights?all=true")
    )
    weights = safetensors.torch.load(content)
    assert (sorted(weights), usage_in(content)) == (["a", "b"], "Load it.")
    assert sorted(safetensors.torch.load(everything)) == ["mean", "w"]
    assert torch.equal(weights["b"], safetensors.torch.load(everything)["w"])

    resting = {"from": first.json()["id"], "optimizer": {"kind": "SGD", "lr": 0}}
    assert (
        submit(resting, safetensors=content).json()["result"]["tensors"] == more.json()["result"]["tensors"]
    )
    untied = safetensors.torch.save({"a": weights["a"], "b": weights["a"] + 1})
    assert "tied" in submit(resting, safetensors=untied).json()["detail"]

    large = safetensors.torch.save({"mean": torch.zeros(2**20)})
    assert (
        submit(resting | {"weights": dict.fromkeys(map(str, range(99)), "mean")}, safetensors=large).json()[
            "field"
        ]
        == "weights"
    )
    for wrong in (
        {"weights": []},
        {"weights": {"a": "loss"}},
        {"weights": {"\ud800": "w"}},
        {"usage": "\ud800"},
    ):
        assert submit(resting | wrong).json()["field"].startswith(*wrong)


def test_a_job_whose_tensors_came_to_share_memory_does_not_go_on_as_if_they_were_apart(server):
    ops = [
        op("Tensor.add_", ref("a"), 1, out=None),
        op("torch.sum", ref("b")),
        op("set_data", ref("b"), ref("a"), out=None),
    ]
    program = {"version": 1, "state": ["a", "b"], "ops": ops, "outputs": ["out"]}
    first = server.http.post(
        "/api/v1/submit?wait=60", json={"program": program, "tensors": {"a": 0, "b": 0}, "steps": 2}
    ).json()
    assert first["losses"] == [0, 2]
    assert server.http.post("/api/v1/submit", json={"from": first["id"]}).json()["field"] == "from"
    assert server.http.post("/api/v1/submit?wait=60", json={"from": first["id"], "program": program}).json()[
        "losses"
    ] == [2]


def test_a_job_stored_in_format_1_gives_the_same_file_and_goes_on(tmp_path):
    """The samples are a store that has one job of 20 steps, and what its server gave for that job and for 5 more."""
    (tmp_path / FILE_NAME).write_bytes(gzip.decompress((SAMPLES / "jobs-v1.sqlite.gz").read_bytes()))
    then = json.loads((SAMPLES / "jobs-v1.json").read_text())
    with Server(TORCHYARD_DATA_DIR=str(tmp_path)) as server:
        address = f"/api/v1/jobs/{then['id']}"
        job = server.http.get(address).json()
        assert (job["losses"], job["result"]) == (then["losses"], then["result"])
        assert server.http.get(f"{address}/weights").content.hex() == then["weights"]
        more = server.http.post("/api/v1/submit?wait=60", json={"from": then["id"], "steps": 5}).json()
        assert more["losses"] == pytest.approx(then["more"], rel=1e-4)
        assert more["result"]["tensors"].keys() == then["result"]["tensors"].keys()
