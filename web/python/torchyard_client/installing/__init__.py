"""Installs packages for one run: `pip` lines and requirements.txt. The server chooses the wheels."""

from torchyard_client.installing.command import pip
from torchyard_client.installing.project import install_requirements

__all__ = ["install_requirements", "pip"]
