"""The steps of docs/extending.md for a search option and an export format, on a copy."""

import gzip
import shlex
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from tests.basics import ROOT
from tests.doc_examples import code_blocks

SAMPLES = ROOT / "tests" / "samples" / "format-1"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "keras_seq2seq", folder / "keras_seq2seq")
    for block in code_blocks("docs/extending.md", "py"):
        name, code = block.removeprefix("# ").split("\n", 1)
        path = folder / name
        before = path.read_text("utf-8") if path.exists() else ""
        if path.name == "options.py":
            path.write_text(before.replace("\n\nOPTIONS: ", f"{code}\n\nOPTIONS: "), "utf-8")
        else:
            path.write_text(before + code, "utf-8")
    return folder


def command(clone, *arguments):
    command = [sys.executable, "-m", "keras_seq2seq", *map(str, arguments)]
    return subprocess.run(command, cwd=clone, input="a dog\n", capture_output=True, text=True)


@pytest.mark.slow
def test_the_option_reaches_a_file_in_the_new_format(clone):
    flags = shlex.split("--format onnx_gz --level 1 --out model.gz --end-penalty 2")
    done = command(clone, "export", SAMPLES / "model.keras", *flags)
    assert done.stdout == "model.gz\n", done.stderr
    session = onnxruntime.InferenceSession(gzip.decompress((clone / "model.gz").read_bytes()))

    def score_of_ending(**penalty):
        """After one token the end is all that is left."""
        metadata = session.get_modelmeta().custom_metadata_map
        others = np.setdiff1d(np.arange(int(metadata["vocab_size"])), int(metadata["eos_id"]))
        inputs = dict(
            source_ids=[[5, 6]], prefix_ids=[[5]], suppress_ids=others, length_penalty=0.0
        )
        inputs = {name: np.array(x) for name, x in (inputs | penalty).items()}
        inputs = {k: x.astype("f") if x.dtype == float else x for k, x in inputs.items()}
        return session.run(["scores"], inputs)[0][0, 0]

    plain = score_of_ending(end_penalty=0.0)
    assert score_of_ending() == pytest.approx(plain - 2, abs=1e-4)
    assert score_of_ending(end_penalty=5.0) == pytest.approx(plain - 5, abs=1e-4)


@pytest.mark.slow
def test_the_checks_follow_and_older_files_go_on_working(clone):
    generate = "generate", SAMPLES / "model.onnx"
    assert command(clone, *generate).returncode == 0
    assert "older than the option" in command(clone, *generate, "--end-penalty", 1).stderr
    refused = command(clone, *shlex.split("export x --format onnx --level 1 --out y"))
    assert "--level is for --format onnx_gz." in refused.stderr
