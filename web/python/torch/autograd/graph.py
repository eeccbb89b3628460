"""`torch.autograd.graph`. What a graph saves stays on the engine, out of a script's reach."""

from torch._refusals import missing_from, refused_class

from torchyard_client.core.hooks import GradFn as Node

save_on_cpu, saved_tensors_hooks = (
    refused_class(f"{__name__}.{name}", "to save memory, use torch.utils.checkpoint")
    for name in ("save_on_cpu", "saved_tensors_hooks")
)
__getattr__ = missing_from(__name__)
__all__ = ["Node"]
