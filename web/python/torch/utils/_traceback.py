"""The stack that `torch.fx` can note for each node."""

import sys
import traceback


class CapturedTraceback:
    def __init__(self, stack: traceback.StackSummary) -> None:
        self._stack = stack

    @staticmethod
    def extract() -> "CapturedTraceback":
        return CapturedTraceback(traceback.extract_stack(sys._getframe(1)))

    def summary(self) -> traceback.StackSummary:
        return self._stack
