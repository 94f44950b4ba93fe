"""`train` tells of a GPU or TPU that it leaves idle."""

import pytest

from keras_seq2seq.backend import choice
from keras_seq2seq.errors import Notice

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """The file that stands for NVIDIA's driver, on a machine with no accelerator."""
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "KERAS_TORCH_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(choice, "_GPU_FILES", [tmp_path / "nvidiactl"])
    return tmp_path / "nvidiactl"


@pytest.mark.parametrize(
    "backend, advice", [("tensorflow", "and-cuda"), ("jax", "cuda12"), ("torch", "CUDA")]
)
def test_an_idle_gpu_brings_the_install_line(driver, backend, advice):
    choice.notify_of_idle_accelerator(backend)
    driver.touch()
    with pytest.warns(Notice, match=f"has a GPU.*{advice}"):
        choice.notify_of_idle_accelerator(backend)


@pytest.mark.parametrize("name, value", [("CUDA_VISIBLE_DEVICES", ""), ("JAX_PLATFORMS", "cpu")])
def test_a_gpu_that_the_user_has_hidden_brings_no_notice(driver, monkeypatch, recwarn, name, value):
    driver.touch()
    monkeypatch.setenv(name, value)
    choice.notify_of_idle_accelerator("jax")
    assert not recwarn


def test_an_idle_tpu_points_to_jax(driver, monkeypatch):
    (driver.parent / "libtpu.py").touch()
    monkeypatch.syspath_prepend(driver.parent)
    with pytest.warns(Notice, match="TPU.*KERAS_BACKEND=jax"):
        choice.notify_of_idle_accelerator("tensorflow")
