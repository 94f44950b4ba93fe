"""The environments that `make jax` and `make torch` set up, which have no TensorFlow."""

import os
import subprocess
import sys

import pytest

from tests.basics import ROOT

# CI has no environment for PyTorch.
OTHER_BACKENDS = ["jax", pytest.param("torch", marks=pytest.mark.slow)]


def environment(backend):
    folder = ROOT / f".venv-{backend}"
    if not (folder / "installed").exists():
        pytest.skip(f"`make {backend}` sets up the environment for it")
    return folder


def packages_of(backend):
    return str(next(environment(backend).glob("lib/python*/site-packages")))


def without_tensorflow(backend, *arguments, **variables):
    """Runs that environment's Python."""
    return _run([environment(backend) / "bin/python", *arguments], backend, variables)


def beside_tensorflow(backend, script, *arguments):
    """Runs a script as `__main__`, with this environment's packages and then with that one's."""
    start = f"import sys; sys.path.append({packages_of(backend)!r})\n"
    return _run([sys.executable, "-c", start + script, *arguments], backend, {})


def output_of(process):
    assert process.returncode == 0, process.stderr[-3000:]
    return process.stdout


def _run(command, backend, variables):
    variables = os.environ | {"KERAS_BACKEND": backend} | variables
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=ROOT, env=variables
    )
