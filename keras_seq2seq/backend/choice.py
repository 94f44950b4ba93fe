"""Which Keras backends and devices there are here, and starting one. Importing this starts none."""

import atexit
import ctypes
import gc
import importlib
import importlib.util
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from keras_seq2seq.errors import InputError, missing_part, notify

# By the name under which each is imported, and which KERAS_BACKEND takes.
BACKENDS = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}
# Importing and tracing make millions that all live on. At Python's 700, the collector takes a fifth
# of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_GPU_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/nvidia-smi")  # NVIDIA's driver makes them
_FOR_A_GPU = {
    "tensorflow": 'pip install "tensorflow[and-cuda]" brings the libraries that it needs, and '
    "TF_CPP_MIN_LOG_LEVEL=0 shows what it lacks.",
    "jax": 'pip install "jax[cuda12]" brings the libraries that it needs.',
    "torch": "Install a build of PyTorch for this machine's version of CUDA.",
}

# glibc's settings, by their variable: the number that `mallopt` takes, and the value.
_MALLOC = {
    "MALLOC_MMAP_MAX_": (-4, 0),
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**31 - 1),
    "MALLOC_ARENA_MAX": (-8, 1),  # a thread's own arena maps large blocks all the same
}


def is_installed(backend: str) -> bool:
    spec = importlib.util.find_spec(backend)
    return bool(spec and spec.origin)  # a mere folder of that name has no origin


def require_tensorflow(purpose: str) -> None:
    if not is_installed("tensorflow"):
        missing = ModuleNotFoundError(name="tensorflow")
        raise ModuleNotFoundError(missing_part(purpose, missing), name=missing.name)


def choose_backend() -> str:
    """The one that KERAS_BACKEND names, or else the first that is installed."""
    installed = [*filter(is_installed, BACKENDS)] or ["tensorflow"]
    asked = os.environ.get("KERAS_BACKEND") or installed[0]
    if asked in installed:
        return asked
    fault = "is not installed" if asked in BACKENDS else "cannot train"
    notify(f"KERAS_BACKEND is {asked}, which {fault}. Using {installed[0]}.")
    return installed[0]


def start_keras(backend: str) -> None:
    """Imports it quietly."""
    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = backend
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # or Python goes through them all again as it ends
    verbose = os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0"
    with nullcontext() if verbose else native_logs_hidden():
        if backend == "tensorflow":
            tensorflow = importlib.import_module("tensorflow")
            tensorflow.get_logger().setLevel("ERROR")
            tensorflow.config.list_physical_devices()  # without a GPU, looking logs an error
        importlib.import_module("keras")


def notify_of_idle_accelerator(backend: str) -> None:
    """Call it if the backend has found only the CPU. A user who asked for that gets no notice."""
    asked = os.environ.get("JAX_PLATFORMS" if backend == "jax" else "KERAS_TORCH_DEVICE") == "cpu"
    if asked or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    if any(Path(each).exists() for each in _GPU_FILES):
        notify(f"This machine has a GPU that {BACKENDS[backend]} cannot use. {_FOR_A_GPU[backend]}")
    elif is_installed("libtpu") or Path("/dev/accel0").exists():
        notify(
            f"This machine seems to have a TPU, and {BACKENDS[backend]} does not use it. To train "
            'on it, pip install "jax[tpu]" and set KERAS_BACKEND=jax.'
        )


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(
            f"Seq2Seq needs a Keras backend that can train, and this is {backend}. Set "
            "KERAS_BACKEND=tensorflow, jax or torch in the environment before Keras is imported."
        )


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Hides the lines that a library's C++ side prints whatever the log level."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def keep_working_memory(backend: str) -> None:
    """Else each step on a CPU gets it from the system anew. Call it before the backend starts."""
    if backend == "tensorflow":
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    elif platform.libc_ver()[0] == "glibc" and os.environ.keys().isdisjoint(_MALLOC):
        for setting in _MALLOC.values():
            ctypes.CDLL(None).mallopt(*setting)
