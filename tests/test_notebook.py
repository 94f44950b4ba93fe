import nbclient
import nbformat

import keras_seq2seq as ks
from tests.helpers import ROOT


def test_the_notebook_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    notebook = nbformat.read(ROOT / "examples" / "colab.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    outputs = [each for cell in notebook.cells for each in cell.get("outputs", [])]
    assert sum("image/png" in each.get("data", {}) for each in outputs) == 2
    printed = "".join(each.get("text", "") for each in notebook.cells[-1].outputs)
    source, output = next(x for x in printed.splitlines() if " -> " in x).split(" -> ")
    (result,) = ks.OnnxGenerator(tmp_path / "runs/my-first-run/model.onnx").search([source])
    assert result.hypotheses[0].text == output
