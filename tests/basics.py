"""Helpers that need no Keras, so that `make quick` can run the tests which use them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def slow(*cases):
    """Further cases of a test, which run only with --all. A tuple holds several arguments."""
    rows = (each if isinstance(each, tuple) else [each] for each in cases)
    return [pytest.param(*row, marks=pytest.mark.slow) for row in rows]


def released_saved_model(folder):
    """Unpacks the first release's sample there."""
    sample = ROOT / "tests/samples/format-1/glossary-saved-model.tar.xz"
    shutil.unpack_archive(sample, folder, filter="data")
    return folder / "saved_model"


def run_python(*arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def without_modules(*names):
    """The first lines of a script in which importing any of `names` fails."""
    return f"import sys\nsys.modules.update(dict.fromkeys({names!r}))\n"
