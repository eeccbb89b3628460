"""The commands that there are."""

import sys

from torchyard_client.shell import archives, conditions, device, files, listing, network, python, text
from torchyard_client.shell.call import Command, Unsupported

_NOT_FOUND = 127

COMMANDS: dict[str, Command] = {
    "cat": text.cat,
    "cp": files.cp,
    "curl": network.curl,
    "echo": text.echo,
    "false": conditions.false,
    "git": network.git,
    "grep": text.grep,
    "gunzip": archives.gunzip,
    "gzip": archives.gzip_,
    "head": text.head,
    "ls": listing.ls,
    "mkdir": files.mkdir,
    "mv": files.mv,
    "nvidia-smi": device.nvidia_smi,
    "pip": python.pip,
    "pwd": files.pwd,
    "python": python.python,
    "rm": files.rm,
    "rmdir": files.rmdir,
    "tail": text.tail,
    "tar": archives.tar,
    "tee": text.tee,
    "test": conditions.test,
    "touch": files.touch,
    "true": conditions.true,
    "unzip": archives.unzip,
    "wc": text.wc,
    "wget": network.wget,
    "zip": archives.zip_,
}
_OTHER_NAMES = {":": "true", "[": "test", "pip3": "pip", "python3": "python", sys.executable: "python"}

_ADVICE = {
    **dict.fromkeys(("conda", "mamba", "uv"), "Use `pip install`."),
    **dict.fromkeys(("apt", "apt-get", "brew", "sudo"), "Only Python packages can be installed, with pip."),
    **dict.fromkeys(("gdown", "kaggle"), "Download the file yourself, and add it to the project."),
    "tensorboard": "The charts show what SummaryWriter logs.",
}


def find(name: str) -> Command:
    if command := COMMANDS.get(_OTHER_NAMES.get(name, name)):
        return command
    advice = _ADVICE.get(name, f"The commands are: cd {' '.join(COMMANDS)}")
    raise Unsupported("this command", advice, _NOT_FOUND)
