"""Puts everything that the server hands out into the wheel, so that it needs neither Node nor the internet.

The files go beneath `torchyard/_data`, laid out as in a checkout. Our `torch` is among them, but nothing
there is on `sys.path`, so it never shadows PyTorch.
"""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_DATA = ("web/dist", "web/wheels", "web/python", "playground_examples")


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # it finds the checkout's own files
        sys.path.insert(0, str(Path(__file__).parent))
        import browser_files

        browser_files.build()
        for folder in _DATA:
            for path in sorted(Path(self.root, folder).rglob("*")):
                relative = path.relative_to(self.root)
                if path.is_file() and not any(
                    part.startswith((".", "__pycache__")) for part in relative.parts
                ):
                    build_data["force_include"][str(path)] = f"torchyard/_data/{relative.as_posix()}"
