"""The name of a third-party device, which `nn.MultiheadAttention` compares with."""

_privateuse1_backend_name = "privateuseone"
