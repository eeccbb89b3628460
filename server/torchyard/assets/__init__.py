"""Where the files that we serve lie."""

from torchyard.sources import PACKAGE, ROOT, read_tree

PAGE = ROOT / "web/dist/page"
RUNTIME = ROOT / "web/dist/runtime"
BYTECODE = ROOT / "web/dist/bytecode"
BROWSER_WHEELS = ROOT / "web/wheels"
CLIENT = ROOT / "web/python"
EXAMPLES = ROOT / "playground_examples"


class AssetError(Exception):
    """Something that we serve could not be prepared. The message says what to do."""


def client_sources() -> dict[str, bytes]:
    """Our own Python that a client runs, by its path on `sys.path`."""
    return {
        **read_tree(CLIENT),
        "torchyard/__init__.py": (PACKAGE / "__init__.py").read_bytes(),
        **read_tree(PACKAGE / "wire", "torchyard/wire/"),
    }
