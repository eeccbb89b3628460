"""`torch.xpu`. An engine never runs on one."""


def is_available() -> bool:
    return False
