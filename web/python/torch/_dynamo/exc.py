"""The errors that scripts catch around a compiled call. None is ever raised here."""


class TorchDynamoException(RuntimeError):
    pass


class Unsupported(TorchDynamoException):
    pass


class BackendCompilerFailed(TorchDynamoException):
    pass


class TorchRuntimeError(TorchDynamoException):
    pass
