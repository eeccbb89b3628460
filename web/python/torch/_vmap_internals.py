"""The `vmap` behind `autograd.functional`'s `vectorize=True`."""

from torch._functorch.vmap import vmap

_vmap = vmap
