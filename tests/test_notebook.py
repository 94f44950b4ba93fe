import nbclient
import nbformat
import pytest

import keras_seq2seq as ks
from tests.backend.environments import packages_of
from tests.basics import ROOT


@pytest.mark.slow  # `make smoke` runs it on Colab's versions
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_the_notebook_runs_from_top_to_bottom(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    notebook = nbformat.read(ROOT / "examples" / "colab.ipynb", as_version=4)
    if backend == "jax":  # as on a TPU runtime, with two CPU devices in the TPU's place
        monkeypatch.setenv("COLAB_TPU_1VM", "1")
        monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
        notebook.cells[1].source += f"\nsys.path.append({packages_of('jax')!r})"
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    assert any(f"Training with {backend}" in each.get("text", "") for each in outputs)
    assert sum("image/png" in each.get("data", {}) for each in outputs) == 2
    printed = "".join(each.get("text", "") for each in notebook.cells[-1].outputs)
    source, output = next(x for x in printed.splitlines() if " -> " in x).split(" -> ")
    (result,) = ks.OnnxGenerator(tmp_path / "runs/my-first-run/model.onnx").search([source])
    assert result.hypotheses[0].text == output
