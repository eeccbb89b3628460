"""The environment of the processes that import PyTorch on our behalf."""

import os
from pathlib import Path

from torchyard.wire.datasets import FOLDER_VARIABLE

_NAMES = {
    "HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LOGNAME",
    "NVIDIA_TF32_OVERRIDE",
    "NVIDIA_VISIBLE_DEVICES",
    "PATH",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "TMPDIR",
    "TORCHYARD_NODE_ADDRESS",
    "USER",
}
_PREFIXES = (
    "ATEN_",
    "CUBLAS",
    "CUDA_",
    "CUDNN_",
    "DNNL_",
    "DYLD_",
    "GOMP_",
    "KMP_",
    "LC_",
    "MALLOC_",
    "MKL_",
    "NCCL_",
    "OMP_",
    "ONEDNN_",
    "OPENBLAS_",
    "PYTORCH_",
    "TORCH_",
)
FIXED = {
    # Should anything ask for CUDA as it is imported, the usual check would spoil CUDA for every fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # A confined engine can write neither the driver's cache of kernels nor PyTorch's.
    "CUDA_CACHE_DISABLE": "1",
    "USE_PYTORCH_KERNEL_CACHE": "0",
    # Nor can it start Triton's compiler, to which PyTorch 2.13 would hand ordinary calls such as `bmm`.
    "TORCH_DISABLE_NATIVE_JIT": "1",
}


def tuning() -> dict[str, str]:
    """Settings for threads and the allocator, where the operator has made none."""
    settings = {
        # glibc would hand each step's activations back to the system, and fault their pages in again in the next.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    }
    if "OMP_WAIT_POLICY" not in os.environ:
        # By default idle threads spin for so long that they starve a browser on the same cores.
        settings["GOMP_SPINCOUNT"] = "30000"
    return {name: os.environ.get(name, value) for name, value in settings.items()}


def engine_environment(datasets: str | None = None) -> dict[str, str]:
    """Only what finds libraries or tunes PyTorch. The token and other secrets stay behind."""
    environment = {
        name: value for name, value in os.environ.items() if name in _NAMES or name.startswith(_PREFIXES)
    }
    environment |= FIXED | tuning()
    if datasets is not None:
        environment[FOLDER_VARIABLE] = datasets

    home = Path(__file__).resolve().parents[2]
    if home.name == "server":  # a checkout, which need not be installed
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), environment.get("PYTHONPATH")]))
    return environment
