import json
import subprocess

import pytest

from tests.helpers import ROOT
from tests.pretrained.cases import JOBS, VARIANTS


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A folder for each case, with what Transformers computes and any checkpoint that it made."""
    python = ROOT / ".venv-reference" / "bin" / "python"
    if not python.exists():
        pytest.skip("`make reference` installs Transformers to compare with")
    folder = tmp_path_factory.mktemp("reference")
    jobs = [{"checkpoint": name, "out": name, **job} for name, job in (JOBS | VARIANTS).items()]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    command = [python, ROOT / "tests" / "pretrained" / "reference.py", "jobs.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder
