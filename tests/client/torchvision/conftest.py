import pytest


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Data sets as torchvision keeps them, beside a script."""
    pytest.importorskip("PIL")
    from support import datasets

    folder = tmp_path_factory.mktemp("files")
    datasets.write_mnist(folder / "data/MNIST/raw")
    datasets.write_cifar_pickles(folder / "data/cifar-10-batches-py")
    datasets.write_pictures(folder / "data/Insects")
    return folder


@pytest.fixture(scope="session")
def served(files, tmp_path_factory):
    """The same data sets as the server keeps them."""
    import numpy as np

    from support.datasets import write_cifar_archive
    from torchyard.datasets.pictures import add_pictures
    from torchyard.datasets.standard import add_standard
    from torchyard.datasets.store import Datasets

    store = Datasets(tmp_path_factory.mktemp("served"))
    add_standard(store, "mnist", files / "data/MNIST")
    add_standard(store, "cifar10", write_cifar_archive(tmp_path_factory.mktemp("cifar")))
    with store.writing("insects") as draft:
        add_pictures(draft, files / "data/Insects", size=None, skip_bad=False, say=print)
    with store.writing("table") as draft:
        draft.add_array("x", np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)))
        draft.add_array("none", np.zeros((0, 2), bool))
        draft.add_array("one", np.array(7))
    return store.folder


@pytest.fixture(scope="session")
def torchvision_installed():
    from importlib.util import find_spec

    if find_spec("torchvision") is None:
        pytest.skip("needs the real torchvision to compare with")
