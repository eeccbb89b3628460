"""A class that `torch.fx` tests arguments against."""


class FakeScriptObject:
    pass
