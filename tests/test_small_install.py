"""The install of docs/export.md, which only runs ONNX files."""

import json
import re
import subprocess

import pytest

from tests.basics import ROOT, run_python, without_modules

SAMPLES = ROOT / "tests/samples/format-2"


def listed(file):
    return set(re.findall(r"(?m)^[\w-]+", (ROOT / file).read_text()))


def test_the_commands_start_without_the_other_packages():
    others = listed("requirements/common.txt") - listed("export/runtime-requirements.txt")
    script = without_modules(*others, "fontTools", "yaml", "starlette", "tensorflow")
    script += "from keras_seq2seq.cli import main\nmain(['--help'])"
    assert "generate" in run_python("-c", script)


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
