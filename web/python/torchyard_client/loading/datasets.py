"""The data sets that the server keeps. Their tensors are made on the engine, and no value is sent."""

from typing import Any

from torchyard_client.core.dispatch import query


def names() -> list[str]:
    """The names of the data sets that the server has."""
    return list(query("dataset_names"))


def manifest(name: str) -> dict[str, Any]:
    return dict(query("dataset_manifest", name))


def array(name: str, key: str) -> Any:
    return query("dataset_array", name, key, device="cpu")


def arrays(name: str) -> dict[str, Any]:
    """The arrays of an .npz file that the server's owner has added, as tensors by their names."""
    described = manifest(name := name.lower())
    if described["kind"] != "arrays":
        raise TypeError(
            f"{name} is a folder of pictures. Open it with torchvision.datasets.ImageFolder({name!r})."
        )
    return {key: array(name, key) for key in described["arrays"]}
