"""`torch.func`."""

from torch._functorch.derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from torch._functorch.functional_call import functional_call, stack_module_state
from torch._functorch.vmap import vmap
from torch._refusals import missing_from

__getattr__ = missing_from(__name__)
__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "stack_module_state", "vjp",
    "vmap",
]  # fmt: skip
