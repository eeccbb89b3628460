"""How a command gives up."""


class CommandError(Exception):
    """Printed as one message, with no traceback. It names the cause and what to try."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
