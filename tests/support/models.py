"""Four small models as script texts, trained as a plain loop, a compiled step or a prepared step.

Every script prints `loss <value>` for each step. On Torchyard it also prints `trips <list>`, the round
trips that each step took.
"""

from support.scripts import PRELUDE, native

STEPS = 20
STYLES = ("plain", "compiled", "prepared")

MODELS = {
    "mlp": """
model = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 3))
x, y = torch.randn(16, 10), torch.randint(3, (16,))
""",
    "cnn": """
model = nn.Sequential(
    nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(DROPOUT),
    nn.Flatten(), nn.Linear(64, 3),
)
x, y = torch.randn(8, 1, 10, 10), torch.randint(3, (8,))
""",
    "lstm": """
class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.head = nn.Embedding(20, 8), nn.LSTM(8, 12, 2, batch_first=True), nn.Linear(12, 3)

    def forward(self, tokens):
        return self.head(self.lstm(self.embed(tokens))[0][:, -1])

model = Tagger()
x, y = torch.randint(20, (8, 6)), torch.randint(3, (8,))
""",
    "transformer": """
class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 16), nn.Linear(16, 3)
        layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=DROPOUT, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens)).mean(1))

model = Reader()
x, y = torch.randint(20, (8, 6)), torch.randint(3, (8,))
""",
}

OPTIMIZERS = {
    "SGD": "torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)",
    "Adam": "torch.optim.Adam(model.parameters(), lr=0.003)",
    "AdamW": "torch.optim.AdamW(model.parameters(), lr=0.003, weight_decay=0.1)",
    "RMSprop": "torch.optim.RMSprop(model.parameters(), lr=0.001)",
}

CASES = list(zip(MODELS, OPTIMIZERS, strict=True))
"""Each model and each optimizer once."""

_STEP = """
def step(x, y):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss
"""
_TAKE = {
    "plain": "take = step",
    "compiled": "take = torch.compile(step)",
    "prepared": "prepared = torch.compile(step).prepare(x, y)\ntake = lambda x, y: prepared.step(None, x, y)",
}
_LOOP = """
count = (lambda: torch.yard.stats()["round_trips"]) if hasattr(torch, "yard") else int
trips = []
for _ in range({steps}):
    before = count()
    print("loss", take(x, y).item())
    trips.append(count() - before)
if hasattr(torch, "yard"):
    print("trips", trips)
"""


def script(model, optimizer, style="plain", device="cpu", dropout=0.2):
    return "\n".join([
        PRELUDE,
        f"DROPOUT = {dropout}",
        MODELS[model],
        f"model, x, y = model.to({device!r}), x.to({device!r}), y.to({device!r})",
        f"optimizer = {OPTIMIZERS[optimizer]}",
        _STEP,
        _TAKE[style],
        _LOOP.format(steps=STEPS),
    ])  # fmt: skip


def losses_in(text):
    return [float(line.split()[1]) for line in text.splitlines() if line.startswith("loss ")]


def trips_in(text):
    (line,) = (line for line in text.splitlines() if line.startswith("trips "))
    return [int(count) for count in line.removeprefix("trips ").strip("[]").split(",")]


def native_losses(model, optimizer, **options):
    losses = losses_in("\n".join(native(script(model, optimizer, **options)).lines))
    assert len(losses) == STEPS
    return losses
