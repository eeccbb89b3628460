"""FlexAttention, which compiles a script's own functions into a kernel. Libraries import it whether or not it is used."""

from torch._refusals import missing_from, refused, refused_class

_ADVICE = "use scaled_dot_product_attention"
_DEFAULT_SPARSE_BLOCK_SIZE = 128

AuxRequest, BlockMask = (refused_class(f"{__name__}.{name}", _ADVICE) for name in ("AuxRequest", "BlockMask"))
create_block_mask, flex_attention = (
    refused(f"{__name__}.{name}", _ADVICE) for name in ("create_block_mask", "flex_attention")
)
__getattr__ = missing_from(__name__)
