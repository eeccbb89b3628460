"""What libraries ask of `torch` is there in the browser too, on its newer Python."""

from support.scripts import PRELUDE, native

ASKING = """
from importlib.metadata import version
print(version("torch"), version("torchvision"), version("safetensors"))
import torch.fx
model = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2), nn.Tanh()))
print(model.code.strip())
rows = torch.ones(1, 2)
with torch.no_grad():
    for _ in range(8):
        rows = torch.cat([rows, model(rows)[-1:]])
print(rows)
"""


def test_metadata_fx_and_a_growing_sequence(tab):
    assert tab.run(PRELUDE + ASKING).splitlines() == native(ASKING).lines
