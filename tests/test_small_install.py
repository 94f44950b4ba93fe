"""The install of docs/export.md, in an environment of its own."""

import json
import subprocess

import pytest

from tests.basics import ROOT, run_python

SAMPLES = ROOT / "tests/samples/format-2"


@pytest.mark.slow
@pytest.mark.smoke
def test_it_generates_without_tensorflow(tmp_path):
    def run(program, *arguments, stdin=""):
        command = [tmp_path / "bin" / program, *arguments]
        return subprocess.check_output(command, input=stdin, encoding="utf-8", cwd=tmp_path)

    run_python("-m", "venv", tmp_path)
    run("pip", "install", "--no-compile", "--requirement", ROOT / "export/runtime-requirements.txt")
    run("pip", "install", "--no-compile", "--no-deps", ROOT)
    assert not {"keras", "tensorflow"} & set(run("pip", "list").split())

    row = json.loads((SAMPLES / "outputs.json").read_bytes())[0]
    line = run("keras-seq2seq", "generate", SAMPLES / "model.onnx", "--jsonl", stdin=row["source"])
    assert json.loads(line)["text"] == row["text"]
