"""One prepared step on several engines. docs/reference/replicas.md describes what a script sees.

The run's own engine is the coordinator: it keeps the script's tensors and never joins a network. `splitting` rewrites
the step for a shard of the batch. For each submission, `coordinator` sends the replicas what has changed, and takes their
results back; that goes through the server (`channel`). Within a submission the replicas (`replica`) talk only to
each other (`group`): about gradients as `exchanges` decides, and about rows where the step needs that (`shard`).
"""
