"""torchvision's own teaches PyTorch's exporter its operators. Here the exporter runs on the engine."""


def _register_custom_op() -> None:
    pass
