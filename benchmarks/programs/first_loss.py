"""The shortest way to a loss: an entry file of its own."""

from benchmarks.programs.workloads import build

work = build("mlp")
print("loss", work.step(work.x, work.y).item(), flush=True)
