import json
import subprocess

import pytest

from tests.basics import ROOT
from tests.pretrained.cases import JOBS, VARIANTS


@pytest.fixture(scope="session")
def ask_transformers(tmp_path_factory):
    """Runs a script of this folder on a list of jobs, and returns the folder that it wrote."""
    python = ROOT / ".venv-reference" / "bin" / "python"
    if not python.exists():
        pytest.skip("`make reference` installs Transformers to compare with")

    def ask(script, jobs):
        folder = tmp_path_factory.mktemp("reference")
        (folder / "jobs.json").write_text(json.dumps(jobs))
        command = [python, ROOT / "tests" / "pretrained" / script, "jobs.json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return folder

    return ask


@pytest.fixture(scope="session")
def reference(ask_transformers):
    """A folder for each case, with what Transformers computes and any checkpoint that it made."""
    jobs = [{"checkpoint": name, "out": name, **job} for name, job in (JOBS | VARIANTS).items()]
    return ask_transformers("reference.py", jobs)
