"""No opaque type can be registered here."""


def is_opaque_reference_type(cls: object) -> bool:
    return False


is_opaque_type = is_opaque_symbolic_type = is_custom_class = is_opaque_reference_type
