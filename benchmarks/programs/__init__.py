"""The code that is measured. The same files run on native PyTorch and, as a project, on Torchyard."""

from pathlib import Path


def project(entry: str = "main.py") -> dict[str, str]:
    """These modules as the files of a project, where they are not in a package. `entry` becomes main.py."""
    files = {
        path.name: path.read_text().replace(f"from {__name__}.", "from ")
        for path in Path(__file__).parent.glob("[a-z]*.py")
    }
    return files | {"main.py": files[entry]}
