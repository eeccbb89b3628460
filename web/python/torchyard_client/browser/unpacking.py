"""Unpacks a wheel without inflating it: the worker does that for each file when it is first opened."""

import io
import json
import os
import zipfile
from typing import Any

from torchyard.wire.packages import Wheel
from torchyard_client.browser.bytecode import KeptBytecode
from torchyard_client.installing.site import extract, is_program, members


class Unpacker:
    def __init__(self, js_kept: Any, bytecode: KeptBytecode) -> None:
        self._kept, self._bytecode = js_kept, bytecode

    def __call__(self, wheel: Wheel, content: bytes, folder: str, prefix: str) -> list[str]:
        """As `site.unpack`. The worker checks no name or CRC, so a wheel from the project is unpacked here."""
        from pyodide.ffi import JsException

        paths, later, sources = [], [], {}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry, target in members(archive, folder, prefix, wheel["without_extensions"]):
                if wheel["source"] == "file" or target != folder:
                    paths.append(extract(archive, entry, target))
                    continue
                paths.append(path := os.path.normpath(f"{folder}/{entry.filename}"))
                is_deflated = entry.compress_type == zipfile.ZIP_DEFLATED
                place = entry.header_offset, entry.compress_size, entry.file_size
                later.append((path, *place, is_deflated, is_program(entry)))
                if path.endswith(".py"):
                    sources[path] = entry.orig_filename
        try:
            self._kept.mount(content, json.dumps(later))
        except JsException as error:
            raise OSError(error.message) from None
        self._bytecode.add(wheel["sha256"], sources)
        return paths
