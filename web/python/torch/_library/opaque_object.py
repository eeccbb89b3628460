"""No opaque type can be registered here."""

from torch._refusals import refused

get_opaque_obj_repr = refused("get_opaque_obj_repr", "there are no opaque objects")


def is_opaque_reference_type(cls: object) -> bool:
    return False


is_opaque_type = is_opaque_value_type = is_opaque_symbolic_type = is_custom_class = is_opaque_reference_type
is_opaque_constant_type = is_opaque_value_type  # its name from PyTorch 2.14 on
