"""What an engine's process calls first, so that a test can see or cause its waits for the device."""

import os


def wait_inside_captures():
    import torch

    from torchyard.engine.programs.optimizers import OptimizerNode

    step = OptimizerNode.step

    def waiting(self, faults):
        if self.capturing:
            torch.cuda.synchronize()
        step(self, faults)

    OptimizerNode.step = waiting


def count_waits():
    import torch

    from torchyard.engine.process.executor import Executor

    note = Executor.note_warning
    Executor.note_warning = lambda self, message, *rest: (
        os.write(2, b"wait\n") if "synchronizing" in str(message) else note(self, message, *rest)
    )
    torch.cuda.set_sync_debug_mode("warn")
