"""A base class that `torch.nn.Module` tests attributes against."""


class OpaqueBase:
    pass
